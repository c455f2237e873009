//! Proving that one value is less than another, by a short chain of comparisons and definitions.

use std::iter::successors;

use samovar_ir::{Flags, Function, IntCond, Opcode, Value};
use smallvec::SmallVec;

use super::Knowledge;
use crate::analysis::{Comparison, Patterns, Range, Relation};

/// How many of the latest comparisons with a value are looked at.
const FACTS: usize = 6;
/// How many values a chain may pass through.
const CHAIN: u32 = 2;

/// The claim that `low` is less than `high`; or equal to it, unless the claim is strict.
#[derive(Clone, Copy)]
struct Claim {
    low: Value,
    high: Value,
    is_strict: bool,
    is_signed: bool,
}

impl Claim {
    fn cond(self) -> IntCond {
        [[IntCond::Ule, IntCond::Ult], [IntCond::Sle, IntCond::Slt]][usize::from(self.is_signed)]
            [usize::from(self.is_strict)]
    }
}

impl Knowledge<'_> {
    fn facts_about(&self, value: Value) -> impl Iterator<Item = Comparison> {
        let entry = |index: Option<u32>| index.map(|index| self.facts[index as usize]);
        successors(entry(self.latest.get(value)), move |&(_, earlier)| entry(earlier)).take(FACTS).map(|(fact, _)| fact)
    }

    /// How two values can lie, by the comparisons that were made between them.
    pub fn relation(&self, func: &Function, left: Value, right: Value) -> Relation {
        let start = if left == right { Relation::of(IntCond::Eq) } else { Relation::ANY };
        let facts = self.facts_about(left).filter(|fact| fact.right == right);
        let relation = facts.fold(start, |relation, fact| relation.and(Relation::of(fact.cond)));
        let is_non_negative = |value| self.range(func, value).is_some_and(Range::is_non_negative);
        let has_one_sign = relation != Relation::ANY && is_non_negative(left) && is_non_negative(right);
        if has_one_sign { relation.with_same_sign() } else { relation }
    }

    /// Whether a comparison for order can be shown to hold.
    pub(super) fn proves(&self, func: &Function, compare: Comparison) -> bool {
        use IntCond::*;
        let Comparison { cond, left: low, right: high } =
            if matches!(compare.cond, Ugt | Uge | Sgt | Sge) { compare.swapped() } else { compare };
        self.holds(func, Claim { low, high, is_strict: matches!(cond, Ult | Slt), is_signed: cond.is_signed() }, CHAIN)
    }

    fn holds(&self, func: &Function, claim: Claim, chain: u32) -> bool {
        let Claim { low, high, is_strict, .. } = claim;
        let by_range = || self.range(func, low)?.decides(claim.cond(), self.range(func, high)?);
        if let Some(truth) = self.relation(func, low, high).decides(claim.cond()).or_else(by_range) {
            return truth;
        }
        let Some(chain) = chain.checked_sub(1) else { return false };
        let through = |(low, is_less): (Value, bool)| {
            self.holds(func, Claim { low, is_strict: is_strict && !is_less, ..claim }, chain)
        };
        self.upper_bounds(func, claim).into_iter().any(through) || self.holds_by_high(func, claim, chain)
    }

    /// Values that the claim's low side does not exceed, each with whether it is even less.
    fn upper_bounds(&self, func: &Function, claim: Claim) -> SmallVec<[(Value, bool); 8]> {
        let compared = |value: Value| {
            self.facts_about(value).filter_map(move |fact| {
                let holds =
                    |is_strict| self.relation(func, value, fact.right).decides(Claim { is_strict, ..claim }.cond());
                (holds(false) == Some(true)).then(|| (fact.right, holds(true) == Some(true)))
            })
        };
        let mut bounds: SmallVec<_> = compared(claim.low).collect();
        let Some(data) = func.producer(claim.low).filter(|data| data.args.len() == 2) else { return bounds };
        let (left, right) = (data.args[0], data.args[1]);
        let least = |value| self.range(func, value).map_or(i128::MIN, |range| range.bounds(claim.is_signed).0);
        let is_exact = data.flags.contains(Flags::no_wrap(claim.is_signed));
        match (data.opcode, claim.is_signed, func.signed(right)) {
            (Opcode::Add, _, Some(1)) => {
                bounds.extend(compared(left).filter(|bound| bound.1).map(|bound| (bound.0, false)))
            }
            (Opcode::Add, _, Some(term @ ..=0)) if claim.is_signed && is_exact || least(left) >= -term => {
                bounds.push((left, term < 0))
            }
            (Opcode::Sub, ..) if is_exact && least(right) >= 0 => bounds.push((left, least(right) > 0)),
            (Opcode::And | Opcode::UMin, false, _) | (Opcode::SMin, true, _) => {
                bounds.extend([(left, false), (right, false)])
            }
            (Opcode::LShr | Opcode::UDiv, false, _) => bounds.push((left, false)),
            (Opcode::URem, false, _) => bounds.extend([(left, false), (right, true)]),
            _ => {}
        }
        bounds
    }

    /// Tries to show the claim from how its high side is made.
    fn holds_by_high(&self, func: &Function, claim: Claim, chain: u32) -> bool {
        let Some(data) = func.producer(claim.high) else { return false };
        let below = |&high: &Value| self.holds(func, Claim { high, ..claim }, chain);
        match (data.opcode, claim.is_signed) {
            (Opcode::UMin, false) | (Opcode::SMin, true) => data.args.iter().all(below),
            (Opcode::UMax, false) | (Opcode::SMax, true) => data.args.iter().any(below),
            (Opcode::Add, _) if data.flags.contains(Flags::no_wrap(claim.is_signed)) => {
                let least = self.range(func, data.args[1]).map_or(-1, |range| range.bounds(claim.is_signed).0);
                let is_strict = claim.is_strict && least == 0;
                least >= 0 && self.holds(func, Claim { high: data.args[0], is_strict, ..claim }, chain)
            }
            _ => false,
        }
    }
}
