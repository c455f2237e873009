//! The gate that keeps `fork` from copying the engine in the middle of a change.
//!
//! A thread has a pass while it is inside the engine, and one that forks closes the gate. A guest's monitor gives its
//! pass back while LLVM generates code, which can take minutes, and needs it again only to allocate or to hold a
//! lock. A child thus finds nothing half done but that job's own data, which it never looks at.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use super::{lodger, nap};

static GATE: RwLock<()> = RwLock::new(());
/// Whether the monitor is [`outside`]. This spares the allocator a look at `DEPTH`.
static IS_ANY_OUTSIDE: AtomicBool = AtomicBool::new(false);
/// Whether a thread is waiting to close the gate. The lock alone would let the monitor straight back in ahead of it.
static IS_CLOSING: AtomicBool = AtomicBool::new(false);

/// Without a destructor, so that a thread-local one needs no registration.
type Held = Option<ManuallyDrop<RwLockReadGuard<'static, ()>>>;

thread_local! {
    static HELD: Cell<Held> = const { Cell::new(None) };
    /// Zero unless this thread is [`outside`], and there one more than the critical sections that it is in.
    static DEPTH: Cell<u32> = const { Cell::new(0) };
}

/// Keeps `fork` waiting until it is dropped.
pub(super) struct Pass(Held);

impl Pass {
    pub fn take() -> Pass {
        Pass(go_in())
    }
}

impl Drop for Pass {
    fn drop(&mut self) {
        go_out(self.0.take());
    }
}

/// Gives the pass that the thread had already.
fn go_in() -> Held {
    lodger::park_if_asked();
    while IS_CLOSING.load(Ordering::Relaxed) && lodger::is_this_thread() {
        nap();
    }
    HELD.replace(Some(ManuallyDrop::new(GATE.read().unwrap_or_else(PoisonError::into_inner))))
}

fn go_out(earlier: Held) {
    drop(HELD.replace(earlier).map(ManuallyDrop::into_inner));
}

/// Waits until no thread has a pass, and gives none out until the result is dropped.
pub(super) fn close() -> RwLockWriteGuard<'static, ()> {
    IS_CLOSING.store(true, Ordering::Relaxed);
    let closed = GATE.write().unwrap_or_else(PoisonError::into_inner);
    IS_CLOSING.store(false, Ordering::Relaxed);
    closed
}

/// Forgets what the parent's other threads were doing at the gate. A new monitor calls this first.
pub(super) fn reset() {
    set_outside(false);
    IS_CLOSING.store(false, Ordering::Relaxed);
}

/// Runs `work`, during which a guest's monitor can be left behind by a `fork`, or be parked.
///
/// The thread must hold no lock, and `work` must touch shared state only in [critical sections](enter_critical).
pub(super) fn outside(work: &mut dyn FnMut()) {
    if !lodger::is_this_thread() {
        return work();
    }
    go_out(None);
    set_outside(true);
    work();
    set_outside(false);
    go_in();
}

/// Lets in a `fork` that is waiting for a guest's monitor, which must hold no lock.
pub(crate) fn give_way() {
    outside(&mut || ());
}

fn set_outside(is_outside: bool) {
    DEPTH.set(is_outside.into());
    IS_ANY_OUTSIDE.store(is_outside, Ordering::Relaxed);
}

/// Begins a stretch that no `fork` may interrupt. A guest's allocator and C++ locks must call this. It nests.
#[inline]
pub fn enter_critical() {
    if IS_ANY_OUTSIDE.load(Ordering::Relaxed)
        && let depth @ 1.. = DEPTH.get()
    {
        if depth == 1 {
            go_in();
        }
        DEPTH.set(depth + 1);
    }
}

/// Ends what [`enter_critical`] began.
#[inline]
pub fn leave_critical() {
    if IS_ANY_OUTSIDE.load(Ordering::Relaxed)
        && let depth @ 2.. = DEPTH.get()
    {
        DEPTH.set(depth - 1);
        if depth == 2 {
            go_out(None);
        }
    }
}
