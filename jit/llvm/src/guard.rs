//! Turns a fatal error, crash or hang of LLVM's reader into a message.
//!
//! LLVM trusts its input, so corrupt bitcode can do any of these. The guard borrows the crash signals, an alternate
//! stack and a CPU timer only while the reader runs. A signal that is meant for the program in that time goes to the
//! program's own handler.

use std::cell::{Cell, UnsafeCell};
use std::ffi::{CStr, c_char, c_int, c_void};
use std::fmt::Arguments;
use std::io::{Cursor, Write};
use std::mem::zeroed;
use std::ptr::null_mut;
use std::sync::{Mutex, OnceLock, PoisonError};

use libc::{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP, sigaction, siginfo_t};

/// The CPU time that reading a file may take, plus as much again for each MiB of the file.
const READ_SECONDS: u64 = 2;

const SIGNALS: [c_int; 6] = [SIGSEGV, SIGABRT, SIGBUS, SIGILL, SIGFPE, SIGTRAP];
const HANDLER_STACK_BYTES: usize = 48 << 10;

type Wrapper = fn(&mut dyn FnMut());

static WRAPPER: OnceLock<Wrapper> = OnceLock::new();
static ON_FAILURE: OnceLock<fn(&str) -> !> = OnceLock::new();
/// The number of threads that are reading.
static READERS: Mutex<usize> = Mutex::new(0);
// SAFETY: all zeroes is the default action.
static PROGRAM_ACTIONS: Actions = Actions(UnsafeCell::new(unsafe { zeroed() }));

/// What the program had asked for each of `SIGNALS`.
struct Actions(UnsafeCell<[sigaction; SIGNALS.len()]>);

// SAFETY: an action is written only under `READERS`, and no reference to it is ever made: only `sigaction` reads it.
unsafe impl Sync for Actions {}

impl Actions {
    fn at(&self, index: usize) -> *mut sigaction {
        self.0.get().cast::<sigaction>().wrapping_add(index)
    }
}

/// What a thread is using LLVM for, with a name that outlives the activity.
#[derive(Clone, Copy)]
enum Activity {
    Nothing,
    Reading(*const str),
    Generating(*const str),
}

thread_local! {
    static ACTIVITY: Cell<Activity> = const { Cell::new(Activity::Nothing) };
}

/// From now on, calls `on_failure` with a message if LLVM's reader crashes or hangs, or LLVM meets a fatal error.
///
/// Without this, such a failure ends the process in LLVM's way. `on_failure` may run in a signal handler, with the
/// heap in any state: it should write the message and call `_exit`. Only the first call has an effect.
pub fn guard_reader(on_failure: fn(&str) -> !) {
    if ON_FAILURE.set(on_failure).is_ok() {
        crate::sys::on_fatal_error(handle_fatal_error);
    }
}

/// Runs `read` on the file of that name and size, under the guard if there is one.
pub(crate) fn reading<T>(file: &str, size: usize, read: impl FnOnce() -> T) -> T {
    let _activity = ActivityScope(ACTIVITY.replace(Activity::Reading(file)));
    let _watch = ON_FAILURE.get().map(|_| Watch::start(READ_SECONDS * (1 + (size as u64 >> 20))));
    read()
}

/// Runs `generate`, so that a fatal error in it is reported as one of compiling `subject`.
pub(crate) fn generating<T>(subject: &str, generate: impl FnOnce() -> T) -> T {
    let _activity = ActivityScope(ACTIVITY.replace(Activity::Generating(subject)));
    let Some(wrapper) = WRAPPER.get() else { return generate() };
    let (mut generate, mut result) = (Some(generate), None);
    wrapper(&mut || result = generate.take().map(|generate| generate()));
    result.expect("the wrapper runs what it is given")
}

/// From now on, has `wrapper` run the code generator, which it must do once. Only the first call has an effect.
///
/// What it is given shares nothing with other threads but the heap and what LLVM's own locks protect.
pub fn wrap_generation(wrapper: Wrapper) {
    WRAPPER.get_or_init(|| wrapper);
}

struct ActivityScope(Activity);

impl Drop for ActivityScope {
    fn drop(&mut self) {
        ACTIVITY.set(self.0);
    }
}

/// What this thread has borrowed, to be given back on drop.
struct Watch {
    mask: libc::sigset_t,
    timer: Option<libc::timer_t>,
    program_stack: Option<libc::stack_t>,
    _stack: Vec<u8>,
}

impl Watch {
    fn start(seconds: u64) -> Watch {
        count_reader(true);
        let mut stack = Vec::<u8>::with_capacity(HANDLER_STACK_BYTES);
        let ours = libc::stack_t { ss_sp: stack.as_mut_ptr().cast(), ss_flags: 0, ss_size: HANDLER_STACK_BYTES };
        // SAFETY: the structures are plain data, and the stack is taken away again before it is freed.
        unsafe {
            let (mut program_stack, mut signals, mut mask) = (zeroed(), zeroed(), zeroed());
            let program_stack = (libc::sigaltstack(&ours, &mut program_stack) == 0).then_some(program_stack);
            for signal in SIGNALS {
                libc::sigaddset(&mut signals, signal);
            }
            libc::pthread_sigmask(libc::SIG_UNBLOCK, &signals, &mut mask);
            Watch { mask, timer: start_timer(seconds), program_stack, _stack: stack }
        }
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        // SAFETY: each of these is what `start` made or found.
        unsafe {
            self.timer.map(|timer| libc::timer_delete(timer));
            libc::pthread_sigmask(libc::SIG_SETMASK, &self.mask, null_mut());
            self.program_stack.map(|stack| libc::sigaltstack(&stack, null_mut()));
        }
        count_reader(false);
    }
}

/// Starts a timer on this thread's CPU time that sends it a guarded signal.
fn start_timer(seconds: u64) -> Option<libc::timer_t> {
    // SAFETY: the structures are plain data, and the timer is set only if it was made.
    unsafe {
        let (mut event, mut timer, mut expiry): (libc::sigevent, libc::timer_t, libc::itimerspec) = zeroed();
        (event.sigev_notify, event.sigev_signo) = (libc::SIGEV_THREAD_ID, SIGABRT);
        event.sigev_notify_thread_id = libc::gettid();
        expiry.it_value.tv_sec = seconds as i64;
        let timer = (libc::timer_create(libc::CLOCK_THREAD_CPUTIME_ID, &mut event, &mut timer) == 0).then_some(timer);
        timer.inspect(|&timer| _ = libc::timer_settime(timer, 0, &expiry, null_mut()))
    }
}

/// Installs the handlers as the first reader starts, and restores the program's as the last one ends.
fn count_reader(is_starting: bool) {
    let mut readers = READERS.lock().unwrap_or_else(PoisonError::into_inner);
    *readers = if is_starting { *readers + 1 } else { *readers - 1 };
    if *readers != usize::from(is_starting) {
        return;
    }
    let handler = handle_signal as *const () as usize;
    for (index, signal) in SIGNALS.into_iter().enumerate() {
        // SAFETY: the actions are plain data, the handler has the form for `SA_SIGINFO`, and the lock is held.
        unsafe {
            let mut found: sigaction = zeroed();
            if is_starting {
                // The program's action is recorded first, as another thread may need it the moment that ours is in.
                sigaction(signal, null_mut(), &mut found);
                if found.sa_sigaction != handler {
                    PROGRAM_ACTIONS.at(index).write(found);
                }
                let sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
                sigaction(signal, &sigaction { sa_sigaction: handler, sa_flags, ..zeroed() }, null_mut());
            } else {
                sigaction(signal, PROGRAM_ACTIONS.at(index), &mut found);
                // Another thread of the program may have set a new action meanwhile.
                if found.sa_sigaction != handler {
                    sigaction(signal, &found, null_mut());
                }
            }
        }
    }
}

extern "C" fn handle_signal(signal: c_int, info: *mut siginfo_t, _: *mut c_void) {
    // SAFETY: the kernel passes the signal's description.
    let code = unsafe { (*info).si_code };
    match (ACTIVITY.get(), code) {
        (Activity::Reading(_), libc::SI_TIMER) => fail(format_args!("the reader does not finish")),
        (Activity::Reading(_), libc::SI_TKILL | 1..) => {
            fail(format_args!("the reader crashed with signal {signal}; it may nest too deeply"))
        }
        _ => hand_to_program(signal, info),
    }
}

/// Restores the program's action and sends the signal again, to arrive just as it would have when the handler returns.
fn hand_to_program(signal: c_int, info: *mut siginfo_t) {
    let index = SIGNALS.iter().position(|&guarded| guarded == signal).unwrap_or_default();
    // SAFETY: these calls are safe in a handler, and a thread may send itself a signal of any description.
    unsafe {
        sigaction(signal, PROGRAM_ACTIONS.at(index), null_mut());
        libc::syscall(libc::SYS_rt_tgsigqueueinfo, libc::getpid(), libc::gettid(), signal, info);
    }
}

extern "C" fn handle_fatal_error(reason: *const c_char) {
    // SAFETY: LLVM passes a C string.
    let reason = unsafe { CStr::from_ptr(reason) }.to_string_lossy();
    fail(format_args!("{}", reason.lines().next().unwrap_or_default()));
}

/// Calls the hook, without allocating.
fn fail(cause: Arguments) {
    let mut message = Cursor::new([0; 2048]);
    // A message that does not fit is cut short.
    // SAFETY: an activity's name outlives it.
    let _ = unsafe {
        match ACTIVITY.get() {
            Activity::Reading(file) => write!(message, "{}: the file is corrupt: {cause}", &*file),
            Activity::Generating(subject) => write!(message, "cannot generate code for {}: {cause}", &*subject),
            Activity::Nothing => write!(message, "LLVM failed: {cause}"),
        }
    };
    let written = &message.get_ref()[..message.position() as usize];
    if let Some(on_failure) = ON_FAILURE.get() {
        on_failure(written.utf8_chunks().next().map_or("", |chunk| chunk.valid()));
    }
}

#[cfg(test)]
mod tests {
    use std::hint::black_box;

    use super::*;

    const CRASHED: i32 = 10;
    const HUNG: i32 = 11;
    const HANDLED_BY_PROGRAM: i32 = 12;

    fn exit(status: i32) -> ! {
        // SAFETY: this only ends the process.
        unsafe { libc::_exit(status) }
    }

    extern "C" fn program_handler(_: c_int) {
        exit(HANDLED_BY_PROGRAM);
    }

    fn abort_this_thread() {
        // SAFETY: this only sends a signal.
        unsafe { libc::raise(SIGABRT) };
    }

    /// The exit status of a process that has a guard, and a handler of its own for `SIGABRT`, and runs `body`.
    fn status_of(body: fn()) -> i32 {
        let mut status = 0;
        // SAFETY: the child uses only the allocator, which survives a fork, and never returns.
        unsafe {
            let child = libc::fork();
            if child == 0 {
                libc::signal(SIGABRT, program_handler as *const () as usize);
                guard_reader(|message| match message.strip_prefix("a.bc: the file is corrupt: the reader ") {
                    Some("does not finish") => exit(HUNG),
                    Some(_) => exit(CRASHED),
                    None => exit(1),
                });
                body();
                exit(0);
            }
            libc::waitpid(child, &mut status, 0);
        }
        assert!(libc::WIFEXITED(status));
        libc::WEXITSTATUS(status)
    }

    #[test]
    fn reports_an_abort_and_a_stack_overflow() {
        fn descend(depth: u64) -> u64 {
            if black_box(true) { black_box(descend(depth + 1)) + depth } else { 0 }
        }
        assert_eq!(status_of(|| reading("a.bc", 0, abort_this_thread)), CRASHED);
        assert_eq!(status_of(|| assert_eq!(reading("a.bc", 0, || descend(0)), 0)), CRASHED);
    }

    #[test]
    fn reports_a_hang() {
        assert_eq!(status_of(|| reading("a.bc", 0, || while black_box(true) {})), HUNG);
    }

    #[test]
    fn leaves_the_program_its_signals() {
        let afterwards = || {
            reading("a.bc", 0, || ());
            abort_this_thread();
        };
        assert_eq!(status_of(afterwards), HANDLED_BY_PROGRAM);
        let meanwhile = || reading("a.bc", 0, || std::thread::spawn(abort_this_thread).join().unwrap());
        assert_eq!(status_of(meanwhile), HANDLED_BY_PROGRAM);
    }
}
