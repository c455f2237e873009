//! The dominator tree, by the semi-NCA algorithm.

use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;
use smallvec::SmallVec;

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
    parent: PackedOption<Block>,
    /// The subtree is `preorder[start..start + size]`.
    start: u32,
    size: u32,
    /// While the tree is found, one more than the block's number. Afterwards, where its next child starts.
    scratch: u32,
}

/// A reachable block. These are numbered in depth-first preorder, and refer to one another by number.
#[derive(Clone, Copy)]
struct Vertex {
    block: Block,
    /// At first the parent in the depth-first tree, and in the end the immediate dominator.
    parent: u32,
    semi: u32,
    least: u32,
    ancestor: u32,
}

impl Dominators {
    /// Computes the tree of `func`.
    pub fn new(func: &Function, order: &Order) -> Dominators {
        let mut nodes: SecondaryMap<Block, Node> = SecondaryMap::new();
        nodes.resize(func.block_limit());
        let vertices = immediate_dominators(func, &mut nodes);
        for vertex in &vertices[1..] {
            nodes[vertex.block].parent = vertices[vertex.parent as usize].block.into();
        }
        for &block in order.blocks().iter().rev() {
            nodes[block].size += 1;
            if let Some(parent) = nodes[block].parent.expand() {
                nodes[parent].size += nodes[block].size;
            }
        }
        let mut preorder = order.blocks().to_vec();
        for &block in order.blocks() {
            if let Some(parent) = nodes[block].parent.expand() {
                nodes[block].start = nodes[parent].scratch;
                nodes[parent].scratch += nodes[block].size;
            }
            nodes[block].scratch = nodes[block].start + 1;
            preorder[nodes[block].start as usize] = block;
        }
        Dominators { nodes, preorder }
    }

    /// The closest other block that dominates `block`.
    #[inline]
    pub fn parent(&self, block: Block) -> Option<Block> {
        self.nodes[block].parent.expand()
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

/// The reachable blocks from the entry on, each with its immediate dominator.
fn immediate_dominators(func: &Function, nodes: &mut SecondaryMap<Block, Node>) -> Vec<Vertex> {
    let mut vertices: Vec<Vertex> = Vec::with_capacity(func.block_limit());
    let mut stack = SmallVec::<[(Block, u32); 64]>::new();
    stack.push((func.entry(), 0));
    while let Some((block, parent)) = stack.pop() {
        if nodes[block].scratch == 0 {
            let number = vertices.len() as u32;
            nodes[block].scratch = number + 1;
            func.succs(block).iter().for_each(|&edge| stack.push((func.target(edge), number)));
            vertices.push(Vertex { block, parent, semi: number, least: number, ancestor: parent });
        }
    }

    let mut path = SmallVec::<[u32; 64]>::new();
    for number in (1..vertices.len()).rev() {
        let (block, mut semi) = (vertices[number].block, vertices[number].parent);
        // A block's only source is its parent.
        let preds = Some(func.preds(block)).filter(|preds| preds.len() > 1).unwrap_or_default();
        for pred in preds.iter().filter_map(|&edge| nodes[func.source(edge)].scratch.checked_sub(1)) {
            let mut step = pred;
            while vertices[step as usize].ancestor as usize > number {
                path.push(step);
                step = vertices[step as usize].ancestor;
            }
            while let Some(step) = path.pop() {
                let above = vertices[vertices[step as usize].ancestor as usize];
                let vertex = &mut vertices[step as usize];
                (vertex.least, vertex.ancestor) = (vertex.least.min(above.least), above.ancestor);
            }
            semi = semi.min(vertices[pred as usize].least);
        }
        (vertices[number].semi, vertices[number].least) = (semi, semi);
    }

    for number in 1..vertices.len() {
        while vertices[number].parent > vertices[number].semi {
            vertices[number].parent = vertices[vertices[number].parent as usize].parent;
        }
    }
    vertices
}
