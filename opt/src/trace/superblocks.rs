//! Superblock formation: gives each hot trace a single entrance.
//!
//! Later passes can then use facts that hold only along the trace. The header of a cycle is never copied, so no cycle
//! gains an entrance.

use samovar_ir::{Block, Edge, Editor, EntitySet, Function};

use super::heat::{Heat, copy_cost, cycle_headers};
use super::select::select_traces;
use crate::{Budget, Changed, Context};

pub(crate) fn form_superblocks(func: &mut Editor, cx: &mut Context) -> Changed {
    let order = func.order();
    let (heat, headers) = (Heat::of(func, cx.limits), cycle_headers(func, &order));
    let mut budget = Budget::for_growth(func, cx.limits.superblock_growth);
    let mut changed = Changed::No;
    for trace in select_traces(func, &order).into_iter().filter(|trace| trace.len() > 1) {
        let mut rest = &trace[..];
        while let Some((tail, after)) = next_tail(func, &headers, rest, cx.limits.trace_bias) {
            if heat.is_hot(func.count(tail[1]).value) {
                changed |= duplicate_tail(func, tail, &mut budget, cx);
            }
            rest = after;
        }
    }
    changed
}

/// The next stretch of `trace` that has side entrances, led by the block before it; and the trace from its last block.
fn next_tail<'a>(
    func: &Function,
    headers: &EntitySet<Block>,
    trace: &'a [Block],
    bias: f64,
) -> Option<(&'a [Block], &'a [Block])> {
    let can_follow = |pair: &[Block]| {
        let along = func.preds(pair[1]).iter().filter(|&&edge| func.source(edge) == pair[0]);
        let flow: f64 = along.map(|&edge| func.edge_count(edge).value).sum();
        let is_likely = flow > 0.0 && flow >= bias * func.count(pair[0]).value;
        is_likely && !headers.contains(pair[1]) && copy_cost(func, pair[1]).is_some()
    };
    let start = trace.windows(2).position(|pair| side_entrances(func, pair).next().is_some() && can_follow(pair))?;
    let end = start + trace[start..].windows(2).take_while(|pair| can_follow(pair)).count();
    Some((&trace[start..=end], &trace[end..]))
}

/// The edges into the second of two blocks that do not come from the first.
fn side_entrances<'a>(func: &'a Function, pair: &'a [Block]) -> impl Iterator<Item = Edge> + 'a {
    func.preds(pair[1]).iter().copied().filter(|&edge| func.source(edge) != pair[0])
}

/// Leads all side entrances of `led[1..]`, or of as much of it as is allowed, into a copy.
fn duplicate_tail(func: &mut Editor, led: &[Block], budget: &mut Budget, cx: &mut Context) -> Changed {
    let mut allowance = Budget::new(cx.limits.superblock_tail);
    let is_affordable =
        |&&block: &&Block| copy_cost(func, block).is_some_and(|cost| allowance.spend(cost) && budget.spend(cost));
    let tail = &led[1..=led[1..].iter().take_while(is_affordable).count()];
    if tail.is_empty() {
        cx.declined(func, led[1], format_args!("the tail is too large to duplicate"));
        return Changed::No;
    }
    let entrances: Vec<Edge> = led[..=tail.len()].windows(2).flat_map(|pair| side_entrances(func, pair)).collect();
    func.duplicate(tail, &entrances);
    cx.applied(func, tail[0], format_args!("duplicated {} blocks for {} side entrances", tail.len(), entrances.len()));
    Changed::Yes
}
