//! Surviving `fork`: it waits at the [gate](super::gate), and the child gets monitors of its own.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, Once, RwLockWriteGuard, Weak};

use super::boundary::{ThreadState, is_inside};
use super::{exit_hook, gate, in_engine, is_guest, thread};
use crate::lock;

/// What runs before a fork, and after it in the parent and in the child.
pub(super) const HANDLERS: [extern "C" fn(); 3] = [prepare, resume, resume_in_child];

static FOLLOWERS: Mutex<Vec<Weak<dyn Follower>>> = Mutex::new(Vec::new());
/// The process whose memory this is.
static OWNER: AtomicU32 = AtomicU32::new(0);

/// Something with a thread. No signal handler or `fork` can interrupt its methods.
pub(crate) trait Follower: Send + Sync {
    /// Runs in the parent, while no thread is inside an engine. It must not allocate.
    fn before_fork(&self);

    /// Starts the thread again in a child process, which does not inherit it.
    fn resume_in_child(self: Arc<Self>);

    /// Wakes the thread, and sees to it that nothing waits for its job.
    fn prepare_to_park(&self);
}

/// What a thread holds from just before its `fork` until just after.
type Forking = ManuallyDrop<(RwLockWriteGuard<'static, ()>, ThreadState)>;

thread_local! {
    // Without a destructor, so that its first use allocates nothing.
    static FORKING: Cell<Option<Forking>> = const { Cell::new(None) };
}

/// Keeps `follower` working in the children of this process.
pub(crate) fn follow_forks(follower: Weak<dyn Follower>) {
    static REGISTERED: Once = Once::new();
    OWNER.store(std::process::id(), Ordering::Relaxed);
    if !is_guest() {
        // SAFETY: the handlers are plain functions that live as long as the process.
        let register = || _ = unsafe { libc::pthread_atfork(Some(prepare), Some(resume), Some(resume_in_child)) };
        REGISTERED.call_once(register);
    }
    let mut followers = lock(&FOLLOWERS);
    followers.retain(|known| known.strong_count() > 0);
    followers.push(follower);
}

/// Whether this process was made without the handlers, and so may only have borrowed its parent's memory.
pub(super) fn is_vfork_child() -> bool {
    OWNER.load(Ordering::Relaxed) != std::process::id()
}

pub(super) fn for_each_follower(visit: impl FnMut(Arc<dyn Follower>)) {
    lock(&FOLLOWERS).iter().filter_map(Weak::upgrade).for_each(visit);
}

pub(super) extern "C" fn prepare() {
    // The handler of a crash in the engine would wait for its own thread.
    if !is_inside() {
        // So would a signal handler that made a first call.
        let state = ThreadState::put_aside();
        FORKING.set(Some(ManuallyDrop::new((gate::close(), state))));
        for_each_follower(|follower| follower.before_fork());
    }
}

pub(super) extern "C" fn resume() {
    drop(FORKING.take().map(ManuallyDrop::into_inner));
}

pub(super) extern "C" fn resume_in_child() {
    exit_hook::forget_in_child();
    let Some((gate, _state)) = FORKING.take().map(ManuallyDrop::into_inner) else { return };
    drop(gate);
    OWNER.store(std::process::id(), Ordering::Relaxed);
    in_engine(|| {
        if !is_guest() {
            thread::watch_main_thread();
        }
        for_each_follower(Follower::resume_in_child);
    });
}
