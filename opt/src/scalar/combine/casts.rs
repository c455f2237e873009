//! Conversions: chains of them, and wide arithmetic of which only the low bits are kept.

use samovar_ir::Opcode::*;
use samovar_ir::{Flags, InstData, IntCond, Type, Value};

use super::{Site, bitwise};
use crate::analysis::{Patterns, low_mask};
use crate::scalar::simplify::is_strict_float;

pub(super) fn combine(at: &mut Site, data: &InstData) -> Option<Value> {
    let (value, ty) = (data.args[0], data.ty);
    match data.opcode {
        Trunc if ty.int_bits()? <= 128 => truncate(at, data, value),
        ZExt | SExt if ty.int_bits()? <= 128 => extend(at, data, value),
        IntToPtr => at.unary(value, PtrToInt).filter(|&from| at.ty(from) == ty && at.ty(value).bits() == ty.bits()),
        Bitcast if !data.is_note() => at.unary(value, Bitcast).map(|from| at.cast(Bitcast, from, ty)),
        SiToFp => at.unary(value, SExt).map(|from| at.cast(SiToFp, from, ty)),
        FpTrunc if !is_strict_float(at, data) => narrow_float(at, value, ty),
        _ => None,
    }
}

fn extend(at: &mut Site, data: &InstData, value: Value) -> Option<Value> {
    if let Some(source) = at.producer(value).filter(|source| source.opcode == ZExt || source.opcode == data.opcode) {
        let wider = InstData { ty: data.ty, observed: None, ..source.clone() };
        return Some(at.add(wider));
    }
    if let Some(wide) = at.unary(value, Trunc)
        && let Some(result) = extend_truncated(at, data, value, wide)
    {
        return Some(result);
    }
    (!data.flags.contains(Flags::NNEG) && at.is_non_negative(value)).then_some(())?;
    at.change(|data| (data.opcode, data.flags) = (ZExt, Flags::NNEG))
}

fn extend_truncated(at: &mut Site, data: &InstData, narrow: Value, wide: Value) -> Option<Value> {
    let width = at.ty(narrow).bits() as u32;
    let is_lossless = match data.opcode {
        ZExt => at.promises(narrow, Flags::NUW) || at.bits(wide).is_some_and(|bits| bits.possible() >> width == 0),
        _ => at.promises(narrow, Flags::NSW) || at.bits(wide).is_some_and(|bits| bits.signs > bits.width - width),
    };
    if is_lossless {
        return Some(at.resize(data.opcode, wide, data.ty));
    }
    let is_mask = data.opcode == ZExt && at.ty(wide) == data.ty && at.is_single_use(narrow);
    is_mask.then(|| at.op_int(And, wide, (u128::MAX >> (128 - width)) as i128))
}

fn truncate(at: &mut Site, data: &InstData, value: Value) -> Option<Value> {
    let source = at.producer(value).cloned();
    match &source {
        Some(source) if matches!(source.opcode, ZExt | SExt) => {
            return Some(at.resize(source.opcode, source.args[0], data.ty));
        }
        Some(source) if source.opcode == Trunc => {
            return Some(at.add(InstData::new(Trunc, data.ty, &source.args).with_flags(source.flags & data.flags)));
        }
        _ if data.ty == Type::BOOL && at.ty(value).bits() <= 64 => {
            let bit = if data.flags.is_empty() { at.op_int(And, value, 1) } else { value };
            return Some(at.icmp_int(IntCond::Ne, bit, 0));
        }
        _ => {}
    }
    let kept = low_mask(data.ty.bits().min(64) as u32);
    bitwise::demand(at, kept).or_else(|| narrow_operation(at, &source.filter(|_| at.is_single_use(value))?, data.ty))
}

/// Does `source` on truncated operands, where one of those costs nothing to get.
fn narrow_operation(at: &mut Site, source: &InstData, ty: Type) -> Option<Value> {
    let is_free = |value| {
        let from = at.unary(value, ZExt).or(at.unary(value, SExt));
        at.as_constant(value).is_some() || from.is_some_and(|from| at.ty(from).bits() <= ty.bits())
    };
    let is_small = |by| at.unsigned(by).is_some_and(|by| by < ty.bits().into());
    let narrows = match (source.opcode, &source.args[..]) {
        (Add | Sub | Mul | And | Or | Xor, &[left, right]) => is_free(left) || is_free(right),
        (Shl, &[_, by]) => is_small(by),
        (LShr, &[value, by]) => is_small(by) && at.is_extension(value, ZExt, ty),
        (AShr, &[value, by]) => is_small(by) && at.is_extension(value, SExt, ty),
        (Select, &[_, yes, no]) => is_free(yes) && is_free(no),
        _ => false,
    };
    (narrows && [8, 16, 32, 64].contains(&ty.bits())).then_some(())?;
    let mut narrow = InstData { ty, flags: source.flags & Flags::UNPREDICTABLE, ..source.clone() };
    narrow.observed.take_if(|_| source.opcode != Select);
    for operand in &mut narrow.args[usize::from(source.opcode == Select)..] {
        *operand = at.truncate(*operand, ty);
    }
    Some(at.add(narrow))
}

/// Double precision is wide enough that rounding twice does no harm to an operation on single-precision values.
fn narrow_float(at: &mut Site, value: Value, ty: Type) -> Option<Value> {
    let source = at.producer(value).filter(|source| matches!(source.opcode, FAdd | FSub | FMul | FDiv))?;
    (ty == Type::F32 && source.ty == Type::F64 && at.is_single_use(value)).then_some(())?;
    let narrow = |operand| at.unary(operand, FpExt).filter(|&from| at.ty(from) == ty);
    let (opcode, operands) = (source.opcode, [narrow(source.args[0])?, narrow(source.args[1])?]);
    Some(at.op(opcode, &operands))
}
