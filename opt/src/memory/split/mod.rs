//! Slot splitting: cuts a slot that is accessed only at constant offsets into a slot for each field, and promotes those.
//!
//! The slot is cut wherever an access starts or ends. A scalar that spans several pieces is put together from them, and
//! copies and fills become loads and stores. That shows the fields of the slot at a copy's other end, which is then
//! split in its turn.

mod layout;
mod rewrite;

use std::collections::VecDeque;

use samovar_ir::{Editor, Value};

use self::layout::{Layout, Plan};
use super::promote::promote;
use crate::analysis::calls_returns_twice;
use crate::{Budget, Changed, Context};

/// Promoting a slot that held another's address lets that one be split; this is followed so many times.
const ROUNDS: usize = 4;

pub fn split_slots(func: &mut Editor, cx: &mut Context) -> Changed {
    if func.used_slots().next().is_none() || calls_returns_twice(func) {
        return Changed::No;
    }
    let mut budget = Budget::for_growth(func, cx.limits.split_growth);
    let mut changed = Changed::from(promote(func) > 0);
    for _ in 0..ROUNDS {
        // Bytes that are only ever copied get a type last, when no copy can show a better one.
        let split = split_all(func, false, &mut budget, cx) | split_all(func, true, &mut budget, cx);
        changed |= split;
        if promote(func) > 0 {
            changed = Changed::Yes;
        } else {
            break;
        }
    }
    changed
}

fn split_all(func: &mut Editor, types_untyped: bool, budget: &mut Budget, cx: &mut Context) -> Changed {
    let mut pending: VecDeque<Value> = func.used_slots().collect();
    let mut is_pending: rustc_hash::FxHashSet<Value> = pending.iter().copied().collect();
    // A slot that cannot be split stays so, however often its partners ask.
    let mut refused = rustc_hash::FxHashSet::default();
    let mut changed = Changed::No;
    while let Some(slot) = pending.pop_front() {
        is_pending.remove(&slot);
        let plan = Layout::of(func, slot).and_then(|layout| layout.plan(func, types_untyped, cx.limits));
        let again = match plan {
            Ok(Plan::Leave) => continue,
            Ok(Plan::Expand(wholes, cost)) if budget.spend(cost) => {
                wholes.into_iter().for_each(|inst| rewrite::access_members(func, inst));
                vec![slot]
            }
            Ok(Plan::Cut(layout, pieces, cost)) if budget.spend(cost) => {
                cx.applied(func, func.entry(), format_args!("split a slot into {} pieces", pieces.len()));
                rewrite::cut(func, slot, &layout, &pieces)
            }
            other => {
                let reason = other.err().unwrap_or("the function has grown enough");
                if refused.insert(slot) && types_untyped {
                    cx.declined(func, func.entry(), format_args!("kept a slot whole: {reason}"));
                }
                continue;
            }
        };
        changed = Changed::Yes;
        pending.extend(again.into_iter().filter(|slot| !refused.contains(slot) && is_pending.insert(*slot)));
    }
    changed
}
