//! Jump threading: where an edge into a block decides how that block is left, it gets a copy that goes straight on.
//!
//! The header of a cycle is never copied, so no cycle gains an entrance.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};
use samovar_ir::{Block, Def, Edge, Editor, Function, Module, Opcode, Quality, SecondaryMap, Value};

use super::cfg::value_along;
use crate::analysis::{Comparison, Knowledge, Patterns, Range, tracked_width};
use crate::trace::{copy_cost, cycle_headers};
use crate::{Budget, Changed, Context};

/// How many of a block's instructions deep its condition is worked out.
const DEPTH: u32 = 4;
/// A guessed probability keeps at least this share of itself, as the guesses around it need not agree with it.
const LEAST_GUESS: f64 = 0.1;

pub(crate) fn thread_jumps(func: &mut Editor, cx: &mut Context) -> Changed {
    let (order, symbols) = (func.order(), cx.program.symbols());
    let costs = candidates(func, cx);
    if costs.values().all(Option::is_none) {
        return Changed::No;
    }
    let (decided, anywhere) = (decide_edges(func, symbols, &costs), Knowledge::new(symbols));
    let mut budget = Budget::for_growth(func, cx.limits.thread_growth);
    let mut changed = Changed::No;
    for &block in order.blocks() {
        let Some(cost) = costs[block] else { continue };
        let mut groups: IndexMap<Edge, Vec<Edge>, FxBuildHasher> = IndexMap::default();
        for &edge in func.preds(block) {
            // The copies made so far have brought new edges.
            if let Some(exit) = decided.get(&edge).copied().or_else(|| exit_after(func, &anywhere, edge)) {
                groups.entry(exit).or_default().push(edge);
            }
        }
        for (exit, entries) in groups {
            if entries.len() == func.preds(block).len() {
                func.fold_branch(exit);
            } else if is_worth_it(func, &entries, cost, cx) && budget.spend(cost) {
                thread(func, &entries, exit);
            } else {
                cx.declined(func, block, format_args!("copying {cost} instructions costs too much"));
                continue;
            }
            cx.applied(func, block, format_args!("led {} edges past the branch", entries.len()));
            changed = Changed::Yes;
        }
        changed |= bring_branch_to_comparisons(func, block, &mut budget, cx);
    }
    changed
}

/// Copies a block that only branches on its parameter for each hot edge that gives that a comparison.
///
/// The comparison then sets the flags for a branch of its own, and its result needs no register.
fn bring_branch_to_comparisons(func: &mut Editor, block: Block, budget: &mut Budget, cx: &mut Context) -> Changed {
    let branch = func.terminator(block);
    if func[branch].opcode != Opcode::Branch || func.prev_inst(branch).is_some() {
        return Changed::No;
    }
    let mut changed = Changed::No;
    for edge in func.preds(block).to_vec() {
        let condition = value_along(func, edge, func[branch].args[0]);
        let is_compared = func.as_inst(condition).is_some_and(|inst| {
            matches!(func[inst].opcode, Opcode::ICmp | Opcode::FCmp) && func.block_of(inst) == func.source(edge)
        });
        let is_passed = func.def_block(func[branch].args[0]) == Some(block) && func.preds(block).len() > 1;
        if is_passed && is_compared && is_hot(func, &[edge], cx) && budget.spend(1) {
            func.duplicate(&[block], &[edge]);
            cx.applied(func, block, format_args!("gave a comparison a branch of its own"));
            changed = Changed::Yes;
        }
    }
    changed
}

/// The cost of copying each block that joins paths only to divide them again, and that is small enough.
fn candidates(func: &Editor, cx: &Context) -> SecondaryMap<Block, Option<usize>> {
    let headers = cycle_headers(func, &func.order());
    let mut costs = SecondaryMap::new();
    for block in func.blocks().filter(|&block| func.preds(block).len() > 1 && !headers.contains(block)) {
        if matches!(func[func.terminator(block)].opcode, Opcode::Branch | Opcode::Switch) {
            // The copy loses the terminator, and mostly its condition too.
            let cost = copy_cost(func, block).map(|cost| cost.saturating_sub(2));
            costs[block] = cost.filter(|&cost| cost <= cx.limits.thread_hot_size);
        }
    }
    costs
}

fn is_worth_it(func: &Function, entries: &[Edge], cost: usize, cx: &Context) -> bool {
    cost <= cx.limits.thread_size || is_hot(func, entries, cx)
}

fn is_hot(func: &Function, entries: &[Edge], cx: &Context) -> bool {
    let flow: f64 = entries.iter().map(|&edge| func.edge_count(edge).value).sum();
    let entry = func.count(func.entry());
    entry.quality > Quality::Guessed && flow >= entry.value * cx.limits.thread_hot_share
}

/// For each edge into a candidate, the edge by which it is then left, where that is known.
fn decide_edges(func: &Editor, symbols: &Module, costs: &SecondaryMap<Block, Option<usize>>) -> FxHashMap<Edge, Edge> {
    let (dominators, mut known) = (func.dominators(), Knowledge::new(symbols));
    let mut decided = FxHashMap::default();
    for &block in dominators.subtree(func.entry()) {
        known.enter(func, &dominators, block);
        for inst in func.insts(block) {
            known.pass(func, inst);
        }
        known.leave(func, block);
        for &edge in func.succs(block).iter().filter(|&&edge| costs[func.target(edge)].is_some()) {
            decided.extend(known.along(func, edge, |known| exit_after(func, known, edge)).map(|exit| (edge, exit)));
        }
    }
    decided
}

fn exit_after(func: &Function, known: &Knowledge, edge: Edge) -> Option<Edge> {
    let block = func.target(edge);
    let (terminator, succs) = (&func[func.terminator(block)], func.succs(block));
    let range = range_after(func, known, edge, terminator.args[0], DEPTH)?;
    if terminator.opcode == Opcode::Branch {
        return Some(succs[usize::from(range.as_single()? == 0)]);
    }
    match succs[1..].iter().find(|&&case| range.contains(func.case(case) as u64)) {
        Some(&case) => range.as_single().map(|_| case),
        None => Some(succs[0]),
    }
}

/// The range that `value` has in the target of `edge`, when that block is entered by it.
fn range_after(func: &Function, known: &Knowledge, edge: Edge, value: Value, depth: u32) -> Option<Range> {
    let width = tracked_width(func.ty(value))?;
    let is_inside = |value| func.as_inst(value).is_some() && func.def_block(value) == Some(func.target(edge));
    let (Def::Inst(inst), true) = (func.def(value), is_inside(value)) else {
        let value = value_along(func, edge, value);
        return decide(func, known, func.comparison(value)).or_else(|| known.range(func, value));
    };
    let depth = depth.checked_sub(1)?;
    let operand = |value| range_after(func, known, edge, value, depth);
    let Some(Comparison { cond, left, right }) = func.comparison(value) else {
        let or_full = |value| operand(value).unwrap_or(Range::full(func.ty(value).bits() as u32));
        return Some(Range::of_result(func, &func[inst], width, or_full));
    };
    if is_inside(left) || is_inside(right) {
        return operand(left)?.decides(cond, operand(right)?).map(|truth| Range::single(1, truth.into()));
    }
    let [left, right] = [left, right].map(|value| value_along(func, edge, value));
    decide(func, known, Some(Comparison { cond, left, right }))
}

fn decide(func: &Function, known: &Knowledge, compare: Option<Comparison>) -> Option<Range> {
    known.decide(func, compare?).map(|truth| Range::single(1, truth.into()))
}

/// Gives `entries` a copy of their target that leaves by `exit`, and takes their flow off that edge of the original.
fn thread(func: &mut Editor, entries: &[Edge], exit: Edge) {
    let block = func.source(exit);
    let flow: f64 = entries.iter().map(|&edge| func.edge_count(edge).value).sum();
    let least = if func.count(block).quality == Quality::Guessed { LEAST_GUESS } else { 0.0 };
    let weight = |&edge: &Edge| {
        let count = func.edge_count(edge).value;
        if edge == exit { (count - flow).max(count * least) } else { count }
    };
    let weights: Vec<f64> = func.succs(block).iter().map(weight).collect();
    let copies = func.duplicate(&[block], entries);
    func.fold_branch(copies.edge(exit).expect("the block was copied"));
    func.set_weights(block, &weights);
}
