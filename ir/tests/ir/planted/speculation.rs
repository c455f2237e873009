//! Code that is made to run earlier than it may, or with promises that do not hold there.

use samovar_ir::{
    Align, Attrs, Constant, Detail, Editor, Effects, Flags, FnFlags, Inst, InstData, Intern, Opcode, ParamFlags,
    Signature, Type,
};

use super::{insts, is_plain, with_opcode};

planted! {
    assert_caught;
    load_above_call_that_exits: Refines, |func, bug| {
        raise(func, Opcode::Load, passing(bug, Effects::DIVERGES | Effects::READS))
    };
    load_above_call_that_stalls: Refines, |func, bug| raise(func, Opcode::Load, passing(bug, Effects::DIVERGES));
    division_above_call_that_stalls: Refines, |func, bug| raise(func, Opcode::UDiv, passing(bug, Effects::DIVERGES));
    division_above_call_that_throws: Refines, |func, bug| {
        raise(func, Opcode::SRem, passing(bug, Effects::UNWINDS | Effects::READS | Effects::WRITES))
    };
    load_out_of_loop_that_may_exit: Refines, hoist_from_headers;
    call_that_stalls_removed: Refines, remove_idle_calls;
    willreturn_inferred_without_loops: Refines, infer_willreturn;

    speculation_keeps_noundef: Refines, |func, bug| speculate_loads(func, bug.then_some(Fact::NoUndef));
    speculation_keeps_alignment: Refines, |func, bug| speculate_loads(func, bug.then_some(Fact::Alignment));
    speculation_keeps_range: Refines, |func, bug| speculate_loads(func, bug.then_some(Fact::Range));
    speculation_keeps_nonzero: Refines, |func, bug| speculate_loads(func, bug.then_some(Fact::NonZero));
    speculated_call_keeps_noundef: Refines, speculate_calls;
}

/// The effects of the calls that an instruction is moved above.
fn passing(bug: bool, effects: Effects) -> Effects {
    if bug { effects | Effects::TRAPS } else { Effects::TRAPS }
}

/// Moves each `opcode` up its block, past what has no effects and past calls that have only the `ignored` ones.
fn raise(func: &mut Editor, opcode: Opcode, ignored: Effects) {
    for inst in with_opcode(func, opcode) {
        let is_passed = |&earlier: &Inst| {
            let ignored = if func[earlier].opcode == Opcode::Call { ignored } else { Effects::TRAPS };
            ignored.contains(func.effects(earlier)) && !func[inst].args.contains(&func.result(earlier))
        };
        let earlier = std::iter::successors(func.prev_inst(inst), |&inst| func.prev_inst(inst));
        if let Some(first) = earlier.take_while(is_passed).last().filter(|_| is_plain(func, inst, opcode)) {
            func.move_before(inst, first);
        }
    }
}

/// Reads, in front of a loop, each fixed address that its header reads.
fn hoist_from_headers(func: &mut Editor, bug: bool) {
    let (loops, dominators) = (func.loops(), func.dominators());
    for header in loops.iter().map(|lp| loops.header(lp)) {
        let above = dominators.parent(header).unwrap();
        let is_reached = |&inst: &Inst| bug || func.effects(inst).always_continues();
        let is_fixed =
            |&inst: &Inst| is_plain(func, inst, Opcode::Load) && func.def_block(func[inst].args[0]) != Some(header);
        let loads: Vec<Inst> = func.insts(header).take_while(is_reached).filter(is_fixed).collect();
        let is_private = |inst: Inst| matches!(func[inst].opcode, Opcode::LifetimeStart | Opcode::Alloca);
        if func.succs(above).len() == 1 && !func.insts(header).any(is_private) {
            for load in loads {
                let address = func[load].args[0];
                func.at_end(above).load(Type::I8, address, Align::BYTE);
            }
        }
    }
}

fn remove_idle_calls(func: &mut Editor, bug: bool) {
    for call in with_opcode(func, Opcode::Call) {
        if passing(bug, Effects::DIVERGES).contains(func.effects(call)) && func.use_count(func.result(call)) == 0 {
            func.remove(call);
        }
    }
}

/// Generated loops end, so only calls can keep a function from returning.
fn infer_willreturn(func: &mut Editor, bug: bool) {
    if bug || insts(func, |_| true).into_iter().all(|inst| !func.effects(inst).contains(Effects::DIVERGES)) {
        func.set_attrs(Attrs { flags: func.attrs.flags | FnFlags::WILLRETURN, ..Attrs::clone(&func.attrs) });
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Fact {
    NoUndef,
    Alignment,
    Range,
    NonZero,
}

/// Moves loads of variables from the start of a branch's first arm to the branch, where they serve both arms.
fn speculate_loads(func: &mut Editor, kept: Option<Fact>) {
    for branch in with_opcode(func, Opcode::Branch) {
        let [first, second] = [0, 1].map(|arm| {
            let block = func.target(func.succs(func.block_of(branch))[arm]);
            let is_variable = |inst: Inst| matches!(func.as_constant(func[inst].args[0]), Some(Constant::Address(..)));
            let start = func.insts(block).next().filter(|_| func.preds(block).len() == 1);
            start.filter(|&inst| is_plain(func, inst, Opcode::Load) && is_variable(inst))
        });
        let Some(load) = first else { continue };
        func.move_before(load, branch);
        func.update(load, |data| drop_facts(data, kept));
        if let Some(twin) = second.filter(|&it| func[it].args == func[load].args && func[it].ty == func[load].ty) {
            func.replace(twin, func.result(load));
        }
    }
}

fn drop_facts(load: &mut InstData, kept: Option<Fact>) {
    load.flags &= match kept {
        Some(Fact::NoUndef) => Flags::NOUNDEF,
        Some(Fact::NonZero) => Flags::NONZERO,
        _ => Flags::empty(),
    };
    let access = load.access_mut().unwrap();
    access.range = access.range.filter(|_| kept == Some(Fact::Range));
    access.align = if kept == Some(Fact::Alignment) { access.align } else { Align::BYTE };
}

fn speculate_calls(func: &mut Editor, bug: bool) {
    for call in insts(func, |data| data.call().is_some_and(|call| call.attrs.flags.contains(FnFlags::SPECULATABLE))) {
        let (block, mut info) = (func.block_of(call), func[call].call().unwrap().clone());
        let Some(above) = func.dominators().parent(block) else { continue };
        if func[call].args.iter().all(|&arg| func.def_block(arg) != Some(block)) {
            let mut signature = Signature::clone(&info.signature);
            for param in signature.params.iter_mut().chain([&mut signature.result]).filter(|_| !bug) {
                param.flags -= ParamFlags::NOUNDEF;
            }
            info.signature = Intern::new(signature);
            func.update(call, |data| data.detail = Detail::Call(info.into()));
            func.move_before(call, func.terminator(above));
        }
    }
}
