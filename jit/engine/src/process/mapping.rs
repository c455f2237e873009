//! Address space that takes no memory until it is touched.

use std::ops::Range;
use std::ptr::null_mut;

use crate::{Error, Result};

pub(super) const PAGE: usize = 4096;

/// Zeroed pages, at first readable and writable, that are unmapped on drop.
pub(crate) struct Mapping(Range<usize>);

impl Mapping {
    pub fn new(size: usize) -> Result<Mapping> {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: a new anonymous mapping disturbs nothing.
        match unsafe { libc::mmap(null_mut(), size, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0) } {
            libc::MAP_FAILED => Err(Error::last_os_error("address space")),
            start => Ok(Mapping(start as usize..start as usize + size)),
        }
    }

    pub fn range(&self) -> Range<usize> {
        self.0.clone()
    }

    /// Sets the protection of the pages that hold `part` of the mapping.
    pub fn protect(&self, part: Range<usize>, protection: i32) -> Result<()> {
        assert!(self.0.start <= part.start && part.end <= self.0.end, "the part lies in the mapping");
        let start = part.start / PAGE * PAGE;
        // SAFETY: the pages are this mapping's, which is only reached through raw addresses.
        match unsafe { libc::mprotect(start as *mut _, part.end - start, protection) } {
            0 => Ok(()),
            _ => Err(Error::last_os_error("permission to use memory for code or data")),
        }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the pages are this mapping's, and its owner is done with them.
        unsafe { libc::munmap(self.0.start as *mut _, self.0.len()) };
    }
}
