//! SSA construction for many variables at once, by dominance frontiers.
//!
//! [`Editor::values_on_entry`] needs no analysis but walks each variable's live range, which for all the locals of a
//! long function is quadratic. Here a variable costs only its definitions, its uses and the joins between them.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use samovar_ir::analysis::Dominators;
use samovar_ir::{Block, Constant, Editor, SecondaryMap, Type, Value};
use smallvec::SmallVec;

/// Frontiers can themselves be quadratic. They are given up beyond this many entries for each edge.
const DENSEST: usize = 16;

/// For each block, the joins where its dominance ends.
pub struct Frontiers {
    dominators: Rc<Dominators>,
    frontiers: SecondaryMap<Block, SmallVec<[Block; 2]>>,
    /// Each block's place in the preorder of the dominator tree.
    positions: SecondaryMap<Block, usize>,
}

/// One variable's construction.
struct Variable<'a> {
    ty: Type,
    at_end: &'a FxHashMap<Block, Value>,
    /// The blocks where definitions meet, each with its parameter once that is needed.
    joins: FxHashMap<Block, Option<Value>>,
    /// From each position on, the closest dominator that defines the variable or is a join.
    closest: Vec<(usize, Option<Block>)>,
    /// The joins whose new parameters have no arguments yet.
    unconnected: Vec<Block>,
}

impl Frontiers {
    /// The frontiers of `func`, which has no unreachable blocks, unless they are too large.
    pub fn new(func: &Editor) -> Option<Frontiers> {
        let dominators = func.dominators();
        let (mut frontiers, mut positions) = (SecondaryMap::<Block, SmallVec<_>>::new(), SecondaryMap::new());
        let mut room = func.edges().count() * DENSEST;
        for (position, &join) in dominators.subtree(func.entry()).iter().enumerate() {
            positions[join] = position;
            for &edge in func.preds(join) {
                let mut block = func.source(edge);
                while Some(block) != dominators.parent(join) && frontiers[block].last() != Some(&join) {
                    room = room.checked_sub(1)?;
                    frontiers[block].push(join);
                    block = dominators.parent(block)?;
                }
            }
        }
        Some(Frontiers { dominators, frontiers, positions })
    }

    /// As [`Editor::values_on_entry`].
    pub fn values_on_entry(
        &self,
        func: &mut Editor,
        ty: Type,
        at_end: &FxHashMap<Block, Value>,
        blocks: &[Block],
    ) -> Vec<Value> {
        let (mut joins, mut pending) = (FxHashMap::default(), at_end.keys().copied().collect::<Vec<_>>());
        while let Some(block) = pending.pop() {
            pending.extend(self.frontiers[block].iter().filter(|&&join| joins.insert(join, None).is_none()));
        }
        let closest = self.closest_of(at_end.keys().chain(joins.keys()).copied().collect());
        let mut variable = Variable { ty, at_end, joins, closest, unconnected: Vec::new() };
        let values = blocks.iter().map(|&block| self.on_entry(func, &mut variable, block)).collect();
        while let Some(join) = variable.unconnected.pop() {
            for edge in func.preds(join).to_vec() {
                let value = self.at_end(func, &mut variable, Some(func.source(edge)));
                func.push_edge_arg(edge, value);
            }
        }
        values
    }

    fn closest_of(&self, mut marked: Vec<Block>) -> Vec<(usize, Option<Block>)> {
        marked.sort_unstable_by_key(|&block| self.positions[block]);
        let end = |block: Block| self.positions[block] + self.dominators.subtree(block).len();
        let (mut closest, mut around) = (vec![(0, None)], Vec::new());
        for next in marked.into_iter().map(Some).chain([None]) {
            let start = next.map_or(usize::MAX, |block| self.positions[block]);
            while let Some(left) = around.pop_if(|block| end(*block) <= start) {
                closest.push((end(left), around.last().copied()));
            }
            around.extend(next);
            closest.push((start, next));
        }
        closest
    }

    fn on_entry(&self, func: &mut Editor, variable: &mut Variable, block: Block) -> Value {
        let Some(param) = variable.joins.get_mut(&block) else {
            return self.at_end(func, variable, self.dominators.parent(block));
        };
        *param.get_or_insert_with(|| {
            variable.unconnected.push(block);
            func.add_param(block, variable.ty)
        })
    }

    fn at_end(&self, func: &mut Editor, variable: &mut Variable, block: Option<Block>) -> Value {
        let span = |block| variable.closest.partition_point(|&(start, _)| start <= self.positions[block]) - 1;
        match block.and_then(|block| variable.closest[span(block)].1) {
            Some(marked) => {
                variable.at_end.get(&marked).copied().unwrap_or_else(|| self.on_entry(func, variable, marked))
            }
            None => func.constant(Constant::Undef(variable.ty)),
        }
    }
}
