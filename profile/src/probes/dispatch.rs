//! Choosing the switches whose sequence of operands is worth recording: those that dispatch an interpreter's loop.

use samovar_ir::analysis::fetch_of;
use samovar_ir::{Block, Edge, Function, Inst, Opcode, Type, Value};

use super::Shape;

/// The fewest edges of a switch that dispatches.
const FEWEST_EDGES: usize = 4;
/// The most instructions that its loop may have for each of them. Larger cases gain too little from a path.
const LARGEST_CASE: usize = 80;

/// A switch that every round of a loop passes, on something that it has fetched.
#[derive(Clone, Debug)]
pub struct Dispatch {
    pub switch: Inst,
    /// What was fetched, if that holds more than the operand.
    pub word: Option<Value>,
    /// The edges that enter the loop.
    pub entries: Vec<Edge>,
}

pub fn choose_dispatches(func: &Function, shape: &Shape) -> Vec<Dispatch> {
    let blocks = func.blocks().filter(|&block| func.succs(block).len() >= FEWEST_EDGES);
    blocks.filter_map(|block| dispatch_in(func, block, shape)).collect()
}

fn dispatch_in(func: &Function, block: Block, (dominators, loops): &Shape) -> Option<Dispatch> {
    let (lp, switch) = (loops.innermost(block)?, func.terminator(block));
    let operand = *func[switch].args.first().filter(|_| func[switch].opcode == Opcode::Switch)?;
    let fetch = fetch_of(func, switch).filter(|_| matches!(func.ty(operand), Type::Int(..=64)))?;
    let mut insts = loops.blocks(lp).iter().flat_map(|&block| func.insts(block));
    let is_dispatch = loops.contains(lp, func.block_of(fetch))
        && loops.back_edges(func, lp).iter().all(|&edge| dominators.dominates(block, func.source(edge)))
        && insts.nth(LARGEST_CASE * func.succs(block).len()).is_none();
    let word = Some(func.result(fetch)).filter(|&word| word != operand && matches!(func.ty(word), Type::Int(9..=32)));
    is_dispatch.then(|| Dispatch { switch, word, entries: loops.entries(func, lp) })
}
