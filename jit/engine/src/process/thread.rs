//! The engine's own threads, which the program must never notice.

use std::ffi::{c_int, c_void};
use std::io::{ErrorKind, Read};
use std::mem::MaybeUninit;
use std::os::unix::fs::MetadataExt;
use std::ptr::null_mut;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use super::stacks::ENGINE_STACK;
use super::{Stack, is_guest, lodger};
use crate::{Error, Result};

static MAIN_THREAD_HAS_EXITED: AtomicBool = AtomicBool::new(false);
/// The signals that it had blocked by then, as the kernel numbers them.
static LAST_SIGNAL_MASK: AtomicU64 = AtomicU64::new(0);

/// What makes a task a thread of this process.
pub(super) const THREAD_FLAGS: c_int = libc::CLONE_VM
    | libc::CLONE_FS
    | libc::CLONE_FILES
    | libc::CLONE_SIGHAND
    | libc::CLONE_THREAD
    | libc::CLONE_SYSVSEM;

/// The thread of a monitor, which takes no signals. A guest's has no handle, as it never ends.
pub(crate) struct EngineThread(Option<libc::pthread_t>);

type Work = Box<dyn Fn() + Send + Sync>;

impl EngineThread {
    /// Must be called inside the engine, whose signal mask and floating-point mode the thread inherits.
    pub fn spawn(work: impl Fn() + Send + Sync + 'static) -> Result<EngineThread> {
        extern "C" fn start(work: *mut c_void) -> *mut c_void {
            adopt_this_thread();
            // SAFETY: `spawn` gave up the box for this thread to take.
            let work = unsafe { Box::from_raw(work.cast::<Work>()) };
            work();
            null_mut()
        }
        if is_guest() {
            return lodger::start(work).map(|()| EngineThread(None));
        }
        start_pthread(None, start, Box::into_raw(Box::<Work>::new(Box::new(work))).cast()).map(Some).map(EngineThread)
    }

    pub fn join(self) {
        // SAFETY: the thread was made joinable, and `self` is consumed.
        self.0.map(|thread| unsafe { libc::pthread_join(thread, null_mut()) });
    }
}

pub(super) fn start_pthread(
    stack: Option<&'static Stack>,
    start: extern "C" fn(*mut c_void) -> *mut c_void,
    argument: *mut c_void,
) -> Result<libc::pthread_t> {
    let (mut thread, mut attributes) = (0, MaybeUninit::uninit());
    // SAFETY: the attributes are initialised before use, and the stack is never unmapped.
    let status = unsafe {
        libc::pthread_attr_init(attributes.as_mut_ptr());
        match stack.map(Stack::range) {
            Some(range) => libc::pthread_attr_setstack(attributes.as_mut_ptr(), range.start as *mut _, range.len()),
            None => libc::pthread_attr_setstacksize(attributes.as_mut_ptr(), ENGINE_STACK),
        };
        libc::pthread_create(&mut thread, attributes.as_ptr(), start, argument)
    };
    match status {
        0 => Ok(thread),
        code => Err(Error::Resource { what: "a thread", cause: std::io::Error::from_raw_os_error(code) }),
    }
}

/// Names the calling task, and blocks all of its signals.
pub(super) fn adopt_this_thread() {
    // SAFETY: the name is a C string, and the set is a local.
    unsafe {
        let mut all = std::mem::zeroed();
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, null_mut());
        libc::prctl(libc::PR_SET_NAME, c"samovar-monitor".as_ptr());
    }
}

/// Whether the kernel has forgotten this process's `task`, which it does a moment after the task's last instruction.
pub(super) fn has_ended(task: libc::pid_t) -> bool {
    // SAFETY: signal zero is never sent.
    unsafe { libc::syscall(libc::SYS_tgkill, libc::getpid(), task, 0) != 0 }
}

/// Runs `work` in a new task, which borrows this thread's thread-local storage while the kernel makes this one wait.
///
/// What `work` changes of the task itself, such as its table of descriptors, ends with it. It must not panic.
pub(crate) fn in_passing_task<T>(work: impl FnOnce() -> T) -> Result<T> {
    extern "C" fn start(work: *mut c_void) -> c_int {
        // SAFETY: the argument is the closure below, whose frame is waiting.
        unsafe { (*work.cast::<&mut dyn FnMut()>())() };
        0
    }
    let (stack, mut work, mut result) = (Stack::new()?, Some(work), None);
    let mut run: &mut dyn FnMut() = &mut || result = work.take().map(|work| work());
    // SAFETY: the stack outlives the task, and only one of the two tasks runs at a time.
    let task = unsafe {
        libc::clone(start, stack.range().end as *mut _, THREAD_FLAGS | libc::CLONE_VFORK, (&raw mut run).cast())
    };
    let result = result.ok_or_else(|| Error::last_os_error("a thread"))?;
    while !has_ended(task) {
        std::thread::yield_now();
    }
    Ok(result)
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
///
/// A guest is last only if the program has ended its threads behind its C library's back, and then no handler runs.
pub(crate) fn take_over_exit() {
    if is_guest() {
        let main = std::fs::read_to_string("/proc/self/stat").unwrap_or_default();
        let status = main.split_whitespace().next_back().and_then(|last| last.parse().ok());
        // SAFETY: nothing else is left of the process.
        unsafe { libc::_exit(libc::WEXITSTATUS(status.unwrap_or(0))) }
    }
    // SAFETY: the call only reads one word.
    unsafe { libc::syscall(libc::SYS_rt_sigprocmask, libc::SIG_SETMASK, &LAST_SIGNAL_MASK, 0usize, 8) };
}

/// Whether gdb is attached. Other tracers do not count. Asking takes a descriptor for a moment.
pub(crate) fn is_debugged() -> bool {
    let tracer = || {
        // The field is among the first few.
        let mut start = [0; 512];
        let length = std::fs::File::open("/proc/self/status").ok()?.read(&mut start).ok()?;
        let status = String::from_utf8_lossy(&start[..length]);
        let pid = status.lines().find_map(|line| line.strip_prefix("TracerPid:\t")).filter(|&pid| pid != "0")?;
        std::fs::read_to_string(format!("/proc/{pid}/comm")).ok()
    };
    tracer().is_some_and(|name| name.contains("gdb"))
}

/// Whether the program's threads have all ended, so that only the calling one keeps the process alive.
pub(crate) fn is_last_thread() -> bool {
    // The folder has two links and one for each thread, the dead main thread included. This opens no descriptor.
    let others_are_gone = || std::fs::metadata("/proc/self/task").map_or(!is_guest(), |tasks| tasks.nlink() <= 4);
    if is_guest() {
        // The main thread's folder loses its links to files as soon as the thread has ended.
        let is_main_gone = || std::fs::read_link("/proc/self/exe").is_err_and(|it| it.kind() == ErrorKind::NotFound);
        return is_main_gone() && others_are_gone();
    }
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
