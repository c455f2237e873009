//! Random types and constants.

use samovar_ir::testing::Dice;
use samovar_ir::{Constant, FloatKind, InstData, Opcode, Type, fold};

pub fn int_type(dice: &mut Dice) -> Type {
    Type::Int(match dice.below(16) {
        0..10 => dice.pick(&[1, 8, 16, 32, 32, 64, 64]),
        10..12 => 128,
        12..14 => 1 + dice.below(64) as u32,
        14 => 65 + dice.below(64) as u32,
        _ => dice.pick(&[24, 48, 96, 160, 192, 256]),
    })
}

pub fn float_type(dice: &mut Dice) -> Type {
    use FloatKind::*;
    Type::Float(if dice.one_in(40) { dice.pick(&[F16, F128]) } else { dice.pick(&[F32, F32, F64, F64, F80]) })
}

pub fn vector_of(dice: &mut Dice, lane: Type) -> Type {
    let filling = (128 / lane.bits() as u32).clamp(2, 16);
    let lanes = dice.pick(&[1, 2, 2, 3, 4, 4, 5, 8, filling, filling, filling, 2 * filling]);
    Type::vector(lane, if lane.bits() > 64 { lanes.min(3) } else { lanes })
}

/// A value of `ty`, often one at the edge of some range.
pub fn constant(dice: &mut Dice, ty: Type) -> Constant {
    match ty {
        Type::Int(bits @ ..=120) if !dice.one_in(3) => Constant::int(ty, dice.integer(bits.max(2))),
        Type::Int(_) if dice.one_in(2) => Constant::int(ty, dice.integer(127)),
        Type::Int(bits) => {
            let bytes: Vec<u8> = (0..bits.div_ceil(8)).map(|_| dice.roll() as u8).collect();
            let whole = fold::from_bytes(&bytes, Type::Int(bits.next_multiple_of(8))).unwrap();
            if whole.ty() == ty { whole } else { convert(Opcode::Trunc, whole, ty) }
        }
        Type::Ptr(_) => Constant::Bits(ty, dice.integer(64) as u64 as u128),
        Type::Float(_) => {
            let value = if dice.one_in(4) { dice.integer(66) as f64 } else { dice.float() };
            let opcode = if ty.bits() > 64 { Opcode::FpExt } else { Opcode::FpTrunc };
            match ty {
                Type::F32 => Constant::Bits(ty, (value as f32).to_bits().into()),
                Type::F64 => Constant::Bits(ty, value.to_bits().into()),
                _ => convert(opcode, Constant::Bits(Type::F64, value.max(-1e300).to_bits().into()), ty),
            }
        }
        Type::Vector(lane, lanes) if dice.one_in(4) => Constant::splat(constant(dice, *lane), lanes),
        _ => Constant::members(ty, (0..ty.member_count()).map(|at| constant(dice, ty.member(at).unwrap().0)).collect()),
    }
}

fn convert(opcode: Opcode, value: Constant, ty: Type) -> Constant {
    fold::evaluate(&InstData::new(opcode, ty, &[]), &[value]).unwrap()
}

/// Appends the bytes of `value` at a multiple of 16, and gives their offset.
pub fn append(bytes: &mut Vec<u8>, value: &Constant) -> usize {
    let offset = bytes.len();
    bytes.extend(fold::to_bytes(value).unwrap());
    bytes.resize(bytes.len().next_multiple_of(16), 0);
    offset
}
