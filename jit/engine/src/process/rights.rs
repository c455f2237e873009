//! Keeping the monitor, and the files that the engine writes, within the rights that the program has kept.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::boundary::is_inside;
use super::fork::{for_each_follower, is_vfork_child};
use super::{in_engine, lodger, nap};

/// How long the monitor usually takes to park.
const MOMENT: Duration = Duration::from_millis(1);

static IS_FILTERED: AtomicBool = AtomicBool::new(false);
static HAS_MOVED: AtomicBool = AtomicBool::new(false);

/// What a call that changes rights has done, beyond what a new thread inherits.
pub(super) enum Change {
    Credentials,
    /// Paths or the numbers of users may now mean others.
    Surroundings,
    /// Any system call may now end the process, so the engine makes none that it can do without.
    Filter,
}

/// Runs `call` while a guest's monitor has no task, and then gives it one with the rights of the calling thread.
///
/// The call is the program's, and so runs outside the engine. It says what it has changed.
pub(super) fn change(call: impl FnOnce() -> Change) {
    if is_filtered() || is_inside() || is_vfork_child() {
        call();
        return;
    }
    park_monitor();
    match call() {
        Change::Credentials => {}
        Change::Surroundings => HAS_MOVED.store(true, Ordering::Relaxed),
        Change::Filter => return IS_FILTERED.store(true, Ordering::Relaxed),
    }
    in_engine(lodger::let_back);
}

/// Returns once a guest's monitor has no task.
pub(super) fn park_monitor() {
    in_engine(lodger::ask_to_park);
    let started = Instant::now();
    while !in_engine(has_parked) {
        if started.elapsed() < MOMENT { std::thread::yield_now() } else { nap() }
    }
}

fn has_parked() -> bool {
    let is_parked = lodger::is_parked();
    for_each_follower(|follower| follower.prepare_to_park());
    is_parked
}

/// Whether the program has installed a seccomp filter.
pub(super) fn is_filtered() -> bool {
    IS_FILTERED.load(Ordering::Relaxed)
}

/// Whether a file would be written by the same user, and in the same place, as when this was first asked.
pub(crate) fn has_first_rights() -> bool {
    static FIRST: OnceLock<[u32; 2]> = OnceLock::new();
    // SAFETY: the calls have no preconditions.
    let owner = || unsafe { [libc::geteuid(), libc::getegid()] };
    !is_filtered() && !HAS_MOVED.load(Ordering::Relaxed) && *FIRST.get_or_init(owner) == owner()
}
