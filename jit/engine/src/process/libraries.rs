//! Shared libraries, and finding symbols in them.

use std::ffi::{CStr, CString, c_int, c_void};
use std::fs::File;
use std::io::Write;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use rustc_hash::{FxHashMap, FxHashSet};

use super::shared_object::{self, TlsBlock};
use super::{Loaded, is_guest, support};
use crate::{Error, Result};

/// An open shared library, whose symbols all later ones can see.
pub(crate) struct Library(usize);

/// The argument of `__tls_get_addr`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct TlsIndex {
    pub module: usize,
    pub offset: usize,
}

/// The start of the loader's `link_map`.
#[repr(C)]
pub(super) struct LinkMap {
    /// What the loader has added to the addresses in the library's file.
    pub base: usize,
    name: *mut u8,
}

impl Library {
    /// Opens a library and runs its constructors.
    pub fn open(path: &Path) -> Result<Library> {
        let name = path.to_string_lossy();
        let path = CString::new(path.as_os_str().as_bytes()).map_err(|cause| Error::input(&name, cause))?;
        // SAFETY: the path is a C string, and so is the message after a failure. The library is the user's choice.
        unsafe {
            match libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_GLOBAL) as usize {
                0 => Err({
                    let message = CStr::from_ptr(libc::dlerror()).to_string_lossy();
                    Error::input(&name, message.trim_start_matches(&format!("{name}: ")))
                }),
                handle => Ok(Library(handle)),
            }
        }
    }

    pub(super) fn link_map(&self) -> &LinkMap {
        let mut link_map = std::ptr::null::<LinkMap>();
        // SAFETY: the handle is open, and this request gives a record that lasts until it is closed.
        unsafe {
            libc::dlinfo(self.0 as *mut c_void, libc::RTLD_DI_LINKMAP, (&raw mut link_map).cast());
            &*link_map
        }
    }

    pub(super) fn from_bytes(bytes: &[u8]) -> Result<Library> {
        const THREAD: &str = "/proc/thread-self";
        static MADE: AtomicUsize = AtomicUsize::new(0);
        // SAFETY: the name is a C string, and a new descriptor has no other owner.
        let mut file = match unsafe { libc::memfd_create(c"samovar".as_ptr(), libc::MFD_CLOEXEC) } {
            -1 => return Err(Error::last_os_error("a file in memory")),
            // SAFETY: as above.
            descriptor => unsafe { File::from_raw_fd(descriptor) },
        };
        file.write_all(bytes).map_err(|cause| Error::Resource { what: "a file in memory", cause })?;
        // The loader takes a path that it has seen for the same library, so each gets its own spelling.
        let spelling = format!("{:b}", MADE.fetch_add(1, Ordering::Relaxed)).replace('0', "/").replace('1', "./");
        // A debugger opens the path too, and must not take it for a descriptor of its own.
        let thread = std::fs::read_link(THREAD).map_err(Error::file(THREAD))?;
        let path = format!("/proc/{}/fd/{spelling}{}", thread.display(), file.as_raw_fd());
        let library = Library::open(Path::new(&path))?;
        // One that comes later would read whatever has the descriptor by then, so the name becomes that of no file.
        // SAFETY: the name is the loader's own copy of the path.
        unsafe { library.link_map().name.copy_from(b"/gone".as_ptr(), "/proc".len()) };
        Ok(library)
    }
}

impl Drop for Library {
    fn drop(&mut self) {
        // SAFETY: the handle is open, and the code that used it goes with the same engine.
        unsafe { libc::dlclose(self.0 as *mut c_void) };
    }
}

/// Gives the engine's own function that stands for a library's of that name, if there is one.
pub(crate) type Wrappers = fn(&str) -> Option<usize>;

/// The libraries of one engine.
pub(crate) struct Libraries {
    pub wrappers: Wrappers,
    /// Those that were asked for, which are searched before the rest of the process.
    named: Vec<Library>,
    made: Vec<Library>,
    exported: FxHashSet<String>,
    support: FxHashMap<String, usize>,
}

impl Libraries {
    pub fn new(wrappers: Wrappers) -> Libraries {
        let (named, made, exported, support) = Default::default();
        Libraries { wrappers, named, made, exported, support }
    }

    pub fn add(&mut self, library: Library) {
        if self.named.iter().all(|known| known.0 != library.0) {
            self.named.push(library);
        }
    }

    /// The address that an import of `name` gets.
    pub fn find(&self, name: &str) -> Option<usize> {
        if is_guest() {
            let loaded = Loaded::of_program();
            return (self.wrappers)(name)
                .or_else(|| loaded.find_in_program(name))
                .or_else(|| loaded.find_in_newcomers(name));
        }
        (self.wrappers)(name).or_else(|| self.find_in_named(name)).or_else(|| look_up(libc::RTLD_DEFAULT, name))
    }

    /// The engine's function that stands for the import `name`.
    pub fn wrapper(&self, name: &str) -> Option<usize> {
        (self.wrappers)(name)
    }

    fn find_in_named(&self, name: &str) -> Option<usize> {
        self.named.iter().find_map(|library| look_up(library.0 as *mut c_void, name))
    }

    /// Looks up the code generator's routines now. Later, another thread may hold the loader's lock and wait for ours.
    pub fn prepare_support(&mut self) {
        if is_guest() {
            return;
        }
        let missing = support::names().filter(|name| !self.support.contains_key(name));
        let found: Vec<_> = missing.filter_map(|name| self.find(&name).map(|address| (name, address))).collect();
        self.support.extend(found);
    }

    /// As [`find`](Self::find), for a routine that the code generator calls although the program does not import it.
    pub fn find_support(&mut self, name: &str) -> Option<usize> {
        if is_guest() {
            return Loaded::of_program().find(name);
        }
        if !self.support.contains_key(name) {
            if name.starts_with("__atomic_") && self.find(name).is_none() {
                self.named.extend(Library::open(Path::new("libatomic.so.1")));
            }
            self.support.insert(name.into(), self.find(name)?);
        }
        self.support.get(name).copied()
    }

    /// Which library's block holds the thread-local variable `name`, and where.
    pub fn find_thread_local(&self, name: &str) -> Option<TlsIndex> {
        // The look-up gives this thread's copy, and so makes sure that its block exists.
        let (address, mut found) = (self.find(name)?, None);
        for_each_library(|library, headers| {
            let offset = address.wrapping_sub(library.dlpi_tls_data as usize);
            if headers.iter().any(|header| header.p_type == libc::PT_TLS && (offset as u64) < header.p_memsz) {
                found = Some(TlsIndex { module: library.dlpi_tls_modid, offset });
            }
        });
        found
    }

    /// Lets libraries that are opened later, and `dlsym`, find these names at these addresses.
    pub fn export(&mut self, symbols: &[(&str, usize)]) -> Result<()> {
        let new: Vec<_> = symbols.iter().copied().filter(|&(name, _)| self.exported.insert(name.into())).collect();
        if !new.is_empty() {
            self.made.push(Library::from_bytes(&shared_object::build(&new, None))?);
        }
        Ok(())
    }

    /// Gives each thread a block of `size` bytes that starts with `contents`, and gives the block's module number.
    pub fn add_thread_local_block(&mut self, contents: &[u8], size: usize, align: usize) -> Result<usize> {
        let library = Library::from_bytes(&shared_object::build(&[], Some(TlsBlock { contents, size, align })))?;
        let mut module = 0usize;
        // SAFETY: the handle is open, and this request writes one `size_t`.
        unsafe { libc::dlinfo(library.0 as *mut c_void, libc::RTLD_DI_TLS_MODID, (&raw mut module).cast()) };
        self.made.push(library);
        Ok(module)
    }
}

fn look_up(handle: *mut c_void, name: &str) -> Option<usize> {
    let (name, version) = name.split_once('@').map_or((name, None), |(name, version)| (name, Some(version)));
    let (name, version) = (CString::new(name).ok()?, version.map(CString::new).transpose().ok()?);
    // SAFETY: the handle is open, and the name and version are C strings.
    let address = unsafe {
        match version {
            Some(version) => libc::dlvsym(handle, name.as_ptr(), version.as_ptr()),
            None => libc::dlsym(handle, name.as_ptr()),
        }
    } as usize;
    if address == 0 {
        // SAFETY: always allowed. It keeps the program from reading a message that is not its own.
        unsafe { libc::dlerror() };
    }
    (address != 0).then_some(address)
}

/// Shows `visit` each object in the engine's namespace, with its program headers.
pub(super) fn for_each_library(mut visit: impl FnMut(&libc::dl_phdr_info, &[libc::Elf64_Phdr])) {
    type Visit<'a> = &'a mut dyn FnMut(&libc::dl_phdr_info, &[libc::Elf64_Phdr]);
    extern "C" fn forward(library: *mut libc::dl_phdr_info, _: usize, visit: *mut c_void) -> c_int {
        // SAFETY: the loader describes an object with that many headers, and `visit` is the one below.
        unsafe {
            let headers = std::slice::from_raw_parts((*library).dlpi_phdr, (*library).dlpi_phnum.into());
            (*visit.cast::<Visit>())(&*library, headers);
        }
        0
    }
    let mut visit: Visit = &mut visit;
    // SAFETY: `forward` expects a `Visit`.
    unsafe { libc::dl_iterate_phdr(Some(forward), (&raw mut visit).cast()) };
}
