//! Simplifies one instruction to a constant, or to a value that already exists. It adds no instruction.

use samovar_ir::{
    Constant, Detail, Editor, Flags, FnFlags, Function, Inst, InstData, IntCond, Opcode, Shape, Type, Value, fold,
};
use smallvec::SmallVec;

use crate::analysis::{Patterns, Relation, is_well_defined};

/// How many `insert`s are looked through for one member.
const INSERT_DEPTH: usize = 32;

/// What an instruction comes to.
enum Simpler {
    Value(Value),
    /// An integer of the instruction's type.
    Int(i128),
    Constant(Constant),
}

/// A value that can [replace](Editor::replace) `inst`, if a look at its operands' definitions shows one.
///
/// The instruction must be reachable.
pub(crate) fn simplify(func: &mut Editor, inst: Inst) -> Option<Value> {
    let data = &func[inst];
    Some(match evaluate(func, data).map(Simpler::Constant).or_else(|| by_identity(func, data))? {
        Simpler::Value(value) => value,
        Simpler::Int(value) => func.int(data.ty, value),
        Simpler::Constant(constant) => func.constant(constant),
    })
}

/// Whether `data` computes with floats in a function that may change the rounding mode or read the status flags.
pub(super) fn is_strict_float(func: &Function, data: &InstData) -> bool {
    func.attrs.flags.contains(FnFlags::STRICTFP)
        && (data.ty.lane().is_float() || data.args.iter().any(|&arg| func.ty(arg).lane().is_float()))
}

fn evaluate(func: &Function, data: &InstData) -> Option<Constant> {
    if data.ty == Type::Void || data.args.iter().any(|&arg| func.as_constant(arg).is_none()) {
        return None;
    }
    let operands: SmallVec<[Constant; 3]> =
        data.args.iter().filter_map(|&arg| func.as_constant(arg).cloned()).collect();
    fold::evaluate(data, &operands).filter(|_| !is_strict_float(func, data))
}

fn by_identity(func: &Function, data: &InstData) -> Option<Simpler> {
    let same = |value| Some(Simpler::Value(value));
    match (data.opcode, &data.args[..]) {
        _ if data.is_note() => None,
        (Opcode::ICmp, &[left, right]) => compare(func, data, left, right),
        (Opcode::Select, &[condition, yes, no]) => select(func, condition, yes, no).map(Simpler::Value),
        (Opcode::Freeze, &[value]) if is_well_defined(func, value) => same(value),
        (Opcode::Freeze, &[value]) if func.is_undefined(value) => Some(Simpler::Constant(Constant::zero(data.ty))),
        (Opcode::Offset, &[base, index]) if func.signed(index) == Some(0) || data.detail == Detail::Scale(0) => {
            same(base)
        }
        (Opcode::Extract, &[aggregate]) => extract(func, aggregate, &data.detail),
        (Opcode::Insert, &[aggregate, member]) => {
            let source = func.made_by(member, Opcode::Extract)?;
            (source.args[0] == aggregate && source.detail == data.detail).then_some(Simpler::Value(aggregate))
        }
        (Opcode::ExtractLane, &[vector, index]) => extract_lane(func, vector, func.unsigned(index)?),
        (Opcode::FNeg | Opcode::Bswap | Opcode::Bitreverse, &[value]) => same(func.unary(value, data.opcode)?),
        (Opcode::Fshl, &[high, _, by]) if func.signed(by) == Some(0) => same(high),
        (Opcode::Fshr, &[_, low, by]) if func.signed(by) == Some(0) => same(low),
        (opcode, &[value]) if opcode.shape() == Shape::Cast => round_trip(func, data, value).map(Simpler::Value),
        (opcode, &[left, right]) if opcode.shape() == Shape::IntBinary => {
            let turned = || opcode.is_commutative().then(|| integer(func, data, right, left)).flatten();
            integer(func, data, left, right).or_else(turned)
        }
        (opcode, &[left, right]) if opcode.shape() == Shape::FloatBinary && !is_strict_float(func, data) => {
            is_float_identity(data, func.as_constant(right)?).then_some(Simpler::Value(left))
        }
        _ => None,
    }
}

fn integer(func: &Function, data: &InstData, left: Value, right: Value) -> Option<Simpler> {
    use Opcode::*;
    let (first, second) = (Some(Simpler::Value(left)), Some(Simpler::Value(right)));
    match (data.opcode, func.signed(left), func.signed(right)) {
        (Add | Sub | Or | Xor | Shl | LShr | AShr | UMax, _, Some(0)) => first,
        (UAddSat | SAddSat | USubSat | SSubSat, _, Some(0)) => first,
        (Mul | UDiv | SDiv, _, Some(1)) | (And | UMin, _, Some(-1)) => first,
        // Neither `0 / x` nor `x / x` is folded, so that a division by zero goes on trapping as it does natively.
        (Shl | LShr | AShr | USubSat, Some(0), _) | (AShr, Some(-1), _) => first,
        (Mul | And | UMin, _, Some(0)) | (Or | UMax, _, Some(-1)) => second,
        (URem | SRem, _, Some(1)) | (SRem, _, Some(-1)) => Some(Simpler::Int(0)),
        (And | Or | UMin | UMax | SMin | SMax, ..) if left == right => first,
        (Sub | Xor | USubSat | SSubSat, ..) if left == right => Some(Simpler::Int(0)),
        (And, ..) if func.complemented(left) == Some(right) => Some(Simpler::Int(0)),
        (Or | Xor | Add, ..) if func.complemented(left) == Some(right) => Some(Simpler::Int(-1)),
        _ => cancel(func, data, left, right).map(Simpler::Value),
    }
}

/// An operation that undoes, repeats or absorbs the one that made an operand.
fn cancel(func: &Function, outer: &InstData, left: Value, right: Value) -> Option<Value> {
    use Opcode::*;
    if let (Sub, Some((minuend, subtrahend))) = (outer.opcode, func.binary(right, Sub))
        && minuend == left
    {
        return Some(subtrahend);
    }
    let inner = func.producer(left)?;
    let &[a, b] = &inner.args[..] else { return None };
    let other = if b == right { Some(a) } else { (a == right && inner.opcode.is_commutative()).then_some(b) }?;
    match (outer.opcode, inner.opcode) {
        (Add, Sub) | (Sub, Add) | (Xor, Xor) => Some(other),
        (LShr, Shl) | (UDiv, Mul) if inner.flags.contains(Flags::NUW) => Some(other),
        (AShr, Shl) | (SDiv, Mul) if inner.flags.contains(Flags::NSW) => Some(other),
        (Shl, LShr | AShr) | (Mul, UDiv | SDiv) if inner.flags.contains(Flags::EXACT) => Some(other),
        (And, And) | (Or, Or) | (URem, URem) | (SRem, SRem) => Some(left),
        (UMin, UMin) | (UMax, UMax) | (SMin, SMin) | (SMax, SMax) => Some(left),
        (And, Or) | (Or, And) | (UMin, UMax) | (UMax, UMin) | (SMin, SMax) | (SMax, SMin) => Some(right),
        _ => None,
    }
}

fn is_float_identity(data: &InstData, right: &Constant) -> bool {
    let (one, negative_zero) = match data.ty {
        Type::F32 => (1f32.to_bits().into(), 1 << 31),
        Type::F64 => (1f64.to_bits().into(), 1 << 63),
        _ => return false,
    };
    let &Constant::Bits(_, bits) = right else { return false };
    match data.opcode {
        Opcode::FMul | Opcode::FDiv => bits == one,
        Opcode::FAdd => bits == negative_zero || bits == 0 && data.flags.contains(Flags::NSZ),
        Opcode::FSub => bits == 0,
        _ => false,
    }
}

fn compare(func: &Function, data: &InstData, left: Value, right: Value) -> Option<Simpler> {
    let Detail::IntCond(cond) = data.detail else { return None };
    let relation = match (func.ty(left), cond, func.signed(right)) {
        _ if left == right => IntCond::Eq,
        (Type::BOOL, IntCond::Ne, Some(0)) | (Type::BOOL, IntCond::Eq, Some(-1)) => return Some(Simpler::Value(left)),
        (_, _, Some(0)) => IntCond::Uge,
        (_, _, Some(-1)) => IntCond::Ule,
        _ => return None,
    };
    Relation::of(relation).decides(cond).map(|truth| Simpler::Int(truth.into()))
}

fn select(func: &Function, condition: Value, yes: Value, no: Value) -> Option<Value> {
    let yields_to = |arm, other| match func.as_constant(arm) {
        Some(Constant::Poison(_)) => true,
        Some(Constant::Undef(_)) => is_well_defined(func, other),
        _ => false,
    };
    if let Some(truth) = func.signed(condition) {
        return Some(if truth != 0 { yes } else { no });
    } else if yes == no || yields_to(no, yes) {
        return Some(yes);
    } else if yields_to(yes, no) {
        return Some(no);
    }
    let is = |arm, truth| arm == condition || func.ty(arm) == Type::BOOL && func.signed(arm) == Some(truth);
    if is(yes, -1) && is(no, 0) {
        return Some(condition);
    }
    // Equal pointers may still point into different objects.
    match func.comparison(condition).filter(|_| func.ty(yes).is_int())?.between(yes, no)? {
        IntCond::Eq => Some(no),
        IntCond::Ne => Some(yes),
        _ => None,
    }
}

fn round_trip(func: &Function, outer: &InstData, value: Value) -> Option<Value> {
    use Opcode::*;
    if outer.opcode == Bitcast && func.ty(value) == outer.ty {
        return Some(value);
    }
    let inner = func.producer(value).filter(|inner| inner.opcode.shape() == Shape::Cast)?;
    let is_lossless = match (outer.opcode, inner.opcode) {
        (Trunc, ZExt | SExt) | (Bitcast, Bitcast) => true,
        (FpTrunc, FpExt) => !is_strict_float(func, outer),
        (PtrToInt, IntToPtr) => inner.ty.bits() >= outer.ty.bits(),
        (ZExt, Trunc) => inner.flags.contains(Flags::NUW),
        (SExt, Trunc) => inner.flags.contains(Flags::NSW),
        _ => false,
    };
    (is_lossless && func.ty(inner.args[0]) == outer.ty).then_some(inner.args[0])
}

fn extract(func: &Function, mut aggregate: Value, member: &Detail) -> Option<Simpler> {
    for _ in 0..INSERT_DEPTH {
        let Some(insert) = func.made_by(aggregate, Opcode::Insert) else { break };
        if insert.detail == *member {
            return Some(Simpler::Value(insert.args[1]));
        }
        aggregate = insert.args[0];
    }
    let &Detail::Member(index) = member else { return None };
    func.as_constant(aggregate)?.member(index.into()).map(Simpler::Constant)
}

fn extract_lane(func: &Function, mut vector: Value, lane: u128) -> Option<Simpler> {
    for _ in 0..INSERT_DEPTH {
        let Some(insert) = func.made_by(vector, Opcode::InsertLane) else { break };
        if func.unsigned(insert.args[2])? == lane {
            return Some(Simpler::Value(insert.args[1]));
        }
        vector = insert.args[0];
    }
    func.as_constant(vector)?.member(lane.try_into().ok()?).map(Simpler::Constant)
}
