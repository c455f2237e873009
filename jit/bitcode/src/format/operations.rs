//! What instructions and constant expressions do, in the terms of the file.

use samovar_ir::{Align, AtomicOp, Flags, Ordering, Tail};

use super::{TypeId, ValueId};

/// Marks an operand that is the number of a metadata node, and not of a value.
pub const METADATA_OPERAND: ValueId = 1 << 31;

/// What an instruction or constant expression does. Codes and flags whose meaning depends on a type are left raw.
///
/// Operands are in LLVM's order, but for a call's, which start with the callee.
#[derive(Clone, Copy)]
pub enum Op {
    Binary {
        code: u8,
        flags: u8,
    },
    Negate {
        flags: u8,
    },
    /// A constant has no type here, as it has one of its own.
    Cast {
        code: u8,
        flags: u8,
        to: Option<TypeId>,
    },
    Compare {
        predicate: u8,
        flags: u8,
    },
    Select {
        flags: u8,
    },
    Freeze,
    Offset {
        indexed: TypeId,
        flags: u8,
    },
    ExtractLane,
    InsertLane,
    Shuffle,
    Extract,
    Insert,
    Alloca {
        ty: TypeId,
        align: Align,
    },
    Load(TypeId, Mode),
    Store(Mode),
    Update(AtomicOp, Mode),
    /// With the ordering on failure.
    Exchange(Ordering, Mode),
    Fence(Mode),
    NextArgument(TypeId),
    Call(Site),
    Phi(TypeId),
    LandingPad {
        ty: TypeId,
        is_cleanup: bool,
    },
    Return,
    Branch,
    /// The operands after the first are the cases.
    Switch,
    ComputedGoto,
    Invoke(Site),
    AsmGoto(Site),
    Resume,
    Unreachable,
}

/// How memory is accessed.
#[derive(Clone, Copy)]
pub struct Mode {
    pub align: Align,
    pub ordering: Ordering,
    pub flags: Flags,
}

/// How a call is made.
#[derive(Clone, Copy)]
pub struct Site {
    pub ty: TypeId,
    pub attributes: u32,
    pub convention: u16,
    pub tail: Tail,
    pub fast_math: u8,
}

impl Op {
    pub fn is_terminator(&self) -> bool {
        use Op::*;
        matches!(self, Return | Branch | Switch | ComputedGoto | Invoke(_) | AsmGoto(_) | Resume | Unreachable)
    }
}

/// The codes of the records of instructions.
pub(super) mod codes {
    pub const BINARY: u32 = 2;
    pub const CAST: u32 = 3;
    pub const EXTRACT_LANE: u32 = 6;
    pub const INSERT_LANE: u32 = 7;
    pub const SHUFFLE: u32 = 8;
    pub const RETURN: u32 = 10;
    pub const BRANCH: u32 = 11;
    pub const SWITCH: u32 = 12;
    pub const INVOKE: u32 = 13;
    pub const UNREACHABLE: u32 = 15;
    pub const PHI: u32 = 16;
    pub const ALLOCA: u32 = 19;
    pub const LOAD: u32 = 20;
    pub const VA_ARG: u32 = 23;
    pub const EXTRACT: u32 = 26;
    pub const INSERT: u32 = 27;
    pub const COMPARE: u32 = 28;
    pub const SELECT: u32 = 29;
    pub const INDIRECT_BRANCH: u32 = 31;
    pub const CALL: u32 = 34;
    pub const FENCE: u32 = 36;
    pub const RESUME: u32 = 39;
    pub const ATOMIC_LOAD: u32 = 41;
    pub const OFFSET: u32 = 43;
    pub const STORE: u32 = 44;
    pub const ATOMIC_STORE: u32 = 45;
    pub const EXCHANGE: u32 = 46;
    pub const LANDING_PAD: u32 = 47;
    pub const FIRST_OF_FUNCLETS: u32 = 48;
    pub const LAST_OF_FUNCLETS: u32 = 52;
    pub const NEGATE: u32 = 56;
    pub const CALL_BRANCH: u32 = 57;
    pub const FREEZE: u32 = 58;
    pub const UPDATE: u32 = 59;
}
