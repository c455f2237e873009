//! The engine's own threads, which the program must never notice.

use std::ffi::{CStr, c_void};
use std::mem::MaybeUninit;
use std::os::unix::fs::MetadataExt;
use std::ptr::null_mut;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use super::stacks::ENGINE_STACK;
use super::with_private_heap;
use crate::{Error, Result};

static MAIN_THREAD_HAS_EXITED: AtomicBool = AtomicBool::new(false);
/// The signals that it had blocked by then, as the kernel numbers them.
static LAST_SIGNAL_MASK: AtomicU64 = AtomicU64::new(0);

/// A thread that takes no signals and never uses the program's allocator.
///
/// The standard library's threads allocate before their closure starts, which is too early to choose a heap.
pub(crate) struct EngineThread(libc::pthread_t);

type Work = Box<dyn FnOnce() + Send>;

impl EngineThread {
    /// Must be called inside the engine, whose signal mask and floating-point mode the thread inherits.
    pub fn spawn(name: &'static CStr, work: impl FnOnce() + Send + 'static) -> Result<EngineThread> {
        extern "C" fn start(work: *mut c_void) -> *mut c_void {
            // SAFETY: `spawn` gave up the box for this thread to take.
            with_private_heap(true, || unsafe { Box::from_raw(work.cast::<Work>()) }());
            null_mut()
        }
        let work: Work = Box::new(move || {
            // SAFETY: the name is a C string, and the set is a local.
            unsafe {
                let mut all = std::mem::zeroed();
                libc::sigfillset(&mut all);
                libc::pthread_sigmask(libc::SIG_SETMASK, &all, null_mut());
                libc::prctl(libc::PR_SET_NAME, name.as_ptr());
            }
            work();
        });
        let (mut thread, mut attributes) = (0, MaybeUninit::uninit());
        // SAFETY: the attributes are initialised before use, and `start` takes the box that it is given.
        let status = unsafe {
            libc::pthread_attr_init(attributes.as_mut_ptr());
            libc::pthread_attr_setstacksize(attributes.as_mut_ptr(), ENGINE_STACK);
            libc::pthread_create(&mut thread, attributes.as_ptr(), start, Box::into_raw(Box::new(work)).cast())
        };
        match status {
            0 => Ok(EngineThread(thread)),
            code => Err(Error::Resource { what: "a thread", cause: std::io::Error::from_raw_os_error(code) }),
        }
    }

    pub fn join(self) {
        // SAFETY: the thread was made joinable, and `self` is consumed.
        unsafe { libc::pthread_join(self.0, null_mut()) };
    }
}

/// Notes when the calling thread, the first of its process, ends by `pthread_exit`.
pub(crate) fn watch_main_thread() {
    extern "C" fn note_exit(_: *mut c_void) {
        // SAFETY: the call only writes one word.
        unsafe { libc::syscall(libc::SYS_rt_sigprocmask, libc::SIG_BLOCK, 0usize, &LAST_SIGNAL_MASK, 8) };
        MAIN_THREAD_HAS_EXITED.store(true, Ordering::Relaxed);
    }
    static KEY: OnceLock<Option<libc::pthread_key_t>> = OnceLock::new();
    MAIN_THREAD_HAS_EXITED.store(false, Ordering::Relaxed);
    let mut key = 0;
    // SAFETY: the key is used only once it has been made, and its value is never read.
    unsafe {
        if let Some(key) = KEY.get_or_init(|| (libc::pthread_key_create(&mut key, Some(note_exit)) == 0).then_some(key))
        {
            libc::pthread_setspecific(*key, std::ptr::dangling());
        }
    }
}

/// Lets the calling thread take signals as the program did, since exit handlers run on the last thread to end.
pub(crate) fn take_over_exit() {
    // SAFETY: the call only reads one word. A handler that runs here is the program's, and so uses its heap.
    with_private_heap(false, || unsafe {
        libc::syscall(libc::SYS_rt_sigprocmask, libc::SIG_SETMASK, &LAST_SIGNAL_MASK, 0usize, 8)
    });
}

/// Whether gdb is attached. Other tracers do not count. Asking takes a descriptor for a moment.
pub(crate) fn is_debugged() -> bool {
    let tracer = || {
        let status = std::fs::read_to_string("/proc/self/status").ok()?;
        let pid = status.lines().find_map(|line| line.strip_prefix("TracerPid:\t")).filter(|&pid| pid != "0")?;
        std::fs::read_to_string(format!("/proc/{pid}/comm")).ok()
    };
    tracer().is_some_and(|name| name.contains("gdb"))
}

/// Whether the program's threads have all ended, so that only the calling one keeps the process alive.
pub(crate) fn is_last_thread() -> bool {
    // The folder has two links and one for each thread, the dead main thread included. This opens no descriptor.
    let others_are_gone = || std::fs::metadata("/proc/self/task").map_or(true, |tasks| tasks.nlink() <= 4);
    MAIN_THREAD_HAS_EXITED.load(Ordering::Relaxed) && others_are_gone()
}

/// Whether this thread may run on more than one core.
pub(crate) fn has_spare_core() -> bool {
    // SAFETY: the set is a zeroed local of the size that is given.
    unsafe {
        let mut allowed = std::mem::zeroed();
        // The standard library would read files for this, and take descriptors that the program may count on.
        libc::sched_getaffinity(0, size_of_val(&allowed), &mut allowed);
        libc::CPU_COUNT(&allowed) != 1
    }
}
