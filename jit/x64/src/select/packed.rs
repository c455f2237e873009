//! The operations on whole vectors that SSE has. Each function gives `None` for what must go lane by lane.
//!
//! A vector of truth values is held as an integer with a bit for each lane. Where a comparison made it, the SSE mask
//! is remembered too, and whichever form is not used is dropped as dead.

use samovar_ir::{Constant, Detail, InstData, IntCond, Opcode, Shape, Type};

use super::Selector;
use super::integers::alu_for;
use super::values::{Form, Operands, form, is_packed};
use crate::machine::{Kind, Op, Operand};
use crate::x86::{Encode, sized};

/// A vector of truth values in both forms.
#[derive(Clone, Copy)]
pub struct Mask {
    truths: Operand,
    /// All ones or all zeroes in each lane.
    lanes: Operand,
    lane_bits: u32,
    count: u64,
}

/// How many of the latest masks are looked through.
const REMEMBERED_MASKS: usize = 32;

impl Selector<'_> {
    pub(super) fn packed_operation(&mut self, data: &InstData, args: &[Operand]) -> Option<Operand> {
        use Opcode::*;
        let (from, to) = (self.func.ty(data.args[0]), data.ty);
        let (a, b, bits) = (args[0], args[args.len() - 1], from.lane().bits() as u32);
        match (data.opcode, &data.detail) {
            (And | Or | Xor, _) if !is_packed(to) => Some(self.truth_logic(data, a, b)),
            (Select, _) if is_packed(to) => {
                let mask = self.mask_for(a, to)?;
                Some(self.blend(mask, args[1], b))
            }
            (SExt | ZExt, _) if bits == 1 && is_packed(to) => {
                let (mask, one) = (self.mask_for(a, to)?, self.splat(to.lane().bits() as u32, 1));
                Some(if data.opcode == SExt { mask } else { self.binary_with(sse!(pand_a), mask, one) })
            }
            _ if !is_packed(from) => None,
            (_, &Detail::IntCond(cond)) => {
                let lanes = self.int_mask(cond, bits, a, b)?;
                Some(self.truths(from, lanes))
            }
            (_, &Detail::FloatCond(cond)) => {
                let lanes = self.float_mask(cond, from, a, b);
                Some(self.truths(from, lanes))
            }
            _ if !is_packed(to) => None,
            (Shuffle | InsertLane, _) => self.shuffle(data, args),
            (Trunc | ZExt | SExt | PtrToInt | IntToPtr, _) => self.resize_lanes(data.opcode == SExt, from, to, a),
            (SiToFp, _) if bits == 32 && to.lane() == Type::F32 => {
                Some(self.zip(a, a, |this, a, _| this.sse(Op::of(Kind::Unary(sse!(cvtdq2ps_a)), a))))
            }
            (opcode, _) if opcode.shape() == Shape::Cast => None,
            (opcode, _) if to.lane().is_float() => self.sse_operation(opcode, to, args),
            (Shl | LShr | AShr, _) => {
                let amount = self.func.as_constant(data.args[1]).and_then(splat_of)?;
                self.shift_lanes(data.opcode, bits, a, amount.min(255) as u32)
            }
            (opcode, _) => self.packed_instruction(opcode, bits).map(|encode| self.binary(encode, a, b)),
        }
    }

    fn packed_instruction(&self, opcode: Opcode, bits: u32) -> Option<Encode> {
        use Opcode::*;
        let forms: &[Encode] = match opcode {
            And => &[sse!(pand_a); 4],
            Or => &[sse!(por_a); 4],
            Xor => &[sse!(pxor_a); 4],
            Add => &sse!([paddb_a, paddw_a, paddd_a, paddq_a]),
            Sub => &sse!([psubb_a, psubw_a, psubd_a, psubq_a]),
            UAddSat => &sse!([paddusb_a, paddusw_a]),
            SAddSat => &sse!([paddsb_a, paddsw_a]),
            USubSat => &sse!([psubusb_a, psubusw_a]),
            SSubSat => &sse!([psubsb_a, psubsw_a]),
            Mul if bits == 16 => return Some(sse!(pmullw_a)),
            _ if !self.features.sse41 => return None,
            Mul if bits == 32 => return Some(sse!(pmulld_a)),
            UMin => &sse!([pminub_a, pminuw_a, pminud_a]),
            UMax => &sse!([pmaxub_a, pmaxuw_a, pmaxud_a]),
            SMin => &sse!([pminsb_a, pminsw_a, pminsd_a]),
            SMax => &sse!([pmaxsb_a, pmaxsw_a, pmaxsd_a]),
            _ => return None,
        };
        forms.get(bits.ilog2() as usize - 3).copied()
    }

    pub(super) fn shift_lanes(&mut self, opcode: Opcode, bits: u32, value: Operand, amount: u32) -> Option<Operand> {
        let forms: &[Encode] = match opcode {
            Opcode::Shl => &encoder!([psllw_b, psllw_b, pslld_b, psllq_b](reg, u8)),
            Opcode::LShr => &encoder!([psrlw_b, psrlw_b, psrld_b, psrlq_b](reg, u8)),
            _ if bits == 8 => return None,
            _ => &encoder!([psraw_b, psraw_b, psrad_b](reg, u8)),
        };
        let kind = Kind::InPlace(*forms.get(bits.ilog2() as usize - 3)?);
        let shifted = self.zip(value, value, |this, part, _| this.sse(Op::of(kind, part).with(amount as i32)));
        if bits > 8 {
            return Some(shifted);
        }
        // Bytes are shifted in pairs, so what came from the neighbour is cleared.
        let own = if opcode == Opcode::Shl { 255u8.unbounded_shl(amount) } else { 255u8.unbounded_shr(amount) };
        let own = self.splat(8, own.into());
        Some(self.binary_with(sse!(pand_a), shifted, own))
    }

    fn int_mask(&mut self, cond: IntCond, bits: u32, a: Operand, b: Operand) -> Option<Operand> {
        use IntCond::*;
        let size = Some((bits / 8) as u8).filter(|_| bits < 64 || self.features.sse41 && self.features.sse42)?;
        Some(match cond {
            Eq => self.binary(sized(sse!([pcmpeqb_a, pcmpeqw_a, pcmpeqd_a, pcmpeqq_a]), size), a, b),
            Sgt => self.binary(sized(sse!([pcmpgtb_a, pcmpgtw_a, pcmpgtd_a, pcmpgtq_a]), size), a, b),
            Slt | Ult => self.int_mask(cond.swapped(), bits, b, a)?,
            Ugt => {
                let sign = self.splat(bits, 1 << (bits - 1));
                let [a, b] = [a, b].map(|value| self.binary_with(sse!(pxor_a), value, sign));
                self.int_mask(Sgt, bits, a, b)?
            }
            Ne | Sle | Sge | Ule | Uge => {
                let (inverse, ones) = (self.int_mask(cond.inverse(), bits, a, b)?, self.splat(8, 255));
                self.binary_with(sse!(pxor_a), inverse, ones)
            }
        })
    }

    /// The truth values of a mask that has the shape of `ty`.
    fn truths(&mut self, ty: Type, lanes: Operand) -> Operand {
        let lane_bits = ty.lane().bits() as u32;
        let truths = self.signs(ty, lanes);
        self.tables.masks.push(Mask { truths, lanes, lane_bits, count: ty.member_count() });
        truths
    }

    /// An integer with the sign bit of each lane.
    pub(super) fn signs(&mut self, ty: Type, lanes: Operand) -> Operand {
        let bits = ty.lane().bits() as u32;
        let encode =
            sized(encoder!([pmovmskb_rm, pmovmskb_rm, movmskps_rm, movmskpd_rm](reg, rm_reg)), (bits / 8) as u8);
        let lanes = if bits == 16 { self.binary(sse!(packsswb_a), lanes, lanes) } else { lanes };
        let significant = if bits == 16 { 16 } else { 128 / bits };
        let parts = self.parts(lanes).into_iter();
        let signs: Operands =
            parts.map(|part| self.general(Op::of(Kind::FromSse(encode), part), significant)).collect();
        if let [only] = signs[..] { only } else { self.concatenate(128 / bits, &signs, ty.member_count() as u32) }
    }

    /// The mask for `truths`, if it has as many lanes as `ty`. A cast may have given the same register fewer or more.
    fn known_mask(&self, truths: Operand, ty: Type) -> Option<Mask> {
        let mut latest = self.tables.masks.iter().rev().take(REMEMBERED_MASKS);
        latest.find(|mask| mask.truths == truths && mask.count == ty.member_count()).copied()
    }

    /// `truths` as a mask that has the shape of `ty`.
    fn mask_for(&mut self, truths: Operand, ty: Type) -> Option<Operand> {
        let mask = self.known_mask(truths, ty)?;
        let [from, to] = [mask.lane_bits, ty.lane().bits() as u32].map(|bits| bits as usize / 8);
        if from == to {
            return Some(mask.lanes);
        }
        self.spread(mask.lanes, from, to, ty.member_count() as usize)
    }

    /// A bitwise operation on vectors that are held as integers.
    fn truth_logic(&mut self, data: &InstData, a: Operand, b: Operand) -> Operand {
        let (Form::Bits(bits), Some(alu)) = (form(data.ty), alu_for(data.opcode)) else {
            unreachable!("the lanes are integers, and the operation is bitwise");
        };
        let truths = self.combine(alu, bits, a, b);
        if let Some(first) =
            self.known_mask(a, data.ty).filter(|_| data.ty.lane() == Type::BOOL && truths != a && truths != b)
        {
            let is_true = self.func.as_constant(data.args[1]).and_then(splat_of) == Some(1);
            let second = match self.known_mask(b, data.ty) {
                Some(second) if second.lane_bits == first.lane_bits => second.lanes,
                _ if !is_true => return truths,
                _ => self.zip(first.lanes, first.lanes, |this, _, _| this.splat(8, 255)),
            };
            let encode = self.packed_instruction(data.opcode, 8).expect("SSE2 has the bitwise operations");
            let lanes = self.binary(encode, first.lanes, second);
            self.tables.masks.push(Mask { truths, lanes, ..first });
        }
        truths
    }
}

/// The integer in every lane of a constant.
fn splat_of(constant: &Constant) -> Option<u128> {
    let Constant::Members(_, lanes) = constant else { return None };
    lanes[0].unsigned().filter(|_| lanes.iter().all(|lane| *lane == lanes[0]))
}
