//! The table in which unwinders look for the slab's code.
//!
//! It is an `.eh_frame_hdr`, to which the `PT_GNU_EH_FRAME` of the slab's ELF object points. Every unwinder finds it
//! through the loader and searches it by bisection, so nothing is registered, and throws do not slow down as code is
//! added. Code gets rising addresses: an entry is appended and then the count is raised, and readers take no lock.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering};

use gimli::constants::{DW_EH_PE_datarel, DW_EH_PE_pcrel, DW_EH_PE_sdata4, DW_EH_PE_udata4};
use gimli::{BaseAddresses, CieOrFde, EhFrame, LittleEndian, UnwindSection};

use super::slab::full;
use crate::{Error, Result};

/// The version, and how the pointer to `.eh_frame`, the count and the entries are encoded. All linkers write these.
const FORMAT: [u8; 4] =
    [1, DW_EH_PE_pcrel.0 | DW_EH_PE_sdata4.0, DW_EH_PE_udata4.0, DW_EH_PE_datarel.0 | DW_EH_PE_sdata4.0];

/// The entries follow. Each holds the distances from the header to some code and to its frame description.
#[repr(C)]
struct Header {
    format: [u8; 4],
    to_eh_frame: i32,
    count: AtomicU32,
}

pub(super) struct UnwindIndex {
    start: usize,
    capacity: usize,
}

impl UnwindIndex {
    /// An empty index in `room`, which must be zeroed, writable pages that outlive it.
    pub unsafe fn new(room: Range<usize>) -> UnwindIndex {
        // An unwinder that finds no entry may go on to walk `.eh_frame`. The last word stays zero, which ends that.
        let to_eh_frame = (room.len() - 2 * size_of::<u32>()) as i32;
        // SAFETY: the caller's promise.
        unsafe { (room.start as *mut Header).write(Header { format: FORMAT, to_eh_frame, count: AtomicU32::new(0) }) };
        UnwindIndex { start: room.start, capacity: (room.len() - size_of::<Header>()) / size_of::<u64>() - 1 }
    }

    /// Adds the entries of the index at `address`, which a linker must have made and the loader loaded.
    pub unsafe fn add_index(&mut self, address: usize) -> Result<()> {
        // SAFETY: the caller's promise. A linker that could not sort the entries leaves out the count too.
        let entries: &[[i32; 2]] = unsafe {
            if *(address as *const [u8; 4]) != FORMAT {
                return Err(Error::input("the executable", "the linker has made no index of its unwind tables"));
            }
            let count = (*(address as *const Header)).count.load(Ordering::Relaxed);
            std::slice::from_raw_parts((address + size_of::<Header>()) as *const _, count as usize)
        };
        let mut entries = entries.iter().map(|entry| entry.map(|to| address.wrapping_add_signed(to as isize)));
        entries.try_for_each(|[code, description]| self.add(code, description))
    }

    pub fn add(&mut self, code: usize, description: usize) -> Result<()> {
        // SAFETY: `new` wrote the header.
        let count = unsafe { &(*(self.start as *const Header)).count };
        let known = count.load(Ordering::Relaxed) as usize;
        if known == self.capacity {
            return Err(full());
        }
        let entries = (self.start + size_of::<Header>()) as *mut [i32; 2];
        let entry = [code, description].map(|address| address.wrapping_sub(self.start) as i32);
        // SAFETY: the entries up to `known` lie in the room, and only this value writes them.
        unsafe {
            // Only native code that a linker has put behind the slab ever has to make way.
            let mut place = known;
            while place > 0 && (*entries.add(place - 1))[0] > entry[0] {
                entries.add(place).write_volatile(*entries.add(place - 1));
                count.store(known as u32 + 1, Ordering::Release);
                place -= 1;
            }
            entries.add(place).write_volatile(entry);
        }
        count.store(known as u32 + 1, Ordering::Release);
        Ok(())
    }
}

/// The addresses of the code and of the description of each function in `table`, an `.eh_frame` that lies at `address`.
pub(super) fn frames_in(table: &[u8], address: usize) -> Result<Vec<(usize, usize)>> {
    let (table, bases) = (EhFrame::new(table, LittleEndian), BaseAddresses::default().set_eh_frame(address as u64));
    let read = || -> gimli::Result<_> {
        let (mut entries, mut frames) = (table.entries(&bases), Vec::new());
        while let Some(entry) = entries.next()? {
            if let CieOrFde::Fde(partial) = entry {
                let entry = partial.parse(EhFrame::cie_from_offset)?;
                frames.push((entry.initial_address() as usize, address + entry.offset()));
            }
        }
        Ok(frames)
    };
    read().map_err(|cause| Error::input("an unwind table", cause))
}
