//! The order of the blocks, and how often each is expected to run.
//!
//! The order is a reverse postorder with each loop in one piece, and the unlikely blocks at the end. Each block comes
//! after those that dominate it.

use samovar_ir::analysis::{Estimates, Loop, Loops, Order};
use samovar_ir::{Block, Edge, Editor, EntityRef, Function, SecondaryMap};

use crate::allocate::reset;
use crate::machine::{ENTRY_WEIGHT, Weight};

/// How many rounds a loop is taken to make.
const ROUNDS: f32 = 8.0;
/// An edge is unlikely if another out of its block is more than this many times as likely.
const UNLIKELY: f64 = 500.0;
/// The least share of the runs of an enclosing loop, and of the function, that are taken to enter a loop.
const LEAST_ENTRIES: [f32; 2] = [1.0 / 64.0, 0.5];
const MAX_FREQUENCY: f32 = 1e5;

#[derive(Clone, Copy, Default)]
struct Guess {
    /// The runs for each call of the function.
    frequency: f32,
    is_likely: bool,
    starts_inner_loop: bool,
}

#[derive(Default)]
pub struct Layout {
    pub order: Vec<Block>,
    unlikely: Vec<Block>,
    guesses: Vec<Guess>,
    edge_frequencies: SecondaryMap<Edge, f32>,
}

impl Layout {
    pub fn arrange(&mut self, func: &Editor) {
        self.order.clear();
        reset(&mut self.guesses, func.block_limit(), Guess::default());
        self.guesses[func.entry().index()] = Guess { frequency: 1.0, is_likely: true, starts_inner_loop: false };
        if func.succs(func.entry()).is_empty() {
            return self.order.push(func.entry());
        }
        let order = func.order();
        let retreats = |&block: &Block| func.succs(block).iter().any(|&edge| order.is_retreating(func, edge));
        let has_cycle = order.blocks().iter().any(retreats);
        let loops = if has_cycle { func.loops() } else { Default::default() };
        for &block in order.blocks() {
            match loops.innermost(block) {
                None => self.order.push(block),
                Some(lp) if loops.header(lp) == block && loops.parent(lp).is_none() => {
                    self.order.extend(loops.blocks(lp));
                }
                Some(_) => {}
            }
        }
        self.guess(func, &order, &loops);
        let unlikely = self.order.extract_if(.., |block| !self.guesses[block.index()].is_likely);
        self.unlikely.extend(unlikely);
        self.order.append(&mut self.unlikely);
    }

    fn guess(&mut self, func: &Function, order: &Order, loops: &Loops) {
        let estimates = Estimates::new(func, order, loops);
        for &block in order.blocks() {
            let of_loop = |lp: Option<Loop>| lp.map_or(1.0, |lp| self.guesses[loops.header(lp).index()].frequency);
            let mut guess = self.guesses[block.index()];
            guess.frequency = match loops.headed_by(block) {
                Some(lp) => {
                    let (parent, is_likely) = (loops.parent(lp), f32::from(guess.is_likely));
                    let least = of_loop(parent) * LEAST_ENTRIES[usize::from(parent.is_none())] * is_likely;
                    guess.starts_inner_loop = guess.is_likely && loops.is_innermost(lp);
                    (ROUNDS * guess.frequency.clamp(least, of_loop(parent))).min(MAX_FREQUENCY)
                }
                None => guess.frequency.min(of_loop(loops.innermost(block))),
            };
            self.guesses[block.index()] = guess;

            let is_certain = func.succs(block).len() == 1;
            let probabilities = if is_certain { smallvec::smallvec![1.0] } else { estimates.probabilities(block) };
            let highest = probabilities.iter().copied().fold(0.0, f64::max);
            for (&edge, &probability) in func.succs(block).iter().zip(&probabilities) {
                let frequency = guess.frequency * probability as f32;
                self.edge_frequencies[edge] = frequency;
                if !order.is_retreating(func, edge) {
                    let target = &mut self.guesses[func.target(edge).index()];
                    target.frequency += frequency;
                    target.is_likely |= guess.is_likely && probability * UNLIKELY >= highest;
                }
            }
        }
    }

    pub fn weight(&self, block: Block) -> Weight {
        weight(self.guesses[block.index()].frequency)
    }

    pub fn edge_weight(&self, edge: Edge) -> Weight {
        weight(self.edge_frequencies[edge])
    }

    pub fn starts_inner_loop(&self, block: Block) -> bool {
        self.guesses[block.index()].starts_inner_loop
    }
}

fn weight(frequency: f32) -> Weight {
    (frequency * ENTRY_WEIGHT as f32) as Weight + 1
}
