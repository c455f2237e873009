//! A guest's one thread, which can move from one task of the kernel to another.
//!
//! `pthread_create` has the loader allocate with the program's `malloc`, so it is called only once, at the start. The
//! stack and thread-local storage that it sets up outlive their task. A bare `clone` gives them a new one in a forked
//! child, and after the program has changed its rights, which the new task inherits whatever they are.

use std::arch::naked_asm;
use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};

use super::boundary::start_inside;
use super::thread::{THREAD_FLAGS, adopt_this_thread, has_ended, start_pthread};
use super::{Loaded, Stack, gate, guest, rights};
use crate::{Result, lock};

/// What a parked thread's new task may use of the stack before it takes up the old frames.
const SCRATCH: usize = 512;

struct Lodger {
    /// The first task's stack holds the thread-local storage too, at a depth that only the C library knows.
    later_stack: Stack,
    /// Also the thread pointer.
    thread: libc::pthread_t,
    /// Where the C library's description of the thread has the id of its task.
    id_place: Option<usize>,
    /// Unless it is known to have ended.
    task: Option<libc::pid_t>,
}

type Work = &'static (dyn Fn() + Send + Sync);

static LODGER: Mutex<Option<Lodger>> = Mutex::new(None);
static WORK: Mutex<Option<Work>> = Mutex::new(None);
/// The number of threads that want it parked. It changes under the lock of `LODGER`.
static REQUESTS: AtomicU32 = AtomicU32::new(0);
/// Its stack pointer while it is parked, and otherwise zero.
static PARKED_AT: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static IS_LODGER: Cell<bool> = const { Cell::new(false) };
}

/// Runs `work` on the thread: the first time while the engine is attached, and after that only in a forked child.
pub(super) fn start(work: impl Fn() + Send + Sync + 'static) -> Result<()> {
    *lock(&WORK) = Some(Box::leak(Box::new(work)));
    REQUESTS.store(0, Ordering::Relaxed);
    PARKED_AT.store(0, Ordering::Relaxed);
    match &mut *lock(&LODGER) {
        Some(lodger) => lodger.launch(),
        none => *none = Some(Lodger::new()?),
    }
    Ok(())
}

impl Lodger {
    fn new() -> Result<Lodger> {
        let (later_stack, first_stack) = (Stack::new()?, Box::leak(Box::new(Stack::new()?)));
        // With a stack of the C library's making, a forked child would give the storage to its next thread.
        let thread = start_pthread(Some(first_stack), begin, null_mut())?;
        // The C library tells debuggers the size, the count and the offset of this field.
        let field = Loaded::of_program().find_in_engine("_thread_db_pthread_tid");
        // SAFETY: the symbol is such a description.
        let id_place = field.map(|field| thread as usize + unsafe { *(field as *const [u32; 3]) }[2] as usize);
        // SAFETY: the kernel wrote the id there before `pthread_create` returned.
        let task = id_place.map(|place| unsafe { *(place as *const libc::pid_t) });
        Ok(Lodger { later_stack, thread, id_place, task })
    }

    /// Makes a task for the thread, which must have none. If that fails the program goes on without.
    fn launch(&mut self) {
        self.task = None;
        let Some(id_place) = self.id_place.filter(|_| !rights::is_filtered()) else { return };
        let flags = THREAD_FLAGS | libc::CLONE_SETTLS | libc::CLONE_PARENT_SETTID | libc::CLONE_CHILD_CLEARTID;
        // SAFETY: no task uses the stack or the storage, and the new one starts below whatever is live on the stack.
        let task = unsafe {
            let (entry, top): (*const (), usize) = match PARKED_AT.load(Ordering::Acquire) {
                0 => (begin as *const (), self.later_stack.range().end),
                parked_at => (unpark as *const (), parked_at - SCRATCH),
            };
            let entry = std::mem::transmute::<*const (), extern "C" fn(*mut c_void) -> c_int>(entry);
            libc::clone(entry, top as *mut c_void, flags, null_mut(), id_place, self.thread, id_place)
        };
        self.task = (task > 0).then_some(task);
    }
}

extern "C" fn begin(_: *mut c_void) -> *mut c_void {
    // In a child, the thread-local storage is as the parent's thread had it in the middle of its work.
    gate::reset();
    start_inside();
    guest::keep_heap();
    IS_LODGER.set(true);
    adopt_this_thread();
    let work = super::in_engine(|| *lock(&WORK));
    work.inspect(|work| work());
    null_mut()
}

pub(super) fn is_this_thread() -> bool {
    IS_LODGER.get()
}

/// Asks the thread to end its task at its next chance, and to have none until [`let_back`].
pub(super) fn ask_to_park() {
    let _lodger = lock(&LODGER);
    REQUESTS.fetch_add(1, Ordering::Relaxed);
}

pub(super) fn is_parked() -> bool {
    lock(&LODGER).as_mut().is_none_or(|lodger| {
        lodger.task.take_if(|&mut task| has_ended(task));
        lodger.task.is_none()
    })
}

/// Withdraws a request that has been met. After the last, the thread goes on with the caller's rights.
pub(super) fn let_back() {
    let mut lodger = lock(&LODGER);
    if REQUESTS.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |count| count.checked_sub(1)) == Ok(1) {
        lodger.iter_mut().for_each(Lodger::launch);
    }
}

/// The thread calls this where it holds no lock, since it may never get another task.
pub(super) fn park_if_asked() {
    while REQUESTS.load(Ordering::Relaxed) > 0 && is_this_thread() {
        // SAFETY: this is the thread that `launch` resumes.
        unsafe { park() };
        PARKED_AT.store(0, Ordering::Relaxed);
        adopt_this_thread();
    }
}

/// Ends the task, and returns in the next one.
#[unsafe(naked)]
unsafe extern "C" fn park() {
    naked_asm!(
        ".irp register, rbp, rbx, r12, r13, r14, r15",
        "push \\register",
        ".endr",
        "mov [rip + {parked_at}], rsp",
        "mov eax, {exit}",
        "xor edi, edi",
        "syscall",
        parked_at = sym PARKED_AT,
        exit = const libc::SYS_exit,
    )
}

#[unsafe(naked)]
unsafe extern "C" fn unpark() {
    naked_asm!(
        "mov rsp, [rip + {parked_at}]",
        ".irp register, r15, r14, r13, r12, rbx, rbp",
        "pop \\register",
        ".endr",
        "ret",
        parked_at = sym PARKED_AT,
    )
}
