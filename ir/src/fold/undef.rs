//! Operations on scalars some of whose bits are `undef`.
//!
//! The result's mask covers every bit that can vary. Where it allows values that the operation cannot give, or the
//! operation could give poison, a [`Choice::UNDEF`] is noted.

use num_bigint::BigInt;

use super::int::{self, Exact};
use super::{Choice, Choices, Op, Undefined, WideBits};
use crate::{Flags, IntCond, Opcode};

/// The result of `op`, or `None` for poison.
pub(super) fn apply(op: &Op, args: [WideBits; 3], choices: &mut Choices) -> Result<Option<WideBits>, Undefined> {
    use Opcode::*;
    let [a, b, c] = &args;
    let (width, result_width) = (op.from.bits() as u32, op.to.bits() as u32);
    let plain = |operands| Ok(int::apply(&Op { flags: Flags::empty(), ..*op }, operands)?.unwrap_or_default());
    let least = || plain(args.clone().map(|arg| arg.bits));
    let moved = |b: &BigInt| plain([a.undef.clone(), b.clone(), c.bits.clone()]);
    let either = &a.undef | &b.undef;
    let is_sign_known = !a.undef.bit((width - 1).into());
    let everything = BigInt::mask(result_width);
    let (bits, undef, is_exact) = match op.opcode {
        UDiv | URem | SDiv | SRem if b.bits.is_zero() => return Err(Undefined::DIVISION_BY_ZERO),
        SDiv | SRem if may_overflow_division(a, b, width) => return Err(Undefined::DIVISION_OVERFLOW),
        Shl | LShr | AShr if b.most() >= width.into() => return Ok(None),
        And => (least()?, either & a.most() & b.most(), true),
        Or => (least()?, either & !(&a.bits | &b.bits), true),
        Xor => (least()?, either, true),
        Shl | LShr | AShr if b.undef.is_zero() => (least()?, moved(&b.bits)?, op.opcode != AShr || is_sign_known),
        Fshl | Fshr if c.undef.is_zero() => (least()?, moved(&b.undef)?, true),
        Trunc | ZExt | SExt | Bswap | Bitreverse | PtrToInt | IntToPtr => {
            (least()?, moved(&b.bits)?, op.opcode != SExt || is_sign_known)
        }
        Add | Sub => {
            // A carry varies exactly where it differs between the least result and the greatest.
            let (low, high) = if op.opcode == Add { (b.bits.clone(), b.most()) } else { (-b.most(), -&b.bits) };
            let carries = (&a.bits + low) ^ (a.most() + high);
            (least()?, either | carries, a.undef == everything || b.undef == everything)
        }
        Mul => {
            let reach = |x: &WideBits, y: &WideBits| -(x.undef.lowest_bit() * y.most().lowest_bit());
            (least()?, reach(a, b) | reach(b, a), false)
        }
        ICmp => {
            let outcome = decide(op.int_cond(), width, a, b);
            (u8::from(outcome == Some(true)).into(), u8::from(outcome.is_none()).into(), true)
        }
        _ => (BigInt::ZERO, everything, false),
    };
    if !is_exact || op.flags.intersects(Flags::POISON) {
        choices.note(Choice::UNDEF);
    }
    let undef = undef.wrap(result_width);
    Ok(Some(WideBits { bits: bits & !&undef, undef }))
}

/// Whether dividing `a` by `b` could be the least value divided by minus one.
fn may_overflow_division(a: &WideBits, b: &WideBits, width: u32) -> bool {
    b.most() == BigInt::mask(width) && BigInt::sign_bit(width) & !&a.undef == a.bits
}

/// The outcome of a comparison, if it is the same whatever the `undef` bits are.
fn decide(cond: IntCond, width: u32, a: &WideBits, b: &WideBits) -> Option<bool> {
    if matches!(cond, IntCond::Eq | IntCond::Ne) {
        let known_difference = (&a.bits ^ &b.bits) & !(&a.undef | &b.undef);
        return (!known_difference.is_zero()).then_some(cond == IntCond::Ne);
    }
    let bounds = |value: &WideBits| {
        let sign = if cond.is_signed() { &value.undef & BigInt::sign_bit(width) } else { BigInt::ZERO };
        (&value.bits ^ &sign, value.most() ^ sign)
    };
    let ((a_least, a_most), (b_least, b_most)) = (bounds(a), bounds(b));
    let outcome = int::compare(cond, width, &a_least, &b_most);
    (outcome == int::compare(cond, width, &a_most, &b_least)).then_some(outcome)
}
