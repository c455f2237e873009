//! `f80`, which is held in general registers and visits the x87 stack, through memory, for each operation.

use cranelift_assembler_x64::CodeSink;
use samovar_ir::{Opcode, Type};

use super::Selector;
use super::floats::F80;
use crate::machine::{Kind, Op, Operand};
use crate::x86::Encode;

/// An instruction of two bytes that the assembler does not have.
pub const TWO_BYTES: Encode = |code, _, _, bytes| code.put2((bytes as u16).swap_bytes());
/// An instruction on memory, with its opcode and the extension of that in the immediate.
const ON_MEMORY: Encode = |code, _, place, imm| code.x87((imm >> 4) as u8, imm as u8 & 7, place);

/// The instructions that push and that pop a value of `ty`: `fld` and `fstp`, or `fild` and `fisttp`.
fn transfers(ty: Type) -> (i32, i32) {
    match ty {
        Type::F32 => (0xd90, 0xd93),
        Type::F64 => (0xdd0, 0xdd3),
        Type::I64 => (0xdf5, 0xdd1),
        _ => (0xdb5, 0xdb7),
    }
}

impl Selector<'_> {
    fn x87(&mut self, bytes: i32) {
        self.effect(Op::bare(Kind::Effect(TWO_BYTES)).with(bytes));
    }

    pub(super) fn x87_push(&mut self, ty: Type, value: Operand) {
        let scratch = self.scratch();
        self.store(ty, scratch, value);
        let place = self.at(scratch);
        self.effect(Op::of(Kind::Effect(ON_MEMORY), place).with(transfers(ty).0));
    }

    pub(super) fn x87_pop(&mut self, ty: Type) -> Operand {
        let scratch = self.scratch();
        let place = self.at(scratch);
        self.effect(Op::of(Kind::Effect(ON_MEMORY), place).with(transfers(ty).1));
        self.load(ty, scratch, false)
    }

    pub(super) fn x87_operation(&mut self, opcode: Opcode, args: &[Operand]) -> Option<Operand> {
        // `faddp`, `fsubp`, `fmulp`, `fdivp` and `fsqrt`.
        let bytes = match opcode {
            Opcode::FAdd => 0xdec1,
            Opcode::FSub => 0xdee9,
            Opcode::FMul => 0xdec9,
            Opcode::FDiv => 0xdef9,
            Opcode::Sqrt => 0xd9fa,
            _ => return None,
        };
        args.iter().for_each(|&arg| self.x87_push(F80, arg));
        self.x87(bytes);
        Some(self.x87_pop(F80))
    }

    /// Sets the flags as `ucomisd` would.
    pub(super) fn x87_compare(&mut self, a: Operand, b: Operand) {
        [b, a].into_iter().for_each(|arg| self.x87_push(F80, arg));
        // `fucomip`, and `fstp` to drop the other operand.
        [0xdfe9, 0xddd8].into_iter().for_each(|bytes| self.x87(bytes));
    }
}
