//! Choosing the switches whose sequence of operands is worth recording: those that dispatch an interpreter's loop.

use samovar_ir::analysis::{Dominators, Loops};
use samovar_ir::{Edge, Function, Inst, Opcode, Type, Value};

/// The fewest edges of a switch that dispatches.
const FEWEST_EDGES: usize = 4;
/// How many instructions may lie between the fetch and the switch.
const DECODING_STEPS: usize = 4;

/// A switch that every round of a loop passes, on something that it has fetched.
#[derive(Clone, Debug)]
pub struct Dispatch {
    pub switch: Inst,
    /// The edges that enter the loop.
    pub entries: Vec<Edge>,
}

pub fn choose_dispatches(func: &Function, (dominators, loops): &(Dominators, Loops)) -> Vec<Dispatch> {
    let dispatch = |block| {
        let (lp, switch) = (loops.innermost(block)?, func.terminator(block));
        let operand = *func[switch].args.first().filter(|_| func[switch].opcode == Opcode::Switch)?;
        let fetch = fetch_of(func, operand).filter(|_| matches!(func.ty(operand), Type::Int(..=64)))?;
        let always_runs =
            || loops.back_edges(func, lp).iter().all(|&edge| dominators.dominates(block, func.source(edge)));
        (loops.contains(lp, func.block_of(fetch)) && always_runs())
            .then(|| Dispatch { switch, entries: loops.entries(func, lp) })
    };
    func.blocks().filter(|&block| func.succs(block).len() >= FEWEST_EDGES).filter_map(dispatch).collect()
}

/// The load from which `operand` is decoded.
fn fetch_of(func: &Function, operand: Value) -> Option<Inst> {
    let source = |&inst: &Inst| func.as_inst(*func[inst].args.first().filter(|_| func.effects(inst).is_pure())?);
    let steps = std::iter::successors(func.as_inst(operand), source);
    steps.take(DECODING_STEPS + 1).find(|&inst| func[inst].opcode == Opcode::Load)
}
