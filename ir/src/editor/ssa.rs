//! The one SSA construction: finds which definition of a variable reaches a block, adding parameters where they meet.
//!
//! The work is proportional to the variable's live range. The result is minimal for reducible graphs.

use rustc_hash::FxHashMap;

use crate::{Block, Constant, Editor, Function, Type, User, Value};

/// What a variable holds at some point.
#[derive(Clone, Copy, PartialEq)]
enum Reaching {
    Value(Value),
    /// Whatever it holds on entry to the block at this index of the live range.
    Entry(usize),
    Undefined,
}

/// The blocks that a variable is live into.
#[derive(Default)]
struct LiveRange {
    indices: FxHashMap<Block, usize>,
    blocks: Vec<Block>,
    /// What each block's entry comes to; `Entry` of itself while it needs a parameter.
    resolved: Vec<Reaching>,
    /// What each edge brings, for block `i` from `starts[i]` to `starts[i + 1]`.
    incoming: Vec<Reaching>,
    starts: Vec<usize>,
}

impl LiveRange {
    fn index_of(&mut self, block: Block) -> usize {
        *self.indices.entry(block).or_insert_with(|| {
            self.resolved.push(Reaching::Entry(self.blocks.len()));
            self.blocks.push(block);
            self.blocks.len() - 1
        })
    }

    fn grow_to_definitions(&mut self, func: &Function, at_end: impl Fn(Block) -> Option<Value>) {
        while let Some(&block) = self.blocks.get(self.starts.len()) {
            self.starts.push(self.incoming.len());
            for &edge in func.preds(block) {
                let source = func.source(edge);
                let reaching = at_end(source).map_or_else(|| Reaching::Entry(self.index_of(source)), Reaching::Value);
                self.incoming.push(reaching);
            }
        }
        self.starts.push(self.incoming.len());
    }

    fn resolve(&mut self, start: Reaching) -> Reaching {
        let mut root = start;
        while let Reaching::Entry(index) = root
            && self.resolved[index] != root
        {
            root = self.resolved[index];
        }
        let mut step = start;
        while let Reaching::Entry(index) = step
            && step != root
        {
            step = std::mem::replace(&mut self.resolved[index], root);
        }
        root
    }

    /// The one thing, besides its own entry, that reaches the block at `index`.
    fn sole_incoming(&mut self, index: usize) -> Option<Reaching> {
        let mut sole = None;
        for edge in self.starts[index]..self.starts[index + 1] {
            let reaching = self.resolve(self.incoming[edge]);
            if reaching != Reaching::Entry(index) && sole.replace(reaching).is_some_and(|other| other != reaching) {
                return None;
            }
        }
        sole.or(Some(Reaching::Undefined))
    }

    /// Gives the blocks that need a parameter.
    fn drop_needless_params(&mut self) -> Vec<usize> {
        // Blocks were found walking backwards, so the reverse mostly meets definitions before their uses.
        let mut needed: Vec<usize> = (0..self.blocks.len()).rev().collect();
        loop {
            let before = needed.len();
            needed.retain(|&index| self.sole_incoming(index).map(|sole| self.resolved[index] = sole).is_none());
            if needed.len() == before {
                return needed;
            }
        }
    }
}

impl Editor {
    /// Gives the value of a variable on entry to each of `blocks`, adding block parameters where definitions meet.
    ///
    /// `at_end` gives the variable's last definition in a block that has one. It is `undef` before the first.
    pub fn values_on_entry(
        &mut self,
        ty: Type,
        at_end: impl Fn(Block) -> Option<Value>,
        blocks: &[Block],
    ) -> Vec<Value> {
        if blocks.is_empty() {
            return Vec::new();
        }
        let mut range = LiveRange::default();
        let wanted: Vec<usize> = blocks.iter().map(|&block| range.index_of(block)).collect();
        range.grow_to_definitions(self, at_end);
        let needed = range.drop_needless_params();
        for &index in &needed {
            range.resolved[index] = Reaching::Value(self.add_param(range.blocks[index], ty));
        }
        for &index in &needed {
            for (position, edge) in (range.starts[index]..range.starts[index + 1]).enumerate() {
                let value = self.materialize(range.resolve(range.incoming[edge]), ty);
                self.push_edge_arg(self.preds(range.blocks[index])[position], value);
            }
        }
        wanted.into_iter().map(|index| self.materialize(range.resolve(Reaching::Entry(index)), ty)).collect()
    }

    /// Makes each of `uses`, a user and its operand, take whichever of `defs` reaches the start of the user's block.
    ///
    /// `defs` are the versions of one variable, each with the block at whose end it holds.
    pub fn use_reaching_definitions(&mut self, defs: &[(Block, Value)], uses: &[(User, Value)]) {
        let Some(&(_, first)) = uses.first() else { return };
        let blocks: Vec<Block> = uses.iter().map(|&(user, _)| self.user_block(user)).collect();
        let at_end = |block| defs.iter().find(|&&(home, _)| home == block).map(|&(_, version)| version);
        for (&(user, operand), reaching) in uses.iter().zip(self.values_on_entry(self.ty(first), at_end, &blocks)) {
            self.replace_operand(user, operand, reaching);
        }
    }

    fn materialize(&mut self, reaching: Reaching, ty: Type) -> Value {
        if let Reaching::Value(value) = reaching { value } else { self.constant(Constant::Undef(ty)) }
    }
}
