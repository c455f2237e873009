//! Superblock enlargement: lengthens each hot trace by a copy of what most often follows it.
//!
//! A trace that closes a loop is unrolled once, without the loop's colder blocks. Any other takes a copy of the start
//! of the trace that it runs into.

use samovar_ir::{Block, Edge, Editor, EntitySet, Function, Quality};

use super::heat::{Heat, copy_cost, cycle_headers};
use super::select::{hottest, select_traces};
use crate::{Budget, Changed, Context};

/// The most blocks that are copied from another trace.
const LONGEST_PATH: usize = 4;
/// The least share of a block's flow that gets a copy of it, which bounds the copies of any one block.
const LEAST_SHARE: f64 = 0.1;

pub(crate) fn enlarge_superblocks(func: &mut Editor, cx: &mut Context) -> Changed {
    if func.count(func.entry()).quality == Quality::Guessed {
        return Changed::No;
    }
    let (order, loops) = (func.order(), func.loops());
    let (heat, headers) = (Heat::of(func, cx.limits), cycle_headers(func, &order));
    let mut budget = Budget::for_growth(func, cx.limits.enlargement_growth);
    let mut changed = Changed::No;
    for trace in select_traces(func, &order) {
        let Some(exit) = likely_exit(func, trace[trace.len() - 1], cx.limits.trace_bias) else { continue };
        let next = func.target(exit);
        // The unroller knows more about a loop that has no colder blocks to leave out.
        let is_partial_loop =
            next == trace[0] && loops.headed_by(next).is_some_and(|lp| loops.blocks(lp).len() > trace.len());
        let is_unrolled =
            is_partial_loop && func.edge_count(exit).value >= cx.limits.trace_bias * func.count(next).value;
        let region = if is_unrolled { trace } else { following(func, &headers, exit, cx.limits.trace_bias) };
        let flow = func.edge_count(exit).value;
        if region.is_empty() || !heat.is_hot(flow) || flow < func.count(next).value * LEAST_SHARE {
            continue;
        }
        let cost: Option<usize> = region.iter().map(|&block| copy_cost(func, block)).sum();
        if !cost.is_some_and(|cost| cost <= cx.limits.enlargement_size && budget.spend(cost)) {
            cx.declined(func, next, format_args!("what follows the trace is too large to copy"));
            continue;
        }
        let back_edges: Vec<Edge> = region
            .iter()
            .flat_map(|&block| func.succs(block))
            .copied()
            .filter(|&edge| func.target(edge) == next)
            .collect();
        func.duplicate_rejoining(&region, &[exit], &back_edges);
        cx.applied(func, next, format_args!("lengthened the trace by {} blocks", region.len()));
        changed = Changed::Yes;
    }
    changed
}

fn likely_exit(func: &Function, block: Block, bias: f64) -> Option<Edge> {
    hottest(func, func.succs(block)).filter(|&edge| func.probability(edge) >= bias)
}

/// The likely path from the join that `edge` enters, up to the next join. It holds no header.
fn following(func: &Function, headers: &EntitySet<Block>, edge: Edge, bias: f64) -> Vec<Block> {
    let first = Some(func.target(edge)).filter(|&join| func.preds(join).len() > 1 && !headers.contains(join));
    let onward =
        |&block: &Block| Some(func.target(likely_exit(func, block, bias)?)).filter(|&next| func.preds(next).len() == 1);
    std::iter::successors(first, onward).take(LONGEST_PATH).collect()
}
