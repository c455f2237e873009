//! The slow version's side of a loop entry: the poll at each header, and the hand-over.
//!
//! A value that is live across a header is written to the buffer where it is defined, so the added code grows with the
//! number of values and not with values times loops.

use std::collections::BTreeSet;

use samovar_ir::instrumentation::{Instrumentation, Poll};
use samovar_ir::{
    Align, Block, Builder, CallInfo, Constant, Editor, Function, IntCond, Symbol, Tail, Target, Type, Value,
};

use super::slots::drop_lifetime_markers;
use super::{LoopEntries, WORD, continuation_signature};

impl LoopEntries {
    /// How many words the polls need: one for each entry, and a last one that counts the hand-overs.
    pub fn words(&self) -> usize {
        self.entries.len() + usize::from(!self.entries.is_empty())
    }

    /// Describes the polls of [`add_polls`](Self::add_polls), for a code generator that emits them itself.
    pub fn describe_polls(&self, func: &Function, first: usize, into: &mut Instrumentation) {
        let placed = |value| (value, self.offsets[&value]);
        into.polls.extend(self.entries.iter().enumerate().map(|(index, entry)| Poll {
            header: entry.header,
            word: (first + index) as u32,
            live: self.live(func, index).map(placed).collect(),
        }));
        into.slots.extend(self.slots.iter().copied().map(placed));
        (into.buffer_size, into.handovers) = (self.size, (first + self.entries.len()) as u32);
    }

    /// Makes the header of entry `i` poll the word `first + i` of `table`.
    ///
    /// `func` is the body that the entries were found in; it may have gained counters since. If it is to become the
    /// continuation at an entry, `entered` names that. The polls are plain loads, so it must not be optimised afterwards.
    pub fn add_polls(&self, func: &mut Editor, table: Symbol, first: usize, entered: Option<usize>) {
        if self.entries.is_empty() {
            return;
        }
        self.slots.iter().for_each(|&slot| drop_lifetime_markers(func, slot));
        let buffer = func.add_slot(self.buffer());
        let word = |index: usize| Constant::Address(table, ((first + index) as u64 * WORD) as i64);
        let call = self.add_call(func, buffer, word(self.entries.len()));
        let kept: BTreeSet<Value> = self.entries.iter().flat_map(|entry| &entry.live_in).copied().collect();
        for (index, entry) in self.entries.iter().enumerate() {
            let (own, params) = (func.add_block(), func.params(entry.header).to_vec());
            let (_, continuation) = divert_if_set(func, entry.header, own, |at| read_word(at, word(index)));
            func.at_end(own).store(buffer, continuation, Align::new(WORD));
            self.store(func.at_end(own), buffer, params.into_iter().filter(|param| !kept.contains(param)));
            func.at_end(own).jump(Target::new(call, &[]));
        }
        for &value in &kept {
            self.store(func.after_definition(value), buffer, [value]);
        }
        // A continuation starts after these definitions, and with a buffer of its own.
        if let Some(entry) = entered.map(|index| &self.entries[index]) {
            self.store(func.at_start(entry.header), buffer, entry.live_in.iter().copied());
        }
    }

    fn add_call(&self, func: &mut Editor, buffer: Value, counter: Constant) -> Block {
        let block = func.add_block();
        self.store(func.at_end(block), buffer, self.slots.iter().copied());
        let mut at = func.at_end(block);
        at.count(counter, 1);
        let continuation = at.load(Type::PTR, buffer, Align::new(WORD));
        hand_over(at, continuation, buffer, Tail::No);
        block
    }

    fn store(&self, mut at: Builder, buffer: Value, values: impl IntoIterator<Item = Value>) {
        for value in values {
            let address = at.offset_by(buffer, self.offsets[&value] as i64);
            at.store(address, value, Align::new(WORD));
        }
    }
}

fn read_word(at: &mut Builder, address: Constant) -> Value {
    let address = at.constant(address);
    at.load(Type::PTR, address, Align::new(WORD))
}

/// Makes `header` go to `diversion` first thing if the pointer that `read` gives is not null.
///
/// Gives the block that the header's old contents moved to, and the pointer.
pub(super) fn divert_if_set(
    func: &mut Editor,
    header: Block,
    diversion: Block,
    read: impl FnOnce(&mut Builder) -> Value,
) -> (Block, Value) {
    let body = func.split_after_params(header);
    let mut at = func.at_end(header);
    let (pointer, null) = (read(&mut at), at.constant(Constant::zero(Type::PTR)));
    let is_set = at.icmp(IntCond::Ne, pointer, null);
    at.branch(is_set, Target::new(diversion, &[]).with_weight(0.0), Target::new(body, &[]));
    (body, pointer)
}

/// Ends the block by calling `continuation` with `buffer`, and returning what it returns.
pub(super) fn hand_over(mut at: Builder, continuation: Value, buffer: Value, tail: Tail) {
    let signature = continuation_signature(&at);
    let result = at.call(CallInfo { tail, ..CallInfo::new(signature) }, continuation, &[buffer]);
    at.ret((signature.result.ty != Type::Void).then_some(result));
}
