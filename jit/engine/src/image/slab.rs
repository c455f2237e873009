//! The one range of addresses that holds code and the engine's data, so that they reach one another in 32 bits.
//!
//! It is only address space until it is touched. Nothing in it is freed before the engine is dropped.
//!
//! Code and constants are writable only from [`Slab::unseal`] to the next [`Slab::seal`]. Code stays executable
//! meanwhile, as other threads may be running it. A second, writable mapping would have to be shared memory, through
//! which a forked child would change its parent's code.

use std::io;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use libc::{PROT_EXEC, PROT_READ, PROT_WRITE};

use super::unwind_index::UnwindIndex;
use crate::process::{Library, PAGE, map_zeroes, protect, reserve_in_library};
use crate::{Error, Result, lock};

const MIB: usize = 1 << 20;

/// A part of the slab. Data never shares a page with code, as a write near running code empties the CPU's pipeline.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Area {
    Stubs,
    Code,
    Constants,
    Data,
}

const AREAS: [Area; 4] = [Area::Stubs, Area::Code, Area::Constants, Area::Data];
/// The unwind index comes before the areas.
pub(crate) const INDEX_SIZE: usize = 8 * MIB;
/// The size of each area where the program's variables and stubs are an executable's, and where they lie in the slab.
const SIZES_IN_EXECUTABLE: [usize; 4] = [4 * MIB, 192 * MIB, 20 * MIB, 96 * MIB];
const SIZES_ALONE: [usize; 4] = [32 * MIB, 216 * MIB, 256 * MIB, 512 * MIB];

/// The size of the section that an executable sets aside for the slab.
pub(crate) const REGION_SIZE: usize = total(SIZES_IN_EXECUTABLE);

const fn total([stubs, code, constants, data]: [usize; 4]) -> usize {
    INDEX_SIZE + stubs + code + constants + data
}

impl Area {
    pub fn protection(self) -> i32 {
        match self {
            Area::Stubs | Area::Code => PROT_READ | PROT_EXEC,
            Area::Constants => PROT_READ,
            Area::Data => PROT_READ | PROT_WRITE,
        }
    }
}

pub(crate) struct Slab {
    range: Range<usize>,
    /// The next free address and the end of each area.
    areas: [(AtomicUsize, usize); 4],
    index: Mutex<UnwindIndex>,
    /// The pages that are writable for now, and what they hold.
    unsealed: Mutex<Vec<(Range<usize>, Area)>>,
    /// What has the range, unless the executable does.
    _library: Option<Library>,
}

impl Slab {
    /// A slab in a library of its own. This and its drop call the loader, and so must come outside the engine's locks.
    pub fn new() -> Result<Slab> {
        let (library, start) = reserve_in_library(total(SIZES_ALONE))?;
        // SAFETY: the library has set this range aside, and is kept.
        unsafe { Slab::at(start, SIZES_ALONE, Some(library)) }
    }

    /// A slab in the executable's region, whose unwind index begins with the entries of the linker's own.
    ///
    /// # Safety
    ///
    /// `region` must start [`REGION_SIZE`] bytes of unused pages, and `native_eh_frame_hdr` a loaded `.eh_frame_hdr`.
    pub unsafe fn in_executable(region: usize, native_eh_frame_hdr: Option<usize>) -> Result<Slab> {
        // SAFETY: the caller's promise.
        unsafe {
            let slab = Slab::at(region, SIZES_IN_EXECUTABLE, None)?;
            native_eh_frame_hdr.map_or(Ok(()), |header| lock(&slab.index).add_index(header))?;
            Ok(slab)
        }
    }

    /// The pages from `start` on must be the slab's alone.
    unsafe fn at(start: usize, sizes: [usize; 4], library: Option<Library>) -> Result<Slab> {
        let (range, mut end) = (start..start + total(sizes), start + INDEX_SIZE);
        let areas = sizes.map(|size| {
            end += size;
            (AtomicUsize::new(end - size), end)
        });
        let [stubs, _, constants, data] = areas.each_ref().map(|(start, _)| start.load(Ordering::Relaxed));
        // SAFETY: the caller's promise.
        let index = unsafe {
            map_zeroes(range.clone())?;
            protect(stubs..constants, Area::Code.protection())?;
            protect(constants..data, Area::Constants.protection())?;
            UnwindIndex::new(start..stubs)
        };
        Ok(Slab { range, areas, index: Mutex::new(index), unsealed: Mutex::default(), _library: library })
    }

    pub(super) fn start(&self, area: Area) -> usize {
        (area as usize).checked_sub(1).map_or(self.range.start + INDEX_SIZE, |before| self.areas[before].1)
    }

    pub(super) fn is_unused(&self, area: Area) -> bool {
        self.areas[area as usize].0.load(Ordering::Relaxed) == self.start(area)
    }

    /// The address of `size` zeroed bytes that nothing else has.
    pub(super) fn allocate(&self, area: Area, size: usize, align: usize) -> Result<usize> {
        let (next, end) = &self.areas[area as usize];
        let start = |next: usize| next.next_multiple_of(align.max(1));
        let advance = |next| start(next).checked_add(size.max(1)).filter(|after| after <= end);
        next.fetch_update(Ordering::Relaxed, Ordering::Relaxed, advance).map(start).map_err(|_| full())
    }

    /// As [`allocate`](Self::allocate), and the bytes can be written until the slab is sealed.
    pub(super) fn allocate_unsealed(&self, area: Area, size: usize, align: usize) -> Result<usize> {
        let start = self.allocate(area, size, align)?;
        // SAFETY: the bytes lie in that area.
        unsafe { self.unseal(start..start + size.max(1), area) }.map(|()| start)
    }

    /// Makes `bytes` writable until the next [`seal`](Self::seal).
    ///
    /// # Safety
    ///
    /// They must lie in `area`, or in pages of the executable that are protected as it is.
    pub(super) unsafe fn unseal(&self, bytes: Range<usize>, area: Area) -> Result<()> {
        if area == Area::Data || self.is_unsealed(&bytes) {
            return Ok(());
        }
        let pages = bytes.start / PAGE * PAGE..bytes.end.next_multiple_of(PAGE);
        // SAFETY: the caller's promise. Nothing is taken away.
        unsafe { protect(pages.clone(), area.protection() | PROT_WRITE) }?;
        let mut unsealed = lock(&self.unsealed);
        match unsealed.iter_mut().find(|(open, it)| *it == area && open.start <= pages.end && pages.start <= open.end) {
            Some((open, _)) => *open = open.start.min(pages.start)..open.end.max(pages.end),
            None => unsealed.push((pages, area)),
        }
        Ok(())
    }

    pub(super) fn is_unsealed(&self, bytes: &Range<usize>) -> bool {
        lock(&self.unsealed).iter().any(|(open, _)| open.start <= bytes.start && bytes.end <= open.end)
    }

    /// Ends all writing to code and constants. Pages for which the kernel refuses that are tried again next time.
    pub(super) fn seal(&self) {
        // SAFETY: the pages get back the protection that they had.
        lock(&self.unsealed).retain(|(pages, area)| unsafe { protect(pages.clone(), area.protection()) }.is_err());
    }

    /// Shows unwinders each function, given as the addresses of its code and of its frame description.
    pub(super) fn add_frames(&self, frames: impl IntoIterator<Item = (usize, usize)>) -> Result<()> {
        let mut index = lock(&self.index);
        frames.into_iter().try_for_each(|(code, description)| index.add(code, description))
    }

    /// Fails unless code and data could each take `size` more bytes.
    pub(super) fn check_room(&self, size: u64) -> Result<()> {
        let room = |area: Area| self.areas[area as usize].1 - self.areas[area as usize].0.load(Ordering::Relaxed);
        if AREAS[1..].iter().all(|&area| size <= room(area) as u64) { Ok(()) } else { Err(full()) }
    }

    /// Whether all of the slab's code reaches `address` with a 32-bit displacement.
    pub(super) fn reaches(&self, address: usize) -> bool {
        [self.range.start, self.range.end].into_iter().all(|from| from.abs_diff(address) < (1 << 31) - MIB)
    }
}

pub(super) fn full() -> Error {
    Error::Resource { what: "room for code and data", cause: io::ErrorKind::OutOfMemory.into() }
}
