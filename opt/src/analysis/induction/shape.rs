//! A loop with a preheader, as seen in one snapshot of the function's loops.
//!
//! Changing one loop leaves the snapshot right for every loop that shares no block with it, so a pass can change many
//! loops for the price of one analysis.

use std::rc::Rc;

use samovar_ir::analysis::{Dominators, Loop, Loops};
use samovar_ir::{Block, Edge, Function, Inst, Opcode, Value};

/// A loop that is entered by one jump.
#[derive(Clone, Debug)]
pub struct LoopShape {
    /// The snapshot.
    pub loops: Rc<Loops>,
    dominators: Rc<Dominators>,
    /// The loop within the snapshot.
    pub id: Loop,
    /// The block that starts each iteration.
    pub header: Block,
    /// The block that jumps to the header from outside.
    pub preheader: Block,
    /// That jump.
    pub entry: Edge,
    /// The edges that start another iteration.
    pub back_edges: Vec<Edge>,
    /// The edges that leave the loop.
    pub exits: Vec<Edge>,
}

impl LoopShape {
    /// The shape of the loop `id`, if it has a preheader.
    pub fn new(func: &Function, loops: &Rc<Loops>, dominators: &Rc<Dominators>, id: Loop) -> Option<LoopShape> {
        let entry = Self::sole_jump(func, &loops.entries(func, id))?;
        Some(LoopShape {
            loops: loops.clone(),
            dominators: dominators.clone(),
            id,
            header: loops.header(id),
            preheader: func.source(entry),
            entry,
            back_edges: loops.back_edges(func, id),
            exits: loops.exits(func, id),
        })
    }

    /// The only one of `edges`, if it is a jump.
    pub fn sole_jump(func: &Function, edges: &[Edge]) -> Option<Edge> {
        let &[edge] = edges else { return None };
        (func[func.terminator(func.source(edge))].opcode == Opcode::Jump).then_some(edge)
    }

    /// The blocks, from the header, each before its successors but for the edges that close a cycle.
    pub fn blocks(&self) -> &[Block] {
        self.loops.blocks(self.id)
    }

    /// The instructions, in the order of the blocks.
    pub fn insts<'a>(&'a self, func: &'a Function) -> impl Iterator<Item = Inst> {
        self.blocks().iter().flat_map(|&block| func.insts(block))
    }

    /// The parameters and results that the loop defines.
    pub fn values<'a>(&'a self, func: &'a Function) -> impl Iterator<Item = Value> {
        let params = self.blocks().iter().flat_map(|&block| func.params(block)).copied();
        params.chain(self.insts(func).map(|inst| func.result(inst)))
    }

    /// The number of instructions, not counting jumps.
    pub fn size(&self, func: &Function) -> usize {
        self.insts(func).filter(|&inst| func[inst].opcode != Opcode::Jump).count()
    }

    /// Whether every instruction may be copied.
    pub fn can_duplicate(&self, func: &Function) -> bool {
        self.blocks().iter().all(|&block| func.can_duplicate(block))
    }

    /// Whether `block` is part of the loop.
    pub fn contains(&self, block: Block) -> bool {
        self.loops.contains(self.id, block)
    }

    /// Whether `value` is defined outside the loop.
    pub fn is_invariant(&self, func: &Function, value: Value) -> bool {
        value != Value::OUTCOME && func.def_block(value).is_none_or(|block| !self.contains(block))
    }

    /// Whether `block` has run, in the same iteration, whenever one of `edges` is taken.
    pub fn precedes(&self, func: &Function, block: Block, edges: &[Edge]) -> bool {
        edges.iter().all(|&edge| self.dominators.dominates(block, func.source(edge)))
    }

    /// Whether every iteration that is followed by another passes through `block`, which is in no inner loop.
    pub fn always_runs(&self, func: &Function, block: Block) -> bool {
        self.loops.innermost(block) == Some(self.id) && self.precedes(func, block, &self.back_edges)
    }

    /// Whether the loop holds no other cycle, be it a loop or a cycle with several entrances.
    pub fn is_acyclic(&self, func: &Function) -> bool {
        let mut seen = rustc_hash::FxHashSet::from_iter([self.header]);
        let mut later = self.blocks()[1..].iter();
        later
            .all(|&block| func.preds(block).iter().all(|&edge| seen.contains(&func.source(edge))) && seen.insert(block))
    }

    /// How many iterations the counts show for each entry.
    pub fn average_trips(&self, func: &Function) -> f64 {
        (func.count(self.header).value / func.edge_count(self.entry).value).clamp(1.0, 1e12).max(1.0)
    }
}
