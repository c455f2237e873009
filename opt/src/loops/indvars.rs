//! Induction variables: decides, merges, widens and finally replaces a loop's counters.
//!
//! A loop that does nothing but count is deleted, and what it would have computed is worked out from its trip count.

use rustc_hash::FxHashMap;
use samovar_ir::{Constant, Detail, Edge, Editor, Flags, FnFlags, Function, Inst, IntCond, Opcode, Type, User, Value};

use super::visit::{Candidate, Edit, Verdict, Visit, visit_loops};
use super::widen::widen_counters;
use crate::analysis::{CountedExit, Induction, Linear, LoopShape, Range, Recurrence, View};
use crate::{Changed, Context};

/// Simplifies the counters of every loop that has run.
pub fn simplify_induction(func: &mut Editor, cx: &mut Context) -> Changed {
    visit_loops(func, cx, Visit::Warm, simplify)
}

fn simplify(func: &mut Editor, lp: &Candidate, cx: &mut Context) -> Verdict {
    let steps = [
        (prove_no_wrap(func, lp), "counters proved not to wrap"),
        (decide_comparisons(func, lp), "comparisons decided by a counter's range"),
        (merge_counters(func, lp), "counters replaced by equal ones"),
        (compute_exit_values(func, lp), "values after the loop computed from its trip count"),
    ];
    for (number, what) in steps.into_iter().filter(|&(number, _)| number > 0) {
        cx.applied(func, lp.header, format_args!("{what}: {number}"));
    }
    if let Some(exit) = exit_of_useless_loop(func, lp) {
        cx.applied(func, lp.header, format_args!("deleted the loop, which has no effect"));
        func.redirect(lp.entry, func.target(exit), &func.edge_target(exit).args);
        return Ok(Edit::Graph);
    }
    let widened = widen_counters(func, lp);
    if widened > 0 {
        cx.applied(func, lp.header, format_args!("counters widened to 64 bits: {widened}"));
    }
    Ok((widened > 0 || steps.iter().any(|&(number, _)| number > 0)).into())
}

/// Flags the `add` of one to a parameter of the header that is below something on every edge.
fn prove_no_wrap(func: &mut Editor, lp: &LoopShape) -> usize {
    let mut proved = 0;
    for (index, param) in func.params(lp.header).to_vec().into_iter().enumerate() {
        let Type::Int(bits @ 2..=64) = func.ty(param) else { continue };
        for (view, below) in [(View::Signed, IntCond::Slt), (View::Unsigned, IntCond::Ult)] {
            let has_room = |&edge: &Edge| {
                let value = func.edge_args(edge)[index];
                match func.as_constant(value).and_then(Constant::signed) {
                    Some(number) => view.wrap(number, bits.into()) < *view.range(bits.into()).end(),
                    None => relation_on(func, edge, value) == Some(below),
                }
            };
            let Some(increment) = func.as_inst(func.edge_args(lp.back_edges[0])[index]) else { continue };
            let data = &func[increment];
            let adds_one = data.opcode == Opcode::Add && data.args[0] == param && is_one(func, data.args[1]);
            if adds_one && !data.flags.contains(view.promise()) && func.preds(lp.header).iter().all(has_room) {
                func.update(increment, |data| data.flags |= view.promise());
                proved += 1;
            }
        }
    }
    proved
}

fn is_one(func: &Function, value: Value) -> bool {
    func.as_constant(value).and_then(Constant::signed) == Some(1)
}

/// How `value` compared with something in the branch that leads to `edge`.
fn relation_on(func: &Function, mut edge: Edge, value: Value) -> Option<IntCond> {
    if let (&[earlier], [_]) = (func.preds(func.source(edge)), func.succs(func.source(edge))) {
        edge = earlier;
    }
    let branch = Some(&func[func.terminator(func.source(edge))]).filter(|data| data.opcode == Opcode::Branch)?;
    let test = &func[func.as_inst(branch.args[0])?];
    let Detail::IntCond(cond) = test.detail else { return None };
    let cond = if func.succs(func.source(edge))[0] == edge { cond } else { cond.inverse() };
    if test.args[0] == value { Some(cond) } else { (test.args[1] == value).then(|| cond.swapped()) }
}

/// Folds the comparisons of a counter with a constant that give the same in the first iteration and the last.
fn decide_comparisons(func: &mut Editor, lp: &LoopShape) -> usize {
    let mut induction = Induction::new(func, lp);
    let last = induction.counted_exits(func).iter().filter_map(|exit| exit.passes).min();
    let mut decide = |inst: Inst| {
        let (&Detail::IntCond(cond), &[tested, limit]) = (&func[inst].detail, &func[inst].args[..]) else {
            return None;
        };
        let limit = Range::of_constant(func.as_constant(limit)?)?;
        let (view, bits) = (View::exact(cond.is_signed()), func.ty(tested).bits());
        let Recurrence { start, step } = induction.recurrence(func, tested).filter(|counter| counter.step != 0)?;
        let (first, step) = (view.wrap(start.as_constant()?.into(), bits), View::Signed.wrap(step.into(), bits));
        let end = match last.map(|last| first + step * i128::from(last)) {
            Some(end) if view.range(bits).contains(&end) => end,
            _ if bits < 64 && i128::from(induction.viewed(func, tested, view)?.step) == step => {
                if step > 0 {
                    *view.range(bits).end()
                } else {
                    *view.range(bits).start()
                }
            }
            _ => return None,
        };
        Some((inst, Range::between(bits as u32, (first.min(end), first.max(end))).decides(cond, limit)?))
    };
    let decided: Vec<(Inst, bool)> = lp.insts(func).filter_map(&mut decide).collect();
    for &(inst, outcome) in &decided {
        let outcome = func.constant(Constant::bool(outcome));
        func.replace(inst, outcome);
    }
    decided.len()
}

/// Replaces each counter that starts and advances as an earlier one does.
fn merge_counters(func: &mut Editor, lp: &LoopShape) -> usize {
    let &[back_edge] = &lp.back_edges[..] else { return 0 };
    let (mut earlier, mut merged) = (FxHashMap::default(), 0);
    for (index, param) in func.params(lp.header).to_vec().into_iter().enumerate() {
        let Some(increment) = func.as_inst(func.edge_args(back_edge)[index]) else { continue };
        let data = &func[increment];
        if !matches!(data.opcode, Opcode::Add | Opcode::Sub | Opcode::Offset) || data.args[0] != param {
            continue;
        }
        let key = (func.edge_args(lp.entry)[index], data.opcode, data.detail.clone(), data.args[1]);
        let &mut (kept, kept_increment) = earlier.entry(key).or_insert((param, increment));
        if kept != param {
            let flags: Flags = data.flags & func[kept_increment].flags;
            func.update(kept_increment, |data| data.flags = flags);
            func.replace_uses(param, kept);
            merged += 1;
        }
    }
    merged
}

/// Computes the counters that are used after the loop before it, if that takes constants only or empties the loop.
fn compute_exit_values(func: &mut Editor, lp: &LoopShape) -> usize {
    let mut induction = Induction::new(func, lp);
    let Some(exit) = sole_exact_exit(func, lp, &mut induction) else { return 0 };
    let used: Vec<Value> = lp.values(func).filter(|&value| !users_after(func, lp, value).is_empty()).collect();
    let counters: Vec<(Value, Recurrence)> =
        used.iter().filter_map(|&value| Some((value, induction.recurrence(func, value)?))).collect();
    let empties_loop = counters.len() == used.len() && has_no_effect(func, lp);
    if counters.is_empty() || exit.passes.is_none() && !empties_loop {
        return 0;
    }
    let passes = exit.build_passes(&mut func.at_end(lp.preheader));
    let passes = Linear::of(func, passes);
    for (value, counter) in &counters {
        let ty = func.ty(*value);
        let last = counter.at(&passes).build(&mut func.at_end(lp.preheader), ty);
        users_after(func, lp, *value).into_iter().for_each(|user| func.replace_operand(user, *value, last));
    }
    counters.len()
}

/// The loop's only exit, if it is known in which iteration that is taken.
pub fn sole_exact_exit(func: &Function, lp: &LoopShape, induction: &mut Induction) -> Option<CountedExit> {
    if lp.exits.len() == 1 { induction.counted_exits(func).pop().filter(|exit| exit.is_exact) } else { None }
}

/// What uses `value` outside the loop, or on an edge that leaves it.
pub fn users_after(func: &Editor, lp: &LoopShape, value: Value) -> Vec<User> {
    let is_after = |&user: &User| match user {
        User::Edge(edge) => !lp.contains(func.source(edge)) || !lp.contains(func.target(edge)),
        User::Inst(inst) => !lp.contains(func.block_of(inst)),
    };
    func.users(value).into_iter().filter(is_after).collect()
}

fn has_no_effect(func: &Function, lp: &LoopShape) -> bool {
    let is_idle = |inst| func.effects(inst).is_removable() || func[inst].opcode == Opcode::Assume;
    lp.insts(func).all(is_idle) && lp.is_acyclic(func)
}

/// The edge to take in place of a loop that ends, has no effect and computes nothing that is used.
fn exit_of_useless_loop(func: &Editor, lp: &LoopShape) -> Option<Edge> {
    let &[exit] = &lp.exits[..] else { return None };
    let is_useless = has_no_effect(func, lp)
        && func.edge_args(exit).iter().all(|&arg| lp.is_invariant(func, arg))
        && lp.values(func).all(|value| users_after(func, lp, value).is_empty());
    let must_end = func.attrs.flags.intersects(FnFlags::MUSTPROGRESS | FnFlags::WILLRETURN);
    (is_useless && (must_end || sole_exact_exit(func, lp, &mut Induction::new(func, lp)).is_some())).then_some(exit)
}
