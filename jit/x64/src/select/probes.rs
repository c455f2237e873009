//! Counters and polls.
//!
//! A poll's own code is at the end of the function. It opens the buffer below the frame and stores its live values,
//! and goes on to code that all polls share, which stores the slots' addresses and calls the continuation.

use samovar_ir::analysis::TailPosition;
use samovar_ir::instrumentation::Site;
use samovar_ir::{Block, Edge, IntCond, SecondaryMap, Type, Value};

use super::calls::Destination;
use super::memory::STACK_ALIGN;
use super::{Outcome, Selector};
use crate::machine::{Address, Base, Exit, Kind, Label, Move, NONE, Op, Operand, Span, Weight};
use crate::x86::ADD;

/// The instrumentation by site. Each number is one more than an index, so that zero is none.
#[derive(Default)]
pub struct Sites {
    on_blocks: SecondaryMap<Block, u32>,
    on_edges: SecondaryMap<Edge, u32>,
    polls: SecondaryMap<Block, u32>,
    /// The polls that have been reached, each with the word that it read.
    reached: Vec<(usize, Operand)>,
}

impl Sites {
    #[inline]
    pub fn poll(&self, block: Block) -> Option<usize> {
        (self.polls[block] as usize).checked_sub(1)
    }

    /// The first counter on `edge`, or [`NONE`].
    #[inline]
    pub fn on_edge(&self, edge: Edge) -> u32 {
        self.on_edges[edge].wrapping_sub(1)
    }
}

impl Selector<'_> {
    pub(super) fn find_sites(&mut self) {
        let sites = &mut self.tables.sites;
        sites.on_blocks.clear();
        sites.on_edges.clear();
        sites.polls.clear();
        sites.reached.clear();
        for (counter, number) in self.instrumentation.counters.iter().zip(1..) {
            let first = match counter.site {
                Site::Block(block) => &mut sites.on_blocks[block],
                Site::Edge(edge) => &mut sites.on_edges[edge],
            };
            self.body.counters.push((counter.word, std::mem::replace(first, number).wrapping_sub(1)));
        }
        self.instrumentation.polls.iter().zip(1..).for_each(|(poll, number)| sites.polls[poll.header] = number);
        self.body.only_marks = self.instrumentation.only_marks;
    }

    fn count(&mut self, mut counter: u32) {
        while let Some(&(word, next)) = self.body.counters.get(counter as usize) {
            self.effect(Op::bare(Kind::Count).with(word as i32));
            counter = next;
        }
    }

    fn count_block(&mut self, block: Block) {
        self.count(self.tables.sites.on_blocks[block].wrapping_sub(1));
    }

    /// Adds what happens at the start of `block`.
    #[inline]
    pub(super) fn poll_and_count(&mut self, block: Block, first_poll: u32) {
        if self.has_sole_edge(block) {
            self.count(self.tables.sites.on_edge(self.func.preds(block)[0]));
        }
        if let Some(index) = self.tables.sites.poll(block) {
            let word = Address::new(Base::Table, 8 * self.instrumentation.polls[index].word as i32);
            let (word, weight) = (self.load_bytes(8, word, true), self.tables.layout.weight(block));
            let first = self.bare_exit(first_poll + self.tables.sites.reached.len() as u32, 0, None);
            self.bare_exit(self.body.blocks.len() as u32, weight, None);
            self.tables.sites.reached.push((index, word));
            let is_set = self.compare(IntCond::Ne, 64, word, Operand::Imm(0));
            self.effect(Op::bare(Kind::Branch(is_set)).with(first as i32));
            self.end_block();
            self.start_block(weight);
        }
        self.count_block(block);
    }

    /// Counts the way from a tail call to its return, which control will not pass.
    pub(super) fn count_ahead(&mut self, position: &TailPosition) {
        for &edge in &position.edges {
            self.count(self.tables.sites.on_edge(edge));
            self.count_block(self.func.target(edge));
        }
    }

    fn bare_exit(&mut self, target: u32, weight: Weight, step: Option<Move>) -> u32 {
        let first = self.body.moves.len();
        self.body.moves.extend(step);
        self.body.exits.push(Exit { target, moves: Span::new(first, self.body.moves.len()), counter: NONE, weight });
        self.body.exits.len() as u32 - 1
    }

    /// Adds the code of the polls.
    pub(super) fn hand_overs(&mut self) -> Outcome {
        let (instrumentation, count) = (self.instrumentation, self.tables.sites.reached.len());
        if count == 0 {
            return Ok(());
        }
        let size = instrumentation.buffer_size.next_multiple_of(STACK_ALIGN) as i32;
        let (shared, continuation) = ((self.body.blocks.len() + count) as u32, Operand::Reg(self.new_reg(false, 64)));
        for index in 0..count {
            let (poll, word) = self.tables.sites.reached[index];
            self.start_block(1);
            self.effect(Op::bare(Kind::Extend).with(size));
            self.fill_buffer(&instrumentation.polls[poll].live);
            let exit = self.bare_exit(shared, 1, Some(Move { to: continuation, from: word }));
            self.effect(Op::bare(Kind::Jump(Label::Exit(exit))));
            self.end_block();
        }

        self.start_block(1).extension = size;
        self.define_here(continuation);
        self.fill_buffer(&instrumentation.slots);
        let handovers = Address::new(Base::Table, 8 * instrumentation.handovers as i32);
        let before = self.load_bytes(8, handovers, false);
        let after = self.alu(&ADD, 64, before, Operand::Imm(1));
        self.store_bits(64, handovers, after);
        let (buffer, ty) =
            (Operand::Address(self.address(Address::new(Base::Outgoing, 0))), self.func.signature.result.ty);
        super::values::check_size(ty)?;
        let result = self.plain_call(Destination::Address(continuation), &[Type::PTR], ty, &[buffer])?;
        self.effect(Op::bare(Kind::Extend).with(0));
        self.ret(result)?;
        self.end_block();
        Ok(())
    }

    fn fill_buffer(&mut self, values: &[(Value, u64)]) {
        for &(value, offset) in values {
            let operand = self.value(value);
            self.store(self.func.ty(value), Address::new(Base::Outgoing, offset as i32), operand);
        }
    }
}
