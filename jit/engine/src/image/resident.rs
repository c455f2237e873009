//! The executable that this process was started from, as the engine finds it once the loader has placed it.

use std::ffi::{CStr, OsStr, c_char};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use samovar_ir::{EntityRef, Symbol};
use serde::{Deserialize, Serialize};

use crate::link::Link;
use crate::process::Loaded;
use crate::{Error, Result};

/// What an executable's boot code hands to the engine. The linker and the loader fill in its addresses.
#[repr(C)]
pub struct Header {
    /// [`FORMAT`](Self::FORMAT) as it was for the engine that linked the executable.
    pub(crate) format: u64,
    pub(crate) engine_path: *const c_char,
    /// What the boot code itself calls.
    pub(crate) dlmopen: usize,
    pub(crate) dlsym: usize,
    pub(crate) dlerror: usize,
    pub(crate) dprintf: usize,
    pub(crate) libc_start_main: usize,
    pub(crate) main: usize,
    /// The page of the [`BootPage`].
    pub(crate) boot_page: usize,
    pub(crate) region: usize,
    /// The displacement of the jump that all stubs call.
    pub(crate) first_call_site: usize,
    /// How far the linker's own `.eh_frame_hdr` lies from the region, or zero. It is set in the linker's output.
    pub(crate) native_unwind_index: isize,
    /// For each symbol, its [`Kind`], and the distance from that entry to its place.
    pub(crate) kinds: *const Kind,
    pub(crate) places: *const i32,
    pub(crate) symbol_count: usize,
    pub(crate) manifest: Bytes,
    pub(crate) link: Bytes,
    pub(crate) files: Bytes,
}

impl Header {
    /// Changes with the header, the manifest and the stored link, and with the order of a file's symbols.
    pub(crate) const FORMAT: u64 = 1;
}

/// A part of the executable.
#[repr(C)]
pub(crate) struct Bytes {
    pub start: *const u8,
    pub len: usize,
}

/// The page that the boot code and the engine write to at the start, and that is read-only from then on.
#[repr(C)]
pub(crate) struct BootPage {
    /// Zero before the boot, one while the loader loads the engine, and two afterwards.
    pub state: u64,
    /// Where each hook leads.
    pub hooks: [usize; 511],
}

/// What lies at a symbol's place.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub(crate) enum Kind {
    /// It has none.
    Absent,
    /// A function's stub.
    Stub,
    /// The symbol itself.
    Data,
    /// A word that holds the symbol's address, or null.
    Import,
    /// A function that gives the symbol's distance from the thread pointer.
    ThreadLocal,
}

/// What the engine needs of a program before any of its code.
#[derive(Serialize, Deserialize)]
pub(crate) struct Manifest {
    /// The version of the engine that linked it.
    pub version: String,
    pub digest: [u8; 32],
    pub settings: Option<Vec<u8>>,
    /// The names of the objects and libraries that are machine code.
    pub native_parts: Vec<String>,
    /// The names of its hooks, in the order of the boot page.
    pub hooks: Vec<String>,
    /// The functions whose stubs lead to the boot code's allocator at first.
    pub stood_in_for: Vec<u32>,
    pub has_ifuncs: bool,
}

/// The running executable.
pub struct Resident {
    header: &'static Header,
    pub(crate) manifest: Manifest,
}

// SAFETY: all that the header points to, but for the boot page, never changes.
unsafe impl Send for Resident {}
// SAFETY: as above.
unsafe impl Sync for Resident {}

impl Resident {
    /// The executable with `header`, unless another version of the engine linked it.
    ///
    /// # Safety
    ///
    /// `header` must be what the executable's boot code passed.
    pub unsafe fn new(header: *const Header) -> Result<Resident> {
        let stale = || Error::input("this program", "it was linked by another version of Samovar; link it again");
        // SAFETY: the caller's promise. Every version of the header starts with its format.
        let header = unsafe { (header.cast::<u64>().read() == Header::FORMAT).then(|| &*header) }.ok_or_else(stale)?;
        let manifest: Option<Manifest> = postcard::from_bytes(header.manifest.get()).ok();
        let manifest = manifest.filter(|it| it.version == env!("CARGO_PKG_VERSION")).ok_or_else(stale)?;
        Ok(Resident { header, manifest })
    }

    /// The [settings](crate::Launch::settings) that it was linked with.
    pub fn settings(&self) -> Option<&[u8]> {
        self.manifest.settings.as_deref()
    }

    /// The names of the objects and libraries that it was linked with, which run as they were compiled.
    pub fn native_parts(&self) -> &[String] {
        &self.manifest.native_parts
    }

    pub(crate) fn header(&self) -> &'static Header {
        self.header
    }

    /// A hash of all that decides what the program's handles and code are.
    pub(crate) fn digest(&self) -> blake3::Hasher {
        let mut hasher = blake3::Hasher::new();
        // What the executable exports, others can call and change behind the optimiser's back.
        hasher.update(&self.manifest.digest).update(Loaded::of_program().dynamic_names());
        // Code holds these, and they depend on the libraries that were loaded.
        for offset in self.symbols().filter_map(|symbol| self.thread_local(symbol)) {
            hasher.update(&offset.to_le_bytes());
        }
        hasher
    }

    /// A hash of where each symbol lies, as seen from the region.
    pub(crate) fn layout(&self) -> u64 {
        // SAFETY: the table has an entry for each symbol.
        let places =
            unsafe { std::slice::from_raw_parts(self.header.places.cast::<u8>(), 4 * self.header.symbol_count) };
        let to_region = self.header.region.wrapping_sub(places.as_ptr() as usize);
        xxhash_rust::xxh3::xxh3_64_with_seed(places, to_region as u64)
    }

    /// The file that the engine was loaded from.
    pub(crate) fn engine_path(&self) -> &Path {
        // SAFETY: the boot code has passed this string to the loader.
        Path::new(OsStr::from_bytes(unsafe { CStr::from_ptr(self.header.engine_path) }.to_bytes()))
    }

    pub(crate) fn link(&self) -> Result<Link> {
        Link::restore(self.header.link.get(), self.header.files.get())
    }

    pub(crate) fn symbols(&self) -> impl Iterator<Item = Symbol> + use<> {
        (0..self.header.symbol_count).map(Symbol::new)
    }

    pub(crate) fn kind(&self, symbol: Symbol) -> Kind {
        // SAFETY: the table has an entry for each symbol.
        unsafe { std::slice::from_raw_parts(self.header.kinds, self.header.symbol_count)[symbol.index()] }
    }

    fn place(&self, symbol: Symbol) -> usize {
        // SAFETY: the table has an entry for each symbol.
        let entry =
            &unsafe { std::slice::from_raw_parts(self.header.places, self.header.symbol_count) }[symbol.index()];
        (&raw const *entry as usize).wrapping_add_signed(*entry as isize)
    }

    /// The address of `symbol`, unless it is thread-local or nothing defines it.
    pub(crate) fn address(&self, symbol: Symbol) -> Option<usize> {
        match self.kind(symbol) {
            Kind::Stub | Kind::Data => Some(self.place(symbol)),
            // SAFETY: that is what such a place holds.
            Kind::Import => Some(unsafe { *(self.place(symbol) as *const usize) }).filter(|&address| address != 0),
            Kind::Absent | Kind::ThreadLocal => None,
        }
    }

    /// The distance of each thread's copy of `symbol` from its thread pointer.
    pub(crate) fn thread_local(&self, symbol: Symbol) -> Option<i64> {
        // SAFETY: that is what such a place holds.
        let ask = || unsafe { std::mem::transmute::<usize, extern "C" fn() -> i64>(self.place(symbol)) }();
        (self.kind(symbol) == Kind::ThreadLocal).then(ask)
    }

    /// Makes each hook lead to what `wrapper` gives for its name, and ends the boot.
    pub(crate) fn finish_boot(&self, wrapper: impl Fn(&str) -> usize) -> Result<()> {
        let Range { start, end } = self.header.boot_page..self.header.boot_page + size_of::<BootPage>();
        // SAFETY: the page is still writable, and no other thread runs the program.
        let page = unsafe { &mut *(start as *mut BootPage) };
        page.hooks.iter_mut().zip(&self.manifest.hooks).for_each(|(word, name)| *word = wrapper(name));
        page.state = 2;
        // SAFETY: the page holds nothing else, and nothing writes to it again.
        match unsafe { libc::mprotect(start as *mut _, end - start, libc::PROT_READ) } {
            0 => Ok(()),
            _ => Err(Error::last_os_error("permission to protect memory")),
        }
    }
}

impl Bytes {
    fn get(&self) -> &'static [u8] {
        // SAFETY: only a header has these, and they lie in a read-only section of the executable.
        unsafe { std::slice::from_raw_parts(self.start, self.len) }
    }
}
