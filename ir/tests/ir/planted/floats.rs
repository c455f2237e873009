//! Rewrites that only fast-math flags allow. Each corrected twin asks for those flags.

use samovar_ir::Opcode::*;
use samovar_ir::{Constant, Detail, Editor, Flags, FloatCond, Inst, InstData, Opcode, Type, Value};

use super::{defined_by, with_opcode};

/// Gives the new value of an instruction that has these operands, if the rule fits it.
type Rule = fn(&mut Editor, Inst, &[Value]) -> Option<Value>;

macro_rules! rules {
    ($($name:ident: $opcode:ident, $needs:expr, $rule:expr;)*) => {
        planted! {
            assert_caught;
            $($name: Refines, |func, bug| rewrite(func, $opcode, if bug { Flags::empty() } else { $needs }, $rule);)*
        }
    };
}

rules! {
    zero_added: FAdd, Flags::NSZ, |func, _, args| (number(func, args[1])?.to_bits() == 0).then_some(args[0]);
    negation_as_subtraction: FSub, Flags::NSZ, |func, inst, args| {
        (number(func, args[0])?.to_bits() == 0).then(|| func.before(inst).op(FNeg, &args[1..]))
    };
    times_zero: FMul, Flags::NNAN | Flags::NSZ, |func, _, args| (number(func, args[1])? == 0.0).then_some(args[1]);
    finite_times_zero: FMul, Flags::NSZ, |func, inst, args| {
        (number(func, args[1])? == 0.0 && func[inst].flags.contains(Flags::NNAN)).then_some(args[1])
    };
    minus_itself: FSub, Flags::NNAN, |func, _, args| (args[0] == args[1]).then(|| like(func, args[0], 0.0));
    over_itself: FDiv, Flags::NNAN, |func, _, args| (args[0] == args[1]).then(|| like(func, args[0], 1.0));
    negated_difference: FNeg, Flags::NSZ, |func, inst, args| {
        let [x, y] = operands(func, args[0], FSub)?;
        Some(func.before(inst).op(FSub, &[y, x]))
    };
    sum_regrouped: FAdd, Flags::REASSOC, regroup;
    product_regrouped: FMul, Flags::REASSOC, regroup;
    constants_gathered: FAdd, Flags::REASSOC, |func, inst, args| {
        let [_, inner] = operands(func, args[0], FAdd)?;
        number(func, inner).and(number(func, args[1])).and_then(|_| regroup(func, inst, args))
    };
    addition_undone: FSub, Flags::REASSOC, |func, _, args| {
        operands(func, args[0], FAdd).filter(|&[_, y]| y == args[1]).map(|[x, _]| x)
    };
    factor_extracted: FAdd, Flags::REASSOC, |func, inst, args| {
        let ([x, y], [other, z]) = (operands(func, args[0], FMul)?, operands(func, args[1], FMul)?);
        let sum = (x == other).then(|| func.before(inst).op(FAdd, &[y, z]))?;
        Some(func.before(inst).op(FMul, &[x, sum]))
    };
    times_reciprocal: FDiv, Flags::ARCP, |func, inst, args| {
        let reciprocal = like(func, args[1], 1.0 / number(func, args[1]).filter(|divisor| divisor.is_normal())?);
        Some(func.before(inst).op(FMul, &[args[0], reciprocal]))
    };
    fused: FAdd, Flags::CONTRACT, |func, inst, args| {
        let [x, y] = operands(func, args[0], FMul)?;
        Some(func.before(inst).op(Fma, &[x, y, args[1]]))
    };
    unfused: Fma, Flags::REASSOC, |func, inst, args| {
        let product = func.before(inst).op(FMul, &args[..2]);
        Some(func.before(inst).op(FAdd, &[product, args[2]]))
    };
    root_of_square: Sqrt, Flags::REASSOC, |func, inst, args| {
        let [x, y] = operands(func, args[0], FMul)?;
        (x == y).then(|| func.before(inst).op(FAbs, &[x]))
    };
    equal_to_itself: FCmp, Flags::NNAN, |func, inst, args| {
        (func[inst].detail == Detail::FloatCond(FloatCond::EQ) && args[0] == args[1]).then(|| func.int(func[inst].ty, 1))
    };
    not_less_is_at_least: Xor, Flags::NNAN, |func, inst, args| {
        let compared = less_than(func, args[0]).filter(|_| super::constant(func, args[1]) == Some(-1))?;
        let at_least = Detail::FloatCond(FloatCond::GT | FloatCond::EQ);
        Some(func.before(inst).add(InstData::new(FCmp, Type::BOOL, &compared).with_detail(at_least)))
    };
    select_as_minimum: Select, Flags::NNAN | Flags::NSZ, |func, inst, args| {
        (less_than(func, args[0])? == args[1..]).then(|| func.before(inst).op(MinNum, &args[1..]))
    };
    select_as_magnitude: Select, Flags::NNAN | Flags::NSZ, |func, inst, args| {
        let [x, zero] = less_than(func, args[0])?;
        let fits = number(func, zero)? == 0.0 && operands(func, args[1], FNeg)? == [x] && args[2] == x;
        fits.then(|| func.before(inst).op(FAbs, &[x]))
    };
    narrowing_undone: FpExt, Flags::CONTRACT, |func, inst, args| undo(func, inst, args[0], FpTrunc);
    rounding_to_integer_undone: SiToFp, Flags::AFN, |func, inst, args| undo(func, inst, args[0], FpToSi);
    rounding_to_float_undone: FpToSi, Flags::AFN, |func, inst, args| undo(func, inst, args[0], SiToFp);
    conversions_as_truncation: SiToFp, Flags::NSZ, |func, inst, args| {
        undo(func, inst, args[0], FpToSi).map(|x| func.before(inst).op(FTrunc, &[x]))
    };
}

fn rewrite(func: &mut Editor, opcode: Opcode, needs: Flags, rule: Rule) {
    for inst in with_opcode(func, opcode) {
        let data = func[inst].clone();
        if data.flags.contains(needs)
            && data.ty.lanes().is_none()
            && let Some(value) = rule(func, inst, &data.args)
        {
            func.replace(inst, value);
        }
    }
}

fn number(func: &Editor, value: Value) -> Option<f64> {
    match *func.as_constant(value)? {
        Constant::Bits(Type::F32, bits) => Some(f32::from_bits(bits as u32).into()),
        Constant::Bits(Type::F64, bits) => Some(f64::from_bits(bits as u64)),
        _ => None,
    }
}

/// A constant of the type of `value`.
fn like(func: &mut Editor, value: Value, number: f64) -> Value {
    let ty = func.ty(value);
    func.int(ty, if ty == Type::F32 { (number as f32).to_bits().into() } else { number.to_bits().into() })
}

fn operands<const N: usize>(func: &Editor, value: Value, opcode: Opcode) -> Option<[Value; N]> {
    func[defined_by(func, value, opcode)?].args[..].try_into().ok()
}

fn less_than(func: &Editor, value: Value) -> Option<[Value; 2]> {
    operands(func, value, FCmp)
        .filter(|_| func[func.as_inst(value).unwrap()].detail == Detail::FloatCond(FloatCond::LT))
}

fn regroup(func: &mut Editor, inst: Inst, args: &[Value]) -> Option<Value> {
    let opcode = func[inst].opcode;
    let [x, y] = operands(func, args[0], opcode)?;
    let right = func.before(inst).op(opcode, &[y, args[1]]);
    Some(func.before(inst).op(opcode, &[x, right]))
}

/// What `value` was converted from by `opcode`, if that has the type of `inst`.
fn undo(func: &Editor, inst: Inst, value: Value, opcode: Opcode) -> Option<Value> {
    operands(func, value, opcode).map(|[x]| x).filter(|&x| func.ty(x) == func[inst].ty)
}
