//! Floating-point arithmetic in SSE registers, on scalars and on packed vectors alike.

use samovar_ir::{Detail, FloatCond, FloatKind, InstData, Opcode, Type};

use super::Selector;
use super::values::Operands;
use crate::machine::{Kind, Op, Operand};
use crate::x86::{AND, Cond, Encode, OR, XOR};

pub const F80: Type = Type::Float(FloatKind::F80);

/// The names in the maths library of the function `$name`, for `float`, `double` and `long double`.
macro_rules! maths {
    ($name:literal) => {
        [concat!($name, "f"), $name, concat!($name, "l")]
    };
}
pub(super) use maths;

/// The one of three things that is for `ty`, if that is `f32`, `f64` or `f80`.
pub fn for_float<T: Copy>(things: [T; 3], ty: Type) -> Option<T> {
    [Type::F32, Type::F64, F80].iter().position(|&known| known == ty).map(|index| things[index])
}

/// The one of the instructions for one `f32`, one `f64`, packed `f32` and packed `f64` that is for `ty`.
fn shaped(forms: [Encode; 4], ty: Type) -> Encode {
    forms[usize::from(ty.lane() == Type::F64) + 2 * usize::from(ty.lanes().is_some())]
}

const MINIMUM: [Encode; 4] = sse!([minss_a, minsd_a, minps_a, minpd_a]);
const MAXIMUM: [Encode; 4] = sse!([maxss_a, maxsd_a, maxps_a, maxpd_a]);

/// The instruction for a sum, difference, product or quotient.
pub fn basic(opcode: Opcode, ty: Type) -> Option<Kind> {
    let forms = match opcode {
        Opcode::FAdd => sse!([addss_a, addsd_a, addps_a, addpd_a]),
        Opcode::FSub => sse!([subss_a, subsd_a, subps_a, subpd_a]),
        Opcode::FMul => sse!([mulss_a, mulsd_a, mulps_a, mulpd_a]),
        Opcode::FDiv => sse!([divss_a, divsd_a, divps_a, divpd_a]),
        _ => return None,
    };
    Some(Kind::Binary { encode: shaped(forms, ty), commutes: opcode.is_commutative() })
}

impl Selector<'_> {
    /// An instruction on two values in SSE registers, or on each of their matching parts.
    pub(super) fn binary(&mut self, encode: Encode, a: Operand, b: Operand) -> Operand {
        self.zip(a, b, |this, a, b| this.sse(Op::new(Kind::Binary { encode, commutes: false }, a, b)))
    }

    /// The same, with one register as the second operand for every part.
    pub(super) fn binary_with(&mut self, encode: Encode, a: Operand, b: Operand) -> Operand {
        self.zip(a, a, |this, a, _| this.binary(encode, a, b))
    }

    /// The bits of `a` where `mask` is set, and those of `b` elsewhere.
    pub(super) fn blend(&mut self, mask: Operand, a: Operand, b: Operand) -> Operand {
        let (a, b) = (self.binary(sse!(pand_a), a, mask), self.binary(sse!(pandn_a), mask, b));
        self.binary(sse!(por_a), a, b)
    }

    /// An operation on one float, unless it is left to a helper.
    pub(super) fn float_operation(&mut self, opcode: Opcode, ty: Type, args: &[Operand]) -> Option<Operand> {
        let direct = match ty {
            Type::F32 | Type::F64 => self.sse_operation(opcode, ty, args),
            _ if matches!(opcode, Opcode::FNeg | Opcode::FAbs | Opcode::CopySign) => Some(self.sign(opcode, ty, args)),
            F80 => self.x87_operation(opcode, args),
            _ => None,
        };
        let names = match opcode {
            _ if direct.is_some() => return direct,
            Opcode::FRem => maths!("fmod"),
            Opcode::MinNum => maths!("fmin"),
            Opcode::MaxNum => maths!("fmax"),
            Opcode::Floor => maths!("floor"),
            Opcode::Ceil => maths!("ceil"),
            Opcode::FTrunc => maths!("trunc"),
            Opcode::Fma => maths!("fma"),
            _ => return None,
        };
        self.routine(for_float(names, ty)?, &[ty; 3][..args.len()], ty, args).ok()
    }

    /// An operation on one `f32` or `f64` or a packed vector of them, if SSE has it.
    pub(super) fn sse_operation(&mut self, opcode: Opcode, ty: Type, args: &[Operand]) -> Option<Operand> {
        let (a, b, bits) = (args[0], args[args.len() - 1], ty.lane().bits() as u32);
        if let Some(kind) = basic(opcode, ty) {
            return Some(self.zip(a, b, |this, a, b| this.sse(Op::new(kind, a, b))));
        }
        let sign = 1 << (bits - 1);
        Some(match opcode {
            Opcode::FNeg => {
                let sign = self.splat(bits, sign);
                self.binary_with(sse!(xorps_a), a, sign)
            }
            Opcode::FAbs => {
                let rest = self.splat(bits, !sign);
                self.binary_with(sse!(andps_a), a, rest)
            }
            Opcode::CopySign => {
                let sign = self.splat(bits, sign);
                self.zip(a, b, |this, a, b| this.blend(sign, b, a))
            }
            Opcode::Sqrt => {
                let encode = shaped(sse!([sqrtss_a, sqrtsd_a, sqrtps_a, sqrtpd_a]), ty);
                self.zip(a, a, |this, a, _| this.sse(Op::of(Kind::Convert(encode), a)))
            }
            Opcode::Floor | Opcode::Ceil | Opcode::FTrunc => {
                // The eight keeps the result from counting as inexact.
                return self.round(ty, a, 9 + opcode as i32 - Opcode::Floor as i32);
            }
            Opcode::MinNum | Opcode::MaxNum => {
                // The instruction gives its second operand if either is a NaN.
                let extreme = self.binary(shaped(if opcode == Opcode::MinNum { MINIMUM } else { MAXIMUM }, ty), b, a);
                let is_nan = self.float_mask(FloatCond::UNORDERED, ty, a, a);
                self.blend(is_nan, b, extreme)
            }
            Opcode::Fma if self.features.fma => {
                let forms = encoder!([vfmadd213ss_a, vfmadd213sd_a, vfmadd213ps_a, vfmadd213pd_a](reg, imm_reg, xm));
                let mut addends = self.parts(b).into_iter();
                self.zip(a, args[1], |this, a, factor| {
                    let others = this.group(&[factor, addends.next().expect("the types are the same")]);
                    this.sse(Op::new(Kind::Ternary(shaped(forms, ty)), a, others))
                })
            }
            _ => return None,
        })
    }

    /// Rounds in the way that `mode` tells SSE4.1's instruction to, if there is one.
    pub(super) fn round(&mut self, ty: Type, value: Operand, mode: i32) -> Option<Operand> {
        let encode = shaped(encoder!([roundss_rmi, roundsd_rmi, roundps_rmi, roundpd_rmi](reg, xm, u8)), ty);
        let round = |this: &mut Self, part, _| this.sse(Op::of(Kind::Convert(encode), part).with(mode));
        self.features.sse41.then(|| self.zip(value, value, round))
    }

    /// Changes the sign of a float of any format.
    fn sign(&mut self, opcode: Opcode, ty: Type, args: &[Operand]) -> Operand {
        let bits = ty.bits() as u32;
        let args: Operands = args.iter().map(|&arg| self.bits_of(ty, arg)).collect();
        let (one, rest) = (self.number(bits, 1), self.highest(bits, true));
        let sign = self.shift_by(Opcode::Shl, bits, one, bits - 1);
        let magnitude = self.combine(&AND, bits, args[0], rest);
        let result = match opcode {
            Opcode::FNeg => self.combine(&XOR, bits, args[0], sign),
            Opcode::FAbs => magnitude,
            _ => {
                let sign = self.combine(&AND, bits, args[1], sign);
                self.combine(&OR, bits, magnitude, sign)
            }
        };
        self.with_bits(ty, result)
    }

    /// All ones in each lane where `cond` holds, and zeroes in the others.
    pub(super) fn float_mask(&mut self, cond: FloatCond, ty: Type, a: Operand, b: Operand) -> Operand {
        // SSE's predicate for each of LLVM's, and whether it takes the operands the other way round.
        let (predicate, is_swapped) = match cond.bits() {
            1 => (0, false),
            2 | 4 => (1, cond.contains(FloatCond::GT)),
            3 | 5 => (2, cond.contains(FloatCond::GT)),
            7 => (7, false),
            8 => (3, false),
            10 | 12 => (6, cond.contains(FloatCond::LT)),
            11 | 13 => (5, cond.contains(FloatCond::LT)),
            14 => (4, false),
            0 | 15 => {
                let constant = self.splat(8, if cond.is_empty() { 0 } else { 255 });
                return self.zip(a, a, |_, _, _| constant);
            }
            _ => {
                let first = FloatCond::from_bits_retain(cond.bits() & cond.bits().wrapping_neg());
                let [first, second] = [first, cond - first].map(|cond| self.float_mask(cond, ty, a, b));
                return self.binary(sse!(por_a), first, second);
            }
        };
        let encode = shaped(encoder!([cmpss_a, cmpsd_a, cmpps_a, cmppd_a](reg, xm, u8)), ty);
        let (kind, (a, b)) = (Kind::Binary { encode, commutes: false }, if is_swapped { (b, a) } else { (a, b) });
        self.zip(a, b, |this, a, b| this.sse(Op::new(kind, a, b).with(predicate)))
    }

    /// Compares two values of type `f32`, `f64` or `f80`.
    pub(super) fn compare_floats(&mut self, cond: FloatCond, ty: Type, a: Operand, b: Operand) -> Cond {
        if cond.contains(FloatCond::UNORDERED) {
            return self.compare_floats(!cond, ty, a, b).inverse();
        }
        // The flags for unordered operands are those for equal and for less together, and the parity flag.
        let (holds, (a, b)) = match cond.bits() {
            0 => return self.holds(Operand::Imm(0)),
            2 => (Cond::Above, (a, b)),
            3 => (Cond::AboveOrEqual, (a, b)),
            4 => (Cond::Above, (b, a)),
            5 => (Cond::AboveOrEqual, (b, a)),
            6 => (Cond::NotEqual, (a, b)),
            _ => (Cond::NoParity, (a, b)),
        };
        match ty {
            F80 => self.x87_compare(a, b),
            Type::F32 => self.effect(Op::new(Kind::CompareFloats(sse!(ucomiss_a)), a, b)),
            _ => self.effect(Op::new(Kind::CompareFloats(sse!(ucomisd_a)), a, b)),
        }
        if cond != FloatCond::EQ {
            return holds;
        }
        let both = [Cond::Equal, holds].map(|cond| self.truth(cond));
        self.effect(Op::new(Kind::Test, both[0], both[1]).sized(4));
        Cond::NotEqual
    }

    /// The minimum or maximum of `a` and `b`, if that is what the `select` gives. That needs no jump.
    pub(super) fn float_extreme(&mut self, select: &InstData, a: Operand, b: Operand) -> Option<Operand> {
        matches!(select.ty, Type::F32 | Type::F64).then_some(())?;
        let compare = &self.func[self.func.as_inst(select.args[0])?];
        let Detail::FloatCond(cond @ (FloatCond::LT | FloatCond::GT)) = compare.detail else { return None };
        let is_swapped = compare.args[..] == [select.args[2], select.args[1]];
        (is_swapped || compare.args[..] == select.args[1..]).then_some(())?;
        let forms = if (cond == FloatCond::LT) != is_swapped { MINIMUM } else { MAXIMUM };
        Some(self.binary(shaped(forms, select.ty), a, b))
    }
}
