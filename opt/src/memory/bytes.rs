//! Reading a value's bytes as another type, as a store followed by a load would.

use samovar_ir::{Builder, Constant, InstData, Opcode, Type, Value};

/// The widest integer that is used to take values apart or put them together.
pub const WIDEST: u64 = 16;

/// The integer type of that many bytes.
pub fn int_of(bytes: u64) -> Type {
    Type::Int(bytes as u32 * 8)
}

/// Whether every bit that a store of `ty` writes is a bit of the value, which can be cast to others of its size.
pub fn is_plain(ty: Type) -> bool {
    let is_number = ty.lane().is_int() || ty.lane().is_float();
    (is_number || ty == Type::PTR) && ty.lane().bits().is_multiple_of(8)
}

/// Whether [`extract`] can read a `wanted`, `offset` bytes into a `stored`.
pub fn can_extract(stored: Type, offset: u64, wanted: Type) -> bool {
    let lane = stored.lane().store_size();
    let is_whole = stored.store_size() == wanted.store_size();
    let is_in_one_lane = || lane <= WIDEST && offset % lane + wanted.store_size() <= lane;
    stored == wanted || is_plain(stored) && is_plain(wanted) && (is_whole || is_in_one_lane())
}

/// The `ty` that lies `offset` bytes into `value`.
pub fn extract(at: &mut Builder, mut value: Value, mut offset: u64, ty: Type) -> Value {
    let stored = at.ty(value);
    if stored.store_size() != ty.store_size() && stored.lanes().is_some() {
        let lane = stored.lane().store_size();
        let index = at.int(Type::I64, (offset / lane).into());
        (value, offset) = (at.add(InstData::new(Opcode::ExtractLane, stored.lane(), &[value, index])), offset % lane);
    }
    if at.ty(value).store_size() != ty.store_size() {
        let bits = to_bits(at, value);
        let shifted = if offset > 0 { at.op_int(Opcode::LShr, bits, (offset * 8).into()) } else { bits };
        value = at.cast(Opcode::Trunc, shifted, int_of(ty.store_size()));
    }
    reinterpret(at, value, ty)
}

/// The `ty` made of `parts`, each at its offset, which together fill it.
pub fn join(at: &mut Builder, parts: &[(u64, Value)], ty: Type) -> Value {
    let mut whole = parts[0].1;
    if parts.len() > 1 {
        let wide = int_of(ty.store_size());
        for &(offset, part) in parts {
            let bits = to_bits(at, part);
            let widened = at.cast(Opcode::ZExt, bits, wide);
            whole = if offset == 0 {
                widened
            } else {
                let shifted = at.op_int(Opcode::Shl, widened, (offset * 8).into());
                at.op(Opcode::Or, &[whole, shifted])
            };
        }
    }
    reinterpret(at, whole, ty)
}

/// The plain `ty` whose every byte is `byte`.
pub fn repeat(at: &mut Builder, byte: Value, ty: Type) -> Value {
    let (lane, ones) = (ty.lane(), (u128::MAX / 0xff) as i128);
    let wide = int_of(lane.store_size());
    let bits = match at.as_constant(byte).and_then(Constant::unsigned) {
        Some(0) => return at.constant(Constant::zero(ty)),
        Some(byte) => at.int(wide, ones.wrapping_mul(byte as i128)),
        None => {
            let widened = at.cast(Opcode::ZExt, byte, wide);
            at.op_int(Opcode::Mul, widened, ones)
        }
    };
    let value = reinterpret(at, bits, lane);
    ty.lanes().map_or(value, |lanes| at.splat(value, lanes))
}

/// Whether [`repeat`] can make a `ty`.
pub fn can_repeat(ty: Type) -> bool {
    is_plain(ty) && ty.lane().store_size() <= WIDEST
}

/// `value` as a `ty` that takes as many bytes. Integers need not fill their last byte.
fn reinterpret(at: &mut Builder, value: Value, ty: Type) -> Value {
    let from = at.ty(value);
    if from == ty || [from, ty].iter().all(|&ty| is_plain(ty) && !ty.is_ptr()) {
        return at.cast(Opcode::Bitcast, value, ty);
    }
    let bits = to_bits(at, value);
    match ty {
        Type::Ptr(_) => at.cast(Opcode::IntToPtr, bits, ty),
        Type::Int(_) => at.cast(Opcode::Trunc, bits, ty),
        _ => at.cast(Opcode::Bitcast, bits, ty),
    }
}

fn to_bits(at: &mut Builder, value: Value) -> Value {
    let ty = at.ty(value);
    let opcode = match ty {
        Type::Ptr(_) => Opcode::PtrToInt,
        Type::Int(_) => Opcode::ZExt,
        _ => Opcode::Bitcast,
    };
    at.cast(opcode, value, int_of(ty.store_size()))
}
