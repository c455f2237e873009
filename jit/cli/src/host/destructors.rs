//! Nothing in this file runs at the end of a thread or of the process. The linker sends the registrations here.
//!
//! The monitor or one of the program's threads may be compiling at exit. And a guest's C library would hand out the same
//! keys for thread-specific values as the program's does, and keep the values in the same places.

use std::ffi::{c_int, c_void};

#[unsafe(no_mangle)]
extern "C" fn __wrap___cxa_atexit(_handler: *mut c_void, _argument: *mut c_void, _object: *mut c_void) -> c_int {
    0
}

#[unsafe(no_mangle)]
extern "C" fn __wrap___cxa_thread_atexit_impl(_handler: *mut c_void, _argument: *mut c_void, _: *mut c_void) -> c_int {
    0
}

/// The standard library and the allocator set a value only to have its destructor called.
#[unsafe(no_mangle)]
extern "C" fn __wrap_pthread_setspecific(_key: libc::pthread_key_t, _value: *const c_void) -> c_int {
    0
}
