//! Constant values. Each has one canonical form, so equal constants compare equal.

use std::sync::Arc;

use num_bigint::BigUint;

use crate::{Name, Symbol, Type};

/// A value known before the program runs.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Constant {
    /// The zero-extended bits of an integer of up to 128 bits, of a float, or of a pointer given as a number.
    Bits(Type, u128),
    /// An integer of more than 128 bits.
    Wide(Type, Arc<BigUint>),
    /// The address of a symbol plus a byte offset.
    Address(Symbol, i64),
    /// Any value of the type, chosen anew at each use.
    Undef(Type),
    /// The result of an operation whose promise was broken.
    Poison(Type),
    /// An array or structure of zeroes.
    Zero(Type),
    /// The lanes of a vector, or the members of an array or structure.
    Members(Type, Arc<[Constant]>),
    /// A metadata string that an intrinsic takes; one in a tuple of its own if the flag is set.
    Metadata(Name, bool),
}

impl Constant {
    /// The integer `value` wrapped to `ty`; in every lane if that is a vector.
    pub fn int(ty: Type, value: i128) -> Constant {
        match ty {
            Type::Vector(lane, lanes) => Constant::splat(Constant::int(*lane, value), lanes),
            Type::Int(bits @ 129..) => {
                let magnitude = BigUint::from(value.unsigned_abs());
                let wrapped = if value < 0 { (BigUint::from(1u8) << bits) - magnitude } else { magnitude };
                Constant::Wide(ty, Arc::new(wrapped))
            }
            _ => Constant::Bits(ty, value as u128 & u128::MAX.unbounded_shr(128 - ty.bits() as u32)),
        }
    }

    /// A truth value.
    pub fn bool(value: bool) -> Constant {
        Constant::Bits(Type::BOOL, value.into())
    }

    /// The value of `ty` whose bits are all clear.
    pub fn zero(ty: Type) -> Constant {
        if ty.is_aggregate() { Constant::Zero(ty) } else { Constant::int(ty, 0) }
    }

    /// A vector with `lane` in each of its `lanes`.
    pub fn splat(lane: Constant, lanes: u32) -> Constant {
        Constant::members(Type::vector(lane.ty(), lanes), vec![lane; lanes as usize])
    }

    /// The vector, array or structure of type `ty` with these members, in canonical form.
    pub fn members(ty: Type, members: Vec<Constant>) -> Constant {
        if ty.is_aggregate() && members.iter().all(Constant::is_zero) {
            Constant::Zero(ty)
        } else if members.iter().all(|member| matches!(member, Constant::Poison(_))) {
            Constant::Poison(ty)
        } else if members.iter().all(|member| matches!(member, Constant::Undef(_))) {
            Constant::Undef(ty)
        } else {
            Constant::Members(ty, members.into())
        }
    }

    /// The constant's type.
    #[inline]
    pub fn ty(&self) -> Type {
        match *self {
            Self::Bits(ty, _) | Self::Wide(ty, _) | Self::Members(ty, _) => ty,
            Self::Undef(ty) | Self::Poison(ty) | Self::Zero(ty) => ty,
            Self::Address(..) => Type::PTR,
            Self::Metadata(..) => Type::Metadata,
        }
    }

    /// The value of a scalar integer of up to 128 bits, zero-extended.
    #[inline]
    pub fn unsigned(&self) -> Option<u128> {
        if let Self::Bits(Type::Int(_), bits) = *self { Some(bits) } else { None }
    }

    /// The value of a scalar integer of up to 128 bits, sign-extended.
    #[inline]
    pub fn signed(&self) -> Option<i128> {
        let Self::Bits(Type::Int(width), bits) = *self else { return None };
        Some((bits as i128) << (128 - width) >> (128 - width))
    }

    /// Whether every bit is clear.
    pub fn is_zero(&self) -> bool {
        match self {
            Self::Bits(_, bits) => *bits == 0,
            Self::Wide(_, value) => value.bits() == 0,
            Self::Zero(_) => true,
            Self::Members(_, members) => members.iter().all(Self::is_zero),
            _ => false,
        }
    }

    /// Whether no part is `undef` or poison.
    pub fn is_well_defined(&self) -> bool {
        match self {
            Self::Undef(_) | Self::Poison(_) => false,
            Self::Members(_, members) => members.iter().all(Self::is_well_defined),
            _ => true,
        }
    }

    /// A lane, element or field.
    pub fn member(&self, index: u64) -> Option<Constant> {
        let (ty, _) = self.ty().member(index)?;
        match self {
            Self::Undef(_) => Some(Self::Undef(ty)),
            Self::Poison(_) => Some(Self::Poison(ty)),
            Self::Zero(_) => Some(Self::zero(ty)),
            Self::Members(_, members) => members.get(index as usize).cloned(),
            _ => None,
        }
    }

    /// The same constant with each symbol replaced.
    pub fn map_symbols(&self, map: &mut dyn FnMut(Symbol) -> Symbol) -> Constant {
        match self {
            Self::Address(symbol, offset) => Self::Address(map(*symbol), *offset),
            Self::Members(ty, members) => Self::Members(*ty, members.iter().map(|m| m.map_symbols(map)).collect()),
            other => other.clone(),
        }
    }
}
