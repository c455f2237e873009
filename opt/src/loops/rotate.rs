//! Loop rotation: moves a loop's test from its top to its bottom, and guards the entry with a copy.
//!
//! An iteration then takes one branch, and the body is known to run whenever the loop is entered.

use samovar_ir::{Edge, Editor, Function, Opcode};

use super::visit::{Candidate, Edit, Verdict, Visit, require, set_probability, visit_loops};
use crate::analysis::LoopShape;
use crate::{Budget, Changed, Context};

/// Rotates each loop that tests at its top and not at its bottom.
pub fn rotate_loops(func: &mut Editor, cx: &mut Context) -> Changed {
    let mut budget = Budget::for_growth(func, cx.limits.loop_growth);
    visit_loops(func, cx, Visit::Warm, |func, lp, cx| rotate(func, lp, &mut budget, cx))
}

fn rotate(func: &mut Editor, lp: &Candidate, budget: &mut Budget, cx: &mut Context) -> Verdict {
    let Some((stay, exit)) = top_test(func, lp) else { return Ok(Edit::None) };
    let size = func.insts(lp.header).count();
    require(size <= cx.limits.rotate_header_size, "the header is too large to copy")?;
    require(func.can_duplicate(lp.header), "an instruction must not be copied")?;
    let declares_scope = func.insts(lp.header).any(|inst| func[inst].opcode == Opcode::DeclareScope);
    require(!declares_scope, "the header starts an alias scope that the body shares")?;
    require(budget.spend(size), "the function has grown enough")?;
    cx.applied(func, lp.header, format_args!("moved the test to the bottom of the loop"));

    let (at_guard, at_bottom) = exit_probabilities(func.probability(exit), lp.average_trips(func));
    if func.preds(func.target(stay)).len() > 1 {
        func.split_edge(stay);
    }
    let guard = func.duplicate(&[lp.header], &[lp.entry]);
    set_probability(func, guard.edge(exit).expect("the header was copied"), at_guard);
    set_probability(func, exit, at_bottom);
    func.merge_blocks(lp.entry);
    if let Some(back_edge) = LoopShape::sole_jump(func, &lp.back_edges) {
        func.merge_blocks(back_edge);
    }
    Ok(Edit::Graph)
}

/// The edges on which the header stays and leaves, unless every iteration already ends in a test.
fn top_test(func: &Function, lp: &LoopShape) -> Option<(Edge, Edge)> {
    let leaves = |edge: Edge| !lp.contains(func.target(edge));
    let follows_test = |&back_edge: &Edge| {
        let mut latch = func.source(back_edge);
        if let &[edge] = func.preds(latch)
            && func.insts(latch).nth(1).is_none()
            && func.succs(latch).len() == 1
        {
            latch = func.source(edge);
        }
        func.succs(latch).iter().any(|&edge| leaves(edge))
    };
    let &[first, second] = func.succs(lp.header) else { return None };
    let (stay, exit) = if leaves(first) { (second, first) } else { (first, second) };
    let is_test = func[func.terminator(lp.header)].opcode == Opcode::Branch && leaves(exit);
    (is_test && func.target(stay) != lp.header && !lp.back_edges.iter().all(follows_test)).then_some((stay, exit))
}

/// How a test that fails with `probability`, and runs `tests` times for each entry, divides between its two copies.
fn exit_probabilities(probability: f64, tests: f64) -> (f64, f64) {
    // The guard fails at least as often as the body's count demands. The longer the loop, the nearer it is to that.
    let least = (1.0 - tests * (1.0 - probability)).max(0.0);
    let at_guard = probability * probability + (1.0 - probability) * least;
    let at_bottom = if tests > 1.0 { (tests * probability - at_guard) / (tests - 1.0) } else { probability };
    (at_guard, at_bottom)
}
