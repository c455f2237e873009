//! Address space that takes no memory until it is touched.

use std::ops::{Deref, Range};
use std::ptr::null_mut;
use std::sync::atomic::AtomicU64;

use crate::{Error, Result};

pub(crate) const PAGE: usize = 4096;
const UNTOUCHED: i32 = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;

/// Zeroed pages, at first readable and writable, that are unmapped on drop.
pub(crate) struct Mapping(Range<usize>);

impl Mapping {
    pub fn new(size: usize) -> Result<Mapping> {
        Mapping::with_flags(size, UNTOUCHED)
    }

    fn with_flags(size: usize, flags: i32) -> Result<Mapping> {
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
        // SAFETY: the pages are this mapping's, which is only reached through raw addresses.
        unsafe { protect(part.start / PAGE * PAGE..part.end, protection) }
    }
}

/// Words, at first zero, that a process shares with the children that it forks.
pub(crate) struct SharedWords(Mapping);

impl SharedWords {
    pub fn new(count: usize) -> Result<SharedWords> {
        Mapping::with_flags(count * size_of::<u64>(), libc::MAP_SHARED | libc::MAP_ANONYMOUS).map(SharedWords)
    }
}

impl Deref for SharedWords {
    type Target = [AtomicU64];

    fn deref(&self) -> &[AtomicU64] {
        let bytes = self.0.range();
        // SAFETY: the pages stay readable and writable while they are borrowed, and any bits are a valid word.
        unsafe { std::slice::from_raw_parts(bytes.start as *const AtomicU64, bytes.len() / size_of::<u64>()) }
    }
}

/// Replaces `pages`, which nothing may be using, with zeroes that can be read and written.
pub(crate) unsafe fn map_zeroes(pages: Range<usize>) -> Result<()> {
    let (start, access) = (pages.start as *mut _, libc::PROT_READ | libc::PROT_WRITE);
    // SAFETY: the caller's promise.
    match unsafe { libc::mmap(start, pages.len(), access, UNTOUCHED | libc::MAP_FIXED, -1, 0) } {
        libc::MAP_FAILED => Err(Error::last_os_error("address space")),
        _ => Ok(()),
    }
}

/// Sets the protection of `pages`, which must allow all that is done with them.
pub(crate) unsafe fn protect(pages: Range<usize>, protection: i32) -> Result<()> {
    // SAFETY: the caller's promise.
    match unsafe { libc::mprotect(pages.start as *mut _, pages.len(), protection) } {
        0 => Ok(()),
        _ => Err(Error::last_os_error("permission to use memory for code or data")),
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the pages are this mapping's, and its owner is done with them.
        unsafe { libc::munmap(self.0.start as *mut _, self.0.len()) };
    }
}
