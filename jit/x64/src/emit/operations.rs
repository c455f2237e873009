//! Encoding each kind of operation.

use cranelift_assembler_x64::{CodeSink, inst};

use super::Emitter;
use super::operands::{at, indexed};
use crate::allocate::Location;
use crate::machine::{High, Kind, Op, Operand};
use crate::x86::{
    ADD, Alu, Cond, Encode, R11, RAX, RBX, RCX, RDX, RSP, Reg, Rm, TRAP, XMM0, XMM14, XMM15, XOR, ZERO_EXTEND, sized,
};

const SET: [Encode; 14] = encoder!([
    seto_m, setno_m, setb_m, setae_m, sete_m, setne_m, setbe_m, seta_m, setp_m, setnp_m, setl_m, setge_m, setle_m,
    setg_m
](rm));

const MOVE_IF: [Encode; 14] = encoder!([
    cmovoq_rm, cmovnoq_rm, cmovbq_rm, cmovaeq_rm, cmoveq_rm, cmovneq_rm, cmovbeq_rm, cmovaq_rm, cmovpq_rm, cmovnpq_rm,
    cmovlq_rm, cmovgeq_rm, cmovleq_rm, cmovgq_rm
](reg, rm));

impl Emitter<'_> {
    pub(super) fn operation(&mut self, op: &Op, position: usize) {
        let reg = match op.kind {
            Kind::Copy => {
                let reg = self.result_reg(op);
                self.set(reg, op.a);
                reg
            }
            Kind::Load(encode) | Kind::Unary(encode) => {
                let (reg, rm) = (self.result_reg(op), self.rm(op.a, RAX));
                self.segment(op.a);
                encode(self.code, reg, rm, op.imm);
                reg
            }
            Kind::FromSse(encode) => {
                let (reg, source) = (self.result_reg(op), self.reg(op.a, XMM15));
                encode(self.code, reg, Rm::Gpr(source), op.imm);
                reg
            }
            Kind::Convert(encode) => {
                let (reg, rm) = (self.result_reg(op), self.rm(op.a, RAX));
                if rm != Rm::Gpr(reg) {
                    sse!(xorps_a)(self.code, reg, Rm::Gpr(reg), 0);
                }
                encode(self.code, reg, rm, op.imm);
                reg
            }
            Kind::InPlace(encode) => {
                let reg = self.result_reg(op);
                self.set(reg, op.a);
                encode(self.code, reg, Rm::Gpr(reg), op.imm);
                reg
            }
            Kind::Binary { encode, commutes } => {
                let (reg, other) = self.two_addresses(op, commutes);
                let rm = self.rm(other, R11);
                encode(self.code, reg, rm, op.imm);
                reg
            }
            Kind::Ternary(encode) => {
                let (reg, others) = self.two_addresses(op, false);
                let others = self.body.members(others);
                let (second, third) = (self.reg(others[0], XMM14), self.rm(others[1], R11));
                encode(self.code, reg, third, second.into());
                reg
            }
            Kind::Alu(alu) => self.arithmetic(op, alu),
            Kind::ShiftByCl(encode) => {
                let reg = if self.reads(op.b, self.result_reg(op)) { RAX } else { self.result_reg(op) };
                self.set(reg, op.a);
                self.set(RCX, op.b);
                encode(self.code, reg, Rm::Gpr(reg), 0);
                reg
            }
            Kind::Shift(encode) => {
                let (reg, amount, rm) = (self.result_reg(op), self.reg(op.b, RAX), self.rm(op.a, R11));
                encode(self.code, reg, rm, amount.into());
                reg
            }
            Kind::Widening { encode, high, result } => {
                self.widening(op, encode, high);
                result
            }
            Kind::Set(cond) => {
                let reg = self.result_reg(op);
                SET[cond as usize](self.code, reg, Rm::Gpr(reg), 0);
                ZERO_EXTEND[0](self.code, reg, Rm::Gpr(reg), 0);
                reg
            }
            Kind::Select(cond) => self.select(op, cond),
            Kind::Exchange(encode) => {
                self.set(RAX, op.b);
                let memory = self.rm(op.a, R11);
                encode(self.code, RAX, memory, 0);
                RAX
            }
            Kind::CompareExchange => self.compare_exchange(op),
            _ => return self.effect(op, position),
        };
        self.put_result(op, reg);
    }

    /// Emits an operation that has no result to put in place.
    fn effect(&mut self, op: &Op, position: usize) {
        match op.kind {
            Kind::Nothing => {}
            Kind::Store { is_sse } => self.store(op, is_sse),
            Kind::Compare => self.compare(op),
            Kind::Test => self.test_bits(op),
            Kind::CompareFloats(encode) => {
                let (reg, rm) = (self.reg(op.a, XMM15), self.rm(op.b, R11));
                encode(self.code, reg, rm, 0);
            }
            Kind::Effect(encode) => {
                let rm = if op.a == Operand::None { Rm::Gpr(RAX) } else { self.rm(op.a, R11) };
                encode(self.code, RAX, rm, op.imm);
            }
            Kind::Query(bytes) => self.query(op, bytes),
            Kind::Count => self.count(op.imm as u32),
            Kind::Alloca => self.alloca(op),
            Kind::SetStack => self.set(RSP, op.a),
            Kind::Extend => self.extend(op.imm),
            Kind::SaveArguments => self.save_arguments(op),
            Kind::Trap => {
                inst::ud2_zo::new(TRAP).encode(self.code);
                self.is_reachable = false;
            }
            _ => self.control(op, position),
        }
    }

    #[inline]
    fn segment(&mut self, operand: Operand) {
        if let Operand::Memory(address) = operand
            && let prefix @ 1.. = self.body.addresses[address as usize].segment
        {
            self.code.put1(prefix);
        }
    }

    /// Puts one operand in the register that is to become the result. Gives that register, and the other operand.
    #[inline]
    fn two_addresses(&mut self, op: &Op, commutes: bool) -> (Reg, Operand) {
        let reg = self.result_reg(op);
        if self.location(op.a) == Location::Reg(reg) {
            return (reg, op.b);
        }
        if commutes && self.location(op.b) == Location::Reg(reg) {
            return (reg, op.a);
        }
        let reg = if self.reads(op.b, reg) { self.scratch_for(op) } else { reg };
        self.set(reg, op.a);
        (reg, op.b)
    }

    fn arithmetic(&mut self, op: &Op, alu: &'static Alu) -> Reg {
        let result = self.result_reg(op);
        if let Location::Reg(left) = self.location(op.a)
            && left != result
            && std::ptr::eq(alu, &ADD)
            && !op.is_kept
        {
            let sum = match (op.b, self.location(op.b)) {
                (Operand::Imm(value), _) => Some(at(left, value)),
                (_, Location::Reg(right)) if right != result => Some(indexed(left, right, 0, 0)),
                _ => None,
            };
            if let Some(sum) = sum {
                sized(encoder!([leal_rm, leaq_rm](reg, mem)), op.size)(self.code, result, sum, 0);
                return result;
            }
        }
        let (reg, other) = self.two_addresses(op, alu.commutes);
        self.alu(alu, op.size, reg, other);
        reg
    }

    fn widening(&mut self, op: &Op, encode: Encode, high: High) {
        self.set(RAX, op.a);
        let rm = if self.reads(op.b, RDX) {
            self.set(R11, op.b);
            Rm::Gpr(R11)
        } else {
            self.rm(op.b, R11)
        };
        match high {
            High::Anything => {}
            High::Zero => XOR.with_rm[0](self.code, RDX, Rm::Gpr(RDX), 0),
            High::Sign => sized(encoder!([cltd_zo, cqto_zo](rdx, rax)), op.size)(self.code, RAX, rm, 0),
        }
        encode(self.code, RAX, rm, 0);
    }

    fn select(&mut self, op: &Op, cond: Cond) -> Reg {
        let reg = self.result_reg(op);
        let is_in_place = self.location(op.a) == Location::Reg(reg);
        let (cond, first, second) = if is_in_place { (cond.inverse(), op.a, op.b) } else { (cond, op.b, op.a) };
        self.set(reg, first);
        if reg < XMM0 {
            let rm = self.rm(second, R11);
            MOVE_IF[cond as usize](self.code, reg, rm, 0);
        } else {
            let skip = self.code.skip_if(cond.inverse());
            self.set(reg, second);
            self.code.land(skip);
        }
        reg
    }

    fn compare_exchange(&mut self, op: &Op) -> Reg {
        let (values, memory) = (self.body.members(op.b), self.rm(op.a, R11));
        self.lea(R11, memory);
        self.set(RAX, values[0]);
        self.set(RCX, values[1]);
        let forms = encoder!([lock_cmpxchgb_mr, lock_cmpxchgw_mr, lock_cmpxchgl_mr, lock_cmpxchgq_mr](mem, reg, rax));
        sized(forms, op.size)(self.code, RCX, at(R11, 0), 0);
        RAX
    }

    fn query(&mut self, op: &Op, bytes: &[u8]) {
        self.set(RAX, op.a);
        self.set(RCX, op.b);
        self.copy(R11, Rm::Gpr(RBX));
        self.code.bytes.extend(bytes);
        for (reg, index) in [RAX, RBX, RCX, RDX].into_iter().zip(0..) {
            let place = self.frame_place(self.frame.locals + op.imm + 4 * index);
            encoder!(movl_mr(rm, reg))(self.code, reg, place, 0);
        }
        self.copy(RBX, Rm::Gpr(R11));
    }

    fn store(&mut self, op: &Op, is_sse: bool) {
        let (encode, reg, value) = match self.immediate(op.b, op.size) {
            Some(value) => {
                let [long, quad] = encoder!([movl_mi, movq_mi_sxl](rm, i32));
                (sized([encoder!(movb_mi(rm, u8)), encoder!(movw_mi(rm, u16)), long, quad], op.size), RAX, value)
            }
            None if !is_sse => {
                (sized(encoder!([movb_mr, movw_mr, movl_mr, movq_mr](rm, reg)), op.size), self.reg(op.b, RAX), 0)
            }
            None if op.size == 16 => (encoder!(movups_b(xm, reg)), self.reg(op.b, XMM15), 0),
            None => (sized(encoder!([movss_c_m, movsd_c_m](mem, reg)), op.size), self.reg(op.b, XMM15), 0),
        };
        let memory = self.rm(op.a, R11);
        self.segment(op.a);
        encode(self.code, reg, memory, value);
    }

    fn compare(&mut self, op: &Op) {
        let is_spilled = matches!((self.location(op.a), op.b), (Location::Stack(_), Operand::Reg(_)));
        if let Some(value) = self.immediate(op.b, op.size) {
            let rm = self.rm(op.a, RAX);
            self.compare_with(op.size, rm, value);
        } else if is_spilled || matches!(op.a, Operand::Memory(_)) {
            let (reg, rm) = (self.reg(op.b, RAX), self.rm(op.a, R11));
            sized(encoder!([cmpb_mr, cmpw_mr, cmpl_mr, cmpq_mr](rm, reg)), op.size)(self.code, reg, rm, 0);
        } else {
            let (reg, rm) = (self.reg(op.a, RAX), self.rm(op.b, R11));
            sized(encoder!([cmpb_rm, cmpw_rm, cmpl_rm, cmpq_rm](reg, rm)), op.size)(self.code, reg, rm, 0);
        }
    }

    fn test_bits(&mut self, op: &Op) {
        let Some(mask) = self.immediate(op.b, op.size) else {
            let (reg, rm) = (self.reg(op.a, RAX), self.rm(op.b, R11));
            return self.test(op.size, rm, reg);
        };
        let encode = match op.size {
            1 => encoder!(testb_mi(rm, u8)),
            2 => encoder!(testw_mi(rm, u16)),
            size => sized(encoder!([testl_mi, testq_mi](rm, i32)), size),
        };
        let rm = self.rm(op.a, RAX);
        encode(self.code, RAX, rm, mask);
    }
}
