//! Coalescing: joins block parameters with their arguments wherever their lives do not overlap.

use super::lives::Lives;
use super::reset;
use crate::machine::{Body, Move, NONE, Operand, Span};

/// A virtual register that a move ties to another.
#[derive(Clone, Copy)]
struct Tie {
    other: u32,
    next: u32,
}

#[derive(Default)]
pub struct Webs {
    /// The virtual registers that joined the web of another.
    pub members: Vec<u32>,
    first_tie: Vec<u32>,
    ties: Vec<Tie>,
    /// For each virtual register, the last web that it was tried for.
    tried: Vec<u32>,
    /// A bit for each position where the current web is live.
    covered: Vec<u64>,
    spans: Vec<Span>,
}

impl Webs {
    pub fn join(&mut self, body: &Body, lives: &mut Lives) {
        self.members.clear();
        self.ties.clear();
        reset(&mut self.first_tie, lives.all.len(), NONE);
        for exit in &body.exits {
            for &Move { to, from } in &body.moves[exit.moves.range()] {
                if let (Operand::Reg(param), Operand::Reg(arg)) = (to, from)
                    && lives.all[param as usize].is_read()
                {
                    self.tie(param, arg);
                    self.tie(arg, param);
                }
            }
        }
        if !self.ties.is_empty() && !body.needs.returns_twice {
            reset(&mut self.tried, lives.all.len(), NONE);
            reset(&mut self.covered, body.ops.len().div_ceil(64), 0);
            // Later values first: one that goes round a loop matters more than the one that enters it.
            for reg in (0..lives.all.len()).rev() {
                if self.first_tie[reg] != NONE {
                    self.grow(reg as u32, lives);
                }
            }
        }
        weigh_moves(body, lives);
    }

    fn tie(&mut self, reg: u32, other: u32) {
        let next = std::mem::replace(&mut self.first_tie[reg as usize], self.ties.len() as u32);
        self.ties.push(Tie { other, next });
    }

    /// Adds to `web` all that is tied to it and fits. A virtual register loses its ties once it is in a web.
    fn grow(&mut self, web: u32, lives: &mut Lives) {
        self.spans.clear();
        self.cover(lives.spans(&lives.all[web as usize]));
        self.tried[web as usize] = web;
        let (mut member, mut visited) = (web, self.members.len());
        loop {
            let mut next = std::mem::replace(&mut self.first_tie[member as usize], NONE);
            while let Some(&Tie { other, next: after }) = self.ties.get(next as usize) {
                next = after;
                let is_new = std::mem::replace(&mut self.tried[other as usize], web) != web;
                let life = lives.all[other as usize];
                if is_new && self.first_tie[other as usize] != NONE && !self.overlaps(lives.spans(&life)) {
                    self.cover(lives.spans(&life));
                    self.members.push(other);
                    lives.all[other as usize].web = web;
                    let whole = &mut lives.all[web as usize];
                    whole.weight += life.weight;
                    whole.wish = whole.wish.or(life.wish);
                }
            }
            let Some(&following) = self.members.get(visited) else { break };
            (member, visited) = (following, visited + 1);
        }
        self.spans.iter().flat_map(|&span| words(span)).for_each(|(index, _)| self.covered[index] = 0);
        lives.all[web as usize].spans = Span::new(lives.spans.len(), lives.spans.len() + self.spans.len());
        lives.spans.extend(&self.spans);
    }

    fn overlaps(&self, spans: &[Span]) -> bool {
        spans.iter().any(|&span| words(span).any(|(index, bits)| self.covered[index] & bits != 0))
    }

    fn cover(&mut self, spans: &[Span]) {
        self.spans.extend(spans);
        spans.iter().for_each(|&span| words(span).for_each(|(index, bits)| self.covered[index] |= bits));
    }
}

/// Counts each move that is left as a use of both its ends, and makes them neighbours.
fn weigh_moves(body: &Body, lives: &mut Lives) {
    for exit in &body.exits {
        for &Move { to, from } in &body.moves[exit.moves.range()] {
            let web = |operand| if let Operand::Reg(reg) = operand { lives.all[reg as usize].web } else { NONE };
            let (to, from) = (web(to), web(from));
            for (end, other) in [(to, from), (from, to)] {
                if let Some(life) = lives.all.get_mut(end as usize).filter(|_| to != from) {
                    life.weight += u64::from(exit.weight);
                    life.neighbours[1] = life.neighbours[1].min(other);
                }
            }
        }
    }
}

/// The words of a set of positions that `span` touches, each with its bits.
#[inline]
fn words(span: Span) -> impl Iterator<Item = (usize, u64)> {
    let (first, last) = (span.start / 64, (span.end - 1) / 64);
    (first..last + 1).map(move |index| {
        let from = if index == first { u64::MAX << (span.start % 64) } else { u64::MAX };
        let to = if index == last { u64::MAX >> (63 - (span.end - 1) % 64) } else { u64::MAX };
        (index as usize, from & to)
    })
}
