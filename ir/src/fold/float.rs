//! Floating-point operations on defined scalars, in software, rounding to nearest.

use std::cmp::Ordering;

use num_bigint::{BigInt, BigUint};
use rustc_apfloat::ieee::{BFloat, Double, Half, Quad, Single, X87DoubleExtended};
use rustc_apfloat::{Float, FloatConvert, Round};

use super::int::Exact;
use super::{Choice, Choices, Op};
use crate::{Detail, Flags, FloatCond, FloatKind, Opcode, Type};

/// Evaluates `$body` with `$format` naming the software type of `$kind`.
macro_rules! with_format {
    ($kind:expr, $format:ident => $body:expr) => {
        with_format!($kind, $format, $body,
            F16 Half, Bf16 BFloat, F32 Single, F64 Double, F80 X87DoubleExtended, F128 Quad)
    };
    ($kind:expr, $format:ident, $body:expr, $($name:ident $software:ty),*) => {
        match $kind {
            $(FloatKind::$name => {
                type $format = $software;
                $body
            })*
        }
    };
}

/// The result of `op`, or `None` for poison.
pub(super) fn apply<N: Exact>(op: &Op, args: [N; 3], choices: &mut Choices) -> Option<N> {
    let operands = args.each_ref().map(Exact::low);
    if !operands.iter().all(|&bits| keeps_promises(op.flags, op.from, bits, choices)) {
        return None;
    }
    let result = match (op.from, op.to) {
        (Type::Float(from), Type::Float(to)) if from != to => {
            with_format!(from, From => with_format!(to, To => convert::<From, To>(operands[0], choices)))
        }
        (Type::Float(kind), Type::Float(_)) => with_format!(kind, F => arithmetic::<F>(op.opcode, operands, choices)),
        (Type::Float(kind), _) if op.opcode == Opcode::FCmp => {
            let outcome = with_format!(kind, F => order::<F>(operands[0], operands[1]));
            matches!(op.detail, Detail::FloatCond(cond) if cond.contains(outcome)).into()
        }
        (Type::Float(kind), _) => return with_format!(kind, F => to_int(op, F::from_bits(operands[0]))),
        (_, Type::Float(kind)) => with_format!(kind, F => from_int::<F, N>(op, &args[0])?.to_bits()),
        _ => unreachable!("the opcode works on floats"),
    };
    if depends_on_cpu(op, result) {
        choices.note(Choice::FLOAT);
    }
    keeps_promises(op.flags, op.to, result, choices).then(|| N::of(result))
}

/// Whether an operand or result of type `ty` is one that `flags` allow.
pub(super) fn keeps_promises(flags: Flags, ty: Type, bits: u128, choices: &mut Choices) -> bool {
    let Type::Float(kind) = ty else { return true };
    if !flags.intersects(Flags::FAST_MATH) {
        return true;
    }
    if flags.intersects(Flags::FAST_MATH - Flags::POISON) {
        choices.note(Choice::FAST_MATH);
    }
    let (is_nan, is_infinite) =
        with_format!(kind, F => (F::from_bits(bits).is_nan(), F::from_bits(bits).is_infinite()));
    !(flags.contains(Flags::NNAN) && is_nan || flags.contains(Flags::NINF) && is_infinite)
}

/// x86-64 computes the 16-bit formats in `f32`, which can round twice, and some CPUs flush `bf16` denormals.
fn depends_on_cpu(op: &Op, result: u128) -> bool {
    match op.to {
        Type::Float(FloatKind::F16) => op.opcode == Opcode::Fma,
        Type::Float(FloatKind::Bf16) => {
            let is_tiny = BFloat::from_bits(result).abs() <= BFloat::smallest_normalized();
            is_tiny || op.opcode == Opcode::Fma || op.from != op.to && op.from != Type::F32
        }
        _ => false,
    }
}

fn arithmetic<F: Float>(opcode: Opcode, bits: [u128; 3], choices: &mut Choices) -> u128 {
    let sign = 1 << (F::BITS - 1);
    let [a, b, c] = bits.map(F::from_bits);
    let result = match opcode {
        Opcode::FNeg => return bits[0] ^ sign,
        Opcode::FAbs => return bits[0] & !sign,
        Opcode::CopySign => return bits[0] & !sign | bits[1] & sign,
        Opcode::FAdd => (a + b).value,
        Opcode::FSub => (a - b).value,
        Opcode::FMul => (a * b).value,
        Opcode::FDiv => (a / b).value,
        Opcode::FRem => a.c_fmod(b).value,
        Opcode::Fma => a.mul_add(b, c).value,
        Opcode::Sqrt => square_root(a),
        Opcode::Floor => a.round_to_integral(Round::TowardNegative).value,
        Opcode::Ceil => a.round_to_integral(Round::TowardPositive).value,
        Opcode::FTrunc => a.round_to_integral(Round::TowardZero).value,
        Opcode::MinNum | Opcode::MaxNum => extreme(opcode == Opcode::MinNum, a, b, choices),
        _ => unreachable!("the opcode is float arithmetic"),
    };
    // x87 has encodings that arithmetic never yields, and on which libraries and hardware disagree.
    if [a, b, c].map(F::to_bits) != bits {
        choices.note(Choice::FLOAT);
    }
    // As SSE does: the first NaN operand, or else the negative quiet NaN.
    let nan = || [a, b, c].into_iter().find(|operand| operand.is_nan()).map_or(-F::NAN, |nan| (nan + nan).value);
    settle(if result.is_nan() { nan() } else { result }, choices)
}

/// The bits of a result, with the sign of a NaN chosen.
fn settle<F: Float>(result: F, choices: &mut Choices) -> u128 {
    let is_flipped = result.is_nan() && choices.pick(Choice::FLOAT) & 1 == 1;
    if is_flipped { -result } else { result }.to_bits()
}

fn extreme<F: Float>(is_min: bool, a: F, b: F, choices: &mut Choices) -> F {
    if a.is_signaling() || b.is_signaling() {
        choices.note(Choice::FLOAT);
    }
    let takes_second = match a.partial_cmp(&b) {
        None => a.is_nan(),
        Some(Ordering::Equal) => !a.bitwise_eq(b) && choices.pick(Choice::FLOAT) & 1 == 1,
        Some(order) => order.is_gt() == is_min,
    };
    if takes_second { b } else { a }
}

fn square_root<F: Float>(value: F) -> F {
    if value.is_negative() && !value.is_zero() {
        return F::NAN;
    }
    if !value.is_finite_non_zero() {
        return value;
    }
    let (significand, exponent) = split(value);
    // Enough extra bits to round by, and an even exponent to halve.
    let shift = F::PRECISION as i32 + 6;
    let shift = shift + ((exponent - shift) & 1);
    let square = BigUint::from(significand) << shift;
    let root = square.sqrt();
    let is_inexact = &root * &root != square;
    F::from_u128(BigInt::from(root).low() | u128::from(is_inexact)).value.scalbn((exponent - shift) / 2)
}

/// The magnitude of a finite, non-zero value as an integer of full precision times a power of two.
fn split<F: Float>(value: F) -> (u128, i32) {
    let exponent = value.ilogb() - (F::PRECISION as i32 - 1);
    (value.abs().scalbn(-exponent).to_u128(128).value, exponent)
}

fn convert<From: FloatConvert<To>, To: Float>(bits: u128, choices: &mut Choices) -> u128 {
    settle(From::from_bits(bits).convert(&mut false).value, choices)
}

fn order<F: Float>(a: u128, b: u128) -> FloatCond {
    match F::from_bits(a).partial_cmp(&F::from_bits(b)) {
        Some(Ordering::Equal) => FloatCond::EQ,
        Some(Ordering::Greater) => FloatCond::GT,
        Some(Ordering::Less) => FloatCond::LT,
        None => FloatCond::UNORDERED,
    }
}

fn to_int<F: Float, N: Exact>(op: &Op, value: F) -> Option<N> {
    let width = op.to.bits() as u32;
    if value.is_zero() || value.is_finite() && value.ilogb() < 0 {
        return Some(N::from(0));
    }
    if !value.is_finite() || value.ilogb() >= width as i32 {
        return None;
    }
    let (significand, exponent) = split(value);
    let magnitude = N::of(significand >> (-exponent).max(0)) << exponent.max(0) as u32;
    let exact = if value.is_negative() { -magnitude } else { magnitude };
    let fits = if op.opcode == Opcode::FpToSi { exact.fits_signed(width) } else { exact.fits_unsigned(width) };
    fits.then(|| exact.wrap(width))
}

fn from_int<F: Float, N: Exact>(op: &Op, bits: &N) -> Option<F> {
    let width = op.from.bits() as u32;
    let has_sign_bit = *bits >= N::sign_bit(width);
    if has_sign_bit && op.flags.contains(Flags::NNEG) {
        return None;
    }
    let is_negative = has_sign_bit && op.opcode == Opcode::SiToFp;
    let magnitude = if is_negative { -bits.signed(width) } else { bits.clone() };
    // Bits far below the precision matter only in whether any is set.
    let dropped = magnitude.length().saturating_sub(128);
    let is_inexact = !magnitude.clone().wrap(dropped).is_zero();
    let value = F::from_u128((magnitude >> dropped).low() | u128::from(is_inexact)).value.scalbn(dropped as i32);
    Some(if is_negative { -value } else { value })
}

/// A float rounded to a whole number in the given direction.
pub(crate) fn round(kind: FloatKind, bits: u128, direction: Round, choices: &mut Choices) -> u128 {
    with_format!(kind, F => settle(F::from_bits(bits).round_to_integral(direction).value, choices))
}

/// The bits of [`class`] for NaNs.
pub(crate) const NAN_CLASSES: u64 = 0x03;
/// The bits of [`class`] for negative values.
pub(crate) const NEGATIVE_CLASSES: u64 = 0x3c;

/// The bit that `llvm.is.fpclass` has for the class of a float.
pub(crate) fn class(kind: FloatKind, bits: u128) -> u64 {
    with_format!(kind, F => {
        let value = F::from_bits(bits);
        let size = [value.is_zero(), value.is_denormal(), value.is_normal()].iter().position(|&is| is).unwrap_or(3);
        match value.is_nan() {
            true => 2 - u64::from(value.is_signaling()),
            false if value.is_negative() => 0x20 >> size,
            false => 0x40 << size,
        }
    })
}
