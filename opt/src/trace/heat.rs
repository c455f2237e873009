//! Which blocks are worth copying, and what that costs.

use samovar_ir::analysis::Order;
use samovar_ir::{Block, EntitySet, Flags, Function};

use crate::Limits;

/// The least count of the blocks in which a function spends most of its time.
#[derive(Clone, Copy)]
pub(super) struct Heat(f64);

impl Heat {
    pub fn of(func: &Function, limits: &Limits) -> Heat {
        let mut blocks: Vec<(f64, f64)> =
            func.blocks().map(|block| (func.count(block).value, func.insts(block).count() as f64)).collect();
        blocks.sort_unstable_by(|first, second| second.0.total_cmp(&first.0));
        let mut left = limits.trace_coverage * blocks.iter().map(|(count, size)| count * size).sum::<f64>();
        let last = blocks.iter().find(|(count, size)| {
            left -= count * size;
            left <= 0.0
        });
        Heat(last.map_or(0.0, |&(count, _)| count))
    }

    pub fn is_hot(self, count: f64) -> bool {
        count > 0.0 && count >= self.0
    }
}

/// The size of a copy of `block`, edges included, unless it must not be copied.
///
/// A computed goto stays single: the code generator gives each handler a jump of its own, at far less cost.
pub(crate) fn copy_cost(func: &Function, block: Block) -> Option<usize> {
    let is_dispatch = func[func.terminator(block)].flags.contains(Flags::COMPUTED);
    (!is_dispatch && func.can_duplicate(block))
        .then(|| func.insts(block).count() + func.succs(block).len().saturating_sub(2))
}

/// The blocks at which cycles close, reducible or not.
pub(crate) fn cycle_headers(func: &Function, order: &Order) -> EntitySet<Block> {
    let mut headers = EntitySet::with_capacity(func.block_limit());
    for edge in func.edges().filter(|&edge| order.is_retreating(func, edge)) {
        headers.insert(func.target(edge));
    }
    headers
}
