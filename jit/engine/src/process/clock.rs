//! Processor time, which other work on the machine does not stretch.

use std::time::Duration;

/// Counts the time of a process or a thread.
#[derive(Clone, Copy)]
pub(crate) struct Clock(libc::clockid_t);

impl Clock {
    pub const PROCESS: Clock = Clock(libc::CLOCK_PROCESS_CPUTIME_ID);
    /// That of whichever thread reads it.
    pub const READER: Clock = Clock(libc::CLOCK_THREAD_CPUTIME_ID);

    /// That of the calling thread, for others to read.
    pub fn of_this_thread() -> Clock {
        /// The kernel's mark for the scheduler's clock of one thread.
        const OF_THREAD: libc::clockid_t = 6;
        // SAFETY: the call has no preconditions.
        Clock(!unsafe { libc::gettid() } << 3 | OF_THREAD)
    }

    /// Zero once its thread has ended.
    pub fn read(self) -> Duration {
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: the call writes to a local.
        unsafe { libc::clock_gettime(self.0, &mut time) };
        Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
    }
}
