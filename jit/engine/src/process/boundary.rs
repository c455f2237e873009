//! Crossing from the program into the engine and back, leaving no trace on the thread.

use std::arch::naked_asm;
use std::cell::Cell;
use std::ffi::c_int;
use std::mem::MaybeUninit;
use std::ptr::null_mut;

use libc::sigset_t;

use super::gate::Pass;
use super::{Loaded, guest, is_guest};

/// glibc's `fenv_t`.
type FloatEnvironment = [u32; 8];
const DEFAULT_FLOAT_ENVIRONMENT: *const FloatEnvironment = usize::MAX as *const _;
const PTHREAD_CANCEL_DISABLE: c_int = 1;
const PTHREAD_CANCEL_DEFERRED: c_int = 0;

unsafe extern "C" {
    fn fegetenv(saved: *mut FloatEnvironment) -> c_int;
    fn fesetenv(saved: *const FloatEnvironment) -> c_int;
    fn pthread_setcancelstate(state: c_int, old: *mut c_int) -> c_int;
    fn pthread_setcanceltype(kind: c_int, old: *mut c_int) -> c_int;
}

thread_local! {
    /// Whether the thread's state has been put aside.
    static IS_INSIDE: Cell<bool> = const { Cell::new(false) };
}

/// Whether the calling thread is running the engine's code, as it is in the handler of a crash there.
pub(crate) fn is_inside() -> bool {
    IS_INSIDE.get()
}

/// Says that the calling thread is the engine's own, and never runs the program.
pub(super) fn start_inside() {
    IS_INSIDE.set(true);
}

/// Runs `work` where it can take the engine's locks, on any thread and even inside a signal handler. It does not nest.
///
/// Meanwhile no signal is handled, the thread cannot be cancelled, no `fork` happens, and floating point is in its
/// default mode. `errno` and the floating-point flags come out unchanged.
pub(crate) fn in_engine<T>(work: impl FnOnce() -> T) -> T {
    let _state = ThreadState::put_aside();
    let _no_fork = Pass::take();
    work()
}

/// What the program had set on this thread. Dropping it puts that back.
pub(crate) struct ThreadState {
    errno: c_int,
    signals: sigset_t,
    cancellation: c_int,
    cancellation_type: c_int,
    was_inside: bool,
    floats: FloatEnvironment,
}

impl ThreadState {
    pub fn put_aside() -> ThreadState {
        // SAFETY: each call only reads and sets this thread's own state, through pointers to locals.
        unsafe {
            let mut cancellation_type = 0;
            pthread_setcanceltype(PTHREAD_CANCEL_DEFERRED, &mut cancellation_type);
            let (errno, mut blocked) = (*libc::__errno_location(), MaybeUninit::zeroed().assume_init());
            let (signals, was_inside, floats) = (blocked, false, [0; 8]);
            let mut state = ThreadState { errno, signals, cancellation: 0, cancellation_type, was_inside, floats };
            libc::sigfillset(&mut blocked);
            // The kernel kills a thread that faults with the signal blocked, and the reader's guard must see these.
            for fault in [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGTRAP] {
                libc::sigdelset(&mut blocked, fault);
            }
            libc::pthread_sigmask(libc::SIG_BLOCK, &blocked, &mut state.signals);
            pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &mut state.cancellation);
            fegetenv(&mut state.floats);
            fesetenv(DEFAULT_FLOAT_ENVIRONMENT);
            state.was_inside = IS_INSIDE.replace(true);
            guest::begin_visit();
            state
        }
    }
}

impl Drop for ThreadState {
    fn drop(&mut self) {
        if !self.was_inside {
            guest::end_visit();
        }
        IS_INSIDE.set(self.was_inside);
        // SAFETY: these are the values that the same calls gave on this thread.
        unsafe {
            fesetenv(&self.floats);
            pthread_setcancelstate(self.cancellation, null_mut());
            *libc::__errno_location() = self.errno;
            libc::pthread_sigmask(libc::SIG_SETMASK, &self.signals, null_mut());
            if self.cancellation_type != PTHREAD_CANCEL_DEFERRED {
                // A request that came meanwhile is acted on here, which must be the work of the program's C library.
                let programs = is_guest().then(|| Loaded::of_program().find_next("pthread_setcanceltype")).flatten();
                let set_type = programs.unwrap_or(pthread_setcanceltype as *const () as usize);
                call_program([self.cancellation_type as usize, 0, 0], set_type);
            }
        }
    }
}

/// Calls `function` from a frame that looks like the first of its thread, so that unwinding never meets the engine's.
///
/// It must take these arguments, or the first few of them.
pub(crate) unsafe fn call_program([first, second, third]: [usize; 3], function: usize) -> usize {
    #[unsafe(naked)]
    unsafe extern "C" fn call(_: usize, _: usize, _: usize, function: usize) -> usize {
        naked_asm!(".cfi_startproc", ".cfi_undefined rip", "push rax", "call rcx", "pop rcx", "ret", ".cfi_endproc")
    }
    // SAFETY: the caller's promise.
    unsafe { call(first, second, third, function) }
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
