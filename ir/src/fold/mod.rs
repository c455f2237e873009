//! Constant folding, and the arithmetic that it shares with the interpreter.
//!
//! A folded result can always replace its instruction: it is what the code would compute on x86-64, or a refinement
//! of it where an operand is `undef` or poison. When that cannot be promised the answer is `None`, as it is for
//! values of more than 4096 bytes or parts.

pub(crate) mod bytes;
mod choices;
mod datum;
pub(crate) mod float;
pub(crate) mod int;
mod op;
mod undef;

use smallvec::SmallVec;

pub use self::bytes::Byte;
pub use self::choices::Choice;
pub(crate) use self::choices::Choices;
pub(crate) use self::datum::is_within;
pub use self::datum::{Datum, WideBits};
pub(crate) use self::op::{Op, Undefined, each_lane};
use crate::{Constant, Data, Detail, Flags, InstData, IntCond, Opcode, Relocation, Symbol, Type};

const SIZE_LIMIT: u64 = 4096;

/// The result of `inst` for these operands.
///
/// `None` if the instruction touches memory or has undefined behaviour, if the result is not a constant, or if it
/// could differ from what the hardware gives, as the sign and payload of a NaN could.
pub fn evaluate(inst: &InstData, args: &[Constant]) -> Option<Constant> {
    match (inst.opcode, &inst.detail, args) {
        (Opcode::Extract, &Detail::Member(index), [aggregate]) => return aggregate.member(index.into()),
        (Opcode::ICmp, &Detail::IntCond(cond), &[Constant::Address(a, left), Constant::Address(b, right)]) => {
            return compare_offsets(cond, left, right).filter(|_| a == b);
        }
        (opcode, ..) if !Op::is_arithmetic(opcode) || opcode == Opcode::SpaceCast => return None,
        _ => {}
    }
    let mut op = Op::of(inst, args.first()?.ty());
    if args.iter().any(has_address) {
        (op.opcode == Opcode::Offset || Op::only_moves(op.opcode)).then_some(())?;
        // Whether an address wraps is not known here, and an address refines poison.
        op.flags = Flags::empty();
    }
    let mut operands = args.iter().map(to_datum).collect::<Option<SmallVec<[Datum; 3]>>>()?;
    let mut choices = Choices::new(0);
    let mut result = op.apply(&operands, &mut choices).ok()?;
    if choices.made.contains(Choice::UNDEF) {
        // The mask allows values that cannot occur, so settle on one that can: that for operands of zero.
        for (operand, arg) in operands.iter_mut().zip(args) {
            *operand = operand.map_scalars(arg.ty(), &mut without_undef);
        }
        result = op.apply(&operands, &mut choices).ok()?;
    }
    (!choices.made.contains(Choice::FLOAT)).then(|| to_constant(&result, inst.ty))
}

/// What a load of type `ty` gives, `offset` bytes into a variable of `size` bytes that still holds `data`.
pub fn load(data: &Data, size: u64, offset: u64, ty: Type) -> Option<Constant> {
    if !is_within(ty, SIZE_LIMIT) || offset.checked_add(ty.store_size())? > size {
        return None;
    }
    let resolve = |relocation: &Relocation| {
        (relocation.size == 8 && relocation.minus.is_none()).then(|| symbolic(relocation.target, relocation.addend))
    };
    from_image(&bytes::read_data(data, offset, ty.store_size(), resolve)?, ty)
}

/// What a load of type `ty` gives, `offset` bytes into a place where `stored` was just stored.
pub fn reinterpret(stored: &Constant, offset: u64, ty: Type) -> Option<Constant> {
    from_image(to_image(stored)?.get(usize::try_from(offset).ok()?..)?, ty)
}

/// The bytes that storing `constant` writes, with zeroes for `undef`, poison and padding. `None` for an address.
pub fn to_bytes(constant: &Constant) -> Option<Vec<u8>> {
    to_image(constant)?.iter().map(|byte| (byte.origin == 0).then_some(byte.bits)).collect()
}

/// What a load of type `ty` gives from the start of `bytes`.
pub fn from_bytes(bytes: &[u8], ty: Type) -> Option<Constant> {
    from_image(&bytes.iter().take(SIZE_LIMIT as usize).copied().map(Byte::new).collect::<Vec<_>>(), ty)
}

/// Compares two addresses in one symbol. Symbols lie below 2⁴⁷, so small positive offsets never wrap.
fn compare_offsets(cond: IntCond, left: i64, right: i64) -> Option<Constant> {
    let cannot_wrap = [left, right].iter().all(|offset| (0..1 << 62).contains(offset));
    let is_known = cannot_wrap || left == right || matches!(cond, IntCond::Eq | IntCond::Ne);
    is_known.then(|| Constant::bool(int::compare(cond, 64, &i128::from(left as u64), &i128::from(right as u64))))
}

fn has_address(constant: &Constant) -> bool {
    match constant {
        Constant::Members(_, members) => members.iter().any(has_address),
        scalar => matches!(scalar, Constant::Address(..)),
    }
}

fn without_undef(scalar: &Datum, ty: Type) -> Datum {
    if scalar.is_well_defined() || *scalar == Datum::Poison { scalar.clone() } else { Datum::int(ty, 0) }
}

/// An address whose symbol stands in the origin, and whose bits are only its offset.
fn symbolic(symbol: Symbol, offset: i64) -> Datum {
    Datum::Word { bits: offset as u64, undef: 0, origin: symbol.as_u32() + 1 }
}

fn to_datum(constant: &Constant) -> Option<Datum> {
    (constant.ty() != Type::Metadata && is_within(constant.ty(), SIZE_LIMIT)).then(|| Datum::of(constant, &symbolic))
}

fn to_constant(value: &Datum, ty: Type) -> Constant {
    value.to_constant(ty, &|origin, offset| Constant::Address(Symbol::from_u32(origin - 1), offset as i64))
}

fn to_image(constant: &Constant) -> Option<Vec<Byte>> {
    let value = to_datum(constant)?;
    let mut image = vec![Byte::UNDEF; constant.ty().store_size() as usize];
    bytes::encode(&value, constant.ty(), &mut image);
    Some(image)
}

fn from_image(image: &[Byte], ty: Type) -> Option<Constant> {
    if matches!(ty, Type::Void | Type::Metadata) || !is_within(ty, SIZE_LIMIT) {
        return None;
    }
    let image = image.get(..ty.store_size() as usize)?;
    let constant = to_constant(&bytes::decode(image, ty), ty);
    // The bytes of an address mean something only if they were read whole, as an ordinary pointer.
    let keeps_addresses = || {
        let again = to_image(&constant).filter(|_| constant.ty() == ty)?;
        Some(image.iter().zip(again).all(|(before, after)| before.origin == 0 || *before == after))
    };
    (image.iter().all(|byte| byte.origin == 0) || keeps_addresses()?).then_some(constant)
}
