//! Surviving `fork`: it waits until no thread is inside an engine, and the child gets monitors of its own.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::sync::{Arc, Mutex, Once, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard, Weak};

use super::boundary::ThreadState;
use super::{in_engine, thread};
use crate::lock;

/// Shared by the threads that are inside an engine, and held alone by one that forks.
static GATE: RwLock<()> = RwLock::new(());
static FOLLOWERS: Mutex<Vec<Weak<dyn FollowsForks>>> = Mutex::new(Vec::new());

/// Something with a thread, which a child process does not inherit.
pub(crate) trait FollowsForks: Send + Sync {
    /// Runs in the child, inside the engine.
    fn resume_in_child(self: Arc<Self>);
}

/// What a thread holds from just before its `fork` until just after.
type Forking = ManuallyDrop<(RwLockWriteGuard<'static, ()>, ThreadState)>;

thread_local! {
    // Without a destructor, so that its first use allocates nothing.
    static FORKING: Cell<Option<Forking>> = const { Cell::new(None) };
}

pub(super) fn hold_off() -> RwLockReadGuard<'static, ()> {
    GATE.read().unwrap_or_else(PoisonError::into_inner)
}

/// Keeps `follower` working in the children of this process.
pub(crate) fn follow_forks(follower: Weak<dyn FollowsForks>) {
    static REGISTERED: Once = Once::new();
    // SAFETY: the handlers are plain functions that live as long as the process.
    REGISTERED.call_once(|| _ = unsafe { libc::pthread_atfork(Some(prepare), Some(resume), Some(resume_in_child)) });
    let mut followers = lock(&FOLLOWERS);
    followers.retain(|known| known.strong_count() > 0);
    followers.push(follower);
}

extern "C" fn prepare() {
    // A signal handler that made a first call would wait at the gate for ever.
    let state = ThreadState::put_aside();
    FORKING.set(Some(ManuallyDrop::new((GATE.write().unwrap_or_else(PoisonError::into_inner), state))));
}

extern "C" fn resume() {
    drop(FORKING.take().map(ManuallyDrop::into_inner));
}

extern "C" fn resume_in_child() {
    resume();
    in_engine(|| {
        thread::watch_main_thread();
        lock(&FOLLOWERS).iter().filter_map(Weak::upgrade).for_each(FollowsForks::resume_in_child);
    });
}
