//! Memory as a set of objects, each alone in its own 4 GiB of the address space.

use std::mem::take;

use super::fault::defined;
use super::{Byte, Cause, Datum, Stop};
use crate::{Align, Symbol};

/// How far into its region an object starts, so that addresses a little before it are still in the region.
const LEAD: u64 = 1 << 30;

/// An address, and the object that it may access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pointer {
    /// The address.
    pub address: u64,
    pub(super) origin: u32,
}

impl Pointer {
    /// The null pointer.
    pub const NULL: Pointer = Pointer { address: 0, origin: 0 };

    /// The pointer that `value` is; behaviour is undefined if it is `undef` or poison.
    #[inline]
    pub fn of(value: &Datum) -> Result<Pointer, Stop> {
        Ok(Pointer { address: defined(value, "the address")? as u64, origin: value.origin() })
    }

    /// The pointer `bytes` further on, wrapping.
    pub fn plus(self, bytes: u64) -> Pointer {
        Pointer { address: self.address.wrapping_add(bytes), ..self }
    }

    /// Whether the address is zero.
    pub fn is_null(self) -> bool {
        self.address == 0
    }
}

impl From<Pointer> for Datum {
    fn from(pointer: Pointer) -> Datum {
        Datum::Word { bits: pointer.address, undef: 0, origin: pointer.origin }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Code(Symbol),
    Variable(Symbol),
    Constant(Symbol),
    /// A variable that another module defines.
    Missing(Symbol),
    Stack,
    /// A slot outside its lifetime.
    Dormant,
    Heap,
    Freed,
}

impl Kind {
    pub fn symbol(self) -> Option<Symbol> {
        match self {
            Kind::Code(symbol) | Kind::Variable(symbol) | Kind::Constant(symbol) | Kind::Missing(symbol) => {
                Some(symbol)
            }
            Kind::Stack | Kind::Dormant | Kind::Heap | Kind::Freed => None,
        }
    }
}

pub(super) struct Object {
    /// Rises with each allocation, and is the origin of pointers to the object.
    pub serial: u32,
    pub kind: Kind,
    pub base: u64,
    pub bytes: Vec<Byte>,
}

impl Object {
    /// Whether the `size` bytes from `address` are all in the object. For none, its end counts as in it.
    pub fn covers(&self, address: u64, size: u64) -> bool {
        address.wrapping_sub(self.base).checked_add(size).is_some_and(|end| end <= self.bytes.len() as u64)
    }
}

pub(super) struct Objects {
    pub table: Vec<Object>,
    vacant: Vec<usize>,
    pub next_serial: u32,
    bytes_left: u64,
    /// Shuffles the regions, so that the order of addresses depends on the seed.
    salt: u64,
}

impl Objects {
    pub fn new(limit: u64, seed: u64) -> Objects {
        Objects { table: Vec::new(), vacant: Vec::new(), next_serial: 1, bytes_left: limit, salt: seed & 0xfff }
    }

    /// A new object, filled with `undef`.
    pub fn allocate(&mut self, kind: Kind, size: u64, align: Align) -> Result<Pointer, Cause> {
        if size > self.bytes_left.min(LEAD) || align.bytes() >= LEAD {
            return Err(Cause::Limit(format!("no memory is left for an object of {size} bytes")));
        }
        let serial = self.next_serial;
        self.next_serial = serial.checked_add(1).ok_or_else(|| Cause::Limit("2^32 objects were made".into()))?;
        self.bytes_left -= size;
        let index = self.vacant.pop().unwrap_or_else(|| {
            self.table.push(Object { serial, kind, base: 0, bytes: Vec::new() });
            self.table.len() - 1
        });
        let base = (((index as u64 ^ self.salt) + 1) << 32) + LEAD + align.bytes();
        let mut bytes = take(&mut self.table[index].bytes);
        bytes.resize(size as usize, Byte::UNDEF);
        self.table[index] = Object { serial, kind, base, bytes };
        Ok(Pointer { address: base, origin: serial })
    }

    pub fn release(&mut self, pointer: Pointer) {
        let Some(index) = self.index(pointer) else { return };
        let object = &mut self.table[index];
        self.bytes_left += object.bytes.len() as u64;
        object.kind = Kind::Freed;
        object.bytes.clear();
        // Small buffers are kept, as most objects are slots that live for one call.
        object.bytes.shrink_to(64);
        self.vacant.push(index);
    }

    /// The place in the table of the object that `pointer` is in or near, if it exists and the pointer may access it.
    #[inline]
    pub fn index(&self, pointer: Pointer) -> Option<usize> {
        let index = ((pointer.address >> 32).wrapping_sub(1) ^ self.salt) as usize;
        let object = self.table.get(index)?;
        ((pointer.origin == object.serial || pointer.origin == 0) && object.kind != Kind::Freed).then_some(index)
    }

    #[inline]
    pub fn get(&self, pointer: Pointer) -> Option<&Object> {
        self.index(pointer).map(|index| &self.table[index])
    }

    pub fn get_mut(&mut self, pointer: Pointer) -> Option<&mut Object> {
        self.index(pointer).map(|index| &mut self.table[index])
    }
}
