//! What holds in a part of the dominator tree, for passes that walk that tree in preorder.

use samovar_ir::analysis::Dominators;
use samovar_ir::{Block, Edge, Function, SecondaryMap, Value};

/// A fact for each value that lasts until the walk leaves the blocks which the present one dominates.
#[derive(Clone, Debug)]
pub struct Scoped<T: Clone> {
    facts: SecondaryMap<Value, Option<T>>,
    replaced: Vec<(Value, Option<T>)>,
    /// The blocks that dominate the present one, each with the length of `replaced` on entering it.
    open: Vec<(Block, usize)>,
}

impl<T: Clone> Default for Scoped<T> {
    fn default() -> Self {
        Scoped { facts: SecondaryMap::new(), replaced: Vec::new(), open: Vec::new() }
    }
}

impl<T: Copy> Scoped<T> {
    /// Moves on to `block`, forgetting what was set in blocks that do not dominate it.
    pub fn enter(&mut self, block: Block, dominators: &Dominators) {
        while let Some((_, mark)) = self.open.pop_if(|(open, _)| !dominators.dominates(*open, block)) {
            self.forget_since(mark);
        }
        self.open.push((block, self.mark()));
    }

    /// The present state, to return to.
    pub fn mark(&self) -> usize {
        self.replaced.len()
    }

    /// Undoes all that was set after `mark`.
    pub fn forget_since(&mut self, mark: usize) {
        for (value, fact) in self.replaced.drain(mark..).rev() {
            self.facts[value] = fact;
        }
    }

    /// The fact about `value`.
    pub fn get(&self, value: Value) -> Option<T> {
        self.facts[value]
    }

    /// Sets the fact about `value`.
    pub fn set(&mut self, value: Value, fact: T) {
        self.replaced.push((value, self.facts[value].replace(fact)));
    }
}

/// The edge that every path to `block` takes when it first gets there, if there is just one.
pub fn sole_entrance(func: &Function, dominators: &Dominators, block: Block) -> Option<Edge> {
    let mut entrances = func.preds(block).iter().filter(|&&edge| !dominators.dominates(block, func.source(edge)));
    entrances.next().copied().filter(|_| entrances.next().is_none())
}
