//! Known bits of integers of up to 64 bits: those sure to be clear, sure to be set, or copies of the sign.
//!
//! What is known about a value holds unless the value is poison.

use samovar_ir::{Block, Flags, Function, Inst, InstData, Opcode, SecondaryMap, Shape, Type, Value};

use super::range::would_lose_trap;
use super::{Patterns, Range, limits, low_mask};

/// What is known about the bits of one integer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bits {
    /// The bits that are clear.
    pub zeros: u64,
    /// The bits that are set.
    pub ones: u64,
    /// How many leading bits are equal, the sign included.
    pub signs: u32,
    /// The number of bits.
    pub width: u32,
}

impl Bits {
    fn new(width: u32, zeros: u64, ones: u64) -> Bits {
        let leading = |bits: u64| (bits << (64 - width)).leading_ones();
        let (zeros, ones) = (zeros & low_mask(width), ones & low_mask(width));
        Bits { zeros, ones, signs: leading(zeros).max(leading(ones)).max(1), width }
    }

    fn unknown(width: u32) -> Bits {
        Bits { zeros: 0, ones: 0, signs: 1, width }
    }

    fn at_most(width: u32, greatest: u64) -> Bits {
        Bits::new(width, !u64::MAX.unbounded_shr(greatest.leading_zeros()), 0)
    }

    fn with_signs(self, signs: u32) -> Bits {
        Bits { signs: self.signs.max(signs.min(self.width)), ..self }
    }

    fn with_zeros(self, zeros: u64) -> Bits {
        Bits::new(self.width, self.zeros | zeros & !self.ones, self.ones).with_signs(self.signs)
    }

    /// What holds for a value that is either of two.
    fn either(self, other: Bits) -> Bits {
        Bits::new(self.width, self.zeros & other.zeros, self.ones & other.ones).with_signs(self.signs.min(other.signs))
    }

    /// The bits that may be set.
    pub fn possible(self) -> u64 {
        !self.zeros & low_mask(self.width)
    }

    /// The value, if every bit is known.
    pub fn as_constant(self) -> Option<u64> {
        (self.possible() == self.ones).then_some(self.ones)
    }

    /// Whether the sign bit is clear.
    pub fn is_non_negative(self) -> bool {
        self.zeros >> (self.width - 1) == 1
    }

    /// A range that holds every value with these bits.
    pub fn range(self) -> Range {
        let unsigned = Range::between(self.width, (self.ones.into(), self.possible().max(self.ones).into()));
        let signed = Range::between(self.width, limits(self.width - self.signs + 1, true));
        unsigned.intersection(signed).unwrap_or(unsigned)
    }

    /// `zeros` and `ones`, each with its top bit repeated up to 64 bits.
    fn sign_extended(self) -> [i64; 2] {
        [self.zeros, self.ones].map(|bits| (bits << (64 - self.width)) as i64 >> (64 - self.width))
    }

    fn plus(self, other: Bits, carry: u64) -> Bits {
        let greatest = (!self.zeros).wrapping_add(!other.zeros).wrapping_add(carry);
        let least = self.ones.wrapping_add(other.ones).wrapping_add(carry);
        let known_carries = !(greatest ^ self.zeros ^ other.zeros) | (least ^ self.ones ^ other.ones);
        let known = (self.zeros | self.ones) & (other.zeros | other.ones) & known_carries;
        Bits::new(self.width, !least & known, least & known).with_signs(self.signs.min(other.signs) - 1)
    }

    fn shifted(self, opcode: Opcode, by: u32) -> Bits {
        let Bits { zeros, ones, signs, width } = self;
        match opcode {
            Opcode::Shl => {
                Bits::new(width, zeros << by | low_mask(by), ones << by).with_signs(signs.saturating_sub(by))
            }
            Opcode::LShr => Bits::new(width, zeros >> by | !low_mask(width - by), ones >> by),
            _ => {
                let [zeros, ones] = self.sign_extended().map(|bits| (bits >> by) as u64);
                Bits::new(width, zeros, ones).with_signs(signs + by)
            }
        }
    }

    fn binary(self, opcode: Opcode, right: Bits, flags: Flags) -> Bits {
        use Opcode::*;
        let (width, signs) = (self.width, self.signs.min(right.signs));
        let amount = right.as_constant().filter(|&by| by < width.into());
        let bits = match (opcode, amount) {
            (And, _) => Bits::new(width, self.zeros | right.zeros, self.ones & right.ones).with_signs(signs),
            (Or, _) => Bits::new(width, self.zeros & right.zeros, self.ones | right.ones).with_signs(signs),
            (Xor, _) => {
                let (known, ones) = ((self.zeros | self.ones) & (right.zeros | right.ones), self.ones ^ right.ones);
                Bits::new(width, known & !ones, known & ones).with_signs(signs)
            }
            (Add, _) => self.plus(right, 0),
            (Sub, _) => self.plus(Bits { zeros: right.ones, ones: right.zeros, ..right }, 1),
            (Mul, _) => {
                let trailing = (self.zeros.trailing_ones() + right.zeros.trailing_ones()).min(width);
                Bits::at_most(width, self.possible().saturating_mul(right.possible())).with_zeros(low_mask(trailing))
            }
            (Shl | LShr | AShr, Some(by)) => self.shifted(opcode, by as u32),
            (Shl, None) => Bits::new(width, low_mask(self.zeros.trailing_ones()), 0),
            _ if would_lose_trap(opcode, (0, self.possible().into()), (right.ones.into(), right.possible().into())) => {
                Bits::unknown(width)
            }
            (LShr | UDiv, _) => {
                Bits::at_most(width, self.possible() / if opcode == UDiv { right.ones.max(1) } else { 1 })
            }
            (URem, _) => Bits::at_most(width, self.possible().min(right.possible().saturating_sub(1))),
            (UMin, _) => Bits::at_most(width, self.possible().min(right.possible())),
            (UMax | SMin, _) => self.either(right),
            (SMax, _) if self.is_non_negative() || right.is_non_negative() => {
                self.either(right).with_zeros(1 << (width - 1))
            }
            (SMax, _) => self.either(right),
            (AShr | SRem, _) => Bits::unknown(width).with_signs(self.signs),
            _ => Bits::unknown(width),
        };
        let keeps_sign = matches!(opcode, Add | Mul | Shl) && flags.contains(Flags::NSW);
        if keeps_sign && self.is_non_negative() && right.is_non_negative() {
            bits.with_zeros(1 << (width - 1))
        } else {
            bits
        }
    }
}

/// The known bits of a function's values, filled in by visiting definitions before their uses.
#[derive(Clone, Debug, Default)]
pub struct KnownBits(SecondaryMap<Value, Option<Bits>>);

impl KnownBits {
    /// What is known so far about `value`, if it is an integer of up to 64 bits.
    pub fn of(&self, func: &Function, value: Value) -> Option<Bits> {
        let Type::Int(width @ ..=64) = func.ty(value) else { return None };
        let constant = || func.unsigned(value).map(|bits| Bits::new(width, !bits as u64, bits as u64));
        self.0[value].or_else(constant).or(Some(Bits::unknown(width)))
    }

    /// Derives the bits of the parameters of `block` from those of their arguments.
    pub fn learn_params(&mut self, func: &Function, block: Block) {
        for (index, &param) in func.params(block).iter().enumerate() {
            let mut args = func.incoming(block, index).map(|arg| self.of(func, arg));
            self.0[param] =
                args.next().flatten().and_then(|first| args.try_fold(first, |all, arg| Some(all.either(arg?))));
        }
    }

    /// Derives the bits of the result of `inst` from those of its operands.
    pub fn learn(&mut self, func: &Function, inst: Inst) -> Option<Bits> {
        let Type::Int(width @ ..=64) = func[inst].ty else { return None };
        let bits = self.derive(func, &func[inst], width)?;
        self.0[func.result(inst)] = Some(bits);
        Some(bits)
    }

    fn derive(&self, func: &Function, data: &InstData, width: u32) -> Option<Bits> {
        use Opcode::*;
        let operand = |index: usize| self.of(func, data.args[index]);
        Some(match data.opcode {
            opcode if opcode.shape() == Shape::IntBinary => operand(0)?.binary(opcode, operand(1)?, data.flags),
            ZExt => operand(0).map(|bits| Bits::new(width, !bits.possible(), bits.ones))?,
            SExt => {
                let bits = operand(0)?;
                let [zeros, ones] = bits.sign_extended();
                Bits::new(width, zeros as u64, ones as u64).with_signs(bits.signs + width - bits.width)
            }
            Trunc => {
                let bits = operand(0)?;
                Bits::new(width, bits.zeros, bits.ones).with_signs(bits.signs.saturating_sub(bits.width - width))
            }
            Select => operand(1)?.either(operand(2)?),
            Load if data.access()?.range.is_none() => return None,
            Load | Ctpop | Ctlz | Cttz | Abs => {
                let range = Range::of_result(func, data, width, |_| Range::full(width));
                Bits::at_most(width, range.bounds(false).1 as u64)
            }
            _ => return None,
        })
    }
}

#[cfg(test)]
mod tests {
    use samovar_ir::{Constant, fold};

    use super::*;

    const WIDTH: u32 = 3;

    fn allows(bits: Bits, value: u64) -> bool {
        let exact = Bits::new(WIDTH, !value, value);
        value & bits.zeros == 0 && value & bits.ones == bits.ones && exact.signs >= bits.signs
    }

    /// Every state of knowledge, with each value that it allows.
    fn every_case() -> Vec<(Bits, u64)> {
        let masks = (0..8).flat_map(|zeros| (0..8).map(move |ones| Bits::new(WIDTH, zeros, ones)));
        let states = masks.flat_map(|bits| (bits.signs..=WIDTH).map(move |signs| bits.with_signs(signs)));
        states
            .flat_map(|bits| (0..8).map(move |value| (bits, value)))
            .filter(|&(bits, value)| allows(bits, value))
            .collect()
    }

    #[test]
    fn an_operation_has_the_bits_that_are_known() {
        let (cases, ty) = (every_case(), Type::Int(WIDTH));
        assert!(cases.iter().all(|&(bits, value)| bits.range().contains(value)));
        for &opcode in Opcode::ALL.iter().filter(|opcode| opcode.shape() == Shape::IntBinary) {
            for flags in [Flags::empty(), Flags::NSW] {
                let data = InstData::new(opcode, ty, &[]).with_flags(flags);
                for (&(left, x), &(right, y)) in cases.iter().flat_map(|a| cases.iter().map(move |b| (a, b))) {
                    let result = fold::evaluate(&data, &[x, y].map(|value| Constant::int(ty, value.into())));
                    let Some(result) = result.and_then(|result| result.unsigned()) else { continue };
                    assert!(allows(left.binary(opcode, right, flags), result as u64), "{opcode:?} {left:?} {right:?}");
                }
            }
        }
    }
}
