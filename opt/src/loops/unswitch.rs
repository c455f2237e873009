//! Unswitching: decides a branch on an invariant condition once, by a version of the loop for each outcome.

use samovar_ir::{Block, Constant, Editor, Function, Opcode, User, Value};

use super::visit::{Candidate, Edit, Verdict, Visit, require, visit_loops};
use crate::analysis::LoopShape;
use crate::{Budget, Changed, Context, scalar};

/// Unswitches hot loops on the invariant branches that are a good part of their work.
pub fn unswitch_loops(func: &mut Editor, cx: &mut Context) -> Changed {
    let mut budget = Budget::for_growth(func, cx.limits.loop_growth);
    let tidy = |func: &mut Editor, cx: &mut Context| _ = scalar::simplify_cfg(func, cx);
    visit_loops(func, cx, Visit::Repeatedly(tidy), |func, lp, cx| unswitch(func, lp, &mut budget, cx))
}

fn unswitch(func: &mut Editor, lp: &Candidate, budget: &mut Budget, cx: &mut Context) -> Verdict {
    let count = |block: &Block| func.count(*block).value;
    let blocks = lp.blocks().iter().copied().filter(|&block| invariant_condition(func, lp, block).is_some());
    let Some(block) = blocks.max_by(|one, other| count(one).total_cmp(&count(other))) else { return Ok(Edit::None) };
    let work: f64 = lp.blocks().iter().map(|block| count(block) * func.insts(*block).count() as f64).sum();
    let size = lp.size(func);
    require(size <= cx.limits.unswitch_size, "the loop is too large to copy for an invariant branch")?;
    require(count(&block) >= work * cx.limits.unswitch_share, "the invariant branch is too small a part of the work")?;
    require(lp.average_trips(func) >= cx.limits.unswitch_trips, "the loop is too short to gain from unswitching")?;
    lp.pay_for_copies(func, budget, size)?;
    cx.applied(func, block, format_args!("moved an invariant branch in front of the loop"));

    let condition = func[func.terminator(block)].args[0];
    let probability = probability_on_entry(func, lp, block);
    let frozen = func.at_end(lp.preheader).op(Opcode::Freeze, &[condition]);
    let (copies, _) = lp.version(func, frozen, probability);
    let copied: Vec<Block> = lp.blocks().iter().filter_map(|&block| copies.block(block)).collect();
    assume(func, &copied, condition, true);
    assume(func, lp.blocks(), condition, false);
    Ok(Edit::Graph)
}

fn invariant_condition(func: &Function, lp: &LoopShape, block: Block) -> Option<Value> {
    let branch = &func[func.terminator(block)];
    let condition = branch.args.first().copied().filter(|_| branch.opcode == Opcode::Branch)?;
    (lp.is_invariant(func, condition) && func.as_constant(condition).is_none()).then_some(condition)
}

/// The share of the loop's entries for which the branch that ends `block` goes its first way.
fn probability_on_entry(func: &Function, lp: &LoopShape, block: Block) -> f64 {
    let (edges, entries) = (func.succs(block), func.edge_count(lp.entry).value);
    // An exit is taken once for each entry, however often its branch runs when it is not.
    match edges.iter().position(|edge| lp.exits.contains(edge)).filter(|_| entries > 0.0) {
        Some(side) => {
            let leaving = (func.edge_count(edges[side]).value / entries).min(1.0);
            if side == 0 { leaving } else { 1.0 - leaving }
        }
        None => func.probability(edges[0]),
    }
}

/// Replaces `condition` by its `outcome` in `blocks`.
fn assume(func: &mut Editor, blocks: &[Block], condition: Value, outcome: bool) {
    let constant = func.constant(Constant::bool(outcome));
    for &block in blocks {
        let branch = &func[func.terminator(block)];
        if branch.opcode == Opcode::Branch && branch.args[0] == condition {
            func.fold_branch(func.succs(block)[usize::from(!outcome)]);
        }
        for inst in func.insts(block).collect::<Vec<_>>() {
            func.replace_operand(User::Inst(inst), condition, constant);
        }
    }
}
