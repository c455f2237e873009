//! Formulas that algebra would simplify and floating-point arithmetic must not, on the numbers that show it.

use super::Arms;
use super::body::Body;
use super::places::Place;
use super::world::float_constant;
use crate::testing::Features;
use crate::{Detail, Flags, FloatCond, InstData, Opcode, Type, Value};

/// In postfix notation. `x`, `y` and `z` are floats, and `w` is another that equals `x`. `n` is a large integer, `c`
/// a constant with an inexact reciprocal, and `~` any comparison.
#[rustfmt::skip]
const FORMULAS: &[&str] = &[
    // Zeroes have signs, and not every value is finite.
    "x 0 +", "x -0 -", "0 x -", "x 0 *", "0 x /", "x x -", "x x /", "x neg x +", "x w - neg",
    // Each operation rounds.
    "x y + z +", "x y z + +", "x y * z *", "x y z * *", "x c + c +", "x c * c *", "x y + y -", "x y * y /", "x y / y *",
    "x y * x z * +", "x y z + *", "x c /", "x y / z /", "x y * z +", "x y * z -", "x y z fma",
    "x x * sqrt", "x sqrt x sqrt *", "x sqrt y sqrt *",
    // A NaN is not ordered.
    "x x ==", "x x !=", "x x ~", "x y <", "x y < not", "x y ~ not", "x y - 0 ~", "x y < x y select", "x y > x y select",
    "x y ~ x y select", "x 0 < x neg x select", "x y == y x select",
    // Conversions lose something.
    "x resize resize", "x resize y resize * z resize + resize", "x int float", "n float int",
];
const PER_DRILL: usize = 12;
/// The length of each half of a table: first special values, and then ones that use all of their precision.
const HALF: usize = 8;
const INEXACT: [f64; HALF] = [0.1, -0.7, 1.0 / 3.0, 98_765.432_1, 1.9, -5.0 / 7.0, 3.3e-5, 47.3];

/// Shows some of the formulas on each row of a table.
pub fn drill(body: &mut Body, _: Arms) {
    let ty = body.dice.pick(&[Type::F32, Type::F64]);
    let (most, least) = if ty == Type::F32 { (f32::MAX.into(), 1e-45) } else { (f64::MAX, 5e-324) };
    let special = [0.0, -0.0, f64::NAN, f64::INFINITY, f64::NEG_INFINITY, most, least, -1.0];
    let table = body.world.floats(&format!("awkward.{ty}"), ty, &[special, INEXACT].concat());
    let rows = 2 * HALF as u64;
    let table = Place { is_writable: false, ..Place::behind(body.address(table), ty, rows) };
    let (range, first) = (body.every_index(rows), body.dice.below(FORMULAS.len()));
    body.repeat(&range, rows, |body, row, _| {
        // All come from the same half of the table.
        let y = 1 + body.dice.below(HALF - 1);
        let z = 1 + (y + body.dice.below(HALF - 2)) % (HALF - 1);
        let floats = [0, y, z, 0].map(|distance| {
            let index = body.op_int(Opcode::Xor, row, distance as i128);
            let element = body.element(table, index);
            body.load(element, ty, None)
        });
        for formula in FORMULAS.iter().cycle().skip(first).take(PER_DRILL) {
            // These promises allow some rewrites, but say nothing of rounding or of the sign of a zero.
            let promises = body.dice.pick(&[Flags::NNAN, Flags::NINF, Flags::NNAN | Flags::NINF]);
            let is_repeated = (formula.contains('0') || body.dice.one_in(8)) && body.has(Features::POISON);
            for flags in [Flags::empty()].into_iter().chain(is_repeated.then_some(promises)) {
                let mut evaluator = Evaluator { body, floats, row, flags, stack: Vec::new() };
                formula.split(' ').for_each(|word| evaluator.step(word));
                let value = evaluator.stack[0];
                body.observe(value);
            }
        }
    });
}

struct Evaluator<'a, 'b> {
    body: &'a mut Body<'b>,
    floats: [Value; 4],
    row: Value,
    flags: Flags,
    stack: Vec<Value>,
}

impl Evaluator<'_, '_> {
    fn step(&mut self, word: &str) {
        let ty = self.body.func.ty(self.floats[0]);
        let integer = Type::Int(ty.bits() as u32);
        let value = match word {
            "x" => self.floats[0],
            "y" => self.floats[1],
            "z" => self.floats[2],
            "w" => self.floats[3],
            "n" => {
                let row = self.body.convert(self.row, integer);
                self.body.op_int(Opcode::Mul, row, 0x9e37_79b9_7f4a_7c15)
            }
            "0" | "-0" | "c" => {
                let number = word.parse().unwrap_or_else(|_| self.body.dice.pick(&[3.0, 10.0, 7.0, 0.3]));
                self.body.func.constant(float_constant(ty, number))
            }
            "+" => self.arithmetic(Opcode::FAdd, 2),
            "-" => self.arithmetic(Opcode::FSub, 2),
            "*" => self.arithmetic(Opcode::FMul, 2),
            "/" => self.arithmetic(Opcode::FDiv, 2),
            "neg" => self.arithmetic(Opcode::FNeg, 1),
            "sqrt" => self.arithmetic(Opcode::Sqrt, 1),
            "fma" => self.arithmetic(Opcode::Fma, 3),
            "==" => self.compare(FloatCond::EQ),
            "!=" => self.compare(!FloatCond::EQ),
            "<" => self.compare(FloatCond::LT),
            ">" => self.compare(FloatCond::GT),
            "~" => {
                let [left, right] = self.operands();
                self.body.compare_floats(left, right)
            }
            "not" => {
                let [truth] = self.operands();
                self.body.op_int(Opcode::Xor, truth, 1)
            }
            "select" => {
                let [condition, if_true, if_false] = self.operands();
                self.body.select(condition, if_true, if_false)
            }
            "resize" if self.top_type() == Type::F32 => self.cast(Opcode::FpExt, Type::F64),
            "resize" => self.cast(Opcode::FpTrunc, Type::F32),
            "int" => self.cast(Opcode::FpToSi, integer),
            "float" => self.cast(Opcode::SiToFp, ty),
            _ => unreachable!("`{word}` is in no formula"),
        };
        self.stack.push(value);
    }

    fn top_type(&self) -> Type {
        self.body.func.ty(self.stack[self.stack.len() - 1])
    }

    fn operands<const N: usize>(&mut self) -> [Value; N] {
        self.stack.split_off(self.stack.len() - N).try_into().expect("so many were taken")
    }

    fn arithmetic(&mut self, opcode: Opcode, arity: usize) -> Value {
        let (ty, mut args) = (self.top_type(), self.stack.split_off(self.stack.len() - arity));
        if opcode.is_commutative() && self.body.dice.one_in(8) {
            args.reverse();
        }
        self.body.emit(InstData::new(opcode, ty, &args).with_flags(self.flags))
    }

    fn compare(&mut self, cond: FloatCond) -> Value {
        let args: [Value; 2] = self.operands();
        self.body.emit(InstData::new(Opcode::FCmp, Type::BOOL, &args).with_detail(Detail::FloatCond(cond)))
    }

    fn cast(&mut self, opcode: Opcode, ty: Type) -> Value {
        let args: [Value; 1] = self.operands();
        self.body.emit(InstData::new(opcode, ty, &args))
    }
}
