//! Block reordering: lays traces out whole, each after the code that most often leads to it, and cold blocks last.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use samovar_ir::analysis::Order;
use samovar_ir::{Block, Editor, Function, SecondaryMap};

use super::select::{Trace, select_traces};
use crate::{Changed, Context};

pub(crate) fn lay_out(func: &mut Editor, cx: &mut Context) -> Changed {
    let order = func.order();
    let blocks = chain_traces(func, &order, &select_traces(func, &order));
    let threshold = func.count(func.entry()).value * cx.limits.cold_share;
    let (warm, cold): (Vec<Block>, Vec<Block>) =
        blocks.into_iter().partition(|&block| block == func.entry() || func.count(block).value >= threshold);
    let layout = [&warm[..], &cold].concat();
    if func.blocks().eq(layout.iter().copied()) {
        return Changed::No;
    }
    layout.windows(2).for_each(|pair| func.move_block_after(pair[1], pair[0]));
    cx.applied(
        func,
        func.entry(),
        format_args!("reordered {} blocks, with {} cold ones last", layout.len(), cold.len()),
    );
    Changed::Yes
}

/// Starts with the entry's trace, and goes on with the one that the hottest edge from a placed block enters.
fn chain_traces(func: &Function, order: &Order, traces: &[Trace]) -> Vec<Block> {
    let mut owners: SecondaryMap<Block, usize> = SecondaryMap::new();
    for (index, trace) in traces.iter().enumerate() {
        trace.iter().for_each(|&block| owners[block] = index);
    }
    let mut is_placed = vec![false; traces.len()];
    let mut blocks = Vec::with_capacity(order.blocks().len());
    // The bits of a count, which is never negative, are in the same order as the count.
    let mut candidates = BinaryHeap::from([(0, Reverse(None), owners[func.entry()])]);
    while let Some((.., index)) = candidates.pop() {
        if !std::mem::replace(&mut is_placed[index], true) {
            blocks.extend(&traces[index]);
            let exits = traces[index].iter().flat_map(|&block| func.succs(block));
            candidates.extend(exits.filter(|&&edge| !is_placed[owners[func.target(edge)]]).map(|&edge| {
                let target = func.target(edge);
                (func.edge_count(edge).value.to_bits(), Reverse(order.position(target)), owners[target])
            }));
        }
    }
    blocks
}
