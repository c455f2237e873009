//! The way in for a program that has loaded this file as a library.

use std::ffi::c_void;

use crate::host;

/// Called once by the program's boot code, with the header of its executable.
#[unsafe(no_mangle)]
unsafe extern "C" fn samovar_attach(_header: *const c_void) {
    // SAFETY: the boot code calls this before any of the program has run.
    unsafe { host::install_as_guest() };
}
