//! Comparisons of scalar integers and pointers, and pairs of them that come to one.

use samovar_ir::IntCond::*;
use samovar_ir::Opcode::*;
use samovar_ir::{Callee, Constant, Flags, InstData, IntCond, Type, Value};

use super::site::as_one_comparison;
use super::{Site, addresses};
use crate::analysis::{Comparison, Patterns, Range, Relation, as_unsigned, limits};

pub(super) fn combine(at: &mut Site) -> Option<Value> {
    let compare = at.comparison(at.result(at.inst))?;
    let Comparison { cond, left, right } = compare;
    if at.ty(left).is_ptr() {
        return addresses::compare(at, compare);
    }
    if let Some(truth) = at.bits(left).zip(at.bits(right)).and_then(|(left, right)| {
        let differ = left.ones & right.zeros != 0 || left.zeros & right.ones != 0;
        let by_bits = differ.then(|| Relation::of(Ne).decides(cond)).flatten();
        by_bits.or_else(|| left.range().decides(cond, right.range()))
    }) {
        return Some(at.int(Type::BOOL, truth.into()));
    }
    if let Some((extend, ty)) = at.shared_extension(&[left, right]) {
        let [left, right] = [left, right].map(|operand| at.truncate(operand, ty));
        return Some(at.icmp(if extend == ZExt { as_unsigned(cond) } else { cond }, left, right));
    }
    match at.as_constant(right).and_then(Range::of_constant) {
        Some(constant) => with_constant(at, compare, Range::satisfying(cond, constant)?),
        None => of_variables(at, compare),
    }
}

/// `accepted` holds the values of the left operand for which the comparison is true.
fn with_constant(at: &mut Site, compare: Comparison, accepted: Range) -> Option<Value> {
    let Comparison { cond, left, right } = compare;
    if at.ty(left) == Type::BOOL {
        return Some(if accepted.contains(1) { left } else { at.not(left) });
    }
    let (canonical, constant) = as_one_comparison(accepted)?;
    if canonical != cond {
        return Some(at.icmp_int(canonical, left, constant));
    }
    let (source, constant) = (at.producer(left)?.clone(), at.signed(right)?);
    let by_opcode = match source.opcode {
        Add if at.is_single_use(left) => of_sum(at, &source, compare, accepted),
        Sub if constant == 0 && cond.is_signed() && source.flags.contains(Flags::NSW) && at.is_single_use(left) => {
            Some(at.icmp(cond, source.args[0], source.args[1]))
        }
        PtrToInt if constant == 0 && source.ty == Type::I64 && at.ty(source.args[0]) == Type::PTR => {
            Some(at.icmp_int(cond, source.args[0], 0))
        }
        Call => of_three_way(at, &source, accepted),
        _ => None,
    };
    by_opcode.or_else(|| matches!(cond, Eq | Ne).then(|| equality(at, &source, compare, constant)).flatten())
}

fn of_sum(at: &mut Site, sum: &InstData, Comparison { cond, right, .. }: Comparison, accepted: Range) -> Option<Value> {
    let (operand, term) = (sum.args[0], at.signed(sum.args[1])?);
    if let Some((cond, constant)) = as_one_comparison(accepted.shifted(-term)) {
        return Some(at.icmp_int(cond, operand, constant));
    }
    let number =
        |value| if cond.is_signed() { at.signed(value) } else { at.unsigned(value).map(|value| value as i128) };
    let (constant, (least, greatest)) =
        (number(right)? - number(sum.args[1])?, limits(accepted.width(), cond.is_signed()));
    (sum.flags.contains(no_wrap(cond)) && (least..=greatest).contains(&constant))
        .then(|| at.icmp_int(cond, operand, constant))
}

/// The promise under which adding to both sides keeps an order.
fn no_wrap(cond: IntCond) -> Flags {
    match cond {
        Eq | Ne => Flags::empty(),
        _ => Flags::no_wrap(cond.is_signed()),
    }
}

/// A test of the -1, 0 or 1 that `llvm.scmp` or `llvm.ucmp` gives.
fn of_three_way(at: &mut Site, call: &InstData, accepted: Range) -> Option<Value> {
    let Callee::Intrinsic(name) = call.call()?.callee else { return None };
    let conds = if name.starts_with("llvm.scmp.") {
        [Slt, Eq, Sgt]
    } else {
        name.starts_with("llvm.ucmp.").then_some([Ult, Eq, Ugt])?
    };
    let chosen = conds.into_iter().zip([u64::MAX, 0, 1]).filter(|&(_, outcome)| accepted.contains(outcome));
    let relation = chosen.fold(Relation::NEVER, |relation, (cond, _)| relation.or(Relation::of(cond)));
    test_relation(at, relation, call.args[0], call.args[1])
}

fn test_relation(at: &mut Site, relation: Relation, left: Value, right: Value) -> Option<Value> {
    match relation {
        Relation::NEVER | Relation::ANY => Some(at.constant(Constant::bool(relation == Relation::ANY))),
        _ => Some(at.icmp(relation.as_cond()?, left, right)),
    }
}

/// Whether the result of `source` equals, or differs from, `constant`.
fn equality(
    at: &mut Site,
    source: &InstData,
    Comparison { cond, left, right }: Comparison,
    constant: i128,
) -> Option<Value> {
    let &[first, second] = &source.args[..] else { return None };
    let is_lossless = source.flags.intersects(Flags::NUW | Flags::NSW | Flags::EXACT);
    if source.opcode == And && second == right && at.log2(right).is_some() {
        return Some(at.icmp_int(cond.inverse(), left, 0));
    }
    at.is_single_use(left).then_some(())?;
    match (source.opcode, at.signed(first), at.signed(second)) {
        (Xor, _, Some(mask)) => Some(at.icmp_int(cond, first, constant ^ mask)),
        (Sub, Some(minuend), _) => Some(at.icmp_int(cond, second, minuend - constant)),
        _ if constant != 0 => None,
        (Xor | Sub, ..) => Some(at.icmp(cond, first, second)),
        (Shl | LShr | AShr | UDiv | SDiv, ..) | (Mul, _, Some(1..)) if is_lossless => Some(at.icmp_int(cond, first, 0)),
        (LShr, _, Some(by @ 1..)) if by < source.ty.bits().into() => {
            Some(at.icmp_int(if cond == Eq { Ult } else { Uge }, first, 1 << by))
        }
        (And, _, Some(..0)) if at.log2(second).is_some() => {
            Some(at.icmp_int(if cond == Eq { Sge } else { Slt }, first, 0))
        }
        (SRem, _, Some(divisor @ 1..)) if at.log2(second).is_some() => {
            let low_bits = at.op_int(And, first, divisor - 1);
            Some(at.icmp_int(cond, low_bits, 0))
        }
        _ => None,
    }
}

fn of_variables(at: &mut Site, compare: Comparison) -> Option<Value> {
    let Comparison { cond, left, right } = compare;
    if let Some((from, to)) = at.unary(left, PtrToInt).zip(at.unary(right, PtrToInt)) {
        let are_whole = at.ty(left) == Type::I64 && [from, to].iter().all(|&pointer| at.ty(pointer) == Type::PTR);
        return are_whole.then(|| at.icmp(cond, from, to));
    }
    let sum = |value| at.binary(value, Add).filter(|_| at.promises(value, no_wrap(cond)));
    for Comparison { cond, left, right } in [compare, compare.swapped()] {
        if let Some((a, b)) = sum(left).filter(|&(a, b)| a == right || b == right) {
            return Some(at.icmp_int(cond, if a == right { b } else { a }, 0));
        }
    }
    let ((a, b), (c, d)) = (sum(left)?, sum(right)?);
    let (left, right) = if b == d { (a, c) } else { (a == c).then_some((b, d))? };
    Some(at.icmp(cond, left, right))
}

/// One test for both of two comparisons if `both` is set, else for either. It is poison only if the first is.
pub(super) fn join(at: &mut Site, first: Value, second: Value, both: bool) -> Option<Value> {
    let (one, other) = (at.comparison(first)?, at.comparison(second)?);
    if let Some(cond) = other.between(one.left, one.right) {
        let (one_way, other_way) = (Relation::of(one.cond), Relation::of(cond));
        return test_relation(
            at,
            if both { one_way.and(other_way) } else { one_way.or(other_way) },
            one.left,
            one.right,
        );
    }
    let ((value, one), (same, other)) = (at.range_test(one.being(both))?, at.range_test(other.being(both))?);
    (value == same && at.ty(value).is_int() && (at.is_single_use(first) || at.is_single_use(second))).then_some(())?;
    match one.overlaps(other) {
        [None, None] => Some(at.constant(Constant::bool(!both))),
        [Some(shared), None] | [None, Some(shared)] => {
            let rest = shared.complement()?;
            Some(at.test_range(value, if both { shared } else { rest }))
        }
        _ => None,
    }
}
