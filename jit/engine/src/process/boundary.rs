//! Crossing from the program into the engine and back, leaving no trace on the thread.

use std::ffi::c_int;
use std::mem::MaybeUninit;
use std::ptr::null_mut;

use libc::sigset_t;

use super::{fork, host};

/// glibc's `fenv_t`.
type FloatEnvironment = [u32; 8];
const DEFAULT_FLOAT_ENVIRONMENT: *const FloatEnvironment = usize::MAX as *const _;
const PTHREAD_CANCEL_DISABLE: c_int = 1;

unsafe extern "C" {
    fn fegetenv(saved: *mut FloatEnvironment) -> c_int;
    fn fesetenv(saved: *const FloatEnvironment) -> c_int;
    fn pthread_setcancelstate(state: c_int, old: *mut c_int) -> c_int;
}

/// Runs `work` where it can take the engine's locks, on any thread and even inside a signal handler. It does not nest.
///
/// Meanwhile no signal is handled, the thread cannot be cancelled, no `fork` happens, allocation uses the private
/// heap, and floating point is in its default mode. `errno` and the floating-point flags come out unchanged.
pub(crate) fn in_engine<T>(work: impl FnOnce() -> T) -> T {
    let _state = ThreadState::put_aside();
    let _no_fork = fork::hold_off();
    with_private_heap(true, work)
}

/// Runs `work` with this thread's allocations coming from the host's private heap, or from the program's.
pub(crate) fn with_private_heap<T>(private: bool, work: impl FnOnce() -> T) -> T {
    let before = host().map(|host| (host, host.use_private_heap(private)));
    let result = work();
    before.inspect(|(host, before)| _ = host.use_private_heap(*before));
    result
}

/// What the program had set on this thread. Dropping it puts that back.
pub(crate) struct ThreadState {
    errno: c_int,
    signals: sigset_t,
    cancellation: c_int,
    floats: FloatEnvironment,
}

impl ThreadState {
    pub fn put_aside() -> ThreadState {
        // SAFETY: each call only reads and sets this thread's own state, through pointers to locals.
        unsafe {
            let (errno, mut blocked) = (*libc::__errno_location(), MaybeUninit::zeroed().assume_init());
            let mut state = ThreadState { errno, signals: blocked, cancellation: 0, floats: [0; 8] };
            libc::sigfillset(&mut blocked);
            // The kernel kills a thread that faults with the signal blocked, and the reader's guard must see these.
            for fault in [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGTRAP] {
                libc::sigdelset(&mut blocked, fault);
            }
            libc::pthread_sigmask(libc::SIG_BLOCK, &blocked, &mut state.signals);
            pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &mut state.cancellation);
            fegetenv(&mut state.floats);
            fesetenv(DEFAULT_FLOAT_ENVIRONMENT);
            state
        }
    }
}

impl Drop for ThreadState {
    fn drop(&mut self) {
        // SAFETY: these are the values that the same calls gave on this thread.
        unsafe {
            fesetenv(&self.floats);
            pthread_setcancelstate(self.cancellation, null_mut());
            *libc::__errno_location() = self.errno;
            libc::pthread_sigmask(libc::SIG_SETMASK, &self.signals, null_mut());
        }
    }
}

/// Sleeps for a moment as the program, whose signals are handled meanwhile. It is no cancellation point, and keeps `errno`.
pub(crate) fn nap() {
    let moment = libc::timespec { tv_sec: 0, tv_nsec: 1_000_000 };
    // SAFETY: the calls read a local, and this thread's own `errno`.
    unsafe {
        let errno = *libc::__errno_location();
        libc::syscall(libc::SYS_nanosleep, &moment, 0usize);
        *libc::__errno_location() = errno;
    }
}
