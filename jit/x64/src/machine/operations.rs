//! The machine operations.

use super::{NONE, Operand, Span};
use crate::x86::{Alu, Cond, Encode, Reg};

/// What an operation does with its operands `a` and `b`, its `size` in bytes and its `imm`.
#[derive(Clone, Copy)]
pub enum Kind {
    /// Nothing, though its operands stay live up to it.
    Nothing,
    /// All of `a`.
    Copy,
    /// Reads `size` bytes at `a`.
    Load(Encode),
    /// Writes `size` bytes of `b` at `a`, from a general or from an SSE register.
    Store {
        is_sse: bool,
    },
    /// An instruction that writes its register, and reads `a`.
    Unary(Encode),
    /// The same, with `a` in an SSE register.
    FromSse(Encode),
    /// The same as `Unary`, for an instruction that would otherwise wait for the old upper lanes of its register.
    Convert(Encode),
    /// An instruction that changes a copy of `a`.
    InPlace(Encode),
    /// An instruction that changes a copy of `a` by `b`.
    Binary {
        encode: Encode,
        commutes: bool,
    },
    /// An instruction that changes a copy of `a` by the two operands in the group `b`.
    Ternary(Encode),
    Alu(&'static Alu),
    /// Shifts a copy of `a` by `b` in `cl`.
    ShiftByCl(Encode),
    /// Shifts `a` by `b` in any register.
    Shift(Encode),
    /// An instruction on `a` in `rax` and `b`, which writes `rax` and `rdx`. The result is in `result`.
    Widening {
        encode: Encode,
        high: High,
        result: Reg,
    },
    /// Sets the flags from `a - b`.
    Compare,
    /// Sets the flags from `a & b`.
    Test,
    /// Sets the flags by comparing floats.
    CompareFloats(Encode),
    /// One if the condition holds, otherwise zero. It keeps the flags.
    Set(Cond),
    /// `a` if the condition holds, otherwise `b`. It keeps the flags.
    Select(Cond),
    /// Exchanges a copy of `b` with the memory `a`.
    Exchange(Encode),
    /// Stores the second of the group `b` at `a` if that holds the first. Gives what it held, and sets the flags.
    CompareExchange,
    /// An instruction with no register, and with `a` if it needs memory.
    Effect(Encode),
    /// An instruction that takes `a` in `eax` and `b` in `ecx`. Stores `eax`, `ebx`, `ecx` and `edx` at the local `imm`.
    Query(&'static &'static [u8]),
    /// Counts in the word `imm` of the table.
    Count,
    /// Gives `a` more bytes of stack, aligned to `imm`.
    Alloca,
    /// Sets the stack pointer to `a`.
    SetStack,
    /// Moves the stack pointer to `imm` bytes below the frame.
    Extend,
    /// Saves the argument registers at `a`, as `va_arg` expects them.
    SaveArguments,
    /// One of [`Body::calls`]; of the address `a`, unless it is direct. A `Receive` follows.
    Call(u32),
    /// The same, as a jump that leaves the frame.
    TailCall(u32),
    /// Takes parameters or results from real registers.
    Receive(Span),
    /// Puts the results in real registers, and returns.
    Return(Span),
    Trap,
    /// The place of a label.
    Mark(u32),
    JumpIf(Cond, Label),
    Jump(Label),
    /// Takes the exit `imm` if the condition holds, and otherwise the exit after that.
    Branch(Cond),
    /// Jumps to the entry `a` of these [`Body::cases`].
    JumpTable(Span),
}

/// What `rdx` must hold before a [`Kind::Widening`].
#[derive(Clone, Copy)]
pub enum High {
    Anything,
    Zero,
    Sign,
}

/// Where a jump goes.
#[derive(Clone, Copy)]
pub enum Label {
    /// A [`Kind::Mark`]. Liveness does not follow the jump, so it stays in its block or goes where nothing is live.
    Local(u32),
    /// One of the exits of the block.
    Exit(u32),
}

/// A machine operation.
#[derive(Clone, Copy)]
pub struct Op {
    pub kind: Kind,
    pub size: u8,
    /// Whether it must stay although its result is unused: it has an effect, or its flags are read.
    pub is_kept: bool,
    pub imm: i32,
    /// A virtual register, or [`NONE`].
    pub result: u32,
    pub a: Operand,
    pub b: Operand,
}

impl Op {
    #[inline]
    pub fn new(kind: Kind, a: Operand, b: Operand) -> Op {
        Op { kind, size: 8, is_kept: false, imm: 0, result: NONE, a, b }
    }

    #[inline]
    pub fn of(kind: Kind, a: Operand) -> Op {
        Op::new(kind, a, Operand::None)
    }

    #[inline]
    pub fn bare(kind: Kind) -> Op {
        Op::of(kind, Operand::None)
    }

    #[inline]
    pub fn sized(self, size: u8) -> Op {
        Op { size, ..self }
    }

    #[inline]
    pub fn with(self, imm: i32) -> Op {
        Op { imm, ..self }
    }

    #[inline]
    pub fn kept(self) -> Op {
        Op { is_kept: true, ..self }
    }
}
