//! The one mapping that holds stubs, code and all but the largest data, so that they reach one another in 32 bits.
//!
//! It is only address space until it is touched. Nothing in it is freed before the engine is dropped.

use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

use libc::{PROT_EXEC, PROT_READ, PROT_WRITE};
use samovar_llvm::SectionMemory;

use crate::process::Mapping;
use crate::{Error, Result};

const MIB: usize = 1 << 20;

/// A part of the slab. Data never shares a page with code, as a write near running code empties the CPU's pipeline.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Area {
    Stubs,
    Code,
    Constants,
    Data,
}

/// The size and first protection of each area, in order.
const AREAS: [(usize, i32); 4] = [
    (32 * MIB, PROT_READ | PROT_WRITE | PROT_EXEC),
    (224 * MIB, PROT_READ | PROT_WRITE | PROT_EXEC),
    (256 * MIB, PROT_READ),
    (512 * MIB, PROT_READ | PROT_WRITE),
];

pub(super) struct Slab {
    mapping: Mapping,
    /// The next free address and the end of each area.
    areas: [(AtomicUsize, usize); 4],
}

impl Slab {
    pub fn new() -> Result<Slab> {
        let mapping = Mapping::new(AREAS.iter().map(|(size, _)| size).sum())?;
        let mut end = mapping.range().start;
        let areas = AREAS.map(|(size, _)| {
            end += size;
            (AtomicUsize::new(end - size), end)
        });
        for ((size, protection), (_, end)) in AREAS.into_iter().zip(&areas) {
            mapping.protect(end - size..*end, protection)?;
        }
        Ok(Slab { mapping, areas })
    }

    /// The address of `size` zeroed bytes that nothing else has.
    pub fn allocate(&self, area: Area, size: usize, align: usize) -> Result<usize> {
        let (next, end) = &self.areas[area as usize];
        let start = |next: usize| next.next_multiple_of(align.max(1));
        let advance = |next| start(next).checked_add(size.max(1)).filter(|after| after <= end);
        next.fetch_update(Ordering::Relaxed, Ordering::Relaxed, advance).map(start).map_err(|_| full())
    }

    /// Fails unless code and data could each take `size` more bytes.
    pub fn check_room(&self, size: u64) -> Result<()> {
        let room = |area: Area| self.areas[area as usize].1 - self.areas[area as usize].0.load(Ordering::Relaxed);
        if size <= room(Area::Code).min(room(Area::Data)) as u64 { Ok(()) } else { Err(full()) }
    }

    /// Whether all of the slab's code reaches `address` with a 32-bit displacement.
    pub fn reaches(&self, address: usize) -> bool {
        let Range { start, end } = self.mapping.range();
        [start, end].into_iter().all(|from| from.abs_diff(address) < (1 << 31) - MIB)
    }

    pub fn mapping(&self) -> &Mapping {
        &self.mapping
    }
}

fn full() -> Error {
    Error::Resource { what: "room for code and data", cause: io::ErrorKind::OutOfMemory.into() }
}

// SAFETY: allocations are disjoint parts of one mapping of 1 GiB that lives as long as the slab, and both areas are
// writable, and the code area executable, from the start.
unsafe impl SectionMemory for Slab {
    fn code(&self, size: usize, align: usize) -> *mut u8 {
        self.allocate(Area::Code, size, align).unwrap_or(0) as *mut u8
    }

    fn data(&self, size: usize, align: usize) -> *mut u8 {
        self.allocate(Area::Data, size, align).unwrap_or(0) as *mut u8
    }
}
