//! Leaving a continuation for another version of the same function.
//!
//! Leaving undoes the arrival: the buffer and the old frame's slots are brought up to date, and the next version is
//! called with the same buffer. Mostly that call needs nothing of this frame, and the backend makes it a jump.

use samovar_ir::{
    Align, Attrs, Block, Builder, CallInfo, Constant, Copies, Editor, EntitySet, FnFlags, Intern, Memory, Opcode,
    Quality, Signature, Symbol, Tail, Type, Value,
};

use super::continuation::{Arrival, home_of};
use super::poll::{divert_if_set, hand_over};
use super::slots::{Life, drop_lifetime_markers, is_fresh_at, life_at};
use super::{LoopEntries, WORD};

/// The functions through which a continuation finds other versions. Neither has an effect that the program can see.
///
/// A frame that cannot be moved again at some place stays in the continuation there.
#[derive(Clone, Copy, Debug, Default)]
pub struct Exits {
    /// `() -> ptr`, called each time round the entered loop: null, or a continuation at the same entry to move into.
    ///
    /// With this, a loop that never returns can still get better code.
    pub successor: Option<Symbol>,
    /// `(i64) -> ptr`, called on reaching a later loop that has not run yet: a continuation at the entry of that index.
    ///
    /// With this, such a loop is not stuck in code that was optimised without a profile.
    pub onward: Option<Symbol>,
}

/// One continuation, while its exits are added.
pub(super) struct Leaving<'a> {
    pub entries: &'a LoopEntries,
    pub source: &'a Editor,
    pub copies: &'a Copies,
    pub arrival: &'a Arrival,
}

impl Leaving<'_> {
    /// Adds `exits` to the continuation `func` at the entry `index`. Gives any block that its header was split into.
    pub fn add_exits(&self, func: &mut Editor, index: usize, exits: Exits) -> Option<Block> {
        // The buffer has no place for what an `alloca` gives, even if that has since become a slot.
        let has_new_slots = self.source.used_slots().any(|slot| !self.entries.offsets.contains_key(&slot));
        if has_new_slots || func.all_insts().any(|inst| func[inst].opcode == Opcode::Alloca) {
            return None;
        }
        if let Some(onward) = exits.onward {
            self.cut_at_unseen_loops(func, index, onward);
        }
        let successor = exits.successor.filter(|_| self.can_leave(func, index))?;
        let exit = func.add_block();
        let (body, next) = divert_if_set(func, self.header(index), exit, |at| ask(at, successor, &[]));
        self.leave(func.at_end(exit), index, next);
        Some(body)
    }

    /// Only loops that cannot lead back to the entered one are cut, so frames do not pile up.
    fn cut_at_unseen_loops(&self, func: &mut Editor, entered: usize, onward: Symbol) {
        let mut leads_back = EntitySet::new();
        let mut pending = vec![self.header(entered)];
        while let Some(block) = pending.pop() {
            if leads_back.insert(block) {
                pending.extend(func.sources(block));
            }
        }
        for (index, entry) in self.entries.entries.iter().enumerate() {
            let (header, count) = (self.header(index), self.source.count(entry.header));
            let is_unseen = count.value == 0.0 || count.quality == Quality::Guessed;
            let is_later = entry.parent.is_none() && func.has_block(header) && !leads_back.contains(header);
            if is_unseen && is_later && self.can_leave(func, index) {
                func.split_after_params(header);
                let mut at = func.at_end(header);
                let number = at.int(Type::I64, index as i128);
                let next = ask(&mut at, onward, &[number]);
                self.leave(at, index, next);
            }
        }
    }

    fn header(&self, index: usize) -> Block {
        self.copies.block(self.entries.entries[index].header).expect("every block was imported")
    }

    /// The live values at an entry that the continuation itself defines, each with its copy.
    fn changed(&self, func: &Editor, index: usize) -> Vec<(Value, Value)> {
        let copy = |value| (value, self.copies.value(value).expect("every value was imported"));
        self.entries.live(self.source, index).map(copy).filter(|&(_, copy)| home_of(func, copy).is_some()).collect()
    }

    /// Turning a pointer back into the old frame's would hide from the optimiser where a copied slot is used. And a
    /// copy must go back if its slot is alive, but must not if it is dead, when another may have its place.
    fn can_leave(&self, func: &Editor, index: usize) -> bool {
        let header = self.entries.entries[index].header;
        self.changed(func, index).iter().all(|(value, _)| !self.arrival.into_copies.contains(value))
            && self.arrival.copied.iter().all(|&(slot, _)| life_at(self.source, slot, header) != Life::Unknown)
    }

    fn leave(&self, mut at: Builder, index: usize, next: Value) {
        let header = self.entries.entries[index].header;
        // A slot whose lifetime began in this frame has to stay in it.
        let live: Vec<Value> = self.entries.live(self.source, index).collect();
        let is_alive = |&&slot: &&Value| !is_fresh_at(self.source, slot, header, &live);
        let own = self.arrival.fresh.iter().filter(is_alive).filter_map(|&slot| Some((slot, self.copies.value(slot)?)));
        let own: Vec<(Value, Value)> = own.collect();
        own.iter().for_each(|&(_, copy)| drop_lifetime_markers(&mut at, copy));
        for &(value, copy) in self.changed(&at, index).iter().chain(&own) {
            let place = self.entries.place_in_own_buffer(&mut at, value);
            at.store(place, copy, Align::new(WORD));
        }
        let is_in_use = |&&(slot, _): &&(Value, Value)| life_at(self.source, slot, header) == Life::Alive;
        for &(slot, copy) in self.arrival.copied.iter().filter(is_in_use) {
            let (old, data) = (self.entries.load(&mut at, self.source, slot), at[at.as_slot(copy).expect("a slot")]);
            at.copy_bytes(old, copy, data.size, data.align);
        }
        let buffer = at.params(at.entry())[0];
        hand_over(at, next, buffer, if own.is_empty() { Tail::May } else { Tail::No });
    }
}

fn ask(at: &mut Builder, function: Symbol, args: &[Value]) -> Value {
    let flags = FnFlags::NOUNWIND | FnFlags::WILLRETURN | FnFlags::NOSYNC | FnFlags::NOFREE | FnFlags::NOCALLBACK;
    let attrs = Attrs { flags, memory: Memory::READS_HIDDEN | Memory::WRITES_HIDDEN, settings: Vec::new() };
    let signature = Intern::new(Signature::new(&vec![Type::I64; args.len()], Type::PTR));
    let function = at.constant(Constant::Address(function, 0));
    at.call(CallInfo { attrs: Intern::new(attrs), ..CallInfo::new(signature) }, function, args)
}
