//! A line on standard error now and then, while many small jobs run.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

const JOBS_PER_LINE: usize = 200;

pub(super) struct Progress {
    activity: &'static str,
    total: usize,
    done: AtomicUsize,
    start: Instant,
}

impl Progress {
    pub(super) fn new(activity: &'static str, total: usize) -> Self {
        eprintln!("{activity}: 0 of {total}");
        Self { activity, total, done: AtomicUsize::new(0), start: Instant::now() }
    }

    /// Counts one finished job, and passes its result on.
    pub(super) fn count<T>(&self, result: T) -> T {
        let done = self.done.fetch_add(1, Ordering::Relaxed) + 1;
        if done.is_multiple_of(JOBS_PER_LINE) {
            eprintln!("{}: {done} of {} after {} s", self.activity, self.total, self.start.elapsed().as_secs());
        }
        result
    }
}
