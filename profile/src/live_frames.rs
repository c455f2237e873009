//! Guessing how the frames that a profile caught in mid-flight will go on.
//!
//! Each leaves its loops by the shortest way, so that measured counts hardly change, and then follows the static
//! estimates through the code that has not run.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use samovar_ir::analysis::solve_flow;
use samovar_ir::{Block, Edge, Editor, SecondaryMap};

use crate::Profile;

/// An edge is unlikely if it has less than this probability, relative to an even share.
const UNLIKELY: f64 = 1e-3;
/// How many more trips round measured cycles a frame makes rather than take an unlikely edge.
const UNLIKELY_COST: u64 = 1000;

/// The flow that is still to come from live frames.
#[derive(Default)]
pub struct Continuation {
    edges: SecondaryMap<Edge, f64>,
    blocks: SecondaryMap<Block, f64>,
}

impl Continuation {
    /// `func` carries static estimates.
    pub fn of(func: &Editor, profile: &Profile) -> Continuation {
        let stopped = func.blocks().map(|block| (block, profile.stopped_in(func, block) as f64));
        let stopped: Vec<(Block, f64)> = stopped.filter(|&(_, frames)| frames > 0.0).collect();
        let mut continuation = Continuation::default();
        if stopped.is_empty() {
            return continuation;
        }
        let ways = WaysOut::new(func, profile);
        let mut routed = func.clone();
        // A frame in a loop that nothing leaves has nowhere to go.
        let blocks: Vec<Block> = func.order().blocks().iter().copied().filter(|&block| !ways.is_trap(block)).collect();
        for &block in blocks.iter().filter(|&&block| profile.count(block) > 0) {
            routed.set_weights(block, &func.succs(block).iter().map(|&edge| ways.weight(edge)).collect::<Vec<_>>());
        }
        for (&block, flow) in blocks.iter().zip(solve_flow(&routed, &blocks, &stopped)) {
            for &edge in func.succs(block) {
                continuation.edges[edge] = flow * routed.probability(edge);
                continuation.blocks[func.target(edge)] += continuation.edges[edge];
            }
        }
        continuation
    }

    pub fn count(&self, block: Block) -> f64 {
        self.blocks[block]
    }

    pub fn edge_count(&self, edge: Edge) -> f64 {
        self.edges[edge]
    }
}

/// For each block, the cost of leaving behind all that has run.
struct WaysOut<'a> {
    func: &'a Editor,
    profile: &'a Profile,
    costs: SecondaryMap<Block, Option<u64>>,
}

impl<'a> WaysOut<'a> {
    fn new(func: &'a Editor, profile: &'a Profile) -> Self {
        let mut ways = WaysOut { func, profile, costs: SecondaryMap::new() };
        let loops = func.loops();
        let outermost = loops.iter().filter(|&lp| loops.parent(lp).is_none()).map(|lp| loops.header(lp));
        let exits = func.blocks().filter(|&block| func.succs(block).is_empty());
        let goals = exits.chain(outermost.filter(|&header| profile.count(header) == 0));
        let mut queue: BinaryHeap<_> = goals.map(|block| Reverse((0, block))).collect();
        while let Some(Reverse((cost, block))) = queue.pop() {
            if ways.costs[block].is_none() {
                ways.costs[block] = Some(cost);
                let onward = |&edge: &Edge| Reverse((cost + ways.edge_cost(edge), func.source(edge)));
                queue.extend(func.preds(block).iter().map(onward));
            }
        }
        ways
    }

    fn edge_cost(&self, edge: Edge) -> u64 {
        let func = self.func;
        let repeats = self.profile.count(func.target(edge)) > 0 && func.order().is_retreating(func, edge);
        let is_unlikely = func.probability(edge) * (func.succs(func.source(edge)).len() as f64) < UNLIKELY;
        u64::from(repeats) + u64::from(is_unlikely) * UNLIKELY_COST
    }

    fn is_trap(&self, block: Block) -> bool {
        self.costs[block].is_none() && self.profile.count(block) > 0
    }

    /// The estimate for an edge that is on a cheapest way out or is a likely exit of its loop; otherwise zero.
    fn weight(&self, edge: Edge) -> f64 {
        let (func, loops) = (self.func, self.func.loops());
        let (source, target) = (func.source(edge), func.target(edge));
        let Some(onward) = self.costs[target] else { return 0.0 };
        let is_cheapest = self.costs[source] == Some(onward + self.edge_cost(edge));
        let leaves_loop = loops.innermost(source).is_some_and(|lp| !loops.contains(lp, target));
        let is_taken = is_cheapest || leaves_loop && self.edge_cost(edge) < UNLIKELY_COST;
        if is_taken { func.probability(edge).max(UNLIKELY * UNLIKELY) } else { 0.0 }
    }
}
