//! Trace selection: divides the blocks into the paths along which control most often goes.

use samovar_ir::analysis::Order;
use samovar_ir::{Block, Edge, EntitySet, Function, SecondaryMap};

/// Blocks that mostly run one after another, each joined to the next by an edge.
pub(super) type Trace = Vec<Block>;

/// Puts each reachable block into one trace. The traces come in order of their seeds, the hottest first.
///
/// A trace is seeded at the hottest free block and grows both ways along the hottest edge. It stops at a block that
/// is already in a trace, at a back edge, and where the candidate has a better neighbour on that side.
pub fn select_traces(func: &Function, order: &Order) -> Vec<Trace> {
    let (mut best_in, mut best_out) = (SecondaryMap::new(), SecondaryMap::new());
    for &block in order.blocks() {
        best_in[block] = hottest(func, func.preds(block));
        best_out[block] = hottest(func, func.succs(block));
    }
    let is_link = |&edge: &Edge| {
        let is_mutual = best_out[func.source(edge)] == Some(edge) && best_in[func.target(edge)] == Some(edge);
        is_mutual && !order.is_retreating(func, edge)
    };

    let mut seeds = order.blocks().to_vec();
    seeds.sort_by(|&first, &second| func.count(second).value.total_cmp(&func.count(first).value));
    let mut taken = EntitySet::with_capacity(func.block_limit());
    let mut traces = Vec::new();
    for seed in seeds {
        if !taken.insert(seed) {
            continue;
        }
        let mut grow =
            |trace: &mut Trace, best: &SecondaryMap<Block, Option<Edge>>, far_end: fn(&Function, Edge) -> Block| {
                while let Some(next) = best[trace[trace.len() - 1]].filter(is_link).map(|edge| far_end(func, edge))
                    && taken.insert(next)
                {
                    trace.push(next);
                }
            };
        let mut trace = vec![seed];
        grow(&mut trace, &best_in, Function::source);
        trace.reverse();
        grow(&mut trace, &best_out, Function::target);
        traces.push(trace);
    }
    traces
}

/// The edge that is taken most often. Among those not seen to run it is the likeliest, and among equals the first.
pub(super) fn hottest(func: &Function, edges: &[Edge]) -> Option<Edge> {
    let heat = |edge| (func.edge_count(edge).value, func.probability(edge));
    edges.iter().copied().reduce(|best, edge| if heat(edge) > heat(best) { edge } else { best })
}
