//! Loads from constants, stores of nothing, and copies or fills that fit a register.

use samovar_ir::Opcode::*;
use samovar_ir::{Access, Constant, Detail, Effects, InstData, Type, Value};

use super::Site;
use crate::analysis::Patterns;

pub(super) fn combine(at: &mut Site, data: &InstData) -> Option<Value> {
    (!at.effects(at.inst).contains(Effects::ORDERED)).then_some(())?;
    match data.opcode {
        Load => at.read_constant(data.args[0], 0, data.ty).map(|constant| at.constant(constant)),
        Store => matches!(at.as_constant(data.args[1])?, Constant::Poison(_)).then(|| at.delete())?,
        _ => transfer(at, data),
    }
}

fn transfer(at: &mut Site, data: &InstData) -> Option<Value> {
    let (to, from, length) = (data.args[0], data.args[1], at.unsigned(data.args[2]));
    if length == Some(0) || to == from {
        return at.delete();
    }
    let ty = Type::Int(length.filter(|length| [1, 2, 4, 8].contains(length))? as u32 * 8);
    let access = data.access()?.clone();
    let value = match data.detail {
        Detail::Transfer(_, align) => {
            at.add(InstData::new(Load, ty, &[from]).with_detail(Detail::Access(Access { align, ..access.clone() })))
        }
        _ => {
            let byte = at.unsigned(from)? as i128;
            at.int(ty, byte * 0x0101_0101_0101_0101)
        }
    };
    at.add(InstData::new(Store, Type::Void, &[to, value]).with_detail(Detail::Access(access)));
    at.delete()
}
