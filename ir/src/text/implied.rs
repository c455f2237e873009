//! What the text may leave out. The printer and the parser both ask here, so that they agree.
//!
//! Stored text depends on these answers: changing one needs a new format version.

use crate::{Align, Detail, InstData, Linkage, Opcode, Shape, Type};

/// The types of an instruction's first operands, where the text states them.
pub type Known = [Option<Type>; 3];

/// The type of a constant that is written without one as operand `index`, in a function that `returns` a type.
pub fn operand_type(data: &InstData, index: usize, known: Known, returns: Type) -> Option<Type> {
    use Opcode::*;
    let ty = data.ty;
    let member = |index: u32| ty.member(index.into()).map(|(member, _)| member);
    match (data.opcode, index) {
        (opcode, _) if is_uniform(opcode) => Some(ty),
        (opcode, _) if opcode.shape() == Shape::Overflow => member(0),
        (ICmp | FCmp | Shuffle, _) => known[0].or(known[1]),
        (Select, 1..) | (Offset | InsertLane | Insert, 0) | (AtomicRmw, 1) => Some(ty),
        (Offset, 1) => Some(ty.with_lane(Type::I64)),
        (InsertLane, 1) => Some(ty.lane()),
        (Insert, 1) => {
            if let Detail::Member(index) = data.detail {
                member(index)
            } else {
                None
            }
        }
        (CmpXchg, 1..) => member(0),
        (MemSet, 1) => Some(Type::I8),
        (Alloca, 0) | (ExtractLane, 1) | (InsertLane | MemCopy | MemMove | MemSet, 2) => Some(Type::I64),
        (Return, 0) => Some(returns),
        (Resume, 0) => Some(Type::exception()),
        _ => None,
    }
}

/// The type of a result that is written without one.
pub fn result_type(data: &InstData, [first, second, third]: Known) -> Option<Type> {
    use Opcode::*;
    let pair = |value: Type, flag: Type| Type::structure(vec![value, flag], false);
    match (data.opcode, &data.detail) {
        (opcode, _) if is_uniform(opcode) => first.or(second).or(third),
        (opcode, _) if opcode.shape() == Shape::Overflow => {
            first.or(second).map(|ty| pair(ty, ty.with_lane(Type::BOOL)))
        }
        (opcode, _) if opcode.shape() == Shape::Reduce || opcode == ExtractLane => first.map(Type::lane),
        (ICmp | FCmp, _) => first.or(second).map(|ty| ty.with_lane(Type::BOOL)),
        (Select | AtomicRmw, _) => second.or(third),
        (CmpXchg, _) => second.or(third).map(|ty| pair(ty, Type::BOOL)),
        (Insert | InsertLane, _) => first,
        (Extract, &Detail::Member(index)) => Some(first?.member(index.into())?.0),
        (Shuffle, Detail::Mask(mask)) => first.or(second).map(|ty| Type::vector(ty.lane(), mask.len() as u32)),
        (Offset, _) => first.or(Some(Type::PTR)),
        (ThreadLocal | Alloca | StackSave, _) => Some(Type::PTR),
        (TypeId, _) => Some(Type::I32),
        _ => None,
    }
}

/// Whether the operands and the result all have one type.
fn is_uniform(opcode: Opcode) -> bool {
    use Shape::*;
    opcode == Opcode::Freeze
        || matches!(opcode.shape(), IntUnary | IntBinary | IntTernary | FloatUnary | FloatBinary | FloatTernary)
}

/// The alignment of an access, given the type of the second operand.
pub fn access_align(data: &InstData, second: Option<Type>) -> Align {
    match (data.opcode, second) {
        (Opcode::Load, _) => data.ty.align(),
        (Opcode::Store | Opcode::AtomicRmw | Opcode::CmpXchg, Some(stored)) => stored.align(),
        (Opcode::Alloca, _) => Align::new(16),
        _ => Align::BYTE,
    }
}

/// The alignment of a slot or symbol of `size` bytes.
pub fn object_align(size: u64) -> Align {
    Align::new(size.min(16))
}

/// The linkage of a symbol.
pub fn linkage(is_defined: bool) -> Linkage {
    if is_defined { Linkage::Strong } else { Linkage::Import }
}

/// The priority of a constructor or destructor.
pub const PRIORITY: u32 = 65535;
