//! Lifting a variable's initialiser to bytes and relocations. Zeroes take no room, however many there are.

use num_bigint::BigUint;
use samovar_ir::{Constant, Data, Relocation, Type};

use super::Reader;
use super::sums::Sum;
use crate::error::unsupported;
use crate::format::ValueId;
use crate::format::constants::{Form, mismatch};
use crate::{Cause, Lifted};

/// The longest stretch of zeroes that is kept inside a run of bytes.
const MAX_GAP: u64 = 64;
/// The room that a run starts with. Most are a few fields of a structure.
const FIRST_ROOM: usize = 32;

impl Reader<'_> {
    /// The contents of a variable of type `ty`.
    pub(super) fn data(&mut self, ty: Type, initializer: ValueId) -> Lifted<Data> {
        if self.constant_type(initializer)? != ty {
            return Err(mismatch());
        } else if ty.size() > i64::MAX as u64 {
            return Err(Cause::refusal("it is larger than the address space"));
        }
        let mut data = Data::default();
        self.write_constant(&mut data, 0, initializer)?;
        Ok(data)
    }

    /// Writes `value` at `offset`, past everything written so far. The depth of its type bounds the recursion.
    #[inline(always)]
    pub(super) fn write_constant(&mut self, data: &mut Data, offset: u64, value: ValueId) -> Lifted<()> {
        // Most members are zeroes, integers and addresses of symbols, which need no decoding.
        if self.is_blank(value) {
            return Ok(());
        } else if let Some((number, above)) = self.small_int(value) {
            let bits = (number as u64) << above >> above;
            append(data, offset, &bits.to_le_bytes()[..(64 - above).div_ceil(8) as usize]);
        } else if self.role(value).is_some() {
            self.write_scalar(data, offset, value)?;
        } else {
            self.write_decoded(data, offset, value)?;
        }
        Ok(())
    }

    fn write_decoded(&mut self, data: &mut Data, offset: u64, value: ValueId) -> Lifted<()> {
        match self.form(value)? {
            (_, Form::Bytes(bytes)) if data.runs.is_empty() => data.runs.push((offset, bytes)),
            (_, Form::Bytes(bytes)) => append(data, offset, &bytes),
            (ty, Form::Members(members)) if ty.is_aggregate() || ty.lane().bits().is_multiple_of(8) => {
                for (&member, (_, at)) in members.iter().zip((0..).map_while(|index| ty.member(index))) {
                    self.write_constant(data, offset + at, member)?;
                }
            }
            _ => self.write_scalar(data, offset, value)?,
        }
        Ok(())
    }

    fn write_scalar(&mut self, data: &mut Data, offset: u64, value: ValueId) -> Lifted<()> {
        let ty = self.constant_type(value)?;
        if let Some(Sum { plus: Some(target), minus, addend }) = self.sum(value)? {
            data.relocations.push(Relocation { offset, size: ty.store_size() as u8, target, addend, minus });
            return Ok(());
        }
        let bits = self.constant(value)?.as_ref().and_then(packed);
        let bits = bits.ok_or_else(|| unsupported(format_args!("initialiser: an expression of type {ty}")))?;
        self.expand(ty.store_size())?;
        let mut bytes = bits.to_bytes_le();
        bytes.resize(ty.store_size() as usize, 0);
        append(data, offset, &bytes);
        Ok(())
    }
}

/// The bits of a number, or of a vector whose lanes are packed bit against bit.
fn packed(constant: &Constant) -> Option<BigUint> {
    match constant {
        &Constant::Bits(_, bits) => Some(bits.into()),
        Constant::Wide(_, bits) => Some((**bits).clone()),
        Constant::Undef(_) | Constant::Poison(_) => Some(BigUint::ZERO),
        Constant::Members(Type::Vector(lane, _), lanes) => {
            let mut whole = BigUint::ZERO;
            for (member, index) in lanes.iter().zip(0..) {
                let bits = packed(member)?;
                (0..bits.bits()).for_each(|bit| whole.set_bit(index * lane.bits() + bit, bits.bit(bit)));
            }
            Some(whole)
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
        _ => data.runs.push_mut((offset, Vec::with_capacity(bytes.len().max(FIRST_ROOM)))).1.extend_from_slice(bytes),
    }
}
