//! Loop entry (on-stack replacement): how a frame that is already running moves into optimised code.
//!
//! The slow version of a function polls a word at each loop header. Once that word holds the address of a
//! continuation, the frame writes its live values to a buffer, calls the continuation with it, and returns what that
//! returns. [`LoopEntries`] is the agreement between the two sides, and depends only on the canonical body.

mod blockers;
mod continuation;
mod exit;
mod poll;
mod selectors;
mod slots;

pub use exit::Exits;
use rustc_hash::FxHashMap;
use samovar_ir::analysis::{Liveness, Loops};
use samovar_ir::{Align, Block, Editor, EntitySet, Flags, Function, Inst, Intern, Signature, SlotData, Type, Value};
pub(crate) use slots::drop_lifetime_markers;

use crate::analysis::{is_stack_token, is_walked};

/// The places at which a running frame of one function can be entered, and the layout of its buffer.
#[derive(Clone, Debug, Default)]
pub struct LoopEntries {
    entries: Vec<LoopEntry>,
    needs_one_version: bool,
    /// Where each value lies in the buffer: the same for every entry, so that they can share their stores.
    offsets: FxHashMap<Value, u64>,
    /// The addresses of the slots in use, which every entry passes.
    slots: Vec<Value>,
    size: u64,
}

/// A header of a cycle, at which a frame can be entered.
#[derive(Clone, Debug)]
pub struct LoopEntry {
    /// The header.
    pub header: Block,
    /// The index of the entry of the closest loop around this one; always a smaller index.
    pub parent: Option<usize>,
    /// What is live here besides the header's parameters.
    live_in: Vec<Value>,
}

/// The buffer starts with the continuation's address, and is accessed with no more than this alignment.
const WORD: u64 = 8;

impl LoopEntries {
    /// Finds the entries of a canonical body.
    pub fn find(func: &Editor) -> LoopEntries {
        let order = func.order();
        let is_header = |&block: &Block| func.preds(block).iter().any(|&edge| order.is_retreating(func, edge));
        let headers: Vec<Block> = order.blocks().iter().copied().filter(is_header).collect();
        let mut found = LoopEntries { size: WORD, ..LoopEntries::default() };
        found.needs_one_version = is_walked(func);
        if headers.is_empty() || found.needs_one_version {
            return found;
        }
        let mut wanted = EntitySet::new();
        wanted.extend(headers.iter().copied());
        let (loops, liveness, closed) =
            (func.loops(), Liveness::at(func, &order, |block| wanted.contains(block)), blockers::closed_blocks(func));
        let (mut indices, numbered) = (FxHashMap::default(), selectors::numbered_values(func));
        for header in headers {
            let live_in = liveness.live_in(header).to_vec();
            if closed.contains(header) || live_in.iter().any(|&value| is_stack_token(func, value)) {
                found.needs_one_version = true;
                continue;
            }
            // Such a loop is part of a cleanup, which is not worth compiling the whole function well for.
            if func.params(header).iter().chain(&live_in).any(|value| numbered.contains(value)) {
                continue;
            }
            let parent = headers_around(&loops, header).find_map(|outer| indices.get(&outer).copied());
            indices.insert(header, found.entries.len());
            func.params(header).iter().chain(&live_in).for_each(|&value| found.place(func, value));
            found.entries.push(LoopEntry { header, parent, live_in });
        }
        for slot in func.used_slots() {
            found.place(func, slot);
            found.slots.push(slot);
        }
        found
    }

    fn place(&mut self, func: &Function, value: Value) {
        self.offsets.entry(value).or_insert_with(|| {
            let offset = self.size;
            self.size += func.ty(value).size().next_multiple_of(WORD);
            offset
        });
    }

    /// The entries, outer loops first.
    pub fn entries(&self) -> &[LoopEntry] {
        &self.entries
    }

    /// Whether the first version must be good enough, as some loop has no entry or the frames are being looked at.
    pub fn needs_one_version(&self) -> bool {
        self.needs_one_version
    }

    /// Whether the loop of the entry `index` may come to need other code than its counts in `func` lead to, and can
    /// afford to ask for it each time round.
    pub fn may_change_course(&self, func: &Function, index: usize) -> bool {
        let func = Editor::new(func.clone());
        let loops = func.loops();
        let Some(lp) = loops.headed_by(self.entries[index].header) else { return false };
        let is_speculated_on = |inst: Inst| func[inst].callee().is_some() || func[inst].observed.is_some();
        let may_change = |&block: &Block| func.count(block).value == 0.0 || func.insts(block).any(is_speculated_on);
        // A test on the way back would turn an interpreter's many dispatching jumps into one.
        let dispatches = |&block: &Block| {
            func[func.terminator(block)].flags.contains(Flags::COMPUTED) && loops.innermost(block) == Some(lp)
        };
        !loops.blocks(lp).iter().any(dispatches) && loops.blocks(lp).iter().any(may_change)
    }

    /// What a frame of `func` hands over at the entry `index`, besides its slots.
    fn live<'a>(&'a self, func: &'a Function, index: usize) -> impl Iterator<Item = Value> {
        func.params(self.entries[index].header).iter().chain(&self.entries[index].live_in).copied()
    }

    fn buffer(&self) -> SlotData {
        SlotData { size: self.size, align: Align::new(WORD) }
    }
}

/// The headers of the other loops that hold `block`, from the inside out.
fn headers_around(loops: &Loops, block: Block) -> impl Iterator<Item = Block> {
    loops.around(block).map(|lp| loops.header(lp)).filter(move |&header| header != block)
}

pub(crate) fn continuation_signature(func: &Function) -> Intern<Signature> {
    Intern::new(Signature { result: func.signature.result.abi(), ..Signature::new(&[Type::PTR], Type::Void) })
}
