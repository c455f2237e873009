//! What the engine does when the program ends: writing the cache, and whatever its user asked for.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use super::boundary::is_inside;
use super::fork::is_vfork_child;
use super::{Stack, ThreadState, rights};

/// How a program ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// It exits.
    Exit,
    /// It is about to execute a program, and goes on if that fails.
    Exec,
}

pub(crate) type ExitHook = Box<dyn Fn(Ending) + Send + Sync>;

static HOOK: OnceLock<ExitHook> = OnceLock::new();
/// A child leaves the hook to its parent.
static IS_CHILD: AtomicBool = AtomicBool::new(false);

/// Says whether `hook` is the first, as no later one is kept.
pub(crate) fn set_exit_hook(hook: ExitHook) -> bool {
    HOOK.set(hook).is_ok()
}

pub(super) fn forget_in_child() {
    IS_CHILD.store(HOOK.get().is_some(), Ordering::Relaxed);
}

pub(crate) extern "C" fn run_exit_hook() {
    announce(Ending::Exit);
}

/// May be called in a signal handler, and more than once.
pub(super) fn announce(ending: Ending) {
    // The handler of a crash in the engine could meet its locks held.
    let is_unfit = is_inside() || rights::is_filtered() || IS_CHILD.load(Ordering::Relaxed) || is_vfork_child();
    if let Some(hook) = HOOK.get().filter(|_| !is_unfit) {
        let _state = ThreadState::put_aside();
        // The program may be on a signal handler's small stack.
        Stack::new().map_or_else(|_| hook(ending), |mut stack| stack.run(|| hook(ending)));
    }
}
