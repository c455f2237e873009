//! Casts of scalars.

use samovar_ir::{Flags, Opcode, Type};

use super::Selector;
use super::floats::{F80, for_float};
use super::values::{Form, Operands, form};
use crate::machine::{Kind, Op, Operand};
use crate::x86::{AND, OR};

impl Selector<'_> {
    /// A cast other than `bitcast`, unless it is left to a helper.
    pub(super) fn cast(
        &mut self,
        opcode: Opcode,
        flags: Flags,
        from: Type,
        to: Type,
        value: Operand,
    ) -> Option<Operand> {
        use Opcode::*;
        match (opcode, from, to) {
            (FpExt, Type::F32, Type::F64) => Some(self.sse(Op::of(Kind::Convert(sse!(cvtss2sd_a)), value))),
            (FpTrunc, Type::F64, Type::F32) => Some(self.sse(Op::of(Kind::Convert(sse!(cvtsd2ss_a)), value))),
            (FpExt, Type::F32 | Type::F64, F80) | (FpTrunc, F80, Type::F32 | Type::F64) => {
                self.x87_push(from, value);
                Some(self.x87_pop(to))
            }
            (FpExt | FpTrunc, ..) => None,
            (SiToFp | UiToFp, Type::Int(bits), _) => {
                self.int_to_float(opcode == SiToFp || flags.contains(Flags::NNEG), bits, to, value)
            }
            (FpToSi | FpToUi, _, Type::Int(bits)) => self.float_to_int(opcode == FpToSi, from, bits, value),
            _ => {
                let is_signed = opcode == SExt || opcode == SpaceCast && from == Type::Ptr(270);
                Some(self.resize(value, from.bits() as u32, to.bits() as u32, is_signed))
            }
        }
    }

    fn int_to_float(&mut self, is_signed: bool, bits: u32, to: Type, value: Operand) -> Option<Operand> {
        let signed = ["__floattisf", "__floattidf", "__floattixf"];
        let name = for_float(if is_signed { signed } else { ["__floatuntisf", "__floatuntidf", "__floatuntixf"] }, to)?;
        if bits > 64 {
            let value = self.resize(Some(value).filter(|_| bits <= 128)?, bits, 128, is_signed);
            return self.routine(name, &[Type::Int(128)], to, &[value]).ok();
        }
        let value = self.extend(value, bits, is_signed);
        if is_signed || bits < 64 {
            return Some(self.signed_to_float(to, value));
        } else if to == F80 {
            // The format holds every 64-bit integer, so the correction is exact.
            let (wrapped, is_large) = (self.signed_to_float(to, value), self.is_negative(64, value));
            let correction =
                self.choose(is_large, false, Operand::Imm(2f32.powi(64).to_bits() as i32), Operand::Imm(0));
            let correction = self.bits_to_sse(32, correction);
            let correction = self.cast(Opcode::FpExt, Flags::empty(), Type::F32, F80, correction)?;
            return self.x87_operation(Opcode::FAdd, &[wrapped, correction]);
        }
        // A large value is halved and then doubled. Its last bit is kept, so that it rounds in the same way.
        let (half, odd) = (self.shift_by(Opcode::LShr, 64, value, 1), self.alu(&AND, 32, value, Operand::Imm(1)));
        let (half, is_large) = (self.alu(&OR, 64, half, odd), self.is_negative(64, value));
        let source = self.choose(is_large, false, half, value);
        let converted = self.signed_to_float(to, source);
        let doubled = self.sse_operation(Opcode::FAdd, to, &[converted, converted])?;
        let is_large = self.is_negative(64, value);
        Some(self.choose(is_large, true, doubled, converted))
    }

    fn signed_to_float(&mut self, to: Type, value: Operand) -> Operand {
        if to == F80 {
            self.x87_push(Type::I64, value);
            return self.x87_pop(to);
        }
        let encode = encoder!([cvtsi2ssq_a, cvtsi2sdq_a](reg, rm))[usize::from(to == Type::F64)];
        self.sse(Op::of(Kind::Convert(encode), value))
    }

    /// Where the result is poison, it is still what LLVM's code gives, since programs come to rely on that.
    pub(super) fn float_to_int(&mut self, is_signed: bool, from: Type, bits: u32, value: Operand) -> Option<Operand> {
        let signed = ["__fixsfti", "__fixdfti", "__fixxfti"];
        let name = for_float(if is_signed { signed } else { ["__fixunssfti", "__fixunsdfti", "__fixunsxfti"] }, from)?;
        let needed = bits + u32::from(!is_signed);
        if bits > 64 || from == F80 && (needed > 64 || !self.features.sse3) {
            let result = self.routine(name, &[from], Some(Type::Int(128)).filter(|_| bits <= 128)?, &[value]).ok()?;
            return Some(self.resize(result, 128, bits, false));
        } else if from == F80 {
            self.x87_push(from, value);
            return Some(self.x87_pop(Type::I64));
        }
        let forms = sse!([cvttss2si_a, cvttsd2si_a, cvttss2si_aq, cvttsd2si_aq]);
        let encode = forms[usize::from(from == Type::F64) + 2 * usize::from(needed > 32)];
        let small = self.general(Op::of(Kind::Unary(encode), value), 64);
        if needed <= 64 {
            return Some(small);
        }
        let limit = self.float(from, 2f64.powi(63));
        let excess = self.sse_operation(Opcode::FSub, from, &[value, limit])?;
        let (excess, is_large) = (self.general(Op::of(Kind::Unary(encode), excess), 64), self.is_negative(64, small));
        let excess = self.choose(is_large, false, excess, Operand::Imm(0));
        Some(self.alu(&OR, 64, small, excess))
    }

    /// A constant of type `f32` or `f64`.
    pub(super) fn float(&mut self, ty: Type, value: f64) -> Operand {
        if ty == Type::F32 { self.splat(32, (value as f32).to_bits().into()) } else { self.splat(64, value.to_bits()) }
    }

    pub(super) fn bitcast(&mut self, from: Type, to: Type, value: Operand) -> Operand {
        if form(from) == form(to) {
            return value;
        }
        let bits = self.bits_of(from, value);
        self.with_bits(to, bits)
    }

    /// The integer with the bits of a number or vector.
    pub(super) fn bits_of(&mut self, ty: Type, value: Operand) -> Operand {
        if let Form::Sse(bytes) = form(ty) { self.sse_to_bits(8 * bytes, value) } else { value }
    }

    /// The number or vector that has the bits of an integer.
    pub(super) fn with_bits(&mut self, ty: Type, value: Operand) -> Operand {
        if let Form::Sse(bytes) = form(ty) { self.bits_to_sse(8 * bytes, value) } else { value }
    }

    pub(super) fn sse_to_bits(&mut self, bits: u32, value: Operand) -> Operand {
        if bits <= 32 {
            return self.general(Op::of(Kind::FromSse(encoder!(movd_b(reg, rm_reg))), value), 32);
        }
        let parts = self.parts(value);
        let limbs: Operands =
            (0..bits.div_ceil(64) as usize).map(|index| self.word_of(parts[index / 2], index % 2)).collect();
        self.whole(&limbs)
    }

    /// The lower or upper 64 bits of an SSE register.
    pub(super) fn word_of(&mut self, part: Operand, index: usize) -> Operand {
        let part = if index == 0 { part } else { self.move_down(part, 2) };
        self.general(Op::of(Kind::FromSse(encoder!(movq_b(reg, rm_reg))), part), 64)
    }

    pub(super) fn bits_to_sse(&mut self, bits: u32, value: Operand) -> Operand {
        let encode = encoder!([movd_a, movq_a](reg, rm))[usize::from(bits > 32)];
        let words: Operands =
            self.parts(value).into_iter().map(|limb| self.sse(Op::of(Kind::Unary(encode), limb))).collect();
        let parts = self.interleave(64, &words);
        self.whole(&parts)
    }
}
