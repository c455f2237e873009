//! Where each virtual register is live, and what it is worth.
//!
//! A value is live from the position of its definition up to, but not at, that of its last use. So an operation's
//! result may take the register of an operand.

use samovar_ir::analysis::LiveSets;

use super::reset;
use crate::machine::{Body, Kind, Move, NONE, Op, Operand, Span};
use crate::x86::{RCX, RDX, Reg};

/// How many edges and spans may be visited for each operation. After that, values count as live in the whole function.
const VISITS_PER_OP: usize = 200;

/// What is known about one virtual register.
#[derive(Clone, Copy)]
pub struct Life {
    /// The summed weights of the operations that read and write it.
    pub weight: u64,
    /// From its definition to its last use in the same block. The end is zero if it is never read.
    local: Span,
    /// The first of its uses in other blocks.
    foreign_use: u32,
    /// Its entries in [`Lives::spans`]; none if `local` says it all.
    pub spans: Span,
    /// The virtual register that stands for its web.
    pub web: u32,
    /// The operand that it is made from, and the result that is made from it.
    pub neighbours: [u32; 2],
    /// The real register that it comes from or goes to.
    pub wish: Option<Reg>,
}

impl Life {
    #[inline]
    pub fn is_read(&self) -> bool {
        self.local.end != 0
    }
}

/// The last use of a value in a block that does not define it.
#[derive(Clone, Copy)]
struct ForeignUse {
    block: u32,
    position: u32,
    next: u32,
}

#[derive(Default)]
pub struct Lives {
    pub all: Vec<Life>,
    pub spans: Vec<Span>,
    foreign_uses: Vec<ForeignUse>,
    /// For each position, the summed weights of the calls from there on.
    calls_from: Vec<u64>,
    /// For each block, its first entry in `sources`.
    first_source: Vec<u32>,
    sources: Vec<u32>,
    /// The values that are used in other blocks than their own.
    travellers: Vec<u32>,
    sets: LiveSets,
    /// The spans of each value of the current batch.
    found: Vec<Vec<Span>>,
}

impl Lives {
    #[inline]
    pub fn spans<'a>(&'a self, life: &'a Life) -> &'a [Span] {
        if life.spans.end == 0 { std::slice::from_ref(&life.local) } else { &self.spans[life.spans.range()] }
    }

    /// The summed weights of the calls that a value lives across.
    #[inline]
    pub fn calls_in(&self, span: Span) -> u64 {
        self.calls_from[span.start as usize] - self.calls_from[span.end as usize]
    }

    /// Finds the lives, turns dead operations into nothing, and marks in `busy` the registers that operations destroy.
    pub fn find(&mut self, body: &mut Body, busy: &mut [u32]) {
        self.all.clear();
        self.all.extend(body.virtuals.iter().zip(0..).map(|(reg, web)| Life {
            weight: 0,
            local: Span { start: reg.defined, end: 0 },
            foreign_use: NONE,
            spans: Span::default(),
            web,
            neighbours: [NONE; 2],
            wish: None,
        }));
        self.spans.clear();
        self.foreign_uses.clear();
        reset(&mut self.calls_from, body.ops.len() + 1, 0);
        (0..body.blocks.len()).rev().for_each(|block| self.scan(body, block, busy));
        if self.foreign_uses.is_empty() {
            return;
        }
        self.find_sources(body);
        self.sets.reset(body.blocks.len());
        self.found.resize_with(LiveSets::BATCH, Vec::new);
        let mut travellers = std::mem::take(&mut self.travellers);
        travellers.clear();
        travellers.extend(self.all.iter().zip(0..).filter(|(life, _)| life.foreign_use != NONE).map(|(_, reg)| reg));
        let mut budget = VISITS_PER_OP * body.ops.len();
        for batch in travellers.chunks(LiveSets::BATCH) {
            match budget {
                0 => self.found[..batch.len()].iter_mut().for_each(|spans| spans.push(Span::new(0, body.ops.len()))),
                _ => budget = budget.saturating_sub(self.follow(body, batch)),
            }
            for (&reg, spans) in batch.iter().zip(&mut self.found) {
                budget = budget.saturating_sub(spans.len());
                self.all[reg as usize].spans = Span::new(self.spans.len(), self.spans.len() + spans.len());
                self.spans.append(spans);
            }
        }
        self.travellers = travellers;
    }

    /// Notes the uses in a block, from the last to the first.
    fn scan(&mut self, body: &mut Body, index: usize, busy: &mut [u32]) {
        let block = body.blocks[index];
        let (start, weight) = (block.ops.start, u64::from(block.weight));
        let mut at = ForeignUse { block: index as u32, position: block.ops.end - 1, next: NONE };
        for exit in &body.exits[block.exits.range()] {
            for &Move { to, from } in &body.moves[exit.moves.range()] {
                let is_dead = matches!(to, Operand::Reg(param) if !self.all[param as usize].is_read());
                if !(is_dead && exit.target as usize > index) {
                    body.for_each_read(from, &mut |reg| self.read(reg, start, at, 0));
                }
            }
        }
        for position in block.ops.range().rev() {
            at.position = position as u32;
            self.calls_from[position] = self.calls_from[position + 1];
            let op = &body.ops[position];
            if matches!((op.kind, op.a), (Kind::Nothing, Operand::None)) {
                continue;
            }
            if let Some(life) = self.all.get_mut(op.result as usize) {
                if !life.is_read() && !op.is_kept {
                    body.ops[position] = Op::bare(Kind::Nothing);
                    continue;
                }
                life.weight += weight;
                if let Operand::Reg(source) = op.a {
                    life.neighbours[0] = source;
                    let source = &mut self.all[source as usize];
                    if source.neighbours[1] == NONE {
                        source.neighbours[1] = op.result;
                    }
                }
            }
            body.for_each_read(op.a, &mut |reg| self.read(reg, start, at, weight));
            body.for_each_read(op.b, &mut |reg| self.read(reg, start, at, weight));
            let moves = match op.kind {
                Kind::Call(call) => {
                    self.calls_from[position] += weight;
                    body.calls[call as usize].moves
                }
                Kind::TailCall(call) => body.calls[call as usize].moves,
                Kind::Receive(moves) | Kind::Return(moves) => moves,
                Kind::Widening { .. } => {
                    busy[position] = 1 << RDX;
                    continue;
                }
                Kind::Query(_) => {
                    busy[position] = 1 << RCX | 1 << RDX;
                    continue;
                }
                Kind::ShiftByCl(_) | Kind::CompareExchange => {
                    busy[position] = 1 << RCX;
                    continue;
                }
                _ => continue,
            };
            for &Move { to, from } in &body.moves[moves.range()] {
                body.for_each_read(from, &mut |reg| self.read(reg, start, at, weight));
                if let (Operand::Reg(reg), Operand::Fixed(real)) | (Operand::Fixed(real), Operand::Reg(reg)) =
                    (to, from)
                {
                    let life = &mut self.all[reg as usize];
                    life.weight += if to == Operand::Reg(reg) { weight } else { 0 };
                    life.wish = if real == 0 { life.wish } else { Some(real) };
                }
            }
        }
    }

    #[inline(always)]
    fn read(&mut self, reg: u32, block_start: u32, at: ForeignUse, weight: u64) {
        let life = &mut self.all[reg as usize];
        life.weight += weight;
        life.local.end = life.local.end.max(at.position);
        if life.local.start < block_start
            && self.foreign_uses.get(life.foreign_use as usize).is_none_or(|last| last.block != at.block)
        {
            let next = std::mem::replace(&mut life.foreign_use, self.foreign_uses.len() as u32);
            self.foreign_uses.push(ForeignUse { next, ..at });
        }
    }

    fn find_sources(&mut self, body: &Body) {
        reset(&mut self.first_source, body.blocks.len() + 1, 0);
        body.exits.iter().for_each(|exit| self.first_source[exit.target as usize] += 1);
        let mut total = 0;
        for count in &mut self.first_source {
            total += *count;
            *count = total;
        }
        reset(&mut self.sources, body.exits.len(), 0);
        for (block, source) in body.blocks.iter().zip(0..) {
            for exit in &body.exits[block.exits.range()] {
                let first = &mut self.first_source[exit.target as usize];
                *first -= 1;
                self.sources[*first as usize] = source;
            }
        }
    }

    /// Finds the spans of a batch of values by walking back from their uses. Gives the number of steps.
    fn follow(&mut self, body: &Body, batch: &[u32]) -> usize {
        let Lives { all, foreign_uses, first_source, sources, sets, found, .. } = self;
        let uses = |reg: u32| {
            let find = |index: u32| foreign_uses.get(index as usize);
            std::iter::successors(find(all[reg as usize].foreign_use), move |last| find(last.next))
        };
        let mut starts = [0; LiveSets::BATCH];
        for (index, &reg) in batch.iter().enumerate() {
            starts[index] = all[reg as usize].local.start;
            let home = body.blocks.partition_point(|block| block.ops.end <= starts[index]);
            sets.add(index, home, uses(reg).map(|used| used.block as usize));
        }
        let steps = sets.solve(|block| {
            let own = first_source[block] as usize..first_source[block + 1] as usize;
            sources[own].iter().map(|&source| source as usize)
        });
        for (index, &reg) in batch.iter().enumerate() {
            for used in uses(reg).filter(|used| sets.of(used.block as usize).live_out >> index & 1 == 0) {
                found[index].push(Span { start: body.blocks[used.block as usize].ops.start, end: used.position });
            }
        }

        // A span covers a run of blocks at whose ends the value is live. These values have one that is open up to `end`.
        let (mut open, mut end) = (0, 0);
        let mut pass = |ops: Span, live_out: u64| {
            let going_on = if ops.start == end { open & live_out } else { 0 };
            LiveSets::members(open & !going_on).for_each(|index| found[index].push(Span { start: starts[index], end }));
            LiveSets::members(live_out & !going_on).for_each(|index| starts[index] = starts[index].max(ops.start));
            (open, end) = (live_out, ops.end);
        };
        sets.drain(|block, set| pass(body.blocks[block].ops, set.live_out));
        pass(Span::default(), 0);
        steps
    }
}
