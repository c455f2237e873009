//! Division by a loop's invariant: one division in front of the loop finds a reciprocal, and the loop multiplies.
//!
//! With `m = (2⁶⁴ - 1) / d`, the high word of `m * n` is `n / d` or one less. For numbers of up to 32 bits, that of
//! `m * (n + 1)` is exact.

use rustc_hash::FxHashMap;
use samovar_ir::{Block, Builder, Editor, Inst, IntCond, Opcode, Type, Value};

use super::divisors::is_slow_division;
use super::gains::DIVISION;
use super::{entry_count, least_gain};
use crate::{Changed, Context};

/// Replaces the hot divisions that run many times for each value of their divisor.
pub fn invert_divisors(func: &mut Editor, cx: &mut Context) -> Changed {
    let divisions: Vec<Inst> = func.all_insts().filter(|&inst| is_slow_division(func, inst)).collect();
    if divisions.is_empty() {
        return Changed::No;
    }
    let (loops, dominators, least_gain) = (func.loops(), func.dominators(), least_gain(func, cx.limits));
    let mut reciprocals: FxHashMap<(Value, bool, Block), Reciprocal> = FxHashMap::default();
    for inst in divisions {
        let (block, divisor) = (func.block_of(inst), func[inst].args[1]);
        let is_invariant = |&lp: &_| func.def_block(divisor).is_some_and(|home| !loops.contains(lp, home));
        let Some(lp) = loops.around(block).take_while(is_invariant).last() else { continue };
        let Some(before) = dominators.parent(loops.header(lp)) else { continue };
        let (count, inversions) =
            (func.count(block).value, func.count(before).value.max(entry_count(func, &loops, lp)));
        let pays = count * DIVISION > least_gain && count >= inversions * cx.limits.reciprocal_uses;
        if pays && matches!(func.ty(divisor), Type::Int(2..=64)) {
            cx.applied(func, block, format_args!("multiplied by the reciprocal of an invariant divisor"));
            let is_signed = matches!(func[inst].opcode, Opcode::SDiv | Opcode::SRem);
            let reciprocal = reciprocals
                .entry((divisor, is_signed, before))
                .or_insert_with(|| Reciprocal::build(&mut func.at_end(before), divisor, is_signed));
            reciprocal.replace(func, inst);
        }
    }
    (!reciprocals.is_empty()).into()
}

struct Reciprocal {
    /// The divisor's magnitude.
    magnitude: Value,
    /// For a signed division, all ones if the divisor is negative and otherwise zero.
    sign: Option<Value>,
    factor: Value,
}

impl Reciprocal {
    /// The divisor may be zero or poison here, as long as the loop then does not divide.
    fn build(at: &mut Builder, divisor: Value, is_signed: bool) -> Reciprocal {
        let frozen = at.op(Opcode::Freeze, &[divisor]);
        let (magnitude, sign) = take_sign(at, frozen, is_signed);
        let wide = at.resize(Opcode::ZExt, magnitude, Type::I64);
        let (most, positive) = (at.int(Type::I64, -1), at.op_int(Opcode::UMax, wide, 1));
        Reciprocal { magnitude, sign, factor: at.op(Opcode::UDiv, &[most, positive]) }
    }

    fn replace(&self, func: &mut Editor, division: Inst) {
        let (opcode, dividend) = (func[division].opcode, func[division].args[0]);
        let mut at = func.before(division);
        let frozen = at.op(Opcode::Freeze, &[dividend]);
        let (magnitude, sign) = take_sign(&mut at, frozen, self.sign.is_some());
        let (quotient, remainder) = self.divide(&mut at, magnitude);
        let result = match (opcode, sign.zip(self.sign)) {
            (Opcode::SDiv, Some(signs)) => {
                let sign = at.op(Opcode::Xor, &<[Value; 2]>::from(signs));
                apply_sign(&mut at, quotient, sign)
            }
            (_, Some((sign, _))) => apply_sign(&mut at, remainder, sign),
            (Opcode::UDiv, None) => quotient,
            (_, None) => remainder,
        };
        func.replace(division, result);
    }

    /// The quotient and remainder of magnitudes.
    fn divide(&self, at: &mut Builder, dividend: Value) -> (Value, Value) {
        let (ty, double) = (at.ty(dividend), Type::Int(128));
        let (is_narrow, mut wide) = (ty.bits() <= 32, at.resize(Opcode::ZExt, dividend, Type::I64));
        if is_narrow {
            wide = at.op_int(Opcode::Add, wide, 1);
        }
        let factors = [wide, self.factor].map(|factor| at.cast(Opcode::ZExt, factor, double));
        let product = at.op(Opcode::Mul, &factors);
        let high = at.op_int(Opcode::LShr, product, 64);
        let quotient = at.cast(Opcode::Trunc, high, ty);
        let multiple = at.op(Opcode::Mul, &[quotient, self.magnitude]);
        let remainder = at.op(Opcode::Sub, &[dividend, multiple]);
        if is_narrow {
            return (quotient, remainder);
        }
        let is_short = at.icmp(IntCond::Uge, remainder, self.magnitude);
        let (carry, reduced) = (at.cast(Opcode::ZExt, is_short, ty), at.op(Opcode::Sub, &[remainder, self.magnitude]));
        // A difference that wrapped is the larger. A minimum, unlike a select, never becomes a branch.
        (at.op(Opcode::Add, &[quotient, carry]), at.op(Opcode::UMin, &[remainder, reduced]))
    }
}

/// The magnitude of `value`, and its sign in every bit if it has one.
fn take_sign(at: &mut Builder, value: Value, is_signed: bool) -> (Value, Option<Value>) {
    let top = i128::from(at.ty(value).bits() - 1);
    let sign = is_signed.then(|| at.op_int(Opcode::AShr, value, top));
    (if is_signed { at.op(Opcode::Abs, &[value]) } else { value }, sign)
}

fn apply_sign(at: &mut Builder, magnitude: Value, sign: Value) -> Value {
    let flipped = at.op(Opcode::Xor, &[magnitude, sign]);
    at.op(Opcode::Sub, &[flipped, sign])
}
