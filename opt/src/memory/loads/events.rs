//! What each block does to memory, and the search back through one block for a place's value.

use rustc_hash::FxHashMap;
use samovar_ir::{Block, Constant, Editor, Effects, Flags, Function, Inst, Opcode, SecondaryMap, Type, Value};

use crate::Context;
use crate::analysis::{Aliases, Object, Place};
use crate::memory::bytes;

/// An instruction that touches memory, declares a scope or may not continue.
#[derive(Clone)]
struct Event {
    inst: Inst,
    /// What a plain load, store, fill or lifetime marker accesses, once that has been asked.
    place: Option<Place>,
}

/// Where a place's value comes from.
#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    /// This far into what the instruction loads, stores or fills.
    Access(Inst, u64),
    /// It has not been written.
    Uninitialised,
}

/// What a search back through a block comes to.
#[derive(Clone, Copy, PartialEq)]
pub enum Scan {
    Found(Source),
    /// The place may be written, its address does not exist earlier, or the search took too long.
    Lost,
    /// The place holds what it held on entry to the block.
    Untouched,
}

/// The events of a function, by block.
pub struct Events<'a> {
    pub aliases: Aliases<'a>,
    blocks: SecondaryMap<Block, Vec<Event>>,
    /// The position of each block's first event that may not continue.
    first_stop: SecondaryMap<Block, Option<usize>>,
    /// What removed loads gave. They still tell their places' values.
    replaced: FxHashMap<Value, Value>,
}

impl<'a> Events<'a> {
    pub fn new(func: &Function, cx: &Context<'a>) -> Events<'a> {
        let (blocks, first_stop) = (SecondaryMap::new(), SecondaryMap::new());
        let mut events = Events { aliases: Aliases::new(func, cx), blocks, first_stop, replaced: FxHashMap::default() };
        func.all_insts().for_each(|inst| events.append(func, inst));
        events
    }

    /// Takes note of `inst`, which follows the other events of its block.
    pub fn append(&mut self, func: &Function, inst: Inst) {
        let (block, effects) = (func.block_of(inst), func.effects(inst));
        if !effects.always_continues() || effects.contains(Effects::ORDERED) {
            self.first_stop[block].get_or_insert(self.blocks[block].len());
        }
        if !effects.is_pure() && func[inst].opcode != Opcode::Assume {
            self.blocks[block].push(Event { inst, place: None });
        }
    }

    /// The plain loads of `block`, each with its position among the events.
    pub fn loads(&self, func: &Function, block: Block) -> Vec<(usize, Inst)> {
        let insts = self.blocks[block].iter().map(|event| event.inst).enumerate();
        insts
            .filter(|&(_, inst)| func[inst].opcode == Opcode::Load && !func.effects(inst).contains(Effects::ORDERED))
            .collect()
    }

    /// The position after the last event of `block`.
    pub fn end(&self, block: Block) -> usize {
        self.blocks[block].len()
    }

    /// Whether control that enters `block` always gets to `position`.
    pub fn always_reaches(&self, block: Block, position: usize) -> bool {
        self.first_stop[block].is_none_or(|stop| stop >= position)
    }

    /// Removes `load`, which gives `value`.
    pub fn replace(&mut self, func: &mut Editor, load: Inst, value: Value) {
        self.replaced.insert(func.result(load), value);
        func.replace(load, value);
    }

    /// Searches back from `position` for the `ty` at `place`, taking a step for each event.
    pub fn scan(
        &mut self,
        func: &Editor,
        block: Block,
        position: usize,
        place: &mut Place,
        ty: Type,
        steps: &mut usize,
    ) -> Scan {
        for event in self.blocks[block][..position].iter_mut().rev() {
            let Some(left) = steps.checked_sub(1) else { return Scan::Lost };
            *steps = left;
            let inst = event.inst;
            place.cross_declaration(func, inst);
            let Some(accessed) = event.place(func, &self.aliases) else {
                if self.aliases.may_write(func, inst, place) {
                    return Scan::Lost;
                }
                continue;
            };
            if let Some(source) = accessed.offset_of(place).and_then(|offset| source(func, inst, offset, ty)) {
                return Scan::Found(source);
            }
            let writes = func[inst].opcode != Opcode::Load && !self.aliases.is_constant(func, place);
            if writes && self.aliases.may_overlap(func, accessed, place) {
                return Scan::Lost;
            }
        }
        let is_computed_here = |value| func.as_inst(value).is_some() && func.def_block(value) == Some(block);
        match place.object {
            Object::Slot(_) if block == func.entry() => Scan::Found(Source::Uninitialised),
            _ if block == func.entry() || place.address.values().any(is_computed_here) => Scan::Lost,
            _ => Scan::Untouched,
        }
    }

    /// What `load` would give just after `source`, computed in front of `before`.
    pub fn value(&self, func: &mut Editor, source: Source, load: Inst, before: Inst) -> Value {
        let ty = func[load].ty;
        let Source::Access(inst, offset) = source else { return func.constant(Constant::Undef(ty)) };
        let mut value = func[inst].args.get(1).copied().unwrap_or(func.result(inst));
        while let Some(&replacement) = self.replaced.get(&value) {
            value = replacement;
        }
        if func[inst].opcode == Opcode::MemSet {
            return bytes::repeat(&mut func.before(before), value, ty);
        }
        if func[inst].opcode == Opcode::Load && func.has_inst(inst) {
            drop_poison_promises(func, inst);
        }
        bytes::extract(&mut func.before(before), value, offset, ty)
    }
}

impl Event {
    fn place(&mut self, func: &Function, aliases: &Aliases) -> Option<&Place> {
        use Opcode::*;
        let is_stale = |place: &Place| {
            place.address.values().filter_map(|value| func.as_inst(value)).any(|inst| !func.has_inst(inst))
        };
        let is_plain = || {
            matches!(func[self.inst].opcode, Load | Store | MemSet | LifetimeStart)
                && !func.effects(self.inst).contains(Effects::ORDERED)
        };
        if self.place.as_ref().map_or_else(is_plain, is_stale) {
            self.place = aliases.place(func, self.inst);
        }
        self.place.as_ref()
    }
}

fn source(func: &Function, inst: Inst, offset: u64, ty: Type) -> Option<Source> {
    let data = &func[inst];
    let is_readable = match data.opcode {
        Opcode::LifetimeStart => return Some(Source::Uninitialised),
        Opcode::MemSet => bytes::can_repeat(ty),
        Opcode::Store => bytes::can_extract(func.ty(data.args[1]), offset, ty),
        // One poison byte makes all of a loaded number poison, so part of one tells nothing.
        _ => data.ty == ty || data.ty.bits() == ty.bits() && ty.lanes().is_none() && bytes::can_extract(data.ty, 0, ty),
    };
    is_readable.then_some(Source::Access(inst, offset))
}

/// Makes `load` give poison only where memory holds it. A promise whose breach is undefined may stay.
///
/// Sharing a promise with the load that it replaces is not enough: that one's value may go on to others.
pub fn drop_poison_promises(func: &mut Editor, load: Inst) {
    if !func[load].flags.contains(Flags::NOUNDEF) {
        func.update(load, |data| {
            data.flags -= Flags::POISON;
            data.access_mut().expect("a load is an access").range = None;
        });
    }
}
