//! Integers of more than 64 bits, as groups of 64-bit limbs.

use samovar_ir::{IntCond, Opcode};

use super::Selector;
use super::values::Operands;
use crate::machine::{Kind, Op, Operand};
use crate::x86::{ADC, ADD, AND, Alu, Cond, OR, SBB, SUB, XOR};

/// The most limbs in a product that is computed in line.
const MAX_PRODUCT_LIMBS: usize = 4;

const ZERO: Operand = Operand::Imm(0);

impl Selector<'_> {
    /// The limbs of an integer, with the last one extended.
    pub(super) fn limbs(&mut self, value: Operand, bits: u32, is_signed: bool) -> Operands {
        let mut limbs = self.parts(value);
        let last = limbs.len() - 1;
        limbs[last] = self.extend(limbs[last], bits - 64 * last as u32, is_signed);
        limbs
    }

    /// The limb that continues `limbs` upwards.
    fn filler(&mut self, limbs: &[Operand], is_signed: bool) -> Operand {
        if is_signed { self.shift_by(Opcode::AShr, 64, limbs[limbs.len() - 1], 63) } else { ZERO }
    }

    pub(super) fn resize_wide(&mut self, value: Operand, from: u32, to: u32, is_signed: bool) -> Operand {
        let mut limbs = if to > from { self.limbs(value, from, is_signed) } else { self.parts(value) };
        let filler = self.filler(&limbs, is_signed && to > from);
        limbs.resize(to.div_ceil(64) as usize, filler);
        self.whole(&limbs)
    }

    /// A bitwise operation on two limbs, which are often zero.
    pub(super) fn bitwise(&mut self, alu: &'static Alu, a: Operand, b: Operand) -> Operand {
        match (a, b) {
            (ZERO, _) | (_, ZERO) if std::ptr::eq(alu, &AND) => ZERO,
            (ZERO, other) | (other, ZERO) => other,
            _ => self.alu(alu, 64, a, b),
        }
    }

    pub(super) fn combine_wide(&mut self, alu: &'static Alu, a: Operand, b: Operand) -> Operand {
        let carrying = match alu {
            _ if std::ptr::eq(alu, &ADD) => &ADC,
            _ if std::ptr::eq(alu, &SUB) => &SBB,
            _ => return self.zip(a, b, |this, a, b| this.bitwise(alu, a, b)),
        };
        let mut has_carry = false;
        self.zip(a, b, |this, a, b| {
            if b == ZERO && !has_carry {
                return a;
            }
            let step = if std::mem::replace(&mut has_carry, true) { carrying } else { alu };
            this.general(Op::new(Kind::Alu(step), a, b).kept(), 64)
        })
    }

    pub(super) fn multiply_wide(&mut self, a: Operand, b: Operand) -> Option<Operand> {
        let (left, right) = (self.parts(a), self.parts(b));
        let (count, mut rows) = (Some(left.len()).filter(|&count| count <= MAX_PRODUCT_LIMBS)?, Operands::new());
        for (row, &factor) in left.iter().enumerate().filter(|&(_, &factor)| factor != ZERO) {
            for is_high in [false, true] {
                let mut limbs = Operands::from_elem(ZERO, count);
                for (limb, &other) in limbs.iter_mut().skip(row + usize::from(is_high)).zip(&right) {
                    *limb = match other {
                        _ if !is_high => self.multiply(64, factor, other),
                        ZERO => ZERO,
                        _ => self.multiply_high(factor, other, false),
                    };
                }
                rows.push(self.group(&limbs));
            }
        }
        Some(rows.into_iter().reduce(|sum, row| self.combine_wide(&ADD, sum, row)).unwrap_or(a))
    }

    /// The limbs to shift, from the end that bits leave by, and the limb that comes in at the other.
    fn limbs_to_shift(&mut self, opcode: Opcode, bits: u32, value: Operand) -> (Operands, Operand) {
        if opcode == Opcode::Shl {
            return (self.parts(value).into_iter().rev().collect(), ZERO);
        }
        let limbs = self.limbs(value, bits, opcode == Opcode::AShr);
        let filler = self.filler(&limbs, opcode == Opcode::AShr);
        (limbs, filler)
    }

    /// Makes each limb from itself and the next, by `merge`, and puts the limbs back in order.
    fn merge_limbs(
        &mut self,
        opcode: Opcode,
        (mut limbs, filler): (Operands, Operand),
        mut merge: impl FnMut(&mut Self, (Opcode, Operand), (Opcode, Operand)) -> [Operand; 2],
    ) -> Operand {
        let (own, other) = if opcode == Opcode::Shl { (opcode, Opcode::LShr) } else { (Opcode::LShr, Opcode::Shl) };
        for index in 0..limbs.len() {
            let next = limbs.get(index + 1).copied().unwrap_or(filler);
            let [kept, arriving] = merge(self, (own, limbs[index]), (other, next));
            limbs[index] = self.bitwise(&OR, kept, arriving);
        }
        if opcode == Opcode::Shl {
            limbs.reverse();
        }
        self.group(&limbs)
    }

    pub(super) fn shift_wide_by(&mut self, opcode: Opcode, bits: u32, value: Operand, amount: u32) -> Operand {
        let (limbs, filler) = self.limbs_to_shift(opcode, bits, value);
        let limbs = moved(&limbs, amount as usize / 64, filler);
        self.merge_limbs(opcode, (limbs, filler), |this, (own, limb), (other, next)| match amount % 64 {
            0 => [limb, ZERO],
            amount => [this.shift_by(own, 64, limb, amount), this.shift_by(other, 64, next, 64 - amount)],
        })
    }

    pub(super) fn shift_wide(&mut self, opcode: Opcode, bits: u32, value: Operand, amount: Operand) -> Operand {
        let (mut limbs, filler) = self.limbs_to_shift(opcode, bits, value);
        for step in (0..=(limbs.len() - 1).ilog2()).map(|power| 1 << power) {
            self.effect(Op::new(Kind::Test, amount, Operand::Imm(64 * step)).sized(4));
            let pairs = moved(&limbs, step as usize, filler).into_iter().zip(limbs);
            limbs = pairs.map(|(moved, limb)| self.choose(Cond::NotEqual, false, moved, limb)).collect();
        }
        // The other way is by 64 less the amount, which takes two steps since the amount may be zero.
        let rest = self.alu(&XOR, 32, amount, Operand::Imm(-1));
        self.merge_limbs(opcode, (limbs, filler), |this, (own, limb), (other, next)| {
            let next = this.shift_by(other, 64, next, 1);
            [this.shift(own, 64, limb, amount), if next == ZERO { ZERO } else { this.shift(other, 64, next, rest) }]
        })
    }

    pub(super) fn compare_wide(&mut self, cond: IntCond, bits: u32, a: Operand, b: Operand) -> Cond {
        use IntCond::*;
        let [left, right] = [a, b].map(|value| self.limbs(value, bits, cond.is_signed()));
        let holds = match cond {
            Eq | Ne => {
                let differences = left.into_iter().zip(right).fold(ZERO, |all, (left, right)| {
                    let difference = self.bitwise(&XOR, left, right);
                    self.bitwise(&OR, all, difference)
                });
                return self.compare(cond, 64, differences, ZERO);
            }
            // The last subtraction's zero flag speaks of its own limb alone.
            Ugt | Ule | Sgt | Sle => return self.compare_wide(cond.swapped(), bits, b, a),
            Ult => Cond::Below,
            Uge => Cond::AboveOrEqual,
            Slt => Cond::Less,
            Sge => Cond::GreaterOrEqual,
        };
        self.effect(Op::new(Kind::Compare, left[0], right[0]));
        for (&left, &right) in left.iter().zip(&right).skip(1) {
            self.general(Op::new(Kind::Alu(&SBB), left, right).kept(), 64);
        }
        holds
    }
}

fn moved(limbs: &[Operand], distance: usize, filler: Operand) -> Operands {
    (distance..distance + limbs.len()).map(|index| limbs.get(index).copied().unwrap_or(filler)).collect()
}
