//! Sums, products, quotients, minima and maxima of scalar integers.

use samovar_ir::Opcode::*;
use samovar_ir::{Constant, Detail, Flags, InstData, Opcode, Type, Value, fold};

use super::Site;
use crate::analysis::Patterns;

pub(super) fn combine(at: &mut Site, data: &InstData) -> Option<Value> {
    data.ty.int_bits().filter(|&width| width <= 128)?;
    let (left, right) = (data.args[0], data.args[1]);
    let by_opcode = match data.opcode {
        Add | Sub if data.ty == Type::BOOL => Some(at.op(Xor, &[left, right])),
        Mul if data.ty == Type::BOOL => Some(at.op(And, &[left, right])),
        _ if data.ty == Type::BOOL => return None,
        Add => add(at, left, right, data.flags).or_else(|| add(at, right, left, data.flags)),
        Sub => subtract(at, left, right, data.flags),
        Mul => multiply(at, left, right, data.flags),
        UDiv | URem => divide_unsigned(at, data, left, right),
        SDiv | SRem => divide_signed(at, data, left, right),
        _ => pick_extreme(at, data, left, right),
    };
    by_opcode.or_else(|| join_constants(at, data)).or_else(|| narrow(at, data))
}

/// `(x op a) op b` is `x op (a op b)`.
pub(super) fn join_constants(at: &mut Site, data: &InstData) -> Option<Value> {
    let inner = at.made_by(data.args[0], data.opcode).filter(|_| data.opcode.is_commutative())?;
    let (operand, shared) = (inner.args[0], inner.flags & data.flags);
    let constants = [at.as_constant(inner.args[1])?.clone(), at.as_constant(data.args[1])?.clone()];
    let join = |flags| {
        fold::evaluate(&InstData::new(data.opcode, data.ty, &[]).with_flags(flags), &constants)
            .filter(Constant::is_well_defined)
    };
    let flags = shared.iter().filter(|&flag| join(flag).is_some()).collect();
    let constant = at.constant(join(Flags::empty())?);
    Some(at.flagged(data.opcode, &[operand, constant], flags))
}

/// An operation on two extended values that can as well be done before extending them.
pub(super) fn narrow(at: &mut Site, data: &InstData) -> Option<Value> {
    let (left, right) = (data.args[0], data.args[1]);
    let (extend, ty) = at.shared_extension(&[left, right])?;
    let commutes = match data.opcode {
        And | Or | Xor | UMin | UMax => true,
        UDiv | URem => extend == ZExt,
        SMin | SMax => extend == SExt,
        _ => false,
    };
    // Next to a constant the narrow form gains only as a truth value, or as a cheaper division.
    let gains = at.as_constant(right).is_none() || ty == Type::BOOL || matches!(data.opcode, UDiv | URem);
    (commutes && gains && at.is_single_use(left)).then_some(())?;
    let operands = [left, right].map(|operand| at.truncate(operand, ty));
    let result = at.op(data.opcode, &operands);
    Some(at.cast(extend, result, data.ty))
}

fn add(at: &mut Site, left: Value, right: Value, flags: Flags) -> Option<Value> {
    if left == right {
        return Some(at.flagged_int(Shl, left, 1, flags));
    }
    if let Some(negated) = at.negated(right) {
        return Some(at.op(Sub, &[left, negated]));
    }
    let constant = at.signed(right)?;
    if let Some(operand) = at.complemented(left) {
        return Some(at.subtract_from(constant.wrapping_sub(1), operand));
    }
    let (minuend, subtrahend) = at.binary(left, Sub)?;
    let minuend = at.signed(minuend)?;
    Some(at.subtract_from(minuend.wrapping_add(constant), subtrahend))
}

fn subtract(at: &mut Site, left: Value, right: Value, flags: Flags) -> Option<Value> {
    if let Some(constant) = at.signed(right) {
        let is_least = at.log2(right) == Some(i128::from(at.ty(right).bits()) - 1);
        let flags = if is_least { Flags::empty() } else { flags & Flags::NSW };
        return Some(at.flagged_int(Add, left, constant.wrapping_neg(), flags));
    }
    if let Some(negated) = at.negated(right) {
        return Some(at.op(Add, &[left, negated]));
    }
    if let Some(minuend) = at.signed(left) {
        return subtract_from_constant(at, minuend, right);
    }
    cancel_shared_term(at, left, right).or_else(|| distance(at, left, right))
}

fn subtract_from_constant(at: &mut Site, minuend: i128, right: Value) -> Option<Value> {
    if minuend == -1 {
        return Some(at.not(right));
    }
    if let Some((operand, constant)) = at.with_constant(right, Add) {
        return Some(at.subtract_from(minuend.wrapping_sub(constant), operand));
    }
    let (first, second) = at.binary(right, Sub)?;
    match at.signed(first) {
        Some(constant) => Some(at.op_int(Add, second, minuend.wrapping_sub(constant))),
        None => (minuend == 0 && at.is_single_use(right)).then(|| at.op(Sub, &[second, first])),
    }
}

/// `(x + a) - (x + b)` is `a - b`, where either side may be just `x`; and `(x - a) - x` is `-a`.
fn cancel_shared_term(at: &mut Site, left: Value, right: Value) -> Option<Value> {
    if let Some((_, subtrahend)) = at.binary(left, Sub).filter(|&(minuend, _)| minuend == right) {
        return Some(at.subtract_from(0, subtrahend));
    }
    let (c, d) = at.binary(right, Add)?;
    let mut pairs = [(c, d), (d, c)].into_iter();
    if let Some((_, rest)) = pairs.clone().find(|&(shared, _)| shared == left) {
        return Some(at.subtract_from(0, rest));
    }
    let (a, b) = at.binary(left, Add)?;
    let (shared, rest) = pairs.find(|&(shared, _)| shared == a || shared == b)?;
    Some(at.op(Sub, &[if shared == a { b } else { a }, rest]))
}

/// The difference of two addresses that are offsets from one base.
fn distance(at: &mut Site, left: Value, right: Value) -> Option<Value> {
    let (to, from) = (at.unary(left, PtrToInt)?, at.unary(right, PtrToInt)?);
    (at.ty(left) == Type::I64 && at.ty(to) == Type::PTR).then_some(())?;
    if let (Some(&Constant::Address(a, end)), Some(&Constant::Address(b, start))) =
        (at.as_constant(to), at.as_constant(from))
    {
        return (a == b).then(|| at.int(Type::I64, end.wrapping_sub(start).into()));
    }
    let (end, start) = (at.made_by(to, Offset).cloned(), at.made_by(from, Offset).cloned());
    match (end, start) {
        (Some(end), _) if end.args[0] == from => Some(bytes_of(at, &end)),
        (_, Some(start)) if start.args[0] == to => {
            let bytes = bytes_of(at, &start);
            Some(at.subtract_from(0, bytes))
        }
        (Some(end), Some(start)) if end.args[0] == start.args[0] => {
            let bytes = [end, start].map(|offset| bytes_of(at, &offset));
            Some(at.op(Sub, &bytes))
        }
        _ => None,
    }
}

/// Builds the number of bytes that an `offset` adds.
fn bytes_of(at: &mut Site, offset: &InstData) -> Value {
    let scale = if let Detail::Scale(scale) = offset.detail { scale } else { 1 };
    let is_exact = offset.flags.intersects(Flags::INBOUNDS | Flags::NSW) && i64::try_from(scale).is_ok();
    at.flagged_int(Mul, offset.args[1], scale.into(), if is_exact { Flags::NSW } else { Flags::empty() })
}

fn multiply(at: &mut Site, left: Value, right: Value, flags: Flags) -> Option<Value> {
    let (factor, width) = (at.signed(right)?, i128::from(at.ty(left).bits()));
    if factor == -1 {
        return Some(at.subtract_from(0, left));
    }
    if let Some(exponent) = at.log2(right) {
        return Some(at.flagged_int(Shl, left, exponent, if factor > 0 { flags } else { flags & Flags::NUW }));
    }
    let (operand, by) = at.with_constant(left, Shl).filter(|&(_, by)| (0..width).contains(&by))?;
    (!flags.contains(Flags::NSW) && at.is_single_use(left)).then(|| at.op_int(Mul, operand, factor << by))
}

fn divide_unsigned(at: &mut Site, data: &InstData, left: Value, right: Value) -> Option<Value> {
    let exponent = match at.log2(right) {
        Some(exponent) => at.int(data.ty, exponent),
        None => at.binary(right, Shl).filter(|&(one, _)| at.signed(one) == Some(1))?.1,
    };
    if data.opcode == UDiv {
        return Some(at.flagged(LShr, &[left, exponent], data.flags));
    }
    let mask = at.op_int(Add, right, -1);
    Some(at.op(And, &[left, mask]))
}

fn divide_signed(at: &mut Site, data: &InstData, left: Value, right: Value) -> Option<Value> {
    if at.is_non_negative(left) && at.is_non_negative(right) {
        return at.change(|data| data.opcode = unsigned_form(data.opcode));
    }
    match at.signed(right).filter(|_| data.opcode == SDiv)? {
        -1 => Some(at.subtract_from(0, left)),
        1.. if data.flags.contains(Flags::EXACT) => {
            let exponent = at.log2(right)?;
            Some(at.flagged_int(AShr, left, exponent, Flags::EXACT))
        }
        _ => None,
    }
}

/// The opcode that does the same as a signed one when no operand is negative.
pub(crate) fn unsigned_form(opcode: Opcode) -> Opcode {
    match opcode {
        SDiv => UDiv,
        SRem => URem,
        AShr => LShr,
        SExt => ZExt,
        other => other,
    }
}

/// A minimum or maximum whose winner the known bits show.
fn pick_extreme(at: &mut Site, data: &InstData, left: Value, right: Value) -> Option<Value> {
    let left_wins =
        at.bits(left)?.range().decides(super::selects::winning_cond(data.opcode)?, at.bits(right)?.range())?;
    Some(if left_wins { left } else { right })
}
