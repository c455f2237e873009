//! Bitwise operations and shifts of scalar integers, truth values among them.

use samovar_ir::Opcode::*;
use samovar_ir::{Detail, Flags, InstData, Opcode, Type, Value};

use super::{Site, arithmetic, compares};
use crate::analysis::{Patterns, low_mask};

pub(super) fn combine(at: &mut Site, data: &InstData) -> Option<Value> {
    let width = data.ty.int_bits().filter(|&width| width <= 128)?;
    let (left, right) = (data.args[0], data.args[1]);
    if matches!(data.opcode, Shl | LShr | AShr) {
        return shift(at, data, width.into());
    }
    let by_opcode = match data.opcode {
        Xor if at.signed(right) == Some(-1) => complement(at, left),
        Xor => None,
        _ if data.ty == Type::BOOL => compares::join(at, left, right, data.opcode == And),
        _ => drop_idle_operand(at, data.opcode, left, right),
    };
    by_opcode
        .or_else(|| arithmetic::join_constants(at, data))
        .or_else(|| factor_out(at, data))
        .or_else(|| arithmetic::narrow(at, data))
        .or_else(|| rotate(at, data, left, right).or_else(|| rotate(at, data, right, left)))
        .or_else(|| {
            let mask = at.unsigned(right).filter(|_| data.opcode == And)?;
            demand(at, mask as u64)
        })
}

/// An operand of an `and` or `or` that can change no bit of the other.
fn drop_idle_operand(at: &Site, opcode: Opcode, left: Value, right: Value) -> Option<Value> {
    let is_within = |inner, outer| Some(at.bits(inner)?.possible() & !at.bits(outer)?.ones == 0);
    let (inner, outer) =
        if is_within(left, right)? { (left, right) } else { is_within(right, left)?.then_some((right, left))? };
    Some(if opcode == And { inner } else { outer })
}

/// Replaces the first operand, of which only the bits of `mask` matter, by an earlier value with the same such bits.
pub(super) fn demand(at: &mut Site, mask: u64) -> Option<Value> {
    let source = at.producer(at[at.inst].args[0])?;
    let &[left, right] = &source.args[..] else { return None };
    let is_idle = |operand| {
        at.bits(operand).is_some_and(|bits| match source.opcode {
            And => mask & low_mask(bits.width) & !bits.ones == 0,
            Or | Xor => mask & bits.possible() == 0,
            Add => u64::MAX.unbounded_shr(mask.leading_zeros()) & bits.possible() == 0,
            _ => false,
        })
    };
    let earlier = if is_idle(right) { left } else { is_idle(left).then_some(right)? };
    at.change(|data| (data.args[0], data.flags) = (earlier, Flags::empty()))
}

fn complement(at: &mut Site, value: Value) -> Option<Value> {
    let source = at.producer(value).filter(|_| at.is_single_use(value))?.clone();
    match source.detail {
        Detail::IntCond(cond) => Some(at.add(source.with_detail(Detail::IntCond(cond.inverse())))),
        Detail::FloatCond(cond) => Some(at.add(source.with_detail(Detail::FloatCond(cond.complement())))),
        _ => {
            let (operand, constant) = at.with_constant(value, Add)?;
            Some(at.subtract_from(!constant, operand))
        }
    }
}

/// `(x & a) | (x & b)` is `x & (a | b)`, and `!a & !b` is `!(a | b)`; and their like.
fn factor_out(at: &mut Site, data: &InstData) -> Option<Value> {
    let (left, right) = (data.args[0], data.args[1]);
    (at.is_single_use(left) && at.is_single_use(right)).then_some(())?;
    let dual = if data.opcode == And { Or } else { And };
    if let Some((a, b)) = at.complemented(left).zip(at.complemented(right)).filter(|_| data.opcode != Xor) {
        let joined = at.op(dual, &[a, b]);
        return Some(at.not(joined));
    }
    let ((shared, a), (other, b)) = (at.binary(left, dual)?, at.binary(right, dual)?);
    let (shared, rest) = if shared == other { (shared, [a, b]) } else { (a == b).then_some((a, [shared, other]))? };
    let rest = at.op(data.opcode, &rest);
    Some(at.op(dual, &[shared, rest]))
}

/// Two shifts of one value in opposite directions, by amounts that add up to its width.
fn rotate(at: &mut Site, data: &InstData, high: Value, low: Value) -> Option<Value> {
    let ((value, up), (other, down)) = (at.binary(high, Shl)?, at.binary(low, LShr)?);
    let width = i128::from(data.ty.bits());
    (data.opcode == Or && value == other && [8, 16, 32, 64].contains(&width)).then_some(())?;
    let unmasked =
        |amount| at.with_constant(amount, And).filter(|&(_, mask)| mask == width - 1).map(|(amount, _)| amount);
    let is_rest = |rest, amount| {
        let (is_masked, rest) = (unmasked(rest).is_some(), unmasked(rest).unwrap_or(rest));
        at.binary(rest, Sub).is_some_and(|(whole, part)| {
            let is_whole = at.signed(whole).is_some_and(|whole| whole == width || is_masked && whole == 0);
            is_whole && (part == amount || Some(part) == unmasked(amount))
        })
    };
    let constants_add_up = at.signed(up).zip(at.signed(down)).is_some_and(|(up, down)| up + down == width);
    let (opcode, amount) =
        if constants_add_up || is_rest(down, up) { (Fshl, up) } else { is_rest(up, down).then_some((Fshr, down))? };
    Some(at.op(opcode, &[value, value, amount]))
}

fn shift(at: &mut Site, data: &InstData, width: i128) -> Option<Value> {
    let value = data.args[0];
    if data.opcode == AShr && at.is_non_negative(value) {
        return at.change(|data| data.opcode = LShr);
    }
    let by = at.signed(data.args[1]).filter(|by| (1..width).contains(by))?;
    join_shifts(at, data, by, width).or_else(|| {
        let all = low_mask(at.bits(value)?.width);
        demand(at, if data.opcode == Shl { all >> by } else { all << by & all })
    })
}

fn join_shifts(at: &mut Site, data: &InstData, by: i128, width: i128) -> Option<Value> {
    let inner = at.producer(data.args[0]).filter(|inner| matches!(inner.opcode, Shl | LShr | AShr))?;
    let (first, flags, value) = (inner.opcode, inner.flags, inner.args[0]);
    let before = at.signed(inner.args[1]).filter(|before| (1..width).contains(before))?;
    let all = u128::MAX >> (128 - width);
    match (first, data.opcode) {
        _ if first == data.opcode && before + by < width => {
            Some(at.flagged_int(first, value, before + by, flags & data.flags))
        }
        (AShr, AShr) => Some(at.op_int(AShr, value, width - 1)),
        _ if first == data.opcode => Some(at.int(data.ty, 0)),
        (LShr | AShr, Shl) if flags.contains(Flags::EXACT) => {
            Some(shift_by_rest(at, value, (first, flags), Shl, before - by))
        }
        (Shl, LShr) if flags.contains(Flags::NUW) => {
            Some(shift_by_rest(at, value, (Shl, Flags::NUW), LShr, before - by))
        }
        (Shl, AShr) if flags.contains(Flags::NSW) => {
            Some(shift_by_rest(at, value, (Shl, Flags::NSW), AShr, before - by))
        }
        _ if before != by => None,
        (LShr | AShr, Shl) => Some(at.op_int(And, value, (all << by) as i128)),
        (Shl, LShr) => Some(at.op_int(And, value, (all >> by) as i128)),
        (Shl, AShr) if at.bits(value).is_some_and(|bits| i128::from(bits.signs) > by) => Some(value),
        (Shl, AShr) => {
            let narrow = at.unary(value, ZExt).filter(|&narrow| i128::from(at.ty(narrow).bits()) == width - by)?;
            Some(at.cast(SExt, narrow, data.ty))
        }
        _ => None,
    }
}

/// What is left of a lossless shift `first` and an opposite one, when the first goes further by `excess`.
fn shift_by_rest(at: &mut Site, value: Value, (first, flags): (Opcode, Flags), second: Opcode, excess: i128) -> Value {
    if excess >= 0 { at.flagged_int(first, value, excess, flags) } else { at.op_int(second, value, -excess) }
}
