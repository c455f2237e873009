//! The dominator tree, by the semi-NCA algorithm.

use cranelift_entity::SecondaryMap;

use super::Order;
use crate::{Block, Function};

/// Which blocks lie on every path from the entry to which others. Unreachable blocks are in no relation.
#[derive(Clone, Debug)]
pub struct Dominators {
    nodes: SecondaryMap<Block, Node>,
    preorder: Vec<Block>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Node {
    parent: Option<Block>,
    /// The subtree is `preorder[start..start + size]`.
    start: u32,
    size: u32,
}

impl Dominators {
    /// Computes the tree of `func`.
    pub fn new(func: &Function, order: &Order) -> Dominators {
        let mut nodes: SecondaryMap<Block, Node> = SecondaryMap::new();
        nodes.resize(func.block_limit());
        for (block, parent) in immediate_dominators(func) {
            nodes[block].parent = Some(parent);
        }
        for &block in order.blocks().iter().rev() {
            nodes[block].size += 1;
            if let Some(parent) = nodes[block].parent {
                nodes[parent].size += nodes[block].size;
            }
        }
        let mut preorder = order.blocks().to_vec();
        let mut next_free: SecondaryMap<Block, u32> = SecondaryMap::new();
        next_free.resize(func.block_limit());
        for &block in order.blocks() {
            if let Some(parent) = nodes[block].parent {
                nodes[block].start = next_free[parent];
                next_free[parent] += nodes[block].size;
            }
            next_free[block] = nodes[block].start + 1;
            preorder[nodes[block].start as usize] = block;
        }
        Dominators { nodes, preorder }
    }

    /// The closest other block that dominates `block`.
    #[inline]
    pub fn parent(&self, block: Block) -> Option<Block> {
        self.nodes[block].parent
    }

    /// Whether every path to `block` passes `dominator`. A block dominates itself.
    #[inline]
    pub fn dominates(&self, dominator: Block, block: Block) -> bool {
        let (outer, inner) = (self.nodes[dominator], self.nodes[block]);
        inner.size > 0 && (outer.start..outer.start + outer.size).contains(&inner.start)
    }

    /// The closest block that dominates both of two reachable blocks.
    pub fn common(&self, mut first: Block, second: Block) -> Block {
        while !self.dominates(first, second) {
            first = self.parent(first).expect("both blocks are reachable");
        }
        first
    }

    /// The blocks that `block` dominates, in preorder: itself first, and children in reverse postorder.
    pub fn subtree(&self, block: Block) -> &[Block] {
        let Node { start, size, .. } = self.nodes[block];
        &self.preorder[start as usize..(start + size) as usize]
    }
}

/// Each reachable block but the entry, with its immediate dominator.
fn immediate_dominators(func: &Function) -> impl Iterator<Item = (Block, Block)> {
    // Everything below is indexed by depth-first preorder number.
    let mut numbers: SecondaryMap<Block, Option<usize>> = SecondaryMap::new();
    numbers.resize(func.block_limit());
    let (mut blocks, mut parents) = (Vec::with_capacity(func.block_limit()), Vec::with_capacity(func.block_limit()));
    let mut stack = Vec::with_capacity(func.block_limit());
    stack.push((func.entry(), 0));
    while let Some((block, parent)) = stack.pop() {
        if numbers[block].is_none() {
            numbers[block] = Some(blocks.len());
            stack.extend(func.succs(block).iter().map(|&edge| (func.target(edge), blocks.len())));
            blocks.push(block);
            parents.push(parent);
        }
    }

    let mut semi: Vec<usize> = (0..blocks.len()).collect();
    let (mut least, mut ancestors, mut path) = (semi.clone(), parents.clone(), Vec::new());
    for node in (1..blocks.len()).rev() {
        for pred in func.preds(blocks[node]).iter().filter_map(|&edge| numbers[func.source(edge)]) {
            let mut step = pred;
            while ancestors[step] > node {
                path.push(step);
                step = ancestors[step];
            }
            while let Some(step) = path.pop() {
                least[step] = least[step].min(least[ancestors[step]]);
                ancestors[step] = ancestors[ancestors[step]];
            }
            semi[node] = semi[node].min(least[pred]);
        }
        least[node] = semi[node];
    }

    for node in 1..blocks.len() {
        while parents[node] > semi[node] {
            parents[node] = parents[parents[node]];
        }
    }
    (1..blocks.len()).map(move |node| (blocks[node], blocks[parents[node]]))
}
