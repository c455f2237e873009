//! Selects that are really logic, extensions, minima, maxima or magnitudes.

use std::sync::Arc;

use samovar_ir::Opcode::*;
use samovar_ir::{Constant, Flags, InstData, IntCond, Observed, Opcode, Shape, Type, Value, fold};
use smallvec::SmallVec;

use super::{Site, compares};
use crate::analysis::{Comparison, Patterns, Range, is_well_defined};

pub(super) fn combine(at: &mut Site, data: &InstData) -> Option<Value> {
    let (condition, yes, no) = (data.args[0], data.args[1], data.args[2]);
    (at.ty(condition) == Type::BOOL).then_some(())?;
    for arm in [1, 2] {
        if let Some(inner) = at.made_by(data.args[arm], Select).filter(|inner| inner.args[0] == condition) {
            let chosen = inner.args[arm];
            return at.change(|data| data.args[arm] = chosen);
        }
    }
    if data.ty == Type::BOOL {
        return logic(at, condition, yes, no);
    }
    if let Some(opposite) = at.complemented(condition) {
        return at.change(|data| {
            data.args.copy_from_slice(&[opposite, no, yes]);
            if let Some(Observed::Bias(bias)) = data.observed.as_mut().map(Arc::make_mut) {
                *bias = 1.0 - *bias;
            }
        });
    }
    data.ty.int_bits().filter(|&width| width <= 64)?;
    let by_comparison = at.comparison(condition).and_then(|compare| {
        let turns = [(compare, yes, no), (compare.being(false), no, yes)];
        turns
            .into_iter()
            .find_map(|(compare, yes, no)| extreme(at, compare, yes, no).or_else(|| magnitude(at, compare, yes, no)))
    });
    by_comparison.or_else(|| step(at, data, true)).or_else(|| step(at, data, false))
}

fn logic(at: &mut Site, condition: Value, yes: Value, no: Value) -> Option<Value> {
    let (both, other) = match (at.signed(yes), at.signed(no)) {
        (Some(0), Some(_)) => return Some(at.not(condition)),
        (_, Some(0)) => (true, yes),
        (Some(-1), _) => (false, no),
        (Some(_), _) | (_, Some(_)) => {
            let opposite = at.not(condition);
            return Some(at.select(opposite, no, yes));
        }
        _ => return None,
    };
    // The select hides poison in `other` when the condition alone decides.
    compares::join(at, condition, other, both)
        .or_else(|| is_well_defined(at, other).then(|| at.op(if both { And } else { Or }, &[condition, other])))
}

/// The condition under which a minimum or maximum gives its first operand.
pub(crate) fn winning_cond(opcode: Opcode) -> Option<IntCond> {
    Some(match opcode {
        UMin => IntCond::Ule,
        UMax => IntCond::Uge,
        SMin => IntCond::Sle,
        SMax => IntCond::Sge,
        _ => return None,
    })
}

/// `a < b ? a : b` and its like. Against a constant, the one in the comparison may be off by one.
fn extreme(at: &mut Site, compare: Comparison, yes: Value, no: Value) -> Option<Value> {
    let compare = compare.about(yes)?;
    let accepted = |cond, bound| Range::satisfying(cond, Range::of_constant(at.as_constant(bound)?)?);
    let is_match = |cond: IntCond| {
        let is_same = |cond| {
            let by_range =
                || accepted(cond, no).is_some_and(|range| Some(range) == accepted(compare.cond, compare.right));
            compare.cond == cond && compare.right == no || by_range()
        };
        is_same(cond) || is_same(cond.inverse().swapped())
    };
    let opcode = [UMin, UMax, SMin, SMax].into_iter().find(|&opcode| winning_cond(opcode).is_some_and(is_match))?;
    Some(at.op(opcode, &[yes, no]))
}

/// `x < 0 ? -x : x`
fn magnitude(at: &mut Site, compare: Comparison, yes: Value, no: Value) -> Option<Value> {
    let is_negative =
        matches!((compare.cond, at.signed(compare.right)?), (IntCond::Slt, 0 | 1) | (IntCond::Sle, -1 | 0));
    (is_negative && compare.left == no && at.negated(yes) == Some(no)).then_some(())?;
    let flags = at.producer(yes)?.flags & Flags::NSW;
    Some(at.flagged(Abs, &[no], flags))
}

/// A choice between some value and, when the condition is `truth`, one more or less: adds the extended condition.
fn step(at: &mut Site, data: &InstData, truth: bool) -> Option<Value> {
    let (stepped, base) = if truth { (data.args[1], data.args[2]) } else { (data.args[2], data.args[1]) };
    let (amount, flags) = match at.with_constant(stepped, Add) {
        Some((from, amount)) if from == base && at.is_single_use(stepped) => {
            (amount, at.producer(stepped)?.flags & Flags::NSW)
        }
        _ => (at.signed(stepped).filter(|_| at.signed(base) == Some(0))?, Flags::empty()),
    };
    (amount.abs() == 1).then_some(())?;
    let condition = if truth { data.args[0] } else { at.not(data.args[0]) };
    let amount = at.cast(if amount == 1 { ZExt } else { SExt }, condition, data.ty);
    Some(at.flagged(Add, &[base, amount], flags))
}

/// An operation on a select of constants, and otherwise on constants, is a select of the results.
///
/// A comparison gains from that if just one arm is constant, as it then becomes logic.
pub(super) fn fold_into_arms(at: &mut Site, data: &InstData) -> Option<Value> {
    let is_foldable =
        matches!(data.opcode.shape(), Shape::IntBinary | Shape::Cast) || matches!(data.opcode, ICmp | Extract);
    let operand = *data.args.first().filter(|_| is_foldable)?;
    let select = at.made_by(operand, Select).filter(|select| at.ty(select.args[0]) == Type::BOOL)?.clone();
    let fold_arm = |arm: Value| {
        let operands = [arm].into_iter().chain(data.args[1..].iter().copied());
        let constants: Option<SmallVec<[Constant; 2]>> =
            operands.map(|operand| at.as_constant(operand).cloned()).collect();
        fold::evaluate(data, &constants?)
    };
    let arms = [select.args[1], select.args[2]];
    let is_open = |arm| data.opcode == Extract && at.made_by(arm, Insert).is_some();
    let folding = arms.into_iter().filter(|&arm| is_open(arm) || fold_arm(arm).is_some()).count();
    let is_test = data.opcode == ICmp;
    let gains = match folding {
        2 => is_test || data.opcode == Extract || at.is_single_use(operand),
        1 => is_test && at.is_single_use(operand),
        _ => false,
    };
    gains.then_some(())?;
    let [yes, no] = arms.map(|arm| {
        let mut copy = data.clone();
        copy.args[0] = arm;
        at.add(copy)
    });
    let (flags, observed) = (select.flags & Flags::UNPREDICTABLE, select.observed);
    Some(at.add(InstData { flags, observed, ..InstData::new(Select, data.ty, &[select.args[0], yes, no]) }))
}
