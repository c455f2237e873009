//! The engine as a guest: a library in a namespace of its own, with its own C library, in the program's process.
//!
//! That C library neither started the program's threads nor hears of its forks and its exit, so the engine asks the
//! program's C library for these. `docs/process.md` has the whole picture.

use std::cell::Cell;
use std::ffi::{CStr, CString, c_char, c_int};
use std::ptr::null_mut;
use std::sync::OnceLock;

use super::exit_hook::{ExitHook, run_exit_hook, set_exit_hook};
use super::{Loaded, fork, gate};

/// After this many visits a thread keeps its part of the heap, as giving it back each time would cost more.
const FREQUENT_VISITS: u32 = 64;
const LC_GLOBAL_LOCALE: libc::locale_t = usize::MAX as _;

unsafe extern "C" {
    /// Where the kernel left `argc`, followed by the arguments and the environment.
    static __libc_stack_end: *const usize;
    static mut environ: *mut *mut c_char;
}

/// Set only in a guest.
static RELEASE_HEAP: OnceLock<fn()> = OnceLock::new();

thread_local! {
    static VISITS: Cell<u32> = const { Cell::new(0) };
}

/// Tells the engine that it has been loaded into a program with `dlmopen`, and gives its C library an environment.
///
/// Nothing runs in the engine when one of the program's threads ends. So `release_heap`, which gives back what the
/// allocator keeps for the calling thread, is called as such a thread leaves the engine.
///
/// # Safety
///
/// This must come before any other use of the engine, and before the program has changed its environment.
pub unsafe fn enter_namespace(release_heap: fn()) {
    RELEASE_HEAP.get_or_init(|| release_heap);
    keep_heap();
    // SAFETY: the kernel has laid these out, and no other thread reads this library's `environ` yet.
    unsafe {
        let first = __libc_stack_end.add(*__libc_stack_end + 2).cast::<*const c_char>();
        let variables = (0..).map(|index| *first.add(index)).take_while(|variable| !variable.is_null());
        // The program may write over its own.
        let copies = variables.map(|variable| CString::from(CStr::from_ptr(variable)).into_raw());
        environ = copies.chain([null_mut()]).collect::<Vec<_>>().leak().as_mut_ptr();
    }
    Loaded::of_program();
}

/// Whether the engine has a C library of its own.
pub(crate) fn is_guest() -> bool {
    RELEASE_HEAP.get().is_some()
}

/// Follows the program's forks, and has `at_exit` called when it exits or executes another, after its own handlers.
pub(crate) fn become_guest(at_exit: ExitHook) {
    set_exit_hook(at_exit);
    samovar_llvm::wrap_generation(gate::outside);
    let hook = run_exit_hook as *const () as usize;
    let [prepare, parent, child] = fork::HANDLERS.map(|handler| handler as usize);
    // SAFETY: these are the functions' arguments, and the handlers live as long as the process.
    unsafe {
        call_library("on_exit", [hook, 0, 0, 0]);
        call_library("__cxa_at_quick_exit", [hook, 0, 0, 0]);
        call_library("__register_atfork", [prepare, parent, child, 0]);
    }
}

/// Writes out what the program has printed. The calling thread must be one of the program's.
pub(crate) fn flush_program_streams() {
    // SAFETY: flushing every stream is always allowed.
    unsafe { if is_guest() { call_library("fflush", [0; 4]) } else { _ = libc::fflush(null_mut()) } }
}

/// Calls `name` in the program's libraries. It must take these `arguments`, or the first few of them.
unsafe fn call_library(name: &str, [a, b, c, d]: [usize; 4]) {
    if let Some(function) = Loaded::of_program().find_next(name) {
        // SAFETY: the caller's promise.
        unsafe {
            std::mem::transmute::<usize, extern "C" fn(usize, usize, usize, usize) -> c_int>(function)(a, b, c, d)
        };
    }
}

/// Says that the calling thread lives as long as the process.
pub(super) fn keep_heap() {
    VISITS.set(FREQUENT_VISITS);
}

/// Makes the engine's C library usable on the calling thread.
pub(super) fn begin_visit() {
    if is_guest() && VISITS.get() == 0 {
        // SAFETY: this only sets the thread's own character tables, which are null if another library started it.
        unsafe { libc::uselocale(LC_GLOBAL_LOCALE) };
    }
}

pub(super) fn end_visit() {
    if let Some(release_heap) = RELEASE_HEAP.get().filter(|_| VISITS.get() < FREQUENT_VISITS) {
        VISITS.set(VISITS.get() + 1);
        release_heap();
    }
}
