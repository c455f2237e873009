//! Call promotion: an indirect call first tests for the callees that the profile saw most, and calls those directly.
//!
//! The indirect call stays for all other callees. The inliner also promotes the calls that it brings in.

use samovar_ir::{Constant, Editor, Effects, Inst, InstData, IntCond, Observed, Symbol, SymbolKind, Target};

use super::site::{Site, calls_in, cut_long_blocks, sort_hottest_first};
use crate::{Budget, Changed, Context};

/// What a guard and a copy of the call add.
const GUARD_SIZE: usize = 4;

pub fn promote_calls(func: &mut Editor, cx: &mut Context) -> Changed {
    let mut calls = calls_in(func, func.blocks());
    calls.retain(|&call| !likely_callees(func, call, cx).is_empty());
    if calls.is_empty() {
        return Changed::No;
    }
    cut_long_blocks(func);
    sort_hottest_first(func, &mut calls);
    let mut budget = Budget::for_growth(func, cx.limits.promotion_growth);
    calls.into_iter().for_each(|call| _ = promote(func, call, &mut budget, cx));
    Changed::Yes
}

/// Promotes `call` if it has likely callees, and gives the direct calls that were made.
pub(super) fn promote(func: &mut Editor, call: Inst, budget: &mut Budget, cx: &mut Context) -> Vec<Inst> {
    let callees = likely_callees(func, call, cx);
    if callees.is_empty() {
        return Vec::new();
    }
    if !budget.spend(callees.len() * GUARD_SIZE) {
        cx.declined(func, func.block_of(call), format_args!("left a call indirect: the function has grown enough"));
        return Vec::new();
    }
    let site = Site::take(func, call);
    let general = InstData { observed: None, ..site.call.clone() };
    let address = general.callee().expect("the call is of an address");
    let (mut block, count) = (site.block, func.count(site.block));
    let (mut left, mut direct_calls) = (1.0, Vec::new());
    for (symbol, share) in callees {
        left = f64::max(left - share, 0.0);
        let (expected, hit) = (func.constant(Constant::Address(symbol, 0)), func.add_block_after(block));
        let miss = func.add_block_after(hit);
        func.set_count(hit, count * share);
        func.set_count(miss, count * left);
        let mut guard = func.at_end(block);
        let is_expected = guard.icmp(IntCond::Eq, address, expected);
        guard.branch(is_expected, Target::new(hit, &[]).with_weight(share), Target::new(miss, &[]).with_weight(left));
        let mut direct = general.clone();
        *direct.args.last_mut().expect("the callee is the last operand") = expected;
        direct_calls.push(site.end_with(func, hit, direct));
        let name = &cx.program.symbols()[symbol].name;
        cx.applied(func, hit, format_args!("called {name} directly, for {:.0}% of the calls", share * 100.0));
        block = miss;
    }
    site.end_with(func, block, general);
    direct_calls
}

/// The callees that are worth a test each, with their shares: those that take enough of what earlier tests leave.
pub(super) fn likely_callees(func: &Editor, call: Inst, cx: &Context) -> Vec<(Symbol, f64)> {
    let data = &func[call];
    let (Some(Observed::Values(seen)), Some(address)) = (data.observed.as_deref(), data.callee()) else {
        return Vec::new();
    };
    let is_fixed = func.effects(call).intersects(Effects::PINNED | Effects::UNIQUE);
    let is_indirect = func.as_constant(address).is_none() && func.ty(address) == samovar_ir::Type::PTR;
    if is_fixed || !is_indirect || func.count(func.block_of(call)).value == 0.0 {
        return Vec::new();
    }
    let mut left = 1.0;
    let likely = seen.iter().take(cx.limits.promoted_callees).map_while(|(callee, share)| {
        let (&Constant::Address(symbol, 0), share) = (callee, f64::from(*share)) else { return None };
        let is_worth = share >= left * cx.limits.promotion_share && share >= cx.limits.promotion_least_share;
        left -= share;
        (is_worth && cx.program.symbols()[symbol].kind == SymbolKind::Function).then_some((symbol, share))
    });
    likely.collect()
}
