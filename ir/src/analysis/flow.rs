//! Flow through the graph: checking that counts conserve it, and deriving counts from probabilities.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::{Block, Function};

/// A cycle that nothing leaves is taken to lose this share of its flow each time round, so that counts stay finite.
const LEAST_LEAK: f64 = 1e-12;

/// A place where counts do not add up.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum FlowError {
    /// A block's count is not the sum of the counts of the edges that enter it.
    #[error("{block} has count {count}, but its incoming edges bring {inflow}")]
    Inflow {
        /// The block.
        block: Block,
        /// Its count.
        count: f64,
        /// What its edges bring.
        inflow: f64,
    },
    /// The probabilities of a block's edges do not sum to one.
    #[error("the edges out of {block} have probabilities that sum to {total}")]
    Outflow {
        /// The block.
        block: Block,
        /// The sum.
        total: f64,
    },
}

/// Checks that what enters each block also leaves it, to within the fraction `tolerance`.
///
/// This is apart from verification because live frames, `longjmp` and racing counters break exact conservation.
pub fn check_flow(func: &Function, tolerance: f64) -> Result<(), FlowError> {
    let floor = func.count(func.entry()).value * 1e-6;
    for block in func.blocks() {
        let count = func.count(block).value;
        let inflow: f64 = func.preds(block).iter().map(|&edge| func.edge_count(edge).value).sum();
        let is_conserved = (count - inflow).abs() <= tolerance * count.max(inflow).max(floor);
        if block != func.entry() && !is_conserved {
            return Err(FlowError::Inflow { block, count, inflow });
        }
        let total: f64 = func.succs(block).iter().map(|&edge| func.probability(edge)).sum();
        let sums_to_one = (total - 1.0).abs() <= tolerance.max(1e-9);
        if !func.succs(block).is_empty() && !sums_to_one {
            return Err(FlowError::Outflow { block, total });
        }
    }
    Ok(())
}

/// Where the flow from one block goes once it has passed through all later blocks.
#[derive(Default)]
struct Row {
    /// The share that returns to each earlier block.
    back: SmallVec<[(usize, f64); 2]>,
    /// The share that never returns to this block or an earlier one.
    lost: f64,
    /// How often the block runs for each arrival from an earlier one.
    repeats: f64,
    /// The earlier blocks that arrive here, each with its share.
    arrivals: SmallVec<[(usize, f64); 2]>,
}

/// The count of each of `blocks` when `inflow` enters them and follows the edges' probabilities.
///
/// This is Gaussian elimination from the last block to the first, so it is exact for irreducible graphs too. In
/// reverse postorder only the headers of enclosing cycles fill in, which keeps it close to linear.
pub fn solve_flow(func: &Function, blocks: &[Block], inflow: &[(Block, f64)]) -> Vec<f64> {
    let positions: FxHashMap<Block, usize> = blocks.iter().copied().zip(0..).collect();
    solve_flow_at(func, blocks, inflow, |block| positions.get(&block).copied())
}

/// As [`solve_flow`], for a caller that already knows the `position` of each block among `blocks`.
pub(crate) fn solve_flow_at(
    func: &Function,
    blocks: &[Block],
    inflow: &[(Block, f64)],
    position: impl Fn(Block) -> Option<usize>,
) -> Vec<f64> {
    // Row 0 stands for the outside, which runs once.
    let mut rows: Vec<Row> = (0..=blocks.len()).map(|_| Row::default()).collect();
    let mut pending = std::collections::BinaryHeap::new();
    let mut shares = vec![0.0; rows.len()];
    for index in (0..rows.len()).rev() {
        let succs = index.checked_sub(1).map(|position| func.succs(blocks[position]));
        let is_exit = succs.map_or(inflow.is_empty(), <[_]>::is_empty);
        let mut row = Row { lost: if is_exit { 1.0 } else { 0.0 }, ..Row::default() };
        let mut send = |target, share| match position(target) {
            Some(position) => {
                pending.push(position + 1);
                shares[position + 1] += share;
            }
            None => row.lost += share,
        };
        match succs {
            Some(succs) => succs.iter().for_each(|&edge| send(func.target(edge), func.probability(edge))),
            None => inflow.iter().for_each(|&(target, share)| send(target, share)),
        }
        while let Some(target) = pending.pop() {
            let share = std::mem::take(&mut shares[target]);
            if share > 0.0 && target < index {
                row.back.push((target, share));
            } else if share > 0.0 && target > index {
                rows[target].arrivals.push((index, share));
                row.lost += share * rows[target].lost;
                for &(earlier, onward) in &rows[target].back {
                    if shares[earlier] == 0.0 {
                        pending.push(earlier);
                    }
                    shares[earlier] += share * onward;
                }
            }
        }
        // Summing what leaves, not subtracting what returns from one, stays accurate for long loops.
        let returning: f64 = row.back.iter().map(|&(_, share)| share).sum();
        row.lost = row.lost.max(LEAST_LEAK - returning);
        row.repeats = 1.0 / (row.lost + returning);
        row.lost *= row.repeats;
        row.back.iter_mut().for_each(|(_, share)| *share *= row.repeats);
        rows[index] = row;
    }

    shares[0] = 1.0;
    let mut counts = shares;
    for (index, row) in rows.iter().enumerate().skip(1) {
        let arriving = row.arrivals.iter().fold(0.0, |sum, &(from, share)| sum + counts[from] * share);
        counts[index] = (arriving * row.repeats).min(1e100);
    }
    counts.remove(0);
    counts
}
