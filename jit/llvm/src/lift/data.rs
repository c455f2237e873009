//! Lifting a variable's initialiser to bytes and relocations. Zeroes take no room, however many there are.

use inkwell::llvm_sys::LLVMValueKind::*;
use num_bigint::BigUint;
use samovar_ir::{Constant, Data, Relocation, Type};

use super::constants::{Sum, has_members, members};
use super::{Lifted, Reader, unsupported};
use crate::sys::Val;

/// The longest stretch of zeroes that is kept inside a run of bytes.
const MAX_GAP: u64 = 64;

impl Reader {
    pub(super) fn data(&mut self, initializer: Val) -> Lifted<Data> {
        if self.ty(initializer.ty())?.size() > i64::MAX as u64 {
            return Err("it is larger than the address space".into());
        }
        let mut data = Data::default();
        self.write_constant(&mut data, 0, initializer)?;
        Ok(data)
    }

    /// Writes `value` at `offset`, past everything written so far. The depth of its type bounds the recursion.
    fn write_constant(&mut self, data: &mut Data, offset: u64, value: Val) -> Lifted<()> {
        let ty = self.ty(value.ty())?;
        match value.kind() {
            _ if value.is_null() || value.is_undef() => {}
            LLVMConstantDataArrayValueKind | LLVMConstantDataVectorValueKind => append(data, offset, value.raw_data()),
            LLVMConstantIntValueKind if matches!(ty, Type::Int(..=64)) => {
                append(data, offset, &value.unsigned().to_le_bytes()[..ty.store_size() as usize]);
            }
            _ if has_members(value, ty) && (ty.is_aggregate() || ty.lane().bits().is_multiple_of(8)) => {
                for (member, (_, at)) in members(value, ty).zip((0..).map_while(|index| ty.member(index))) {
                    self.write_constant(data, offset + at, member)?;
                }
            }
            _ => match self.sum(value)? {
                Some(Sum { plus: Some(target), minus, addend }) => {
                    data.relocations.push(Relocation { offset, size: ty.store_size() as u8, target, addend, minus });
                }
                _ => {
                    let bytes = self.constant(value)?.as_ref().and_then(little_endian);
                    let mut bytes = bytes.ok_or_else(|| unsupported("initialiser", &value.describe()))?;
                    bytes.resize(ty.store_size() as usize, 0);
                    append(data, offset, &bytes);
                }
            },
        }
        Ok(())
    }
}

/// The bytes of a number, or of a vector whose lanes are packed bit against bit.
fn little_endian(constant: &Constant) -> Option<Vec<u8>> {
    match constant {
        Constant::Bits(_, bits) => Some(bits.to_le_bytes().into()),
        Constant::Wide(_, bits) => Some(bits.to_bytes_le()),
        Constant::Undef(_) | Constant::Poison(_) => Some(Vec::new()),
        Constant::Members(Type::Vector(lane, _), lanes) => {
            let pack = |high: BigUint, low| Some(high << lane.bits() | BigUint::from_bytes_le(&little_endian(low)?));
            Some(lanes.iter().rev().try_fold(BigUint::ZERO, pack)?.to_bytes_le())
        }
        _ => None,
    }
}

fn append(data: &mut Data, offset: u64, bytes: &[u8]) {
    let last_relocation = data.relocations.last().map(|relocation| relocation.offset);
    match data.runs.last_mut() {
        Some((start, run)) if offset <= *start + run.len() as u64 + MAX_GAP && last_relocation < Some(*start) => {
            run.resize((offset - *start) as usize, 0);
            run.extend_from_slice(bytes);
        }
        _ => data.runs.push((offset, bytes.to_vec())),
    }
}
