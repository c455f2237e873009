//! The slow version's side of a loop entry: the poll at each header, and the hand-over.
//!
//! A hand-over stores what only its own loop needs and then joins that of the loop around it, so the added code
//! grows with the number of values and not with values times loops.

use rustc_hash::FxHashSet;
use samovar_ir::{
    Access, Align, Block, CallInfo, Constant, Detail, Editor, Flags, InstData, IntCond, Opcode, Symbol, Target, Type,
    Value,
};

use super::{LoopEntries, WORD, continuation_signature};

impl LoopEntries {
    /// Makes the header of entry `i` poll the word `offset + 8 * i` bytes into `table`.
    ///
    /// `func` is the body that the entries were found in; it may have gained counters since.
    pub fn add_polls(&self, func: &mut Editor, table: Symbol, offset: u64) {
        if self.entries.is_empty() {
            return;
        }
        let buffer = func.add_slot(self.buffer());
        let call = self.add_call(func, buffer);
        let parents: FxHashSet<usize> = self.entries.iter().filter_map(|entry| entry.parent).collect();
        let mut shared: Vec<Block> = Vec::new();
        for (entry, word) in self.entries.iter().zip((offset..).step_by(WORD as usize)) {
            let (own, inherited) = (func.add_block(), entry.parent.map_or(&[][..], |i| &self.entries[i].live_in));
            let continuation = poll(func, entry.header, Constant::Address(table, word as i64), own);
            func.at_end(own).store(buffer, continuation, Align::new(WORD));
            self.store(func, own, buffer, &func.params(entry.header).to_vec());

            // Loops inside this one join in after its parameters are stored.
            let mut common = own;
            if parents.contains(&shared.len()) {
                common = func.add_block();
                func.at_end(own).jump(Target::new(common, &[]));
            }
            let is_own = |value: &Value| inherited.binary_search(value).is_err();
            self.store(func, common, buffer, &entry.live_in.iter().copied().filter(is_own).collect::<Vec<_>>());
            func.at_end(common).jump(Target::new(entry.parent.map_or(call, |parent| shared[parent]), &[]));
            shared.push(common);
        }
    }

    fn add_call(&self, func: &mut Editor, buffer: Value) -> Block {
        let (block, signature) = (func.add_block(), continuation_signature(func));
        self.store(func, block, buffer, &self.slots);
        let mut at = func.at_end(block);
        let continuation = at.load(Type::PTR, buffer, Align::new(WORD));
        let result = at.call(CallInfo::new(signature), continuation, &[buffer]);
        at.ret((signature.result.ty != Type::Void).then_some(result));
        block
    }

    fn store(&self, func: &mut Editor, block: Block, buffer: Value, values: &[Value]) {
        let mut at = func.at_end(block);
        for value in values {
            let address = at.offset_by(buffer, self.offsets[value] as i64);
            at.store(address, *value, Align::new(WORD));
        }
    }
}

/// Makes `header` go to `hand_over` first thing if the word at `address` is set, and gives the word.
fn poll(func: &mut Editor, header: Block, address: Constant, hand_over: Block) -> Value {
    let first = func.insts(header).next().expect("the header has a terminator");
    let rest = func.split_block(first);
    let mut at = func.at_end(header);
    let (address, null) = (at.constant(address), at.constant(Constant::zero(Type::PTR)));
    let load = InstData::new(Opcode::Load, Type::PTR, &[address]).with_flags(Flags::VOLATILE);
    let word = at.add(load.with_detail(Detail::Access(Access::aligned(Align::new(WORD)))));
    let is_set = at.icmp(IntCond::Ne, word, null);
    at.branch(is_set, Target::new(hand_over, &[]).with_weight(0.0), Target::new(rest, &[]));
    word
}
