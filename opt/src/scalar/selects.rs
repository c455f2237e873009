//! The choice between a branch and a `select`.
//!
//! A branch that nearly always goes one way costs next to nothing, and a `select` has to wait for both its values. Any
//! other short branch is better as a `select`, which keeps the bias so that the choice can be made again.

use std::sync::Arc;

use samovar_ir::{
    Block, Edge, Editor, Flags, Function, Inst, InstData, Observed, Opcode, Quality, Target, Type, Value,
};
use smallvec::SmallVec;

use super::cfg::value_along;
use crate::analysis::Patterns;
use crate::{Changed, Context, Limits};

/// A join that is larger than this can be part of no outer arm, and moving it up at each step would be quadratic.
const MERGED_SIZE: usize = 16;
/// The most selects that share one branch.
const LONGEST_RUN: usize = 16;

/// One side of a branch: an edge straight to the join, or a block that only jumps there.
struct Arm {
    block: Option<Block>,
    last_edge: Edge,
}

impl Arm {
    fn insts<'a>(&self, func: &'a Function) -> impl Iterator<Item = Inst> + 'a {
        self.block.into_iter().flat_map(|block| func.insts(block)).filter(|&inst| !func[inst].opcode.is_terminator())
    }
}

/// If-conversion. Inner branches come first, so that nests of them collapse in one sweep.
pub(crate) fn form_selects(func: &mut Editor, cx: &mut Context) -> Changed {
    let mut changed = Changed::No;
    for &block in func.order().blocks().iter().rev() {
        let Some(arms) = arms_of(func, block) else { continue };
        let Some(cost) = conversion_cost(func, &arms, cx.limits) else { continue };
        let bias = measured_bias(func, block);
        if cost > 1 && bias.is_some_and(|bias| is_predictable(bias, cx.limits.select_bias)) {
            cx.declined(func, block, format_args!("the branch is predictable"));
            continue;
        }
        convert(func, block, &arms, bias);
        cx.applied(func, block, format_args!("replaced the branch by selects"));
        changed = Changed::Yes;
    }
    changed
}

fn is_predictable(bias: f64, threshold: f64) -> bool {
    bias.max(1.0 - bias) >= threshold
}

/// How often the branch that ends `block` was seen to be true.
fn measured_bias(func: &Function, block: Block) -> Option<f64> {
    let (count, flags) = (func.count(block), func[func.terminator(block)].flags);
    let is_telling = count.quality > Quality::Guessed && count.value > 0.0 && !flags.contains(Flags::UNPREDICTABLE);
    is_telling.then(|| func.probability(func.succs(block)[0]))
}

/// The sides of a diamond or triangle that starts at `block`.
fn arms_of(func: &Function, block: Block) -> Option<[Arm; 2]> {
    let &[yes, no] = func.succs(block) else { return None };
    func.edge_condition(yes)?;
    let arms = [yes, no].map(|edge| {
        let side = func.target(edge);
        let is_arm = func.preds(side).len() == 1 && func[func.terminator(side)].opcode == Opcode::Jump;
        if is_arm {
            Arm { block: Some(side), last_edge: func.succs(side)[0] }
        } else {
            Arm { block: None, last_edge: edge }
        }
    });
    (func.target(arms[0].last_edge) == func.target(arms[1].last_edge)).then_some(arms)
}

/// The instructions that would run regardless, selects included, unless there are too many or one may not.
fn conversion_cost(func: &Function, arms: &[Arm; 2], limits: &Limits) -> Option<usize> {
    let [yes, no] = [0, 1].map(|side| func.edge_args(arms[side].last_edge));
    let mut cost = yes.iter().zip(no).filter(|(yes, no)| yes != no).count();
    for inst in arms.iter().flat_map(|arm| arm.insts(func)) {
        cost += speculation_cost(func, inst)?;
        (cost <= limits.select_cost).then_some(())?;
    }
    (cost <= limits.select_cost).then_some(cost)
}

/// What it costs to run `inst` when its result is not wanted, unless it must not or is slow.
fn speculation_cost(func: &Function, inst: Inst) -> Option<usize> {
    use Opcode::*;
    let data = &func[inst];
    (func.effects(inst).is_speculatable() && !super::simplify::is_strict_float(func, data)).then_some(())?;
    match data.opcode {
        FDiv | FRem | Sqrt | UDiv | SDiv | URem | SRem | Call | ThreadLocal => None,
        Trunc | ZExt | PtrToInt | IntToPtr | Freeze | Extract | Insert => Some(0),
        _ if data.ty.lane().is_float() => Some(2),
        _ => Some(1),
    }
}

fn convert(func: &mut Editor, block: Block, arms: &[Arm; 2], bias: Option<f64>) {
    let branch = func.terminator(block);
    for (index, arm) in arms.iter().enumerate() {
        let Some(side) = arm.block else { continue };
        for param in func.params(side).to_vec() {
            func.replace_uses(param, value_along(func, func.succs(block)[index], param));
        }
        let insts: SmallVec<[Inst; 8]> = arm.insts(func).collect();
        insts.into_iter().for_each(|inst| func.speculate(inst, branch));
    }
    let [mut onward, other] = [0, 1].map(|side| func.edge_target(arms[side].last_edge));
    let (condition, flags) = (func[branch].args[0], func[branch].flags & Flags::UNPREDICTABLE);
    let observed = bias.map(|bias| Arc::new(Observed::Bias(bias as f32)));
    let mut at = func.before(branch);
    for (yes, no) in onward.args.iter_mut().zip(other.args).filter(|(yes, no)| **yes != *no) {
        let select = InstData::new(Opcode::Select, at.ty(no), &[condition, *yes, no]);
        *yes = at.add(InstData { flags, observed: observed.clone(), ..select });
    }
    at.jump(onward);
    arms.iter().filter_map(|arm| arm.block).for_each(|side| func.remove_block(side));
    let edge = func.succs(block)[0];
    if func.preds(func.target(edge)).len() == 1 && func.insts(func.target(edge)).nth(MERGED_SIZE).is_none() {
        func.merge_blocks(edge);
    }
}

/// Turns each run of selects that were seen to be strongly biased into a branch.
pub(crate) fn form_branches(func: &mut Editor, cx: &mut Context) -> Changed {
    let is_biased =
        |&inst: &Inst| select_bias(func, inst).is_some_and(|bias| is_predictable(bias, cx.limits.branch_bias));
    let mut biased: Vec<Inst> = func.all_insts().filter(is_biased).collect();
    let changed = !biased.is_empty();
    // From the end, so that each split moves only the instructions up to the one before.
    while let Some(last) = biased.pop() {
        let mut run = vec![last];
        while let Some(earlier) = biased.pop_if(|&mut earlier| continues_run(func, earlier, &run)) {
            run.push(earlier);
        }
        cx.applied(func, func.block_of(last), format_args!("replaced {} predictable selects by a branch", run.len()));
        branch_around(func, &run);
    }
    changed.into()
}

fn select_bias(func: &Function, inst: Inst) -> Option<f64> {
    let data = &func[inst];
    let &Observed::Bias(bias) = data.observed.as_deref()? else { return None };
    let is_plain = data.opcode == Opcode::Select && func.ty(data.args[0]) == Type::BOOL && data.ty != Type::BOOL;
    (is_plain && !data.flags.contains(Flags::UNPREDICTABLE)).then_some(bias.into())
}

/// Whether `earlier` stands just before a run of selects, listed last first, on its condition and independent of it.
fn continues_run(func: &Editor, earlier: Inst, run: &[Inst]) -> bool {
    run.len() < LONGEST_RUN
        && func.next_inst(earlier) == run.last().copied()
        && func[earlier].args[0] == func[run[0]].args[0]
        && run.iter().all(|&later| !func[later].args.contains(&func.result(earlier)))
}

fn branch_around(func: &mut Editor, run: &[Inst]) {
    let (first, bias) = (run[run.len() - 1], select_bias(func, run[0]).unwrap_or(0.5));
    let (head, condition) = (func.block_of(first), func[first].args[0]);
    let join = func.split_block(first);
    let side = |arm: usize| run.iter().map(|&select| func[select].args[arm]).collect::<Vec<Value>>();
    let targets =
        [(side(1), bias), (side(2), 1.0 - bias)].map(|(args, weight)| Target::new(join, &args).with_weight(weight));
    for &select in run {
        let param = func.add_param(join, func[select].ty);
        func.replace(select, param);
    }
    let mut at = func.at_end(head);
    // A select on poison only gives poison, but a branch on it has undefined behaviour.
    let (condition, [yes, no]) = (at.op(Opcode::Freeze, &[condition]), targets);
    at.branch(condition, yes, no);
    // The rare side gets a block, into which what only it needs can sink.
    func.split_edge(func.succs(head)[usize::from(bias > 0.5)]);
}
