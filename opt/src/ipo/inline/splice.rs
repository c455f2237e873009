//! Putting a template in the place of a call.

use rustc_hash::FxHashMap;
use samovar_ir::analysis::TailPosition;
use samovar_ir::{
    AsmFlags, Attrs, Block, CallInfo, Callee, Copies, Count, Editor, Effects, FnFlags, Function, Handlers, Inst,
    InstData, Location, Opcode, Pointee, Quality, SlotData, Tail, Target, Type, User, Value,
};

use super::template::Template;
use crate::ipo::site::{Site, with_outcome};
use crate::promises::keep_nounwind;

/// The setting that tells the code generator how wide a vector the source itself uses.
const VECTOR_WIDTH: &str = "min-legal-vector-width";

/// Replaces `call` by a copy of `template`, and gives the blocks of that copy.
pub fn splice(func: &mut Editor, call: Inst, template: &Template) -> Vec<Block> {
    let callee = &template.func;
    let is_tail_call = TailPosition::of(func, call).is_some();
    let site = Site::take(func, call);
    let (originals, mut copies) = (callee.blocks().collect::<Vec<_>>(), Copies::default());
    func.import(callee, &originals, site.block, &mut copies);
    let mut blocks: Vec<Block> = originals.iter().filter_map(|&block| copies.block(block)).collect();
    scale_counts(func, &blocks, func.count(site.block));
    inherit_attributes(func, callee);
    site.call.location.inspect(|&call| nest_frames(func, &blocks, call));

    func.at_end(site.block).unreachable();
    let mut slots = unmarked_slots(func, callee, &copies);
    let args = pass_arguments(func, &site, callee);
    let copied = args.iter().zip(site.call.call_args()).filter(|(passed, given)| passed != given);
    let own_slots = slots.len();
    slots.extend(copied.map(|(&copy, _)| copy));
    limit_tail_calls(func, &site, &blocks, slots.len() > own_slots);
    let mut prologue = func.at_end(site.block);
    slots[..own_slots].iter().for_each(|&slot| _ = prologue.add(marker(Opcode::LifetimeStart, slot)));
    let grows_frame = callee.all_insts().any(|inst| callee[inst].opcode == Opcode::Alloca);
    // A return frees the stack too, and leaves the callee's tail calls in their position.
    let ends_frame = is_tail_call && slots.len() == own_slots;
    let extent = (grows_frame && !ends_frame).then(|| prologue.add(InstData::new(Opcode::StackSave, Type::PTR, &[])));
    prologue.jump(Target::new(blocks[0], &[]));
    for (param, arg) in func.params(blocks[0]).to_vec().into_iter().zip(args) {
        func.replace_uses(param, arg);
    }
    func.retain_params(blocks[0], |_| false);

    let mut epilogue: Vec<InstData> = slots.iter().map(|&slot| marker(Opcode::LifetimeEnd, slot)).collect();
    epilogue.extend(extent.map(|extent| marker(Opcode::StackRestore, extent)));
    if info(&site).attrs.flags.contains(FnFlags::NOUNWIND) {
        keep_nounwind(func, &blocks);
    }
    if let Some(unwound) = &site.unwound {
        catch_exceptions(func, &mut blocks, &info(&site).handlers, unwound);
    }
    blocks.iter().for_each(|&block| connect_exit(func, block, &site, &epilogue));
    blocks
}

fn info(site: &Site) -> &CallInfo {
    site.call.call().expect("the site is a call")
}

fn marker(opcode: Opcode, operand: Value) -> InstData {
    InstData::new(opcode, Type::Void, &[operand])
}

/// Lets a debugger show the code in `blocks` as called from `call`.
fn nest_frames(func: &mut Editor, blocks: &[Block], call: Location) {
    let mut nested = FxHashMap::default();
    for inst in blocks.iter().flat_map(|&block| func.insts(block)).collect::<Vec<_>>() {
        if let Some(place @ Location { frame: Some(frame), .. }) = func[inst].location {
            let frame = Some(*nested.entry(frame).or_insert_with(|| frame.inlined_at(call)));
            func.update(inst, |data| data.location = Some(Location { frame, ..place }));
        }
    }
}

fn scale_counts(func: &mut Editor, blocks: &[Block], calls: Count) {
    for &block in blocks {
        let value = func.count(block).value * calls.value;
        func.set_count(block, Count { value, quality: calls.quality.min(Quality::Adjusted) });
    }
}

/// Makes the caller ask for what the callee asked for, and promise no more about its loops.
fn inherit_attributes(func: &mut Editor, callee: &Function) {
    func.set_personality(func.personality.or(callee.personality));
    if func.attrs == callee.attrs {
        return;
    }
    let mut attrs = Attrs::clone(&func.attrs);
    attrs.flags |= callee.attrs.flags & (FnFlags::NOREDZONE | FnFlags::NOIMPLICITFLOAT);
    attrs.flags -= FnFlags::MUSTPROGRESS - callee.attrs.flags;
    let protectors = [FnFlags::SSPREQ, FnFlags::SSPSTRONG, FnFlags::SSP];
    if let Some(&strongest) = protectors.iter().find(|&&flag| (attrs.flags | callee.attrs.flags).contains(flag)) {
        attrs.flags = protectors.iter().fold(attrs.flags, |flags, &flag| flags - flag) | strongest;
    }
    // Without the setting, any width may be used.
    let width = |attrs: &Attrs| attrs.setting(VECTOR_WIDTH).and_then(|bits| bits.parse().ok()).unwrap_or(u32::MAX);
    if width(&callee.attrs) > width(&attrs) {
        attrs.settings.retain(|(key, _)| key.as_str() != VECTOR_WIDTH);
    }
    func.set_attrs(attrs);
}

/// The copies of the callee's slots that have no lifetime markers of their own.
fn unmarked_slots(func: &Editor, callee: &Function, copies: &Copies) -> Vec<Value> {
    let is_marker = |user: &User| matches!(*user, User::Inst(inst) if func[inst].opcode == Opcode::LifetimeStart);
    let copied = callee.slots().filter_map(|slot| copies.value(callee.slot_address(slot)));
    copied.filter(|&slot| !func.users(slot).iter().any(is_marker)).collect()
}

/// The values of the callee's parameters: the arguments, or new slots with copies of those passed `byval`.
fn pass_arguments(func: &mut Editor, site: &Site, callee: &Function) -> Vec<Value> {
    let pairs = callee.signature.params.iter().zip(site.call.call_args());
    let passed = pairs.map(|(param, &arg)| {
        let Some(Pointee::ByVal(ty)) = param.pointee else { return arg };
        let copy = func.add_slot(SlotData { size: ty.size(), align: ty.align().max(param.align.unwrap_or_default()) });
        let mut at = func.at_end(site.block);
        at.add(marker(Opcode::LifetimeStart, copy));
        at.copy_bytes(copy, arg, ty.size(), samovar_ir::Align::BYTE);
        copy
    });
    passed.collect()
}

/// A call that left the callee's frame alone may touch the caller's, unless the callee itself did not.
fn limit_tail_calls(func: &mut Editor, site: &Site, blocks: &[Block], has_copies: bool) {
    if info(site).tail == Tail::May && !has_copies {
        return;
    }
    let insts = blocks.iter().flat_map(|&block| func.insts(block));
    let calls: Vec<Inst> = insts.filter(|&inst| func[inst].call().is_some_and(|call| call.tail == Tail::May)).collect();
    calls.into_iter().for_each(|call| func.update_call(call, |info| info.tail = Tail::No));
}

/// Makes every exception that would have left the callee for the `outer` handlers reach them. Adds to `blocks`.
fn catch_exceptions(func: &mut Editor, blocks: &mut Vec<Block>, outer: &Handlers, unwound: &Target) {
    let insts = blocks.iter().flat_map(|&block| func.insts_rev(block));
    let throwing: Vec<Inst> =
        insts.filter(|&inst| func[inst].opcode == Opcode::Invoke || may_throw(func, inst)).collect();
    for mut call in throwing {
        if func[call].opcode == Opcode::Call {
            call = Site::take(func, call).end_with_invoke(func, unwound.clone());
            blocks.push(func.target(func.succs(func.block_of(call))[0]));
        }
        func.update_call(call, |CallInfo { handlers, tail, .. }| {
            *tail = Tail::No;
            handlers.cleanup |= outer.cleanup;
            for clause in &outer.clauses {
                if !handlers.clauses.contains(clause) {
                    handlers.clauses.push(clause.clone());
                }
            }
        });
    }
}

fn may_throw(func: &Function, inst: Inst) -> bool {
    let can_be_invoked = |call: &CallInfo| match call.callee {
        Callee::Value => true,
        Callee::Asm(asm) => asm.flags.contains(AsmFlags::UNWIND),
        Callee::Intrinsic(_) => false,
    };
    func[inst].call().is_some_and(can_be_invoked) && func.effects(inst).contains(Effects::UNWINDS)
}

/// Makes `block` go on in the caller, if it left the callee.
fn connect_exit(func: &mut Editor, block: Block, site: &Site, epilogue: &[InstData]) {
    let exit = &func[func.terminator(block)];
    let (opcode, outcome) = (exit.opcode, exit.args.first().copied());
    let unwound = site.unwound.as_ref().filter(|_| opcode == Opcode::Resume);
    if opcode == Opcode::Return || unwound.is_some() {
        epilogue.iter().for_each(|data| _ = func.at_end(block).add(data.clone()));
        match unwound {
            Some(unwound) => _ = func.at_end(block).jump(with_outcome(unwound, outcome)),
            None => site.resume_with(func, block, outcome),
        }
    }
}
