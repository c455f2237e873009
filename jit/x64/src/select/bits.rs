//! Counting, reversing and rotating the bits of an integer of any width.

use samovar_ir::{IntCond, Opcode};

use super::Selector;
use super::integers::is_native;
use super::values::Operands;
use crate::machine::{Kind, Op, Operand};
use crate::x86::{ADD, AND, Cond, OR, SUB, sized};

/// Every other bit, pair of bits and group of four, each with the width of the groups.
const ALTERNATE: [(u64, u32); 3] = [(u64::MAX / 3, 1), (u64::MAX / 5, 2), (u64::MAX / 17, 4)];

impl Selector<'_> {
    pub(super) fn bit_operation(&mut self, opcode: Opcode, bits: u32, value: Operand) -> Operand {
        if matches!(opcode, Opcode::Bswap | Opcode::Bitreverse) {
            return self.reverse(opcode == Opcode::Bitreverse, bits, value);
        }
        let limbs = self.limbs(value, bits, false);
        let count = match opcode {
            Opcode::Ctpop => {
                let counts: Operands = limbs.into_iter().map(|limb| self.count_ones(limb)).collect();
                counts.into_iter().reduce(|sum, count| self.alu(&ADD, 32, sum, count)).expect("there is a limb")
            }
            Opcode::Ctlz if self.features.lzcnt && matches!(bits, 32 | 64) => {
                let encode = sized(encoder!([lzcntl_rm, lzcntq_rm](reg, rm)), (bits / 8) as u8);
                self.general(Op::of(Kind::Unary(encode), value), 7)
            }
            Opcode::Ctlz => {
                let highest = self.find_bit(true, limbs.into_iter().zip(0..), -1);
                self.alu(&SUB, 32, Operand::Imm(bits as i32 - 1), highest)
            }
            _ => self.find_bit(false, limbs.into_iter().zip(0..bits.div_ceil(64) as i32).rev(), bits as i32),
        };
        self.resize(count, 32, bits, false)
    }

    /// The index of the highest or lowest set bit of the last of these numbered limbs that has one, or else `none`.
    fn find_bit(&mut self, is_highest: bool, limbs: impl Iterator<Item = (Operand, i32)>, none: i32) -> Operand {
        let encode = encoder!([bsfq_rm, bsrq_rm](reg, rm))[usize::from(is_highest)];
        limbs.fold(Operand::Imm(none), |found, (limb, index)| {
            let mut bit = self.general(Op::of(Kind::Unary(encode), limb).kept(), 64);
            if index > 0 {
                bit = self.alu(&ADD, 32, bit, Operand::Imm(64 * index));
                self.compare(IntCond::Eq, 64, limb, Operand::Imm(0));
            }
            self.choose(Cond::Equal, false, found, bit)
        })
    }

    fn count_ones(&mut self, mut value: Operand) -> Operand {
        if self.features.popcnt {
            return self.general(Op::of(Kind::Unary(encoder!(popcntq_rm(reg, rm))), value), 7);
        }
        for (mask, width) in ALTERNATE {
            let [even, odd] = self.alternate_groups(value, mask, width);
            value = self.alu(&ADD, 64, even, odd);
        }
        let sums = self.scale(value, u64::MAX / 255);
        self.shift_by(Opcode::LShr, 64, sums, 56)
    }

    /// The even and the odd groups of bits, both in the even places.
    fn alternate_groups(&mut self, value: Operand, mask: u64, width: u32) -> [Operand; 2] {
        let mask = self.integer(mask as i64);
        [value, self.shift_by(Opcode::LShr, 64, value, width)].map(|value| self.alu(&AND, 64, value, mask))
    }

    fn reverse(&mut self, is_bitwise: bool, bits: u32, value: Operand) -> Operand {
        let whole = if bits <= 32 { 32 } else { bits.next_multiple_of(64) };
        let encode = encoder!([bswapl_o, bswapq_o](reg))[usize::from(whole > 32)];
        let mut limbs = self.parts(value);
        for limb in &mut limbs {
            for &(mask, width) in ALTERNATE.iter().filter(|_| is_bitwise) {
                let [even, odd] = self.alternate_groups(*limb, mask, width);
                let even = self.shift_by(Opcode::Shl, 64, even, width);
                *limb = self.alu(&OR, 64, even, odd);
            }
            *limb = self.general(Op::of(Kind::InPlace(encode), *limb), whole.min(64));
        }
        limbs.reverse();
        let reversed = self.whole(&limbs);
        self.shift_by(Opcode::LShr, whole, reversed, whole - bits)
    }

    pub(super) fn funnel(&mut self, is_left: bool, bits: u32, high: Operand, low: Operand, amount: Operand) -> Operand {
        if high == low && is_native(bits) {
            return self.rotate(is_left, bits, high, amount);
        }
        let amount = self.modulo(bits, amount);
        let (own, other) = [((Opcode::LShr, low), (Opcode::Shl, high)), ((Opcode::Shl, high), (Opcode::LShr, low))]
            [usize::from(is_left)];
        let arriving = match self.body.known(amount) {
            Some(0) => return own.1,
            Some(amount) => self.shift_by(other.0, bits, other.1, bits - amount as u32),
            None => {
                // Two steps, since the amount may be zero.
                let (first, rest) = (self.shift_by(other.0, bits, other.1, 1), Operand::Imm(bits as i32 - 1));
                let rest = self.alu(&SUB, 32, rest, amount);
                self.shift(other.0, bits, first, rest)
            }
        };
        let kept = self.shift(own.0, bits, own.1, amount);
        self.combine(&OR, bits, kept, arriving)
    }

    /// An integer of `bits` bits modulo `bits`, in one register.
    fn modulo(&mut self, bits: u32, amount: Operand) -> Operand {
        let mut limbs = self.limbs(amount, bits, false);
        limbs.truncate(if bits.is_power_of_two() { 1 } else { limbs.len() });
        let remainder = |this: &mut Self, value: Operand| match this.body.known(value) {
            _ if bits == 1 => Operand::Imm(0),
            Some(value) => Operand::Imm((value as u64 % u64::from(bits)) as i32),
            None => this.divide(Opcode::URem, 64, value, Operand::Imm(bits as i32)).expect("it fits a register"),
        };
        let top = limbs.pop().expect("there is a limb");
        let top = remainder(self, top);
        limbs.into_iter().rev().fold(top, |above, limb| {
            let (above, limb) = (self.scale(above, ((1 << 64) % u128::from(bits)) as u64), remainder(self, limb));
            let sum = self.alu(&ADD, 64, above, limb);
            remainder(self, sum)
        })
    }

    fn rotate(&mut self, is_left: bool, bits: u32, value: Operand, amount: Operand) -> Operand {
        let size = (bits / 8) as u8;
        let op = match self.body.known(amount) {
            Some(amount) => {
                let amount = (if is_left { amount } else { amount.wrapping_neg() }) as i32 & (bits as i32 - 1);
                let forms = encoder!([rolb_mi, rolw_mi, roll_mi, rolq_mi](rm, u8));
                Op::of(Kind::InPlace(sized(forms, size)), value).with(amount)
            }
            None => {
                let left = encoder!([rolb_mc, rolw_mc, roll_mc, rolq_mc](rm, rcx));
                let right = encoder!([rorb_mc, rorw_mc, rorl_mc, rorq_mc](rm, rcx));
                Op::new(Kind::ShiftByCl(sized(if is_left { left } else { right }, size)), value, amount)
            }
        };
        self.general(op, if bits == 32 { 32 } else { 64 })
    }
}
