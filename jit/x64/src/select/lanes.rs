//! Vectors of any shape, one lane at a time.

use samovar_ir::{Detail, InstData, IntCond, Opcode, Shape, Type};

use super::Selector;
use super::values::{Operands, is_packed};
use crate::machine::{Kind, Op, Operand};
use crate::x86::OR;

impl Selector<'_> {
    /// An operation with a vector among its operands, unless it is left to a helper.
    pub(super) fn vector_operation(&mut self, data: &InstData, args: &[Operand]) -> Option<Operand> {
        if let Some(result) = self.packed_operation(data, args) {
            return Some(result);
        }
        let from = self.func.ty(data.args[0]);
        let index = |this: &mut Self| {
            let bits = this.func.ty(data.args[args.len() - 1]).bits() as u32;
            this.resize(args[args.len() - 1], bits, 64, false)
        };
        match (data.opcode, &data.detail) {
            (Opcode::ExtractLane, _) => {
                let index = index(self);
                Some(self.extract_lane(from, args[0], index))
            }
            (Opcode::InsertLane, _) => {
                let (index, mut lanes) = (index(self), self.split(from, args[0]));
                for (lane, position) in lanes.iter_mut().zip(0..) {
                    *lane = self.choose_at(index, position, from.lane(), args[1], *lane);
                }
                Some(self.join(from, &lanes))
            }
            (_, Detail::Mask(mask)) => {
                let lanes = [args[0], args[1]].map(|arg| self.split(from, arg)).concat();
                let chosen: Operands = mask.iter().map(|lane| lanes[lane.unwrap_or(0) as usize]).collect();
                Some(self.join(data.ty, &chosen))
            }
            (opcode, _) if opcode.shape() == Shape::Reduce => {
                use Opcode::*;
                let step = [Add, Mul, And, Or, Xor, UMin, UMax, SMin, SMax][opcode as usize - ReduceAdd as usize];
                let lanes = self.split(from, args[0]);
                let bits = data.ty.bits() as u32;
                lanes[1..].iter().try_fold(lanes[0], |all, &lane| self.int_operation(step, bits, &[all, lane]))
            }
            _ => {
                let lanes = self.each_lane(data, args, |this, args| this.scalar_operation(data, from.lane(), args))?;
                if data.opcode.shape() != Shape::Overflow {
                    return Some(self.join(data.ty, &lanes));
                }
                let members = [(from, 0), (from.with_lane(Type::BOOL), 1)].map(|(ty, index)| {
                    let lanes: Operands = lanes.iter().map(|&pair| self.body.members(pair)[index]).collect();
                    self.join(ty, &lanes)
                });
                Some(self.group(&members))
            }
        }
    }

    /// The results of `operate` on the matching lanes of `args`. An operand that is no vector counts for every lane.
    pub(super) fn each_lane(
        &mut self,
        data: &InstData,
        args: &[Operand],
        mut operate: impl FnMut(&mut Self, &[Operand]) -> Option<Operand>,
    ) -> Option<Operands> {
        let split = |(&value, &arg)| self.split(self.func.ty(value), arg);
        let columns: Vec<Operands> = data.args.iter().zip(args).map(split).collect();
        let row = |index: usize| columns.iter().map(|lanes| lanes[index.min(lanes.len() - 1)]).collect::<Operands>();
        (0..columns[0].len()).map(|index| operate(self, &row(index))).collect()
    }

    /// `a` if `index` is `position`, otherwise `b`.
    fn choose_at(&mut self, index: Operand, position: i32, ty: Type, a: Operand, b: Operand) -> Operand {
        if let Some(known) = self.body.known(index) {
            return if known == position.into() { a } else { b };
        }
        let is_there = self.compare(IntCond::Eq, 64, index, Operand::Imm(position));
        self.choose_any(is_there, ty, a, b)
    }

    fn extract_lane(&mut self, ty: Type, vector: Operand, index: Operand) -> Operand {
        if let Some(known) = self.body.known(index) {
            return self.lane(ty, vector, (known as u64 % ty.member_count()) as u32);
        }
        let lanes = self.split(ty, vector);
        lanes
            .iter()
            .zip(0..)
            .skip(1)
            .fold(lanes[0], |found, (&lane, at)| self.choose_at(index, at, ty.lane(), lane, found))
    }

    /// The lanes of a vector, or else the one scalar.
    pub(super) fn split(&mut self, ty: Type, vector: Operand) -> Operands {
        (0..ty.lanes().unwrap_or(1)).map(|index| self.lane(ty, vector, index)).collect()
    }

    fn lane(&mut self, ty: Type, vector: Operand, index: u32) -> Operand {
        let bits = ty.lane().bits() as u32;
        let start = index * bits;
        if ty.lanes().is_none_or(|lanes| lanes == 1) {
            return vector;
        } else if !is_packed(ty) {
            let limbs = &self.parts(vector)[start as usize / 64..(start + bits).div_ceil(64) as usize];
            let (width, window) = (64 * limbs.len() as u32, self.whole(limbs));
            let lane = self.shift_by(Opcode::LShr, width, window, start % 64);
            let lane = self.resize(lane, width, bits, false);
            return self.with_bits(ty.lane(), lane);
        }
        let part = self.move_down(self.parts(vector)[start as usize / 128], start % 128 / 32);
        if ty.lane().is_float() {
            return part;
        }
        let word = self.sse_to_bits(bits, part);
        self.shift_by(Opcode::LShr, 32, word, start % 32)
    }

    /// Moves the contents of an SSE register down by that many 32-bit words.
    pub(super) fn move_down(&mut self, part: Operand, words: u32) -> Operand {
        let op = Op::of(Kind::Unary(encoder!(pshufd_a(reg, xm, u8))), part);
        if words == 0 { part } else { self.sse(op.with(0b11_10_01_00 >> (2 * words))) }
    }

    /// The vector with these lanes.
    pub(super) fn join(&mut self, ty: Type, lanes: &[Operand]) -> Operand {
        let (lane, bits) = (ty.lane(), ty.lane().bits() as u32);
        if let &[only] = lanes {
            return only;
        } else if !is_packed(ty) {
            let lanes: Operands = lanes.iter().map(|&value| self.bits_of(lane, value)).collect();
            return self.concatenate(bits, &lanes, ty.bits() as u32);
        }
        let to_sse = |&value: &Operand| if lane.is_float() { value } else { self.bits_to_sse(bits, value) };
        let mut parts: Operands = lanes.iter().map(to_sse).collect();
        for width in [8, 16, 32, 64].into_iter().filter(|&width| width >= bits) {
            parts = self.interleave(width, &parts);
        }
        self.whole(&parts)
    }

    /// Puts the low `bits` bits of each pair of SSE registers side by side in one.
    pub(super) fn interleave(&mut self, bits: u32, parts: &[Operand]) -> Operands {
        let encode = crate::x86::sized(sse!([punpcklbw_a, punpcklwd_a, punpckldq_a, punpcklqdq_a]), (bits / 8) as u8);
        parts
            .chunks(2)
            .map(|pair| if let &[low, high] = pair { self.binary(encode, low, high) } else { pair[0] })
            .collect()
    }

    /// The integer of `total` bits that has these integers of `bits` bits side by side, from the lowest up.
    pub(super) fn concatenate(&mut self, bits: u32, pieces: &[Operand], total: u32) -> Operand {
        let mut limbs = Operands::from_elem(Operand::Imm(0), total.div_ceil(64) as usize);
        for (&piece, start) in pieces.iter().zip((0..).step_by(bits as usize)) {
            let width = (start % 64 + bits).next_multiple_of(64);
            let piece = self.resize(piece, bits, width, false);
            let placed = self.shift_by(Opcode::Shl, width, piece, start % 64);
            for (limb, part) in limbs[start as usize / 64..].iter_mut().zip(self.parts(placed)) {
                *limb = self.bitwise(&OR, *limb, part);
            }
        }
        self.whole(&limbs)
    }
}
