//! Bringing operands into the forms that instructions take. Only an address with two spilled parts changes the flags.

use cranelift_assembler_x64::{Amode, AmodeOffsetPlusKnownOffset, Scale, inst};

use super::Emitter;
use super::code::Referent;
use crate::RelocationTarget;
use crate::allocate::Location;
use crate::machine::{Address, Base, NONE, Op, Operand};
use crate::x86::{ADD, Alu, Plain, R11, RAX, RSP, Reg, Rm, XMM0, XMM15, sized};

#[inline]
pub fn at(base: Reg, offset: i32) -> Rm {
    let simm32 = AmodeOffsetPlusKnownOffset { simm32: offset.into(), offset: None };
    Rm::Mem(Amode::ImmReg { base, simm32, trap: None })
}

#[inline]
pub fn indexed(base: Reg, index: Reg, shift: u8, offset: i32) -> Rm {
    let (index, scale) = (index.into(), Scale::new(shift));
    Rm::Mem(Amode::ImmRegRegShift { base, index, scale, simm32: offset.into(), trap: None })
}

impl Emitter<'_> {
    /// Where `operand` is, if it is a register, virtual or real.
    #[inline]
    pub(super) fn location(&self, operand: Operand) -> Location {
        match operand {
            Operand::Reg(reg) => self.allocation.locations[reg as usize],
            Operand::Fixed(reg) => Location::Reg(reg),
            _ => Location::None,
        }
    }

    #[inline]
    pub(super) fn place(&self, location: Location) -> Rm {
        match location {
            Location::Reg(reg) => Rm::Gpr(reg),
            Location::Stack(offset) => self.frame_place(self.frame.spills + offset as i32),
            Location::None => unreachable!("what is read has a place"),
        }
    }

    #[inline]
    fn place_of(&self, reg: u32) -> Rm {
        self.place(self.allocation.locations[reg as usize])
    }

    /// Whether `operand` needs the value in `reg`.
    #[inline]
    pub(super) fn reads(&self, operand: Operand, reg: Reg) -> bool {
        let mut is_read = false;
        let locations = &self.allocation.locations;
        self.body.for_each_read(operand, &mut |read| is_read |= locations[read as usize] == Location::Reg(reg));
        is_read
    }

    /// The memory at an address, which may need `r11`.
    pub(super) fn memory(&mut self, address: u32) -> Rm {
        let Address { base, index, shift, offset, .. } = self.body.addresses[address as usize];
        let in_frame = |start: i32| {
            let (base, offset) = self.in_frame(start.wrapping_add(offset));
            (Rm::Gpr(base), offset)
        };
        let outside = |target| Referent::Outside(target);
        let (base, offset) = match base {
            Base::Reg(reg) => (self.place_of(reg), offset),
            Base::Locals => in_frame(self.frame.locals),
            Base::Guard => in_frame(self.frame.guard),
            Base::Incoming => in_frame(self.frame.incoming),
            Base::Outgoing => (Rm::Gpr(RSP), offset),
            Base::Symbol(symbol) => return self.code.relative(outside(RelocationTarget::Symbol(symbol)), offset),
            Base::Table => return self.code.relative(outside(RelocationTarget::Table), offset),
            Base::Pool => return self.code.relative(Referent::Pool, offset),
        };
        if index == NONE {
            return at(self.in_reg(base, R11), offset);
        }
        match (base, self.place_of(index)) {
            (Rm::Mem(_), index @ Rm::Mem(_)) => {
                self.copy(R11, index);
                if shift > 0 {
                    encoder!(shlq_mi(rm, u8))(self.code, R11, Rm::Gpr(R11), shift.into());
                }
                ADD.with_rm[1](self.code, R11, base, 0);
                at(R11, offset)
            }
            (_, index) => indexed(self.in_reg(base, R11), self.in_reg(index, R11), shift, offset),
        }
    }

    /// `operand` as a register or memory. An integer or an address is put in `scratch`.
    #[inline]
    pub(super) fn rm(&mut self, operand: Operand, scratch: Reg) -> Rm {
        match operand {
            Operand::Reg(reg) => self.place_of(reg),
            Operand::Memory(address) => self.memory(address),
            _ => {
                self.set(scratch, operand);
                Rm::Gpr(scratch)
            }
        }
    }

    /// `operand` in its own register, or else in `scratch`.
    #[inline]
    pub(super) fn reg(&mut self, operand: Operand, scratch: Reg) -> Reg {
        let rm = self.rm(operand, scratch);
        self.in_reg(rm, scratch)
    }

    #[inline]
    fn in_reg(&mut self, rm: Rm, scratch: Reg) -> Reg {
        if let Rm::Gpr(reg) = rm {
            return reg;
        }
        self.copy(scratch, rm);
        scratch
    }

    /// Puts `operand` in `reg`.
    pub(super) fn set(&mut self, reg: Reg, operand: Operand) {
        match operand {
            Operand::Reg(source) => self.copy(reg, self.place_of(source)),
            Operand::Imm(value) => self.set_integer(reg, value.into()),
            Operand::Wide(index) => self.set_integer(reg, self.body.integers[index as usize]),
            Operand::Address(address) => {
                let memory = self.memory(address);
                self.lea(reg, memory);
            }
            Operand::Memory(address) => {
                let memory = self.memory(address);
                self.copy(reg, memory);
            }
            Operand::None | Operand::Fixed(_) | Operand::Group(..) => unreachable!("{operand:?} is not one value"),
        }
    }

    pub(super) fn set_integer(&mut self, reg: Reg, value: i64) {
        if let Ok(value) = u32::try_from(value) {
            inst::movl_oi::<Plain>::new(reg, value).encode(self.code);
        } else if let Ok(value) = i32::try_from(value) {
            inst::movq_mi_sxl::<Plain>::new(reg, value).encode(self.code);
        } else {
            inst::movabsq_oi::<Plain>::new(reg, value as u64).encode(self.code);
        }
    }

    pub(super) fn lea(&mut self, reg: Reg, memory: Rm) {
        encoder!(leaq_rm(reg, mem))(self.code, reg, memory, 0);
    }

    /// Fills the whole of `reg`.
    #[inline]
    pub(super) fn copy(&mut self, reg: Reg, from: Rm) {
        match from {
            Rm::Gpr(same) if same == reg => {}
            _ if reg < XMM0 => encoder!(movq_rm(reg, rm))(self.code, reg, from, 0),
            _ => sse!(movaps_a)(self.code, reg, from, 0),
        }
    }

    /// Stores the whole of `reg`.
    pub(super) fn spill(&mut self, place: Rm, reg: Reg) {
        let encode = if reg < XMM0 { encoder!(movq_mr(rm, reg)) } else { encoder!(movaps_b(xm, reg)) };
        encode(self.code, reg, place, 0);
    }

    #[inline]
    pub(super) fn scratch_for(&self, op: &Op) -> Reg {
        if self.body.virtuals[op.result as usize].is_sse { XMM15 } else { RAX }
    }

    /// The register in which to compute the result of `op`.
    #[inline]
    pub(super) fn result_reg(&self, op: &Op) -> Reg {
        if let Location::Reg(reg) = self.allocation.locations[op.result as usize] { reg } else { self.scratch_for(op) }
    }

    /// Takes the result of `op` from `reg` to its place.
    #[inline]
    pub(super) fn put_result(&mut self, op: &Op, reg: Reg) {
        match self.allocation.locations[op.result as usize] {
            Location::None => {}
            Location::Reg(own) => self.copy(own, Rm::Gpr(reg)),
            stack => self.spill(self.place(stack), reg),
        }
    }

    /// `operand` as the immediate of an instruction on `size` bytes.
    #[inline]
    pub(super) fn immediate(&self, operand: Operand, size: u8) -> Option<i32> {
        match operand {
            Operand::Imm(value) => Some(value),
            Operand::Wide(index) if size < 8 => Some(self.body.integers[index as usize] as i32),
            _ => None,
        }
    }

    pub(super) fn alu(&mut self, alu: &Alu, size: u8, reg: Reg, operand: Operand) {
        if let Some(value) = self.immediate(operand, size) {
            return self.alu_with(alu, size, Rm::Gpr(reg), value);
        }
        let rm = self.rm(operand, R11);
        sized(alu.with_rm, size)(self.code, reg, rm, 0);
    }

    pub(super) fn alu_with(&mut self, alu: &Alu, size: u8, rm: Rm, value: i32) {
        let forms = if i8::try_from(value).is_ok() { alu.with_byte } else { alu.with_immediate };
        sized(forms, size)(self.code, RAX, rm, value);
    }

    pub(super) fn compare_with(&mut self, size: u8, rm: Rm, value: i32) {
        let encode = match (rm, size) {
            (Rm::Gpr(reg), _) if value == 0 => return self.test(size, rm, reg),
            (_, 1) => encoder!(cmpb_mi(rm, u8)),
            _ if i8::try_from(value).is_ok() => sized(encoder!([cmpw_mi_sxb, cmpl_mi_sxb, cmpq_mi_sxb](rm, i8)), size),
            (_, 2) => encoder!(cmpw_mi(rm, u16)),
            _ => sized(encoder!([cmpl_mi, cmpq_mi](rm, i32)), size),
        };
        encode(self.code, RAX, rm, value);
    }

    pub(super) fn test(&mut self, size: u8, rm: Rm, reg: Reg) {
        sized(encoder!([testb_mr, testw_mr, testl_mr, testq_mr](rm, reg)), size)(self.code, reg, rm, 0);
    }
}
