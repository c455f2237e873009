//! The opcodes, conditions and flags that the numbers in a record stand for.

use samovar_ir::{Flags, IntCond, Opcode, Type};

use crate::Lifted;

pub(super) const UNKNOWN: &str = "an operation is of an unknown kind";

#[inline]
pub(super) fn binary_opcode(code: u8, ty: Type) -> Lifted<Opcode> {
    use Opcode::*;
    let opcode = [Add, Sub, Mul, UDiv, SDiv, URem, SRem, Shl, LShr, AShr, And, Or, Xor].get(usize::from(code));
    Ok(match (*opcode.ok_or(UNKNOWN)?, ty.lane().is_float()) {
        (Add, true) => FAdd,
        (Sub, true) => FSub,
        (Mul, true) => FMul,
        (SDiv, true) => FDiv,
        (SRem, true) => FRem,
        (opcode, _) => opcode,
    })
}

/// The last is `ptrtoaddr`.
pub(super) fn cast_opcode(code: u8) -> Lifted<Opcode> {
    use Opcode::*;
    #[rustfmt::skip]
    const ALL: [Opcode; 14] =
        [Trunc, ZExt, SExt, FpToUi, FpToSi, UiToFp, SiToFp, FpTrunc, FpExt, PtrToInt, IntToPtr, Bitcast, SpaceCast, PtrToInt];
    Ok(*ALL.get(usize::from(code)).ok_or(UNKNOWN)?)
}

/// The predicates of integers are numbered from 32, after those of floats.
pub(super) fn int_cond(predicate: u8) -> Option<IntCond> {
    use IntCond::*;
    [Eq, Ne, Ugt, Uge, Ult, Ule, Sgt, Sge, Slt, Sle].get(usize::from(predicate).wrapping_sub(32)).copied()
}

/// What the last field of the record means for `opcode`.
#[inline]
pub(super) fn optional_flags(opcode: Opcode, bits: u8) -> Flags {
    use Opcode::*;
    match opcode {
        Add | Sub | Mul | Shl | Trunc => flags_of(bits, &[Flags::NUW, Flags::NSW]),
        UDiv | SDiv | LShr | AShr => flags_of(bits, &[Flags::EXACT]),
        Or => flags_of(bits, &[Flags::DISJOINT]),
        ZExt | UiToFp => flags_of(bits, &[Flags::NNEG]),
        ICmp => flags_of(bits, &[Flags::SAMESIGN]),
        FAdd | FSub | FMul | FDiv | FRem | FCmp | FpTrunc | FpExt => fast_math(bits),
        _ => Flags::empty(),
    }
}

#[inline]
pub(super) fn fast_math(bits: u8) -> Flags {
    let (all, contract, reassoc) = (Flags::FAST_MATH, Flags::CONTRACT, Flags::REASSOC);
    flags_of(bits, &[all, Flags::NNAN, Flags::NINF, Flags::NSZ, Flags::ARCP, contract, Flags::AFN, reassoc])
}

/// The flags that the set bits stand for, from the lowest.
#[inline]
pub(super) fn flags_of(bits: u8, meanings: &[Flags]) -> Flags {
    meanings.iter().zip(0..).filter(|&(_, bit)| bits >> bit & 1 != 0).map(|(&flags, _)| flags).collect()
}
