//! Static estimates of branch probabilities, for code that has not been seen to run.

use cranelift_entity::EntitySet;
use smallvec::SmallVec;

use super::{Loops, Order};
use crate::{Block, Constant, Detail, Edge, Editor, FnFlags, Function, Inst, IntCond, Opcode};

/// The weight, against 1, of an edge that throws or leads only to cold code.
const COLD: f64 = 1e-4;
/// The weight of an edge that leaves a loop.
const LOOP_EXIT: f64 = 1.0 / 15.0;
/// The weight of the edge on which a value equals a constant or a pointer equals another.
const EQUAL: f64 = 0.6;

/// Guesses the probabilities of every terminator whose edges are all equally likely, and so carry no hint.
pub fn estimate_probabilities(func: &mut Editor) {
    let (order, loops) = (func.order(), func.loops());
    let estimates = Estimates::new(func, &order, &loops);
    let unhinted = order.blocks().iter().filter(|&&block| has_no_hint(func, block));
    let guesses: Vec<_> = unhinted.map(|&block| (block, estimates.probabilities(block))).collect();
    guesses.into_iter().for_each(|(block, weights)| func.set_weights(block, &weights));
}

/// What [`estimate_probabilities`] would give, for a function that is not to be changed.
pub struct Estimates<'a> {
    func: &'a Function,
    loops: &'a Loops,
    cold: EntitySet<Block>,
}

impl<'a> Estimates<'a> {
    /// Prepares the estimates of `func`.
    pub fn new(func: &'a Function, order: &Order, loops: &'a Loops) -> Estimates<'a> {
        Estimates { func, loops, cold: cold_blocks(func, order) }
    }

    /// The probability of each edge out of `block`.
    pub fn probabilities(&self, block: Block) -> SmallVec<[f64; 2]> {
        let (func, edges) = (self.func, self.func.succs(block).iter());
        if !has_no_hint(func, block) {
            return edges.map(|&edge| func.probability(edge)).collect();
        }
        let weights: SmallVec<[f64; 2]> = edges.map(|&edge| weight(func, self.loops, &self.cold, edge)).collect();
        let total: f64 = weights.iter().sum();
        weights.into_iter().map(|weight| weight / total).collect()
    }
}

fn has_no_hint(func: &Function, block: Block) -> bool {
    let succs = func.succs(block);
    succs.len() > 1 && succs.iter().all(|&edge| func.probability(edge) == func.probability(succs[0]))
}

/// The blocks that call a cold function, or from which every path does so, throws or never returns.
fn cold_blocks(func: &Function, order: &Order) -> EntitySet<Block> {
    let mut cold = EntitySet::new();
    for &block in order.blocks().iter().rev() {
        let calls_cold = |inst: Inst| func[inst].call().is_some_and(|call| call.attrs.flags.contains(FnFlags::COLD));
        let leads_to_cold = |&edge: &Edge| cold.contains(func.target(edge)) || func.is_unwind_edge(edge);
        let returns = func[func.terminator(block)].opcode == Opcode::Return;
        if func.insts(block).any(calls_cold) || !returns && func.succs(block).iter().all(leads_to_cold) {
            cold.insert(block);
        }
    }
    cold
}

fn weight(func: &Function, loops: &Loops, cold: &EntitySet<Block>, edge: Edge) -> f64 {
    let (source, target) = (func.source(edge), func.target(edge));
    if func.is_unwind_edge(edge) {
        COLD * COLD
    } else if cold.contains(target) {
        COLD
    } else if loops.innermost(source).is_some_and(|lp| !loops.contains(lp, target)) {
        LOOP_EXIT
    } else if is_taken_on_equality(func, edge) {
        EQUAL
    } else {
        1.0
    }
}

fn is_taken_on_equality(func: &Function, edge: Edge) -> bool {
    let source = func.source(edge);
    let branch = &func[func.terminator(source)];
    let condition = branch.args.first().filter(|_| branch.opcode == Opcode::Branch);
    let Some(compare) = condition.and_then(|&condition| func.as_inst(condition)) else { return false };
    let wanted = if func.succs(source)[0] == edge { IntCond::Eq } else { IntCond::Ne };
    let is_telling = |&right| func.ty(right).is_ptr() || matches!(func.as_constant(right), Some(Constant::Bits(..)));
    func[compare].detail == Detail::IntCond(wanted) && func[compare].args.last().is_some_and(is_telling)
}
