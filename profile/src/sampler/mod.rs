//! Sampling where this process's threads are, with perf events.
//!
//! It needs no privilege, sends no signal and holds no descriptor: a mapped ring keeps its event alive, so the
//! program cannot close anything of ours, nor find a descriptor number taken. It needs Linux 5.13.

mod ring;

use std::collections::BTreeSet;
use std::{fs, io, process, thread};

use perf_event::events::{Hardware, Software};
use perf_event::{Builder, SampleFlag};

use ring::Ring;

/// How often the samples must be read for none to be lost.
const READS_A_SECOND: usize = 2;
/// Rings are locked memory, of which a user usually has 8 MiB. So many samples take at most half of that.
const MOST_SAMPLES: usize = 80_000;

/// Samples every thread of this process, and the threads that they start, until it is dropped.
pub struct Sampler {
    rings: Vec<Ring>,
    clock: Clock,
    process: u32,
}

/// What decides when a sample is taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clock {
    /// The processor's cycle counter.
    Cycles,
    /// A kernel timer, where there is no such counter, as in most virtual machines.
    Timer,
}

/// Where one thread was.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sample {
    /// The address of the instruction, which is in user space.
    pub address: u64,
    /// The kernel's id of the thread.
    pub thread: u32,
}

/// Why there is no sampling.
#[derive(Debug, thiserror::Error)]
pub enum SamplerError {
    /// The system does not let this process use perf events.
    #[error("perf events are denied ({0}); they need kernel.perf_event_paranoid at 2 or less, and no seccomp ban")]
    Denied(io::Error),
    /// The kernel lacks them, or a resource ran out.
    #[error("perf events are not available: {0}")]
    Unavailable(io::Error),
}

impl From<io::Error> for SamplerError {
    fn from(error: io::Error) -> SamplerError {
        if error.kind() == io::ErrorKind::PermissionDenied { Self::Denied(error) } else { Self::Unavailable(error) }
    }
}

impl Sampler {
    /// Starts taking `frequency` samples for each second that a thread runs, leaving out the `ignored` thread ids.
    ///
    /// This can block for about ten milliseconds.
    pub fn start(frequency: u64, ignored: &[u32]) -> Result<Sampler, SamplerError> {
        // SAFETY: the thread does nothing else.
        let open = || unsafe { Sampler::start_and_close_descriptors(frequency, ignored) };
        thread::scope(|scope| {
            let opener = thread::Builder::new().spawn_scoped(scope, open)?;
            opener.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }

    /// As [`start`](Self::start), for a caller that has made a thread for the purpose.
    ///
    /// # Safety
    ///
    /// The calling thread, and no other, loses all its file descriptors, and must not use any that it had.
    pub unsafe fn start_and_close_descriptors(frequency: u64, ignored: &[u32]) -> Result<Sampler, SamplerError> {
        // SAFETY: the descriptors are closed only in this thread's copy of the table, and the caller uses none of them.
        if unsafe { libc::syscall(libc::SYS_close_range, 0, u32::MAX, libc::CLOSE_RANGE_UNSHARE) } != 0 {
            return Err(io::Error::last_os_error().into());
        }
        Ok(Sampler::open(frequency, ignored)?)
    }

    /// Fails if this process may not use perf events. It does not block, and opens nothing.
    pub fn check() -> Result<(), SamplerError> {
        // No thread has this id, which the kernel finds out only after it has checked the permission.
        match event(Clock::Timer, 1).observe_pid(i32::MAX).build() {
            Err(error) if error.raw_os_error() != Some(libc::ESRCH) => Err(error.into()),
            _ => Ok(()),
        }
    }

    fn open(frequency: u64, ignored: &[u32]) -> io::Result<Sampler> {
        // The first event is slow to open, so the threads are listed afterwards.
        let first = |clock| event(clock, frequency).build().map(|counter| (clock, counter));
        let (clock, _first) = first(Clock::Cycles).or_else(|_| first(Clock::Timer))?;
        let mut sampler = Sampler { rings: Vec::new(), clock, process: process::id() };
        // SAFETY: the call takes no pointer.
        let mut known = BTreeSet::from_iter(ignored.iter().copied().chain([unsafe { libc::gettid() } as u32]));
        // A thread that starts between the listing and the opening of its parent's events inherits nothing.
        for _ in 0..2 {
            let new: Vec<u32> = threads()?.into_iter().filter(|&thread| known.insert(thread)).collect();
            new.iter().try_for_each(|&thread| sampler.follow(thread, frequency, MOST_SAMPLES / new.len()))?;
        }
        Ok(sampler)
    }

    /// Samples `thread` and those that it starts, with room for at most about `most` samples.
    fn follow(&mut self, thread: u32, frequency: u64, most: usize) -> io::Result<()> {
        // SAFETY: the call takes no pointer.
        let cpus = unsafe { libc::sysconf(libc::_SC_NPROCESSORS_CONF) } as usize;
        let samples = (frequency as usize / READS_A_SECOND).min(most / cpus);
        // An event that new threads inherit can have a ring only if it is tied to one CPU.
        for cpu in 0..cpus {
            match event(self.clock, frequency).observe_pid(thread as i32).one_cpu(cpu).enabled(true).build() {
                Ok(counter) => self.rings.push(Ring::map(&counter, samples)?),
                // The thread has ended, or the CPU is offline.
                Err(error) if matches!(error.raw_os_error(), Some(libc::ESRCH | libc::ENODEV)) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// What decides when samples are taken.
    pub fn clock(&self) -> Clock {
        self.clock
    }

    /// Shows `visit` the samples taken since the last call. Up to half a second's are kept, and any more dropped.
    pub fn drain(&mut self, mut visit: impl FnMut(Sample)) {
        self.forget_rings_after_fork();
        self.rings.iter_mut().for_each(|ring| ring.drain(&mut visit));
    }

    /// A child process does not inherit the mappings, and may have put something else at their addresses.
    fn forget_rings_after_fork(&mut self) {
        if process::id() != self.process {
            self.rings.drain(..).for_each(std::mem::forget);
        }
    }
}

impl Drop for Sampler {
    fn drop(&mut self) {
        self.forget_rings_after_fork();
    }
}

fn event(clock: Clock, frequency: u64) -> Builder<'static> {
    let mut event = match clock {
        Clock::Cycles => Builder::new(Hardware::CPU_CYCLES),
        Clock::Timer => Builder::new(Software::CPU_CLOCK),
    };
    event.sample(SampleFlag::IP | SampleFlag::TID).sample_frequency(frequency).exclude_kernel(true);
    event.inherit(true).inherit_thread(true);
    event
}

fn threads() -> io::Result<Vec<u32>> {
    Ok(fs::read_dir("/proc/self/task")?.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok()).collect())
}
