//! Nothing in this file asks the loader for a library or a symbol. The linker sends those calls here.
//!
//! A program with one thread takes and frees the loader's lock without atomic instructions, and wakes nobody. A monitor
//! that waited for that lock would wait for ever.

use std::ffi::{c_char, c_int, c_void};
use std::ptr::{dangling_mut, null_mut};

/// ORC opens the process itself as it starts, for look-ups that it never has to make.
#[unsafe(no_mangle)]
extern "C" fn __wrap_dlopen(path: *const c_char, _flags: c_int) -> *mut c_void {
    if path.is_null() { dangling_mut() } else { null_mut() }
}

/// The libraries that ask for a function in this way can do without it.
#[unsafe(no_mangle)]
extern "C" fn __wrap_dlsym(_library: *mut c_void, _name: *const c_char) -> *mut c_void {
    null_mut()
}

#[unsafe(no_mangle)]
extern "C" fn __wrap_dlclose(_library: *mut c_void) -> c_int {
    0
}
