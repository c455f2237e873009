//! LLVM's locks, each of which makes a critical section, so that no forked child finds one held.
//!
//! The linker sends the calls here.

use std::ffi::{c_int, c_void};

use samovar_jit::{enter_critical, leave_critical};

/// Wraps each function that takes a lock, with the result that says that it has, and each that gives one back.
macro_rules! wrap {
    (take: $($take:ident == $success:literal),*; give: $($give:ident),*;) => {
        $(wrap!($take, |real| {
            enter_critical();
            let result = real();
            if result != $success {
                leave_critical();
            }
            result
        });)*
        $(wrap!($give, |real| {
            let result = real();
            leave_critical();
            result
        });)*
    };
    ($name:ident, $around:expr) => {
        const _: () = {
            unsafe extern "C-unwind" {
                #[link_name = concat!("__real_", stringify!($name))]
                fn real(lock: *mut c_void, second: *mut c_void) -> c_int;
            }
            #[unsafe(export_name = concat!("__wrap_", stringify!($name)))]
            unsafe extern "C-unwind" fn wrapper(lock: *mut c_void, second: *mut c_void) -> c_int {
                let around: fn(&dyn Fn() -> c_int) -> c_int = $around;
                // SAFETY: the caller keeps the function's contract. An argument or result that it lacks is not used.
                around(&|| unsafe { real(lock, second) })
            }
        };
    };
}

wrap! {
    take: pthread_mutex_lock == 0, pthread_mutex_trylock == 0, pthread_rwlock_rdlock == 0, pthread_rwlock_wrlock == 0,
        __cxa_guard_acquire == 1;
    give: pthread_mutex_unlock, pthread_rwlock_unlock, __cxa_guard_release, __cxa_guard_abort;
}

wrap!(pthread_once, |real| critical(real));

/// Runs `work` where no `fork` can interrupt it.
#[inline]
pub(super) fn critical<T>(work: impl FnOnce() -> T) -> T {
    enter_critical();
    let result = work();
    leave_critical();
    result
}
