//! Natural loops and their nesting. A cycle with several entrances is not a loop here.

use std::iter::successors;
use std::ops::Range;

use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};

use super::{Dominators, Order};
use crate::{Block, Edge, Function};

/// A natural loop: a header, and the blocks that it dominates and that lead back to it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Loop(u32);
entity_impl!(Loop, "loop");

/// The loops of a function. The default has none.
#[derive(Clone, Debug, Default)]
pub struct Loops {
    loops: PrimaryMap<Loop, Node>,
    innermost: SecondaryMap<Block, Option<Loop>>,
    /// The blocks of all loops, each loop's together.
    blocks: Vec<Block>,
}

#[derive(Clone, Debug)]
struct Node {
    header: Block,
    parent: Option<Loop>,
    depth: u32,
    has_children: bool,
    span: Range<usize>,
}

impl Loops {
    /// Finds the loops of `func`.
    pub fn new(func: &Function, order: &Order, dominators: &Dominators) -> Loops {
        let mut loops = Loops { loops: PrimaryMap::new(), innermost: SecondaryMap::new(), blocks: Vec::new() };
        let mut outermost: SecondaryMap<Loop, Option<Loop>> = SecondaryMap::new();
        for &header in order.blocks().iter().rev() {
            let mut pending: Vec<Block> =
                func.sources(header).filter(|&from| dominators.dominates(header, from)).collect();
            if pending.is_empty() {
                continue;
            }
            let found = loops.loops.push(Node { header, parent: None, depth: 1, has_children: false, span: 0..1 });
            loops.innermost[header] = Some(found);
            while let Some(block) = pending.pop() {
                let Some(mut inner) = loops.innermost[block] else {
                    if order.is_reachable(block) {
                        loops.innermost[block] = Some(found);
                        loops.loops[found].span.end += 1;
                        pending.extend(func.sources(block));
                    }
                    continue;
                };
                while inner != found {
                    let Some(outer) = outermost[inner].replace(found) else {
                        loops.loops[inner].parent = Some(found);
                        loops.loops[found].has_children = true;
                        loops.loops[found].span.end += loops.loops[inner].span.end;
                        pending.extend(func.sources(loops.header(inner)));
                        break;
                    };
                    inner = outer;
                }
            }
        }
        loops.arrange_blocks(order);
        loops
    }

    /// Turns each span, so far just a length, into a place in `blocks`.
    fn arrange_blocks(&mut self, order: &Order) {
        let mut next_free: SecondaryMap<Loop, usize> = SecondaryMap::new();
        for &block in order.blocks() {
            let Some(owner) = self.innermost[block] else { continue };
            if self.header(owner) == block {
                let (len, parent) = (self.loops[owner].span.end, self.parent(owner));
                let start = parent.map_or(self.blocks.len(), |parent| next_free[parent]);
                match parent {
                    Some(parent) => next_free[parent] += len,
                    None => self.blocks.resize(start + len, block),
                }
                self.loops[owner].depth = parent.map_or(1, |parent| self.depth(parent) + 1);
                self.loops[owner].span = start..start + len;
                next_free[owner] = start;
            }
            self.blocks[next_free[owner]] = block;
            next_free[owner] += 1;
        }
    }

    /// Every loop, inner ones before those around them.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Loop> + use<> {
        self.loops.keys()
    }

    /// The block through which `lp` is entered.
    #[inline]
    pub fn header(&self, lp: Loop) -> Block {
        self.loops[lp].header
    }

    /// The closest loop around `lp`.
    pub fn parent(&self, lp: Loop) -> Option<Loop> {
        self.loops[lp].parent
    }

    /// How many loops `lp` is in, itself included.
    pub fn depth(&self, lp: Loop) -> u32 {
        self.loops[lp].depth
    }

    /// Whether no loop lies inside `lp`.
    pub fn is_innermost(&self, lp: Loop) -> bool {
        !self.loops[lp].has_children
    }

    /// The blocks of `lp` and of the loops inside it: the header first, and each after those that dominate it.
    pub fn blocks(&self, lp: Loop) -> &[Block] {
        &self.blocks[self.loops[lp].span.clone()]
    }

    /// The smallest loop that holds `block`.
    #[inline]
    pub fn innermost(&self, block: Block) -> Option<Loop> {
        self.innermost[block]
    }

    /// The loops that hold `block`, from the inside out.
    pub fn around(&self, block: Block) -> impl Iterator<Item = Loop> {
        successors(self.innermost(block), |&lp| self.parent(lp))
    }

    /// The loop whose header `block` is.
    pub fn headed_by(&self, block: Block) -> Option<Loop> {
        self.innermost(block).filter(|&lp| self.header(lp) == block)
    }

    /// Whether `block` is in `lp` or in a loop inside it.
    #[inline]
    pub fn contains(&self, lp: Loop, block: Block) -> bool {
        self.innermost(block).is_some_and(|inner| self.loops[lp].span.contains(&self.loops[inner].span.start))
    }

    /// The edges from outside `lp` to its header.
    pub fn entries(&self, func: &Function, lp: Loop) -> Vec<Edge> {
        func.preds(self.header(lp)).iter().copied().filter(|&edge| !self.contains(lp, func.source(edge))).collect()
    }

    /// The edges from inside `lp` to its header.
    pub fn back_edges(&self, func: &Function, lp: Loop) -> Vec<Edge> {
        func.preds(self.header(lp)).iter().copied().filter(|&edge| self.contains(lp, func.source(edge))).collect()
    }

    /// The edges that leave `lp`.
    pub fn exits(&self, func: &Function, lp: Loop) -> Vec<Edge> {
        let edges = self.blocks(lp).iter().flat_map(|&block| func.succs(block));
        edges.copied().filter(|&edge| !self.contains(lp, func.target(edge))).collect()
    }
}
