//! Integer operations on defined scalars. Each is computed exactly and then wrapped, so overflow is plain to see.

use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Neg, Rem, Shl, Shr, Sub};

use num_bigint::BigInt;

use super::{Op, Undefined};
use crate::{Detail, Flags, IntCond, Opcode};

/// A signed number with room for exact results: `i128` for operands of up to 64 bits, `BigInt` for any.
pub(crate) trait Exact:
    Clone
    + Ord
    + From<u64>
    + Neg<Output = Self>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Div<Output = Self>
    + Rem<Output = Self>
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + BitXor<Output = Self>
    + Shl<u32, Output = Self>
    + Shr<u32, Output = Self>
{
    /// The product. Where `i128` wraps it is negative, so it still counts as out of the unsigned range.
    fn times(self, other: Self) -> Self;
    /// The number with these bits.
    fn of(bits: u128) -> Self;
    /// The low bits of a number that is not negative.
    fn low(&self) -> u128;
    /// The number of set bits of a number that is not negative.
    fn ones(&self) -> u32;
    /// The number of significant bits of a number that is not negative.
    fn length(&self) -> u32;

    fn is_zero(&self) -> bool {
        *self == Self::from(0)
    }

    fn mask(width: u32) -> Self {
        (Self::from(1) << width) - Self::from(1)
    }

    fn sign_bit(width: u32) -> Self {
        Self::from(1) << (width - 1)
    }

    fn wrap(self, width: u32) -> Self {
        self & Self::mask(width)
    }

    /// A wrapped number, read as signed.
    fn signed(&self, width: u32) -> Self {
        (self.clone() ^ Self::sign_bit(width)) - Self::sign_bit(width)
    }

    fn lowest_bit(&self) -> Self {
        self.clone() & -self.clone()
    }

    fn fits_unsigned(&self, width: u32) -> bool {
        (self.clone() >> width).is_zero()
    }

    fn fits_signed(&self, width: u32) -> bool {
        self.clone().wrap(width).signed(width) == *self
    }
}

impl Exact for i128 {
    fn times(self, other: i128) -> i128 {
        self.wrapping_mul(other)
    }

    fn of(bits: u128) -> i128 {
        bits as i128
    }

    fn low(&self) -> u128 {
        *self as u128
    }

    fn ones(&self) -> u32 {
        self.count_ones()
    }

    fn length(&self) -> u32 {
        128 - self.leading_zeros()
    }
}

impl Exact for BigInt {
    fn times(self, other: BigInt) -> BigInt {
        self * other
    }

    fn of(bits: u128) -> BigInt {
        bits.into()
    }

    fn low(&self) -> u128 {
        self.iter_u64_digits().zip([0, 64]).map(|(digit, shift)| u128::from(digit) << shift).sum()
    }

    fn ones(&self) -> u32 {
        self.magnitude().count_ones() as u32
    }

    fn length(&self) -> u32 {
        self.bits() as u32
    }
}

/// The result of `op`, or `None` for poison. For an overflow opcode, only whether it overflowed.
#[inline]
pub(super) fn apply<N: Exact>(op: &Op, [a, b, c]: [N; 3]) -> Result<Option<N>, Undefined> {
    use Opcode::*;
    let width = op.from.bits() as u32;
    let has = |flag| op.flags.contains(flag);
    let is_negative = |value: &N| *value >= N::sign_bit(width);
    let clamp_signed = |value: N| value.clamp(-N::sign_bit(width), N::mask(width - 1));
    let exact = match op.opcode {
        Shl | LShr | AShr if b >= N::from(width.into()) => None,
        Add | Sub | Mul | Shl => arithmetic(op.opcode, op.flags, width, a, b),
        UDiv | URem => divide(op, a, b)?,
        SDiv | SRem if a == N::sign_bit(width) && b == N::mask(width) => return Err(Undefined::DIVISION_OVERFLOW),
        SDiv | SRem => divide(op, a.signed(width), b.signed(width))?,
        And => Some(a & b),
        Or if has(Flags::DISJOINT) && !(a.clone() & b.clone()).is_zero() => None,
        Or => Some(a | b),
        Xor => Some(a ^ b),
        LShr | AShr if has(Flags::EXACT) && !a.clone().wrap(b.low() as u32).is_zero() => None,
        LShr => Some(a >> b.low() as u32),
        AShr => Some(a.signed(width) >> b.low() as u32),
        UMin => Some(a.min(b)),
        UMax => Some(a.max(b)),
        SMin => Some(a.signed(width).min(b.signed(width))),
        SMax => Some(a.signed(width).max(b.signed(width))),
        UAddSat => Some((a + b).min(N::mask(width))),
        USubSat => Some((a - b).max(N::from(0))),
        SAddSat => Some(clamp_signed(a.signed(width) + b.signed(width))),
        SSubSat => Some(clamp_signed(a.signed(width) - b.signed(width))),
        Abs if has(Flags::NSW) && a == N::sign_bit(width) => None,
        Abs => Some(if is_negative(&a) { -a } else { a }),
        Ctpop => Some(N::from(a.ones().into())),
        Ctlz | Cttz if a.is_zero() => (!has(Flags::NONZERO)).then(|| N::from(width.into())),
        Ctlz => Some(N::from((width - a.length()).into())),
        Cttz => Some(N::from((a.lowest_bit().length() - 1).into())),
        Bswap => Some(reverse(a, width / 8, 8)),
        Bitreverse => Some(reverse(a, width, 1)),
        Fshl | Fshr => {
            let amount = (c % N::from(width.into())).low() as u32;
            let left = if op.opcode == Fshl { amount } else { width - amount };
            Some(a << left | b >> (width - left))
        }
        Trunc => {
            let to = op.to.bits() as u32;
            let is_broken =
                has(Flags::NUW) && !a.fits_unsigned(to) || has(Flags::NSW) && !a.signed(width).fits_signed(to);
            (!is_broken).then_some(a)
        }
        ZExt if has(Flags::NNEG) && is_negative(&a) => None,
        ZExt | PtrToInt | IntToPtr | SpaceCast => Some(a),
        SExt => Some(a.signed(width)),
        ICmp if has(Flags::SAMESIGN) && is_negative(&a) != is_negative(&b) => None,
        ICmp => Some(N::from(compare(op.int_cond(), width, &a, &b).into())),
        Offset => offset(op, width, a, b),
        other => {
            let (plain, promise) = checked_as(other).expect("the opcode works on integers");
            Some(N::from(arithmetic(plain, promise, width, a, b).is_none().into()))
        }
    };
    Ok(exact.map(|exact| exact.wrap(op.to.bits() as u32)))
}

/// The operation that an overflow opcode does, and the promise whose breach it reports.
pub(super) fn checked_as(opcode: Opcode) -> Option<(Opcode, Flags)> {
    match opcode {
        Opcode::UAddOverflow => Some((Opcode::Add, Flags::NUW)),
        Opcode::SAddOverflow => Some((Opcode::Add, Flags::NSW)),
        Opcode::USubOverflow => Some((Opcode::Sub, Flags::NUW)),
        Opcode::SSubOverflow => Some((Opcode::Sub, Flags::NSW)),
        Opcode::UMulOverflow => Some((Opcode::Mul, Flags::NUW)),
        Opcode::SMulOverflow => Some((Opcode::Mul, Flags::NSW)),
        _ => None,
    }
}

#[inline]
fn arithmetic<N: Exact>(opcode: Opcode, flags: Flags, width: u32, a: N, b: N) -> Option<N> {
    let exact = |a: N, b: N| match opcode {
        Opcode::Add => a + b,
        Opcode::Sub => a - b,
        Opcode::Mul => a.times(b),
        _ => a << b.low() as u32,
    };
    if flags.contains(Flags::NSW) {
        let signed_b = if opcode == Opcode::Shl { b.clone() } else { b.signed(width) };
        exact(a.signed(width), signed_b).fits_signed(width).then_some(())?;
    }
    Some(exact(a, b)).filter(|result| !flags.contains(Flags::NUW) || result.fits_unsigned(width))
}

fn divide<N: Exact>(op: &Op, a: N, b: N) -> Result<Option<N>, Undefined> {
    if b.is_zero() {
        return Err(Undefined::DIVISION_BY_ZERO);
    }
    Ok(match op.opcode {
        Opcode::URem | Opcode::SRem => Some(a % b),
        _ if op.flags.contains(Flags::EXACT) && !(a.clone() % b.clone()).is_zero() => None,
        _ => Some(a / b),
    })
}

/// `value` with its `count` groups of `unit` bits in the opposite order.
fn reverse<N: Exact>(value: N, count: u32, unit: u32) -> N {
    if count <= 1 {
        return value;
    }
    let (low, high) = (count / 2, count - count / 2);
    reverse(value.clone().wrap(low * unit), low, unit) << (high * unit) | reverse(value >> (low * unit), high, unit)
}

#[inline]
pub(crate) fn compare<N: Exact>(cond: IntCond, width: u32, a: &N, b: &N) -> bool {
    let order = if cond.is_signed() { a.signed(width).cmp(&b.signed(width)) } else { a.cmp(b) };
    match cond {
        IntCond::Eq => order.is_eq(),
        IntCond::Ne => order.is_ne(),
        IntCond::Ult | IntCond::Slt => order.is_lt(),
        IntCond::Ule | IntCond::Sle => order.is_le(),
        IntCond::Ugt | IntCond::Sgt => order.is_gt(),
        IntCond::Uge | IntCond::Sge => order.is_ge(),
    }
}

/// Address arithmetic and its promises not to wrap. Whether it stays in bounds is for the owner of memory to say.
#[inline]
fn offset<N: Exact>(op: &Op, width: u32, base: N, index: N) -> Option<N> {
    let scale = N::from(if let Detail::Scale(scale) = *op.detail { scale } else { 1 });
    if op.flags.contains(Flags::NUW) {
        let bytes = arithmetic(Opcode::Mul, Flags::NUW, width, index.clone(), scale.clone())?;
        arithmetic(Opcode::Add, Flags::NUW, width, base.clone(), bytes)?;
    }
    let bytes = index.signed(64).times(scale);
    let address = base + bytes.clone();
    let must_not_wrap = op.flags.intersects(Flags::NSW | Flags::INBOUNDS);
    (!must_not_wrap || bytes.fits_signed(width) && address.fits_unsigned(width)).then_some(address)
}
