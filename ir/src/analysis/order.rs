//! Reverse postorder: every block before its successors, but for the edges that close a cycle.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use crate::{Block, Edge, Function};

/// The blocks that the entry reaches, in reverse postorder.
#[derive(Clone, Debug)]
pub struct Order {
    blocks: Vec<Block>,
    positions: SecondaryMap<Block, Option<u32>>,
}

impl Order {
    /// Orders the blocks of `func`.
    pub fn new(func: &Function) -> Order {
        let mut positions: SecondaryMap<Block, Option<u32>> = SecondaryMap::new();
        positions.resize(func.block_limit());
        let room = Vec::with_capacity(func.block_limit());
        let blocks =
            collect_reverse_postorder(func, [func.entry()], |block| positions[block].replace(0).is_none(), room);
        blocks.iter().zip(0..).for_each(|(&block, position)| positions[block] = Some(position));
        Order { blocks, positions }
    }

    /// The blocks, from the entry.
    pub fn blocks(&self) -> &[Block] {
        &self.blocks
    }

    /// Where `block` stands, if it is reachable.
    #[inline]
    pub fn position(&self, block: Block) -> Option<usize> {
        self.positions[block].map(|position| position as usize)
    }

    /// Whether the entry reaches `block`.
    #[inline]
    pub fn is_reachable(&self, block: Block) -> bool {
        self.positions[block].is_some()
    }

    /// Whether `edge` closes a cycle. Every cycle, reducible or not, has such an edge.
    #[inline]
    pub fn is_retreating(&self, func: &Function, edge: Edge) -> bool {
        self.positions[func.target(edge)] <= self.positions[func.source(edge)]
    }
}

/// The blocks reached from `roots`, in reverse postorder. `admit` must accept each block at most once.
pub fn reverse_postorder(
    func: &Function,
    roots: impl IntoIterator<Item = Block>,
    admit: impl FnMut(Block) -> bool,
) -> Vec<Block> {
    collect_reverse_postorder(func, roots, admit, Vec::new())
}

fn collect_reverse_postorder(
    func: &Function,
    roots: impl IntoIterator<Item = Block>,
    mut admit: impl FnMut(Block) -> bool,
    mut order: Vec<Block>,
) -> Vec<Block> {
    let mut stack = SmallVec::<[_; 32]>::new();
    for root in roots {
        if admit(root) {
            stack.push((root, func.succs(root).iter()));
        }
        while let Some((block, succs)) = stack.last_mut() {
            // Last edge first, so that the first edge's target comes first in the result.
            match succs.next_back().map(|&edge| func.target(edge)) {
                Some(next) if admit(next) => stack.push((next, func.succs(next).iter())),
                Some(_) => {}
                None => {
                    order.push(*block);
                    stack.pop();
                }
            }
        }
    }
    order.reverse();
    order
}
