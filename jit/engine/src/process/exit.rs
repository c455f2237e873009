//! Surviving `exit` on one thread while another is inside LLVM, whose static objects `exit` destroys.
//!
//! Those that LLVM makes before `main` are destroyed last, so an exit handler can wait for LLVM to be left, and keep it
//! from being entered again. Those that it makes on first use would be destroyed before any handler that was registered
//! earlier, so their destructors are never registered.

use std::arch::global_asm;
use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::sync::{LazyLock, Once, PoisonError, RwLock};

use crate::{Error, Result};

/// Whether the process is exiting. It is shared by the threads that are inside LLVM.
static IS_EXITING: RwLock<bool> = RwLock::new(false);

thread_local! {
    static IS_IN_LLVM: Cell<bool> = const { Cell::new(false) };
    /// Whether the thread may use LLVM during exit: it runs the exit handlers, or one of them may be waiting for it.
    static MAY_GO_ON: Cell<bool> = const { Cell::new(false) };
}

/// Makes `exit` wait for LLVM. The sooner this is called, the more of the process's own handlers run before that.
pub(crate) fn guard_exit() {
    static REGISTERED: Once = Once::new();
    // SAFETY: the handler is a plain function of this executable or library.
    REGISTERED.call_once(|| _ = unsafe { libc::atexit(wait_for_llvm) });
}

/// Runs `work`, which running code is waiting for, with LLVM open to it even if another thread has begun to exit.
pub(crate) fn even_during_exit<T>(work: impl FnOnce() -> T) -> T {
    let before = MAY_GO_ON.replace(true);
    let result = work();
    MAY_GO_ON.set(before);
    result
}

/// Runs `work`, which uses LLVM, unless another thread has begun to exit. It does not nest.
pub(crate) fn with_llvm<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    struct Inside;
    impl Drop for Inside {
        fn drop(&mut self) {
            IS_IN_LLVM.set(false);
        }
    }
    let is_exiting = IS_EXITING.read().unwrap_or_else(PoisonError::into_inner);
    if *is_exiting && !MAY_GO_ON.get() {
        return Err(Error::Exiting);
    }
    IS_IN_LLVM.set(true);
    let _inside = Inside;
    work()
}

extern "C" fn wait_for_llvm() {
    MAY_GO_ON.set(true);
    // A fatal error's handler may exit from inside.
    if !IS_IN_LLVM.get() {
        *IS_EXITING.write().unwrap_or_else(PoisonError::into_inner) = true;
    }
}

// Being hidden, this is called only by the code that is linked together with LLVM.
global_asm!(".globl __cxa_atexit", ".hidden __cxa_atexit", "__cxa_atexit: jmp {}", sym register_destructor);

unsafe extern "C" fn register_destructor(handler: *mut c_void, argument: *mut c_void, object: *mut c_void) -> c_int {
    type Register = unsafe extern "C" fn(*mut c_void, *mut c_void, *mut c_void) -> c_int;
    // SAFETY: the name is a C string, and the C library defines it with that type.
    static ORIGINAL: LazyLock<Register> = LazyLock::new(|| unsafe {
        std::mem::transmute::<*mut c_void, Register>(libc::dlsym(libc::RTLD_DEFAULT, c"__cxa_atexit".as_ptr()))
    });
    // SAFETY: the caller has made the promises of the function that this stands for.
    if IS_IN_LLVM.get() { 0 } else { unsafe { ORIGINAL(handler, argument, object) } }
}
