//! Inlining: replaces calls by their callees' bodies, those first that save most for each instruction they add.
//!
//! The calls in an inlined body join the queue, so inlining follows the hot paths down, through promoted indirect
//! calls and a bounded number of recursive ones. Callees are judged by their [templates](template), in which trivial
//! calls have already vanished.

mod legality;
mod partial;
mod policy;
mod scopes;
mod splice;
mod template;

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::iter::successors;

use samovar_ir::{Editor, FnFlags, Inst, Linkage, Symbol};

use self::policy::{Choice, Policy};
pub(crate) use self::template::Templates;
pub(super) use self::template::work;
use super::promote::{likely_callees, promote};
use super::site::{calls_in, cut_long_blocks};
use crate::promises::types;
use crate::{Budget, Changed, Context};

/// How much one function may still grow, over all runs of the pass.
#[derive(Clone, Copy)]
pub(super) struct Allowance {
    trivial: Budget,
    code: Budget,
    frame: Budget,
}

/// A call that is worth inlining.
struct Candidate {
    call: Inst,
    callee: Symbol,
    choice: Choice,
    /// The candidate whose inlining brought this one in.
    parent: Option<usize>,
}

struct Inliner {
    policy: Policy,
    allowance: Allowance,
    candidates: Vec<Candidate>,
    /// Priorities are never negative, so their bits are in their order.
    queue: BinaryHeap<(u64, Reverse<usize>)>,
    changed: Changed,
}

pub fn inline(func: &mut Editor, cx: &mut Context) -> Changed {
    run(func, Policy::for_function(func), cx)
}

fn run(func: &mut Editor, policy: Policy, cx: &mut Context) -> Changed {
    let grown = |growth: f64| Budget::new((func.size() as f64 * growth) as usize + cx.limits.inline_least_growth);
    let allowance = cx.memo.allowance.unwrap_or(Allowance {
        trivial: grown(cx.limits.inline_trivial_growth),
        code: grown(cx.limits.inline_growth),
        frame: Budget::new(cx.limits.inline_frame),
    });
    let mut inliner =
        Inliner { policy, allowance, candidates: Vec::new(), queue: BinaryHeap::new(), changed: Changed::No };
    for call in calls_in(func, func.blocks()) {
        inliner.consider(func, call, None, cx);
    }
    while let Some((_, Reverse(index))) = inliner.queue.pop() {
        inliner.carry_out(func, index, cx);
    }
    cx.memo.allowance = Some(inliner.allowance);
    inliner.changed
}

impl Inliner {
    fn consider(&mut self, func: &mut Editor, call: Inst, parent: Option<usize>, cx: &mut Context) {
        let Some(callee) = func.direct_callee(call) else { return };
        let history =
            successors(parent.map(|index| &self.candidates[index]), |inner| Some(&self.candidates[inner.parent?]));
        let (depth, repeats) =
            (history.clone().count(), history.clone().filter(|outer| outer.callee == callee).count());
        // The only copy of a function adds nothing to the program.
        let copied = history.filter(|outer| !cx.facts.is_used_once(outer.callee));
        let added = copied.map(|outer| outer.choice.template.size).sum();
        let choice = if depth >= cx.limits.inline_depth || repeats > self.policy.recursion(cx) {
            forbid_inlining(func, call);
            Err("enough levels of it are inlined")
        } else {
            self.policy.choose(func, call, callee, added, cx)
        };
        match choice {
            Ok(choice) => {
                self.queue.push((choice.priority.to_bits(), Reverse(self.candidates.len())));
                self.candidates.push(Candidate { call, callee, choice, parent });
            }
            Err(reason) => decline(func, call, callee, reason, cx),
        }
    }

    fn carry_out(&mut self, func: &mut Editor, index: usize, cx: &mut Context) {
        let Candidate { call, callee, ref choice, .. } = self.candidates[index];
        let choice = choice.clone();
        // What was inlined since the choice may have brought a personality, or added to the work.
        let checked = legality::check_site(func, &choice.template, cx.program.symbols())
            .and_then(|()| self.pay(func, call, &choice, cx));
        if let Err(reason) = checked {
            return decline(func, call, callee, reason, cx);
        }
        if std::mem::replace(&mut self.changed, Changed::Yes) == Changed::No {
            cut_long_blocks(func);
        }
        let (template, name) = (&choice.template, &cx.program.symbols()[callee].name);
        let part = if template.is_partial { "the hot part of " } else { "" };
        cx.applied(func, func.block_of(call), format_args!("inlined {part}{name} ({} instructions)", template.size));
        cx.memo.inlined.extend(&template.inlined);
        self.policy.add_work(func.count(func.block_of(call)).value, template);
        // Natively the caller's file has its own copy of an inline function.
        let is_shared = matches!(cx.program.symbols()[callee].linkage, Linkage::Once | Linkage::Available);
        let is_foreign = !is_shared && !types::is_same_file(func, &template.func);
        let blocks = splice::splice(func, call, template);
        if is_foreign {
            cx.memo.foreign_bodies += 1;
            types::separate(func, &blocks, cx.memo.foreign_bodies);
        }
        for brought in calls_in(func, blocks.into_iter()) {
            let is_likely = self.policy.promotes_calls(cx) && !likely_callees(func, brought, cx).is_empty();
            let calls = if is_likely { promote(func, brought, &mut self.allowance.code, cx) } else { vec![brought] };
            calls.into_iter().for_each(|call| self.consider(func, call, Some(index), cx));
        }
    }

    fn pay(&mut self, func: &Editor, call: Inst, choice: &Choice, cx: &Context) -> Result<(), &'static str> {
        let Allowance { trivial, code, frame } = &mut self.allowance;
        let is_paid = if choice.is_trivial {
            trivial.spend(choice.template.size)
        } else {
            self.policy.confirm(func, call, choice, cx)?;
            if !frame.spend(choice.template.frame) {
                return Err("the caller's frame would grow too large");
            }
            code.spend(choice.template.size)
        };
        if is_paid { Ok(()) } else { Err("the caller has grown enough") }
    }
}

fn decline(func: &Editor, call: Inst, callee: Symbol, reason: &str, cx: &mut Context) {
    let declaration = &cx.program.symbols()[callee];
    if declaration.linkage.has_definition() {
        cx.declined(func, func.block_of(call), format_args!("did not inline {}: {reason}", declaration.name));
    }
}

/// Keeps later runs of the pass, which do not know where `call` came from, from inlining it.
fn forbid_inlining(func: &mut Editor, call: Inst) {
    func.update_call(call, |info| info.set_flags(FnFlags::NOINLINE, true));
}
