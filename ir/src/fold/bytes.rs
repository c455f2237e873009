//! Values as they lie in memory: little-endian, with `undef`, poison and provenance kept.

use num_bigint::{BigInt, Sign};

use super::datum::{has_members, member_types};
use super::int::Exact;
use super::{Datum, WideBits};
use crate::{Data, Relocation, Type};

/// One byte of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Byte {
    /// The bits; clear where they are `undef` or poison.
    pub bits: u8,
    /// The bits that are `undef`.
    pub undef: u8,
    /// The bits that are poison.
    pub poison: u8,
    /// Which byte of a pointer this is.
    pub(super) part: u8,
    /// The origin of that pointer, or zero.
    pub(crate) origin: u32,
}

impl Byte {
    /// A byte that was never written.
    pub const UNDEF: Byte = Byte { undef: 0xff, ..Byte::new(0) };

    /// A defined byte.
    pub const fn new(bits: u8) -> Byte {
        Byte { bits, undef: 0, poison: 0, part: 0, origin: 0 }
    }

    /// The bits, unless one is `undef` or poison.
    pub fn defined(self) -> Option<u8> {
        (self.undef | self.poison == 0).then_some(self.bits)
    }

    /// Whether this may stand for `source`, in the sense of [`Datum::refines`].
    pub fn refines(self, source: Byte) -> bool {
        let differences = (self.bits ^ source.bits) | self.undef;
        (differences & !source.undef | self.poison) & !source.poison == 0
    }

    /// Copies bit `from` of `source` to the clear bit `to`.
    fn copy_bit(&mut self, to: u64, source: Byte, from: u64) {
        let moved = |mask: u8| (mask >> (from % 8) & 1) << (to % 8);
        self.bits |= moved(source.bits);
        self.undef |= moved(source.undef);
        self.poison |= moved(source.poison);
    }
}

/// Writes `value` over `image`, which has the store size of `ty`. Padding becomes `undef`.
#[inline]
pub(crate) fn encode(value: &Datum, ty: Type, image: &mut [Byte]) {
    match value {
        &Datum::Word { mut bits, mut undef, origin } => {
            for (byte, part) in image.iter_mut().zip(0..) {
                let part = if origin == 0 { 0 } else { part };
                *byte = Byte { bits: bits as u8, undef: undef as u8, poison: 0, part, origin };
                (bits, undef) = (bits >> 8, undef >> 8);
            }
        }
        Datum::Poison => image.fill(Byte { poison: 0xff, ..Byte::new(0) }),
        Datum::Wide(wide) => {
            image.fill(Byte::new(0));
            image.iter_mut().zip(wide.bits.to_bytes_le().1).for_each(|(byte, bits)| byte.bits = bits);
            image.iter_mut().zip(wide.undef.to_bytes_le().1).for_each(|(byte, undef)| byte.undef = undef);
        }
        Datum::Members(members) => encode_members(members, ty, image),
    }
}

fn encode_members(members: &[Datum], ty: Type, image: &mut [Byte]) {
    image.fill(if is_bit_packed(ty) { Byte::new(0) } else { Byte::UNDEF });
    for (member, (member_ty, start)) in members.iter().zip(member_types(ty)) {
        let size = member_ty.store_size() as usize;
        if is_bit_packed(ty) {
            let mut lane = vec![Byte::UNDEF; size];
            encode(member, member_ty, &mut lane);
            copy_bits(image, start, &lane, 0, member_ty.bits());
        } else {
            encode(member, member_ty, &mut image[start as usize / 8..][..size]);
        }
    }
}

/// The value of type `ty` in `image`, which has its store size. One poison bit poisons its whole scalar.
#[inline]
pub(crate) fn decode(image: &[Byte], ty: Type) -> Datum {
    if has_members(ty) {
        return decode_members(image, ty);
    }
    let width = ty.bits() as u32;
    if width > 64 {
        return decode_wide(image, ty);
    }
    let (mut bits, mut undef, mut poison) = (0, 0, 0);
    for byte in image.iter().rev() {
        bits = bits << 8 | u64::from(byte.bits);
        undef = undef << 8 | u64::from(byte.undef);
        poison = poison << 8 | u64::from(byte.poison);
    }
    let mask = u64::MAX >> (64 - width);
    if poison & mask != 0 {
        return Datum::Poison;
    }
    let is_whole_pointer =
        ty.is_ptr() && image.iter().zip(0..).all(|(byte, part)| (byte.origin, byte.part) == (image[0].origin, part));
    Datum::Word { bits: bits & mask, undef: undef & mask, origin: if is_whole_pointer { image[0].origin } else { 0 } }
}

fn decode_wide(image: &[Byte], ty: Type) -> Datum {
    let gather = |field: fn(&Byte) -> u8| {
        BigInt::from_bytes_le(Sign::Plus, &image.iter().map(field).collect::<Vec<_>>()).wrap(ty.bits() as u32)
    };
    if !gather(|byte| byte.poison).is_zero() {
        return Datum::Poison;
    }
    WideBits { bits: gather(|byte| byte.bits), undef: gather(|byte| byte.undef) }.into_datum(ty)
}

fn decode_members(image: &[Byte], ty: Type) -> Datum {
    let member = |(member_ty, start): (Type, u64)| {
        let size = member_ty.store_size() as usize;
        if !is_bit_packed(ty) {
            return decode(&image[start as usize / 8..][..size], member_ty);
        }
        let mut lane = vec![Byte::new(0); size];
        copy_bits(&mut lane, 0, image, start, member_ty.bits());
        decode(&lane, member_ty)
    };
    member_types(ty).map(member).collect()
}

fn is_bit_packed(ty: Type) -> bool {
    !ty.lane().bits().is_multiple_of(8)
}

fn copy_bits(to: &mut [Byte], to_start: u64, from: &[Byte], from_start: u64, count: u64) {
    for (to_bit, from_bit) in (to_start..to_start + count).zip(from_start..) {
        to[to_bit as usize / 8].copy_bit(to_bit, from[from_bit as usize / 8], from_bit);
    }
}

/// The `size` bytes of `data` from `start`, where `resolve` gives the value of each relocation among them.
pub(crate) fn read_data(
    data: &Data,
    start: u64,
    size: u64,
    resolve: impl Fn(&Relocation) -> Option<Datum>,
) -> Option<Vec<Byte>> {
    let mut image = vec![Byte::new(0); size as usize];
    let mut overlay = |offset: u64, length: usize, byte_at: &dyn Fn(usize) -> Byte| {
        for place in offset.max(start)..(offset + length as u64).min(start + size) {
            image[(place - start) as usize] = byte_at((place - offset) as usize);
        }
    };
    let first = data.runs.partition_point(|(offset, run)| offset + run.len() as u64 <= start);
    for (offset, run) in data.runs[first..].iter().take_while(|(offset, _)| *offset < start + size) {
        overlay(*offset, run.len(), &|index| Byte::new(run[index]));
    }
    let first = data.relocations.partition_point(|relocation| relocation.offset + u64::from(relocation.size) <= start);
    for relocation in data.relocations[first..].iter().take_while(|relocation| relocation.offset < start + size) {
        let mut address = [Byte::UNDEF; 8];
        encode(&resolve(relocation)?, Type::PTR, &mut address);
        overlay(relocation.offset, relocation.size.into(), &|index| address[index]);
    }
    Some(image)
}
