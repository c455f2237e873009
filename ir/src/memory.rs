//! How an instruction accesses memory, and what it promises about aliasing.

use std::sync::Arc;

use crate::{Intern, Name, Opcode};

/// A power of two that an address is a multiple of.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Align(u8);

impl Align {
    /// No constraint.
    pub const BYTE: Align = Align(0);

    /// The least alignment of at least `bytes`, up to 2³².
    #[inline]
    pub fn new(bytes: u64) -> Align {
        Align(bytes.min(1 << 32).next_power_of_two().trailing_zeros() as u8)
    }

    /// The alignment in bytes.
    pub fn bytes(self) -> u64 {
        1 << self.0
    }

    /// What is left of the alignment `offset` bytes further on.
    pub fn at_offset(self, offset: i64) -> Align {
        Align(self.0.min(offset.trailing_zeros() as u8))
    }

    /// The first aligned offset from `offset` on.
    pub fn round_up(self, offset: u64) -> u64 {
        offset.checked_next_multiple_of(self.bytes()).unwrap_or(u64::MAX)
    }
}

/// A memory access's alignment, atomicity and facts.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Access {
    /// The address's alignment.
    pub align: Align,
    /// The atomic ordering.
    pub ordering: Ordering,
    /// The source-language type that is accessed.
    pub tbaa: Option<Intern<Tbaa>>,
    /// The alias scopes that the access is in, and those it stays apart from.
    pub scopes: Option<Arc<Scopes>>,
    /// The wrapping, half-open range outside which a loaded integer of up to 64 bits is poison.
    pub range: Option<Intern<(u64, u64)>>,
}

impl Access {
    /// A plain access about which only the alignment is known.
    pub fn aligned(align: Align) -> Access {
        Access { align, ..Access::default() }
    }
}

/// An atomic ordering, as in C11.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "the names are LLVM's")]
pub enum Ordering {
    #[default]
    NotAtomic,
    Unordered,
    Monotonic,
    Acquire,
    Release,
    AcqRel,
    SeqCst,
}

/// How an `atomicrmw` combines the old value with its operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "the names are LLVM's")]
pub enum AtomicOp {
    Xchg,
    Add,
    Sub,
    And,
    Nand,
    Or,
    Xor,
    Max,
    Min,
    UMax,
    UMin,
    FAdd,
    FSub,
    FMax,
    FMin,
    FMaximum,
    FMinimum,
    UIncWrap,
    UDecWrap,
    USubCond,
    USubSat,
}

impl AtomicOp {
    /// The operation on the old value and the operand that gives the new value, if one alone does.
    pub fn opcode(self) -> Option<Opcode> {
        use AtomicOp::*;
        Some(match self {
            Add => Opcode::Add,
            Sub => Opcode::Sub,
            And => Opcode::And,
            Or => Opcode::Or,
            Xor => Opcode::Xor,
            Max => Opcode::SMax,
            Min => Opcode::SMin,
            UMax => Opcode::UMax,
            UMin => Opcode::UMin,
            FAdd => Opcode::FAdd,
            FSub => Opcode::FSub,
            FMax => Opcode::MaxNum,
            FMin => Opcode::MinNum,
            USubSat => Opcode::USubSat,
            Xchg | Nand | FMaximum | FMinimum | UIncWrap | UDecWrap | USubCond => return None,
        })
    }
}

/// A type-based alias tag: the access is to the `access` type, `offset` bytes into a `base`.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Tbaa {
    /// The outermost type that is known.
    pub base: Intern<TbaaType>,
    /// The scalar type that is accessed.
    pub access: Intern<TbaaType>,
    /// Where the scalar lies in the base.
    pub offset: u64,
}

/// A node of a language's type tree. A root has no fields; a scalar has its parent as its only one.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct TbaaType {
    /// The type's name.
    pub name: Name,
    /// The offset and type of each field, by rising offset.
    pub fields: Vec<(u64, Intern<TbaaType>)>,
}

/// An alias scope. Its numbers mean something only within one function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Scope {
    /// The group of scopes that are compared with one another.
    pub domain: u32,
    /// The scope within the domain.
    pub id: u32,
}

/// Two accesses do not overlap if, in some domain, one is `within` some scopes and the other `apart` from them all.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Scopes {
    /// LLVM's `alias.scope`.
    pub within: Vec<Scope>,
    /// LLVM's `noalias`.
    pub apart: Vec<Scope>,
}
