//! Integer arithmetic, for any width. `wide` has the parts of it that need several registers.

use samovar_ir::{IntCond, Opcode};

use super::Selector;
use crate::machine::{Address, Base, High, Kind, Op, Operand};
use crate::x86::{ADD, AND, Alu, Cond, Encode, OR, RDX, SIGN_EXTEND, SUB, XOR, ZERO_EXTEND, sized};

/// The size of the instructions that compute in `bits` bits.
#[inline]
pub fn size_for(bits: u32) -> u8 {
    if bits <= 32 { 4 } else { 8 }
}

/// Whether x86 has registers of that width.
#[inline]
pub fn is_native(bits: u32) -> bool {
    matches!(bits, 8 | 16 | 32 | 64)
}

impl Selector<'_> {
    /// How many low bits of the register that holds `operand` may be set.
    #[inline]
    pub(super) fn significant(&self, operand: Operand) -> u32 {
        match operand {
            Operand::Reg(reg) => self.body.virtuals[reg as usize].bits.into(),
            _ => self.body.known(operand).map_or(64, |value| 64 - value.leading_zeros()),
        }
    }

    /// Fills the rest of a register that holds `bits` bits.
    pub(super) fn extend(&mut self, value: Operand, bits: u32, is_signed: bool) -> Operand {
        if bits == 64 || self.significant(value) + u32::from(is_signed) <= bits {
            return value;
        }
        let unused = 64 - bits;
        match (self.body.known(value), is_signed) {
            (Some(known), true) => self.integer(known << unused >> unused),
            (Some(known), false) => self.integer((known as u64 & u64::MAX >> unused) as i64),
            _ if is_native(bits) => {
                let (forms, significant) = if is_signed { (SIGN_EXTEND, 64) } else { (ZERO_EXTEND, bits) };
                self.general(Op::of(Kind::Unary(sized(forms, (bits / 8) as u8)), value), significant)
            }
            (_, false) if bits < 32 => self.alu(&AND, 32, value, Operand::Imm(i32::MAX >> (31 - bits))),
            _ => {
                let high = self.shift_by(Opcode::Shl, 64, value, unused);
                self.shift_by(if is_signed { Opcode::AShr } else { Opcode::LShr }, 64, high, unused)
            }
        }
    }

    /// Makes the bits that an instruction of [`size_for`] `bits` reads the extension of `value`.
    pub(super) fn extend_to_size(&mut self, value: Operand, bits: u32, is_signed: bool) -> Operand {
        if bits == 32 { value } else { self.extend(value, bits, is_signed) }
    }

    /// Truncates or extends an integer.
    #[inline]
    pub(super) fn resize(&mut self, value: Operand, from: u32, to: u32, is_signed: bool) -> Operand {
        if from.max(to) > 64 {
            self.resize_wide(value, from, to, is_signed)
        } else if to > from {
            self.extend(value, from, is_signed)
        } else {
            value
        }
    }

    #[inline]
    pub(super) fn alu(&mut self, alu: &'static Alu, bits: u32, a: Operand, b: Operand) -> Operand {
        let (a, b) = if alu.commutes && matches!(a, Operand::Imm(_)) { (b, a) } else { (a, b) };
        let (size, is) = (size_for(bits), |other: &Alu| std::ptr::eq(alu, other));
        if size == 8 && is(&AND) && matches!(a, Operand::Reg(_)) && self.body.known(b) == Some(u32::MAX.into()) {
            return self.extend(a, 32, false);
        }
        let significant = match (is(&AND), is(&OR) || is(&XOR)) {
            (true, _) => self.significant(a).min(self.significant(b)),
            (_, true) => self.significant(a).max(self.significant(b)),
            _ => 64,
        };
        self.general(Op::new(Kind::Alu(alu), a, b).sized(size), significant.min(8 * u32::from(size)))
    }

    /// A sum, difference or bitwise operation.
    #[inline]
    pub(super) fn combine(&mut self, alu: &'static Alu, bits: u32, a: Operand, b: Operand) -> Operand {
        if bits <= 64 { self.alu(alu, bits, a, b) } else { self.combine_wide(alu, a, b) }
    }

    pub(super) fn negate(&mut self, bits: u32, value: Operand) -> Operand {
        let zero = self.number(bits, 0);
        self.combine(&SUB, bits, zero, value)
    }

    /// An operation of one of the shapes `IntUnary`, `IntBinary` and `IntTernary`, unless it is left to a helper.
    pub(super) fn int_operation(&mut self, opcode: Opcode, bits: u32, args: &[Operand]) -> Option<Operand> {
        use Opcode::*;
        let (a, b) = (args[0], args.get(1).copied().unwrap_or(Operand::None));
        Some(match opcode {
            Add | Sub | And | Or | Xor => self.combine(alu_for(opcode)?, bits, a, b),
            Mul if bits <= 64 => self.multiply(bits, a, b),
            Mul => self.multiply_wide(a, b)?,
            UDiv | SDiv | URem | SRem => self.divide(opcode, bits, a, b)?,
            Shl | LShr | AShr => {
                // The instructions read up to six bits of the amount.
                let is_ready = (6..=64).contains(&bits) && self.body.known(b).is_none();
                let amount = if is_ready { b } else { self.resize(b, bits, 64, false) };
                self.shift(opcode, bits, a, amount)
            }
            UMin | UMax | SMin | SMax => {
                let conds = [IntCond::Ult, IntCond::Ugt, IntCond::Slt, IntCond::Sgt];
                let cond = self.compare(conds[opcode as usize - UMin as usize], bits, a, b);
                self.choose(cond, false, a, b)
            }
            Abs => {
                let (negated, cond) = (self.negate(bits, a), self.is_negative(bits, a));
                self.choose(cond, false, negated, a)
            }
            UAddSat | SAddSat | USubSat | SSubSat => self.saturate(opcode, bits, a, b)?,
            Fshl | Fshr => self.funnel(opcode == Fshl, bits, a, b, args[2]),
            _ => self.bit_operation(opcode, bits, a),
        })
    }

    pub(super) fn multiply(&mut self, bits: u32, a: Operand, b: Operand) -> Operand {
        let (a, b) = if self.body.known(a).is_some() { (b, a) } else { (a, b) };
        let size = size_for(bits);
        let op = match (a, self.body.known(a), self.body.known(b)) {
            (_, Some(a), Some(b)) => return self.integer(a.wrapping_mul(b)),
            (.., Some(0)) => return b,
            (.., Some(factor @ 1..)) if factor.count_ones() == 1 && factor.ilog2() < bits => {
                return self.shift_by(Opcode::Shl, bits, a, factor.ilog2());
            }
            (Operand::Reg(reg), _, Some(factor @ (3 | 5 | 9))) => {
                let sum = Address { index: reg, shift: factor.ilog2() as u8, ..Address::new(Base::Reg(reg), 0) };
                Op::of(Kind::Unary(sized(encoder!([leal_rm, leaq_rm](reg, mem)), size)), self.at(sum))
            }
            _ => match b {
                Operand::Imm(factor) => {
                    let forms = encoder!([imull_rmi, imulq_rmi_sxl](reg, rm, i32));
                    Op::of(Kind::Unary(sized(forms, size)), a).with(factor)
                }
                _ => product(size, a, b),
            },
        };
        self.general(op, 8 * u32::from(size))
    }

    /// The upper half of the product of two 64-bit integers.
    pub(super) fn multiply_high(&mut self, a: Operand, b: Operand, is_signed: bool) -> Operand {
        let encode = encoder!([mulq_m, imulq_m](rax, rdx, rm))[usize::from(is_signed)];
        self.general(Op::new(Kind::Widening { encode, high: High::Anything, result: RDX }, a, b), 64)
    }

    /// Shifts by an amount in one register.
    pub(super) fn shift(&mut self, opcode: Opcode, bits: u32, value: Operand, amount: Operand) -> Operand {
        if let Some(amount) = self.body.known(amount) {
            return self.shift_by(opcode, bits, value, (amount as u32).min(bits - 1));
        } else if bits > 64 {
            return self.shift_wide(opcode, bits, value, amount);
        }
        let (by_cl, by_any): ([Encode; 2], [Encode; 2]) = match opcode {
            Opcode::Shl => (encoder!([shll_mc, shlq_mc](rm, rcx)), encoder!([shlxl_rmv, shlxq_rmv](reg, rm, imm_reg))),
            Opcode::LShr => (encoder!([shrl_mc, shrq_mc](rm, rcx)), encoder!([shrxl_rmv, shrxq_rmv](reg, rm, imm_reg))),
            _ => (encoder!([sarl_mc, sarq_mc](rm, rcx)), encoder!([sarxl_rmv, sarxq_rmv](reg, rm, imm_reg))),
        };
        let (size, value) = (size_for(bits), self.before_shift(opcode, bits, value));
        let kind =
            if self.features.bmi2 { Kind::Shift(sized(by_any, size)) } else { Kind::ShiftByCl(sized(by_cl, size)) };
        self.general(Op::new(kind, value, amount), 8 * u32::from(size))
    }

    fn before_shift(&mut self, opcode: Opcode, bits: u32, value: Operand) -> Operand {
        if opcode == Opcode::Shl { value } else { self.extend_to_size(value, bits, opcode == Opcode::AShr) }
    }

    /// Shifts by less than `bits`.
    pub(super) fn shift_by(&mut self, opcode: Opcode, bits: u32, value: Operand, amount: u32) -> Operand {
        if amount == 0 {
            return value;
        } else if bits > 64 {
            return self.shift_wide_by(opcode, bits, value, amount);
        }
        let size = size_for(bits);
        let value = match self.body.known(value) {
            Some(_) if opcode != Opcode::Shl => self.extend(value, bits, opcode == Opcode::AShr),
            _ => self.before_shift(opcode, bits, value),
        };
        let (width, before) = (8 * u32::from(size), self.significant(value));
        let (forms, significant) = match (opcode, self.body.known(value)) {
            (Opcode::Shl, Some(known)) => return self.integer(known << amount),
            (Opcode::LShr, Some(known)) => return self.integer((known as u64 >> amount) as i64),
            (_, Some(known)) => return self.integer(known >> amount),
            (Opcode::Shl, _) => (encoder!([shll_mi, shlq_mi](rm, u8)), width.min(before + amount)),
            (Opcode::LShr, _) => (encoder!([shrl_mi, shrq_mi](rm, u8)), width.min(before).saturating_sub(amount)),
            _ => (encoder!([sarl_mi, sarq_mi](rm, u8)), width),
        };
        self.general(Op::of(Kind::InPlace(sized(forms, size)), value).with(amount as i32), significant)
    }

    /// The result of an operation of the shape `Overflow`, and the condition that says that it overflowed.
    pub(super) fn overflow(&mut self, opcode: Opcode, bits: u32, a: Operand, b: Operand) -> Option<(Operand, Cond)> {
        use Opcode::*;
        let is_signed = matches!(opcode, SAddOverflow | SSubOverflow | SMulOverflow);
        let (plain, alu) = match opcode {
            UAddOverflow | SAddOverflow => (Add, Some(&ADD)),
            USubOverflow | SSubOverflow => (Sub, Some(&SUB)),
            _ => (Mul, None),
        };
        let size = size_for(bits);
        if matches!(bits, 32 | 64) && (is_signed || alu.is_some()) {
            let op = alu.map_or(product(size, a, b), |alu| Op::new(Kind::Alu(alu), a, b).sized(size));
            return Some((self.general(op.kept(), bits), if is_signed { Cond::Overflow } else { Cond::Below }));
        } else if bits == 64 {
            let (low, high) = (self.multiply(64, a, b), self.multiply_high(a, b, false));
            return Some((low, self.compare(IntCond::Ne, 64, high, Operand::Imm(0))));
        }
        let wide = (if plain == Mul { 2 * bits } else { bits + 1 }).next_multiple_of(64);
        let args = [a, b].map(|arg| self.resize(arg, bits, wide, is_signed));
        let exact = self.int_operation(plain, wide, &args)?;
        let result = self.resize(exact, wide, bits, is_signed);
        let again = self.resize(result, bits, wide, is_signed);
        Some((result, self.compare(IntCond::Ne, wide, exact, again)))
    }

    fn saturate(&mut self, opcode: Opcode, bits: u32, a: Operand, b: Operand) -> Option<Operand> {
        let (checked, is_signed) = match opcode {
            Opcode::UAddSat => (Opcode::UAddOverflow, false),
            Opcode::USubSat => (Opcode::USubOverflow, false),
            Opcode::SAddSat => (Opcode::SAddOverflow, true),
            _ => (Opcode::SSubOverflow, true),
        };
        let mut limit = self.number(bits, if opcode == Opcode::USubSat { 0 } else { -1 });
        if is_signed {
            let (highest, sign) = (self.highest(bits, true), self.shift_by(Opcode::AShr, bits, a, bits - 1));
            limit = self.combine(&XOR, bits, highest, sign);
        }
        let (result, overflowed) = self.overflow(checked, bits, a, b)?;
        Some(self.choose(overflowed, false, limit, result))
    }

    /// The greatest integer of `bits` bits.
    pub(super) fn highest(&mut self, bits: u32, is_signed: bool) -> Operand {
        let ones = self.number(bits, if bits == 1 && is_signed { 0 } else { -1 });
        self.shift_by(Opcode::LShr, bits, ones, u32::from(is_signed && bits > 1))
    }
}

fn product(size: u8, a: Operand, b: Operand) -> Op {
    Op::new(Kind::Binary { encode: sized(encoder!([imull_rm, imulq_rm](reg, rm)), size), commutes: true }, a, b)
}

#[inline]
pub fn alu_for(opcode: Opcode) -> Option<&'static Alu> {
    Some(match opcode {
        Opcode::Add => &ADD,
        Opcode::Sub => &SUB,
        Opcode::And => &AND,
        Opcode::Or => &OR,
        Opcode::Xor => &XOR,
        _ => return None,
    })
}
