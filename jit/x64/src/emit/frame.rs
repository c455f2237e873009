//! The stack frame, and the code that makes, grows and leaves it.
//!
//! From the top: the return address, the pushed registers, the stack protector's word, the locals, the registers that
//! are saved around calls, the spills, whatever `alloca` gave, and the arguments of calls.

use cranelift_assembler_x64::inst;
use gimli::Register;
use gimli::write::CallFrameInstruction::{self, *};

use super::Emitter;
use super::operands::{at, indexed};
use crate::allocate::Allocation;
use crate::machine::{Needs, Op};
use crate::x86::{ADD, AND, ARGUMENT_REGS, Cond, R11, RAX, RBP, RSP, Reg, Rm, SUB, XMM0, members};

const PAGE: i32 = 4096;

/// Offsets count from the stack pointer as the prologue leaves it.
pub struct Frame {
    pub spills: i32,
    saves: i32,
    pub locals: i32,
    pub guard: i32,
    /// The size below the pushed registers.
    size: i32,
    /// The offset of the arguments that came on the stack, which is also the canonical frame address.
    pub incoming: i32,
    /// How far below its usual place the stack pointer is now.
    pub extension: i32,
}

impl Frame {
    pub fn new(needs: &Needs, allocation: &Allocation) -> Frame {
        let spills = needs.outgoing.next_multiple_of(16) as u32;
        let saves = spills + allocation.spill_size;
        let saves_end = saves + save_offset(allocation.saved_at_calls, 32);
        let locals = if needs.locals > 0 { saves_end.next_multiple_of(16) } else { saves_end };
        let guard = locals + needs.locals.next_multiple_of(8) as u32;
        let end = guard + if needs.has_guard { 8 } else { 0 };
        let above = 8 * (1 + allocation.preserved.count_ones() + u32::from(needs.has_frame_pointer));
        let is_aligned = end > 0 || needs.has_calls || needs.is_dynamic;
        let incoming = if is_aligned { (end + above).next_multiple_of(16) } else { above };
        let [spills, saves, locals, guard, size, incoming] =
            [spills, saves, locals, guard, incoming - above, incoming].map(|offset| offset as i32);
        Frame { spills, saves, locals, guard, size, incoming, extension: 0 }
    }
}

/// The room that the registers of `saved` below `reg` take. The SSE registers come first, to keep them aligned.
fn save_offset(saved: u32, reg: Reg) -> u32 {
    let below = saved & !u32::MAX.unbounded_shl(reg.into());
    let sse = if reg < XMM0 { saved } else { below } >> XMM0;
    let general = if (XMM0..32).contains(&reg) { 0 } else { below as u16 };
    16 * sse.count_ones() + 8 * general.count_ones()
}

/// DWARF's number for a general register.
fn dwarf(reg: Reg) -> Register {
    Register([0, 2, 1, 3, 7, 6, 4, 5].get(usize::from(reg)).copied().unwrap_or(reg.into()))
}

impl Emitter<'_> {
    /// The base register and the offset from it of a place in the frame.
    #[inline]
    pub(super) fn in_frame(&self, offset: i32) -> (Reg, i32) {
        match self.body.needs.is_dynamic {
            true => (RBP, offset - self.frame.incoming + 16),
            false => (RSP, offset + self.frame.extension),
        }
    }

    #[inline]
    pub(super) fn frame_place(&self, offset: i32) -> Rm {
        let (base, offset) = self.in_frame(offset);
        at(base, offset)
    }

    /// Saves the registers that a call would destroy although their values are needed after it, or restores them.
    pub(super) fn keep_across_call(&mut self, position: usize, is_restoring: bool) {
        let saved = self.allocation.saved_at_calls;
        for reg in members(self.allocation.busy[position] & saved) {
            let place = self.frame_place(self.frame.saves + save_offset(saved, reg) as i32);
            if is_restoring { self.copy(reg, place) } else { self.spill(place, reg) }
        }
    }

    fn describe(&mut self, rule: CallFrameInstruction) {
        self.tables.unwinding.push((self.code.offset(), rule));
    }

    /// Says that the frame address is `distance` above the stack pointer, unless it is found by the frame pointer.
    fn describe_depth(&mut self, distance: i32) {
        if !self.body.needs.has_frame_pointer {
            self.describe(CfaOffset(distance));
        }
    }

    pub(super) fn prologue(&mut self) {
        let mut depth = 8;
        if self.body.needs.has_frame_pointer {
            depth += 8;
            encoder!(pushq_o(reg))(self.code, RBP, Rm::Gpr(RBP), 0);
            self.describe(CfaOffset(depth));
            self.describe(Offset(dwarf(RBP), -depth));
            self.copy(RBP, Rm::Gpr(RSP));
            self.describe(CfaRegister(dwarf(RBP)));
        }
        for reg in members(self.allocation.preserved) {
            depth += 8;
            encoder!(pushq_o(reg))(self.code, reg, Rm::Gpr(reg), 0);
            self.describe_depth(depth);
            self.describe(Offset(dwarf(reg), -depth));
        }
        if self.frame.size > 0 {
            self.grow(self.frame.size);
            self.describe_depth(self.frame.incoming);
        }
    }

    fn grow(&mut self, size: i32) {
        if self.body.needs.probes && size > PAGE {
            self.probe(|emitter| emitter.compare_with(8, Rm::Gpr(R11), -size));
        }
        self.alu_with(&SUB, 8, Rm::Gpr(RSP), size);
    }

    /// Touches each page below the stack pointer, for as long as `compare` finds its offset in `r11` the greater.
    fn probe(&mut self, compare: impl FnOnce(&mut Self)) {
        self.set_integer(R11, 0);
        let again = self.code.offset();
        encoder!(testq_mr(rm, reg))(self.code, R11, indexed(RSP, R11, 0, 0), 0);
        self.alu_with(&SUB, 8, Rm::Gpr(R11), PAGE);
        compare(self);
        self.code.jump_back(Some(Cond::Greater), again);
    }

    /// Leaves the frame, and has `transfer` emit the instruction that leaves the function.
    pub(super) fn epilogue(&mut self, transfer: impl FnOnce(&mut Self)) {
        let (needs, preserved) = (self.body.needs, self.allocation.preserved);
        let has_frame = self.frame.incoming > 8;
        if has_frame {
            self.describe(RememberState);
        }
        let mut depth = self.frame.incoming - self.frame.size;
        if needs.is_dynamic {
            self.lea(RSP, self.frame_place(self.frame.size));
        } else if self.frame.size > 0 {
            self.alu_with(&ADD, 8, Rm::Gpr(RSP), self.frame.size);
            self.describe_depth(depth);
        }
        for reg in members(preserved.reverse_bits()).map(|reversed| 31 - reversed) {
            depth -= 8;
            encoder!(popq_o(reg))(self.code, reg, Rm::Gpr(reg), 0);
            self.describe_depth(depth);
        }
        if needs.has_frame_pointer {
            encoder!(popq_o(reg))(self.code, RBP, Rm::Gpr(RBP), 0);
            self.describe(Cfa(dwarf(RSP), 8));
        }
        transfer(self);
        if has_frame {
            self.describe(RestoreState);
        }
        self.is_reachable = false;
    }

    pub(super) fn ret(&mut self) {
        self.epilogue(|emitter| inst::retq_zo::new().encode(emitter.code));
    }

    /// Moves the stack pointer to `extension` bytes below the frame.
    pub(super) fn extend(&mut self, extension: i32) {
        self.grow(extension - self.frame.extension);
        self.assume_extension(extension);
    }

    pub(super) fn assume_extension(&mut self, extension: i32) {
        if std::mem::replace(&mut self.frame.extension, extension) != extension {
            self.describe_depth(self.frame.incoming + extension);
        }
    }

    pub(super) fn alloca(&mut self, op: &Op) {
        let outgoing = self.frame.spills;
        self.lea(RAX, at(RSP, outgoing));
        self.alu(&SUB, 8, RAX, op.a);
        self.alu_with(&AND, 8, Rm::Gpr(RAX), -op.imm);
        self.put_result(op, RAX);
        self.alu_with(&SUB, 8, Rm::Gpr(RAX), outgoing);
        SUB.with_rm[1](self.code, RAX, Rm::Gpr(RSP), 0);
        if self.body.needs.probes {
            self.probe(|emitter| encoder!(cmpq_rm(reg, rm))(emitter.code, R11, Rm::Gpr(RAX), 0));
        }
        ADD.with_rm[1](self.code, RSP, Rm::Gpr(RAX), 0);
    }

    /// Fills the register save area of a variadic function. `al` is zero if no SSE register holds an argument.
    pub(super) fn save_arguments(&mut self, op: &Op) {
        let area = self.rm(op.a, R11);
        self.lea(R11, area);
        ARGUMENT_REGS.into_iter().zip(0..).for_each(|(reg, index)| self.spill(at(R11, 8 * index), reg));
        self.compare_with(1, Rm::Gpr(RAX), 0);
        let skip = self.code.skip_if(Cond::Equal);
        (0..8).for_each(|index| self.spill(at(R11, 48 + 16 * index), XMM0 + index as Reg));
        self.code.land(skip);
    }
}
