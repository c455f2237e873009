//! The optimised side of a loop entry: the rest of a function, from a header on, as a function of the buffer.

use rustc_hash::{FxHashMap, FxHashSet};
use samovar_ir::analysis::reverse_postorder;
use samovar_ir::{
    Access, Align, Attrs, Block, Builder, Copies, Count, Detail, Edge, Editor, Flags, FnFlags, Function, Inst,
    InstData, Memory, Opcode, Ordering, Quality, Target, Type, User, Value,
};

use super::exit::{Exits, Leaving};
use super::selectors::as_type_id;
use super::slots::{Life, Passing, choose_passing, life_at, lifetime_markers};
use super::{LoopEntries, WORD, continuation_signature, headers_around};
use crate::memory::{pin, pinnable_allocas};
use crate::specialize::Expected;

/// The most instructions that are copied to give the loops around an entry their shape back.
const LARGEST_DETOUR: usize = 1500;

/// What a continuation takes over from the running frame.
#[derive(Default)]
pub(super) struct Arrival {
    /// What each live value starts as.
    values: FxHashMap<Value, Value>,
    /// The slots whose contents were copied, each with its copy.
    pub copied: Vec<(Value, Value)>,
    /// The values, live or not, that may point into those.
    pub into_copies: FxHashSet<Value>,
    /// The slots that start anew.
    pub fresh: Vec<Value>,
}

impl LoopEntries {
    /// The continuation of `func` at the entry `index`.
    ///
    /// `func` is the body that the entries were found in, with whatever counts are known by now. It may have gained
    /// counters, polls and notes.
    pub fn continuation(&self, func: &Function, index: usize, exits: Exits) -> Function {
        let (source, entry) = (Editor::new(func.clone()), &self.entries[index]);
        let live: Vec<Value> = self.live(func, index).collect();
        let mut rest = Editor::new(Function::new(continuation_signature(func)));
        let flags = func.attrs.flags - (FnFlags::NORECURSE | FnFlags::SPECULATABLE);
        rest.set_attrs(Attrs { flags, memory: Memory::all(), settings: func.attrs.settings.clone() });
        rest.set_personality(func.personality);
        let start = rest.entry();

        let (mut copies, mut arrival, mut markers) = (Copies::default(), Arrival::default(), Vec::new());
        let mut at = rest.at_end(start);
        arrival.values.extend(live.iter().map(|&value| (value, self.receive(&mut at, func, value))));
        let mut left_behind = Vec::new();
        for &slot in &self.slots {
            let stand_in = match choose_passing(&source, slot, entry.header, &live) {
                Passing::Fresh => {
                    arrival.fresh.push(slot);
                    continue;
                }
                Passing::ByAddress => {
                    left_behind.push(slot);
                    self.load(&mut at, func, slot)
                }
                Passing::Copied(pointers) => {
                    let old = self.load(&mut at, func, slot);
                    let moving = live.iter().copied().filter(|value| pointers.contains(value));
                    arrival.into_copies.extend(&pointers);
                    arrival.copy_slot(&mut at, func, (slot, old), moving)
                }
            };
            markers.extend(lifetime_markers(&source, slot));
            copies.substitute(slot, stand_in);
        }
        rest.import(func, &func.blocks().collect::<Vec<_>>(), start, &mut copies);
        let copy = |value| copies.value(value).expect("every value was imported");
        let copy_of = |rest: &Editor, inst| rest.as_inst(copy(func.result(inst))).expect("its copy is one too");
        for marker in markers_between_sharers(&source, &left_behind, entry.header) {
            rest.before(copy_of(&rest, marker)).add(compiler_barrier());
        }
        markers.into_iter().for_each(|marker| rest.remove(copy_of(&rest, marker)));
        let allocas: Vec<_> =
            pinnable_allocas(&source).into_iter().map(|(alloca, slot)| (copy_of(&rest, alloca), slot)).collect();

        let block = |block| copies.block(block).expect("every block was imported");
        let args: Vec<Value> = func.params(entry.header).iter().map(|param| arrival.values[param]).collect();
        rest.at_end(start).jump(Target::new(block(entry.header), &args));
        let mut outer = outer_loops(&source, entry.header, block);
        rest.remove_unreachable_blocks();
        let leaving = Leaving { entries: self, source: &source, copies: &copies, arrival: &arrival };
        let split_off = leaving.add_exits(&mut rest, index, exits);
        outer.iter_mut().for_each(|blocks| blocks.extend(split_off));
        rest.remove_unreachable_blocks();
        // Once the frame's own instance has been merged in, it would no longer show that only the latest is used.
        for (alloca, slot) in allocas {
            if home_of(&rest, rest.result(alloca)).is_some() {
                pin(&mut rest, alloca, slot);
            }
        }
        let expected = Expected::of(func);
        for &value in &entry.live_in {
            let received = note_expected(&mut rest, func, &expected, value, arrival.values[&value]);
            for version in notes_of(&source, value).chain([value]) {
                define_on_entry(&mut rest, copy(version), received);
            }
        }
        let entries = func.count(func.entry());
        rest.set_entry_count(Count { value: entries.value.max(1.0), quality: entries.quality.min(Quality::Adjusted) });
        rest.rebalance();
        finish_current_iterations(&mut rest, outer);
        rest.finish()
    }

    /// What the live `value` of `func` starts as.
    fn receive(&self, at: &mut Builder, func: &Function, value: Value) -> Value {
        let Some(type_id) = as_type_id(func, value) else { return self.load(at, func, value) };
        let info = at.constant(func.as_constant(func[type_id].args[0]).expect("a type is named by a constant").clone());
        at.add(InstData::new(Opcode::TypeId, func.ty(value), &[info]))
    }

    /// Reads what the buffer holds for `value` of `func`.
    pub(super) fn load(&self, at: &mut Builder, func: &Function, value: Value) -> Value {
        let address = self.place_in_own_buffer(at, value);
        at.load(func.ty(value), address, Align::new(WORD))
    }

    pub(super) fn place_in_own_buffer(&self, at: &mut Builder, value: Value) -> Value {
        let buffer = at.params(at.entry())[0];
        at.offset_by(buffer, self.offsets[&value] as i64)
    }
}

impl Arrival {
    /// Copies `slot` of `func`, which is at `old` in the running frame, moves the `pointers` into it, and gives the copy.
    fn copy_slot(
        &mut self,
        at: &mut Builder,
        func: &Function,
        (slot, old): (Value, Value),
        pointers: impl Iterator<Item = Value>,
    ) -> Value {
        let data = func[func.as_slot(slot).expect("the address is a slot's")];
        let new = at.add_slot(data);
        at.copy_bytes(new, old, data.size, data.align);
        for pointer in pointers {
            let moved = match fixed_offset(func, pointer, slot) {
                Some(bytes) => at.offset_by(new, bytes),
                None => {
                    let addresses =
                        [self.values[&pointer], old].map(|address| at.cast(Opcode::PtrToInt, address, Type::I64));
                    let distance = at.op(Opcode::Sub, &addresses);
                    at.offset(new, distance, 1, Flags::empty())
                }
            };
            self.values.insert(pointer, moved);
        }
        self.copied.push((slot, new));
        new
    }
}

/// The lifetime markers at which one of the slots that are `left_behind` may take over or give up another's place.
///
/// Accesses of different types must not be moved across them, though the markers themselves have to go.
fn markers_between_sharers(func: &Editor, left_behind: &[Value], header: Block) -> Vec<Inst> {
    let marked: Vec<Value> =
        left_behind.iter().copied().filter(|&slot| !lifetime_markers(func, slot).is_empty()).collect();
    let may_share = |&&slot: &&Value| marked.len() > 1 && life_at(func, slot, header) != Life::Alive;
    marked.iter().filter(may_share).flat_map(|&slot| lifetime_markers(func, slot)).collect()
}

/// No access to memory that others can reach is moved across it, and it costs no machine instruction.
fn compiler_barrier() -> InstData {
    let access = Access { ordering: Ordering::SeqCst, ..Access::default() };
    InstData::new(Opcode::Fence, Type::Void, &[]).with_flags(Flags::SINGLETHREAD).with_detail(Detail::Access(access))
}

/// Gives `received`, through a note if something is `expected` of the live `value` or of what it was computed from.
///
/// The code that computed it is not part of the continuation, and neither are the notes there.
fn note_expected(rest: &mut Editor, func: &Function, expected: &Expected, value: Value, received: Value) -> Value {
    let seen = expected.predict(func, value).map_or_else(|| expected.values(value).to_vec(), |sole| vec![sole]);
    if seen.is_empty() {
        return received;
    }
    let (seen, start) = (seen.into_iter().map(|(value, share)| (value, share as f32)).collect(), rest.entry());
    rest.at_end(start).add(InstData::note(func.ty(value), received, seen))
}

/// The results of the notes through which `value` reaches its users, now that the body has a profile.
fn notes_of(func: &Editor, value: Value) -> impl Iterator<Item = Value> {
    func.users(value).into_iter().filter_map(|user| match user {
        User::Inst(inst) if func[inst].is_note() => Some(func.result(inst)),
        _ => None,
    })
}

/// How far `pointer` is from `base`, if it is made from it by constant steps.
fn fixed_offset(func: &Function, mut pointer: Value, base: Value) -> Option<i64> {
    let mut bytes = 0i64;
    while pointer != base {
        let step = &func[func.as_inst(pointer)?];
        let Detail::Scale(scale) = step.detail else { return None };
        bytes = bytes.wrapping_add((func.as_constant(step.args[1])?.signed()? as i64).wrapping_mul(scale as i64));
        pointer = step.args[0];
    }
    Some(bytes)
}

/// The block that defines `value`, unless it has gone as one that a continuation cannot reach.
pub(super) fn home_of(func: &Function, value: Value) -> Option<Block> {
    func.def_block(value).filter(|&home| func.has_block(home))
}

/// Makes `received` the first definition of `value`, whose own may run again in a later round of an outer loop.
fn define_on_entry(func: &mut Editor, value: Value, received: Value) {
    let Some(home) = home_of(func, value) else { return func.replace_uses(value, received) };
    let elsewhere = func.users(value).into_iter().filter(|&user| func.user_block(user) != home);
    let uses: Vec<(User, Value)> = elsewhere.map(|user| (user, value)).collect();
    func.use_reaching_definitions(&[(home, value), (func.entry(), received)], &uses);
}

/// The blocks of each loop around `header`, from the outside in, as `copy` maps them. Each list starts with a header.
fn outer_loops(func: &Editor, header: Block, copy: impl Fn(Block) -> Block) -> Vec<Vec<Block>> {
    let loops = func.loops();
    let blocks_of = |outer| loops.blocks(loops.headed_by(outer).expect("a header")).iter().map(|&block| copy(block));
    let mut outer: Vec<Vec<Block>> = headers_around(&loops, header).map(|outer| blocks_of(outer).collect()).collect();
    outer.reverse();
    outer
}

/// Copies what is left of the current round of each outer loop, so that those loops are entered by their headers.
///
/// Otherwise the entered header would dominate them, and the whole nest would look like one loop.
fn finish_current_iterations(func: &mut Editor, mut outer: Vec<Vec<Block>>) {
    let entrance: Edge = func.succs(func.entry())[0];
    for depth in 0..outer.len() {
        let mut unvisited: FxHashSet<Block> = outer[depth][1..].iter().copied().collect();
        let detour = reverse_postorder(func, [func.target(entrance)], |block| unvisited.remove(&block));
        let size: usize = detour.iter().map(|&block| func.insts(block).count()).sum();
        if size > LARGEST_DETOUR || !detour.iter().all(|&block| func.can_duplicate(block)) {
            return;
        }
        let copies = func.duplicate(&detour, &[entrance]);
        outer[depth + 1..].iter_mut().flatten().for_each(|block| *block = copies.block(*block).unwrap_or(*block));
    }
}
