//! LLVM's static destructors never run, as the monitor or one of the program's threads may be compiling at exit.

use std::ffi::{c_int, c_void};

/// Stands for `__cxa_atexit` in the code that is linked into this executable. The program gets the real one.
#[unsafe(no_mangle)]
extern "C" fn __wrap___cxa_atexit(_handler: *mut c_void, _argument: *mut c_void, _object: *mut c_void) -> c_int {
    0
}
