//! Run-time values, which know which of their bits are `undef`, which lanes are poison and what a pointer points into.

use std::sync::Arc;

use num_bigint::BigInt;

use super::int::Exact;
use crate::{Constant, Symbol, Type};

/// A run-time value. It does not hold its type.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Datum {
    /// A scalar of up to 64 bits.
    Word {
        /// The bits, zero-extended; clear where they are `undef`.
        bits: u64,
        /// The bits that are `undef`.
        undef: u64,
        /// For a pointer, the serial number of the object that it may access; zero if it was made from a number.
        origin: u32,
    },
    /// A scalar of more than 64 bits.
    Wide(Arc<WideBits>),
    /// A poison scalar.
    Poison,
    /// The lanes of a vector, or the members of an array or structure.
    Members(Arc<[Datum]>),
}

/// The bits of a scalar of any width. Neither number is negative.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct WideBits {
    /// The bits; clear where they are `undef`.
    pub bits: BigInt,
    /// The bits that are `undef`.
    pub undef: BigInt,
}

impl WideBits {
    /// The value with every `undef` bit set.
    pub(super) fn most(&self) -> BigInt {
        &self.bits | &self.undef
    }

    pub(super) fn into_datum(self, ty: Type) -> Datum {
        if ty.bits() > 64 {
            return Datum::Wide(Arc::new(self));
        }
        Datum::Word { bits: self.bits.low() as u64, undef: self.undef.low() as u64, origin: 0 }
    }
}

impl Datum {
    /// What a function without a result returns.
    pub const VOID: Datum = Datum::word(0);

    /// The scalar of up to 64 bits that has these zero-extended bits.
    pub const fn word(bits: u64) -> Datum {
        Datum::Word { bits, undef: 0, origin: 0 }
    }

    /// The scalar of type `ty` that has the low bits of `value`.
    pub fn int(ty: Type, value: i128) -> Datum {
        match ty.bits() as u32 {
            width @ ..=64 => Datum::word(value.wrap(width) as u64),
            width => Datum::number(ty, BigInt::from(value).wrap(width)),
        }
    }

    pub(super) fn number(ty: Type, bits: BigInt) -> Datum {
        WideBits { bits, undef: BigInt::ZERO }.into_datum(ty)
    }

    /// The value of type `ty` that is `undef` throughout.
    pub fn undef(ty: Type) -> Datum {
        Datum::filled(ty, &|lane| {
            WideBits { bits: BigInt::ZERO, undef: BigInt::mask(lane.bits() as u32) }.into_datum(lane)
        })
    }

    /// The value of type `ty` that is poison throughout.
    pub fn poison(ty: Type) -> Datum {
        Datum::filled(ty, &|_| Datum::Poison)
    }

    fn filled(ty: Type, scalar: &dyn Fn(Type) -> Datum) -> Datum {
        if !has_members(ty) {
            return scalar(ty);
        }
        member_types(ty).map(|(member, _)| Datum::filled(member, scalar)).collect()
    }

    /// The value of `constant`, where `address` gives that of a symbol plus an offset.
    pub(crate) fn of(constant: &Constant, address: &impl Fn(Symbol, i64) -> Datum) -> Datum {
        match *constant {
            Constant::Bits(ty, bits) if ty.bits() <= 64 => Datum::word(bits as u64),
            Constant::Bits(ty, bits) => Datum::number(ty, bits.into()),
            Constant::Wide(ty, ref bits) => Datum::number(ty, bits.as_ref().clone().into()),
            Constant::Address(symbol, offset) => address(symbol, offset),
            Constant::Undef(ty) => Datum::undef(ty),
            Constant::Poison(ty) => Datum::poison(ty),
            Constant::Zero(ty) => Datum::filled(ty, &|lane| Datum::int(lane, 0)),
            Constant::Members(_, ref members) => members.iter().map(|member| Datum::of(member, address)).collect(),
            Constant::Metadata(..) => Datum::VOID,
        }
    }

    /// A constant of type `ty` that refines this, where `address` gives that of a pointer's origin and bits.
    pub(crate) fn to_constant(&self, ty: Type, address: &impl Fn(u32, u64) -> Constant) -> Constant {
        match *self {
            Datum::Poison => Constant::Poison(ty),
            Datum::Word { undef, .. } if u64::from(undef.count_ones()) == ty.bits() => Constant::Undef(ty),
            Datum::Word { bits, origin: 0, .. } => Constant::Bits(ty, bits.into()),
            Datum::Word { bits, origin, .. } => address(origin, bits),
            Datum::Wide(ref wide) if u64::from(wide.undef.ones()) == ty.bits() => Constant::Undef(ty),
            Datum::Wide(ref wide) if ty.bits() <= 128 => Constant::Bits(ty, wide.bits.low()),
            Datum::Wide(ref wide) => Constant::Wide(ty, Arc::new(wide.bits.magnitude().clone())),
            Datum::Members(ref members) => {
                let typed = members.iter().zip(member_types(ty));
                Constant::members(ty, typed.map(|(member, (ty, _))| member.to_constant(ty, address)).collect())
            }
        }
    }

    /// The bits of a scalar of up to 64 bits, unless it is poison or partly `undef`.
    pub fn bits(&self) -> Option<u64> {
        if let Datum::Word { bits, undef: 0, .. } = *self { Some(bits) } else { None }
    }

    /// The low 128 bits of any scalar, unless it is poison or partly `undef`.
    pub fn wide_bits(&self) -> Option<u128> {
        match self {
            Datum::Wide(wide) if self.is_well_defined() => Some(wide.bits.low()),
            _ => self.bits().map(u128::from),
        }
    }

    /// The lanes or members; a scalar is its own only lane.
    pub fn members(&self) -> &[Datum] {
        if let Datum::Members(members) = self { members } else { std::slice::from_ref(self) }
    }

    /// Whether no part is `undef` or poison.
    pub fn is_well_defined(&self) -> bool {
        match self {
            Datum::Word { undef, .. } => *undef == 0,
            Datum::Wide(wide) => wide.undef == BigInt::ZERO,
            Datum::Poison => false,
            Datum::Members(members) => members.iter().all(Datum::is_well_defined),
        }
    }

    /// Whether this is a value of type `ty`.
    pub fn has_type(&self, ty: Type) -> bool {
        match self {
            Datum::Members(members) => {
                let typed = || members.iter().zip(member_types(ty));
                has_members(ty)
                    && members.len() as u64 == ty.member_count()
                    && typed().all(|(member, (ty, _))| member.has_type(ty))
            }
            _ if has_members(ty) => false,
            Datum::Word { bits, undef, .. } => ty.bits() <= 64 && (bits | undef).unbounded_shr(ty.bits() as u32) == 0,
            Datum::Wide(wide) => ty.bits() > 64 && wide.most().fits_unsigned(ty.bits() as u32),
            Datum::Poison => true,
        }
    }

    /// Whether this may stand for `source`: it is equal wherever that is defined, and poison only where that is.
    ///
    /// Pointers are compared by address.
    pub fn refines(&self, source: &Datum) -> bool {
        if let (Datum::Members(ours), Datum::Members(theirs)) = (self, source) {
            return ours.len() == theirs.len() && ours.iter().zip(theirs.iter()).all(|(a, b)| a.refines(b));
        }
        match (self.to_wide(), source.to_wide()) {
            (Some(ours), Some(theirs)) => {
                ours.bits & !&theirs.undef == theirs.bits && ours.undef & !theirs.undef == BigInt::ZERO
            }
            _ => *source == Datum::Poison,
        }
    }

    /// The bits of a scalar that is not poison.
    pub(super) fn to_wide(&self) -> Option<WideBits> {
        match self {
            &Datum::Word { bits, undef, .. } => Some(WideBits { bits: bits.into(), undef: undef.into() }),
            Datum::Wide(wide) => Some(wide.as_ref().clone()),
            Datum::Poison | Datum::Members(_) => None,
        }
    }

    pub(crate) fn origin(&self) -> u32 {
        if let Datum::Word { origin, .. } = *self { origin } else { 0 }
    }

    /// The same with each scalar replaced.
    pub(crate) fn map_scalars(&self, ty: Type, map: &mut dyn FnMut(&Datum, Type) -> Datum) -> Datum {
        let Datum::Members(members) = self else { return map(self, ty) };
        members.iter().zip(member_types(ty)).map(|(member, (ty, _))| member.map_scalars(ty, map)).collect()
    }
}

impl FromIterator<Datum> for Datum {
    fn from_iter<I: IntoIterator<Item = Datum>>(members: I) -> Datum {
        Datum::Members(members.into_iter().collect())
    }
}

pub(super) fn has_members(ty: Type) -> bool {
    matches!(ty, Type::Vector(..) | Type::Array(_) | Type::Struct(_))
}

/// The type and bit offset of each lane or member.
pub(super) fn member_types(ty: Type) -> impl Iterator<Item = (Type, u64)> {
    (0..ty.member_count()).filter_map(move |index| {
        let (member, offset) = ty.member(index)?;
        Some((member, if ty.is_aggregate() { offset * 8 } else { index * member.bits() }))
    })
}

/// Whether a value of type `ty` has at most `limit` bytes and at most as many parts.
pub(crate) fn is_within(ty: Type, limit: u64) -> bool {
    fn spend(ty: Type, budget: u64) -> Option<u64> {
        member_types(ty).try_fold(budget.checked_sub(1)?, |left, (member, _)| spend(member, left))
    }
    ty.store_size() <= limit && spend(ty, limit).is_some()
}
