//! Peeling: copies a loop's first iterations in front of it. Peeling every iteration unrolls the loop fully.

use samovar_ir::{Copies, Editor, Function, Inst, Opcode, Quality, Value};

use super::visit::{Candidate, Edit, Verdict, Visit, require, visit_loops};
use crate::analysis::{Induction, LoopShape};
use crate::{Budget, Changed, Context, scalar};

/// Replaces each hot loop with a small constant trip count by its iterations, from the inside of a nest outwards.
pub fn unroll_fully(func: &mut Editor, cx: &mut Context) -> Changed {
    let mut budget =
        Budget::new(cx.limits.full_unroll_size * 2 + (func.size() as f64 * cx.limits.loop_growth) as usize);
    visit_loops(func, cx, Visit::Repeatedly(tidy), |func, lp, cx| unroll(func, lp, &mut budget, cx))
}

/// Folds the counters of unrolled loops, so that the loops around and inside them show their true size and bounds.
fn tidy(func: &mut Editor, cx: &mut Context) {
    for pass in [scalar::simplify_cfg, scalar::combine, scalar::simplify_cfg, scalar::eliminate_dead_code] {
        pass(func, cx);
        func.remove_unreachable_blocks();
    }
}

fn unroll(func: &mut Editor, lp: &Candidate, budget: &mut Budget, cx: &mut Context) -> Verdict {
    let mut induction = Induction::new(func, lp);
    let exits = induction.counted_exits(func);
    let Some((passes, exit)) = exits.iter().filter_map(|exit| Some((exit.passes?, exit))).min_by_key(|pair| pair.0)
    else {
        return Ok(Edit::None);
    };
    if passes > 0 {
        require(passes < cx.limits.full_unroll_trips, "the constant trip count is too large to unroll fully")?;
        let size = lp.insts(func).filter(|&inst| !folds_away(func, inst, &mut induction)).count();
        let copied = size * passes as usize;
        require(copied + size <= cx.limits.full_unroll_size, "the loop is too large to unroll fully")?;
        lp.pay_for_copies(func, budget, copied)?;
    }
    cx.applied(func, lp.header, format_args!("unrolled all {} iterations", passes + 1));
    for copies in peel(func, lp, passes as usize) {
        func.fold_branch(copies.edge(exit.stay).expect("the loop was copied"));
    }
    func.fold_branch(exit.exit);
    Ok(Edit::Graph)
}

/// Whether `inst` costs nothing once the iteration is known.
fn folds_away(func: &Function, inst: Inst, induction: &mut Induction) -> bool {
    let mut is_known = |&value: &Value| induction.recurrence(func, value).is_some_and(|it| it.start.terms.is_empty());
    match func[inst].opcode {
        Opcode::Branch => {
            let test = func.as_inst(func[inst].args[0]).filter(|&test| func[test].opcode == Opcode::ICmp);
            test.is_some_and(|test| func[test].args.iter().all(is_known))
        }
        Opcode::Offset => is_known(&func[inst].args[1]),
        _ => func.effects(inst).is_pure() && func[inst].args.iter().all(is_known),
    }
}

/// Peels the hot loops that were seen to run only a few times, or whose first iteration differs from the rest.
pub fn peel_short_loops(func: &mut Editor, cx: &mut Context) -> Changed {
    let mut budget = Budget::new(cx.limits.peel_size + (func.size() as f64 * cx.limits.peel_growth) as usize);
    visit_loops(func, cx, Visit::HotInnermost, |func, lp, cx| {
        let trips = lp.average_trips(func);
        let iterations = if func.count(lp.header).quality > Quality::Guessed && trips <= cx.limits.peel_trips {
            trips.round() as usize
        } else if has_first_time_flag(func, lp) {
            1
        } else {
            return Ok(Edit::None);
        };
        let copied = lp.size(func) * iterations;
        require(copied <= cx.limits.peel_size, "the loop is too large to peel")?;
        lp.pay_for_copies(func, &mut budget, copied)?;
        cx.applied(func, lp.header, format_args!("peeled {iterations} of an average of {trips:.1} iterations"));
        peel(func, lp, iterations);
        Ok(Edit::Graph)
    })
}

/// Whether a parameter of the header is one constant from the second iteration on.
fn has_first_time_flag(func: &Function, lp: &LoopShape) -> bool {
    func.edge_args(lp.back_edges[0]).iter().enumerate().any(|(index, &later)| {
        let is_passed = |&edge: &_| func.edge_args(edge)[index] == later;
        func.as_constant(later).is_some() && lp.back_edges.iter().all(is_passed) && !is_passed(&lp.entry)
    })
}

/// Copies the first `iterations` in front of the loop.
fn peel(func: &mut Editor, lp: &LoopShape, iterations: usize) -> Vec<Copies> {
    let mut entries = vec![lp.entry];
    let peel_one = |_| {
        let copies = func.duplicate_rejoining(lp.blocks(), &entries, &lp.back_edges);
        entries = lp.back_edges.iter().filter_map(|&edge| copies.edge(edge)).collect();
        copies
    };
    (0..iterations).map(peel_one).collect()
}
