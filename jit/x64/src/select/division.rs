//! Quotients and remainders. A constant divisor becomes a product, after Granlund and Montgomery.

use samovar_ir::{Opcode, Type};

use super::Selector;
use super::integers::size_for;
use crate::machine::{High, Kind, Op, Operand};
use crate::x86::{ADD, AND, RAX, RDX, SUB, sized};

impl Selector<'_> {
    pub(super) fn divide(&mut self, opcode: Opcode, bits: u32, a: Operand, b: Operand) -> Option<Operand> {
        let is_signed = matches!(opcode, Opcode::SDiv | Opcode::SRem);
        let is_remainder = matches!(opcode, Opcode::URem | Opcode::SRem);
        if bits > 64 {
            let names = [["__udivti3", "__umodti3"], ["__divti3", "__modti3"]];
            let (name, ty) = (names[usize::from(is_signed)][usize::from(is_remainder)], Type::Int(128));
            let args = Some([a, b]).filter(|_| bits <= 128)?.map(|arg| self.resize(arg, bits, 128, is_signed));
            return self.routine(name, &[ty, ty], ty, &args).ok();
        }
        let b = if self.body.known(b).is_some() { self.extend(b, bits, is_signed) } else { b };
        // A division by zero is kept, as a program may be waiting for its signal.
        let Some(divisor) = self.body.known(b).filter(|&divisor| divisor != 0) else {
            let [a, b] = [a, b].map(|arg| self.extend_to_size(arg, bits, is_signed));
            let (forms, high) = match is_signed {
                true => (encoder!([idivl_m, idivq_m](rax, rdx, rm, trap)), High::Sign),
                false => (encoder!([divl_m, divq_m](rax, rdx, rm, trap)), High::Zero),
            };
            let (size, result) = (size_for(bits), if is_remainder { RDX } else { RAX });
            let kind = Kind::Widening { encode: sized(forms, size), high, result };
            return Some(self.general(Op::new(kind, a, b).sized(size).kept(), 8 * u32::from(size)));
        };
        let quotient = match is_signed {
            true => self.signed_quotient(bits, a, divisor),
            false if is_remainder && divisor.count_ones() == 1 => {
                let mask = self.integer(divisor.wrapping_sub(1));
                return Some(self.alu(&AND, bits, a, mask));
            }
            false => self.unsigned_quotient(bits, a, divisor as u64),
        };
        if !is_remainder {
            return Some(quotient);
        }
        let multiple = self.multiply(bits, quotient, b);
        Some(self.alu(&SUB, bits, a, multiple))
    }

    /// A quotient that leaves no remainder: a shift, and a product with the inverse of the divisor's odd part.
    pub(super) fn exact_quotient(&mut self, is_signed: bool, bits: u32, a: Operand, b: Operand) -> Option<Operand> {
        self.body.known(b)?;
        let b = self.extend(b, bits, is_signed);
        let divisor = self.body.known(b).filter(|&divisor| divisor != 0)?;
        let zeroes = divisor.trailing_zeros();
        let odd = if is_signed { divisor >> zeroes } else { (divisor as u64 >> zeroes) as i64 };
        // Each of Newton's steps doubles the number of right bits, from three.
        let inverse = (0..5).fold(odd, |guess, _| guess.wrapping_mul(2i64.wrapping_sub(odd.wrapping_mul(guess))));
        let shifted = self.shift_by(if is_signed { Opcode::AShr } else { Opcode::LShr }, bits, a, zeroes);
        let inverse = self.integer(if bits <= 32 { (inverse as i32).into() } else { inverse });
        Some(self.multiply(bits, shifted, inverse))
    }

    fn unsigned_quotient(&mut self, bits: u32, a: Operand, divisor: u64) -> Operand {
        if divisor.is_power_of_two() {
            return self.shift_by(Opcode::LShr, bits, a, divisor.ilog2());
        }
        let (a, log, divisor) = (self.extend(a, bits, false), divisor.ilog2(), u128::from(divisor));
        if bits <= 32 {
            let factor = self.integer(((1 << 64) / divisor + 1) as i64);
            return self.multiply_high(a, factor, false);
        }
        let factor = (1 << (64 + log)) / divisor + 1;
        if factor * divisor - (1 << (64 + log)) <= 1 << log {
            let factor = self.integer(factor as i64);
            let high = self.multiply_high(a, factor, false);
            return self.shift_by(Opcode::LShr, 64, high, log);
        }
        // The factor needs 65 bits, so its top bit is added afterwards.
        let factor = self.integer(((((2 << log) - divisor) << 64) / divisor + 1) as i64);
        let high = self.multiply_high(a, factor, false);
        let rest = self.alu(&SUB, 64, a, high);
        let half = self.shift_by(Opcode::LShr, 64, rest, 1);
        let sum = self.alu(&ADD, 64, half, high);
        self.shift_by(Opcode::LShr, 64, sum, log)
    }

    fn signed_quotient(&mut self, bits: u32, a: Operand, divisor: i64) -> Operand {
        let (a, magnitude) = (self.extend(a, bits, true), divisor.unsigned_abs());
        let (log, sign) = (magnitude.ilog2(), self.shift_by(Opcode::AShr, 64, a, 63));
        let quotient = if magnitude == 1 {
            a
        } else if magnitude.is_power_of_two() {
            let bias = self.shift_by(Opcode::LShr, 64, sign, 64 - log);
            let biased = self.alu(&ADD, 64, a, bias);
            self.shift_by(Opcode::AShr, 64, biased, log)
        } else {
            let precision = if bits <= 32 { 32 } else { 64 };
            let factor = self.integer(((1 << (precision + log)) / u128::from(magnitude) + 1) as i64);
            let floor = if bits <= 32 {
                let product = self.multiply(64, a, factor);
                self.shift_by(Opcode::AShr, 64, product, 32 + log)
            } else {
                let high = self.multiply_high(a, factor, true);
                let sum = self.alu(&ADD, 64, high, a);
                self.shift_by(Opcode::AShr, 64, sum, log)
            };
            self.alu(&SUB, bits, floor, sign)
        };
        if divisor < 0 { self.negate(bits, quotient) } else { quotient }
    }
}
