//! How an engine behaves.

use std::sync::{Arc, Mutex};

use samovar_llvm::Cpu;
use samovar_opt::{Observer, Pipeline};

use samovar_profile::ProfileFile;

use crate::{Cache, Error, Event, FAILURE_STATUS, GainOverCost, Policy};

/// When functions are optimised.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tier {
    /// Once they are seen to be hot, with the counts that were seen.
    #[default]
    Adaptive,
    /// Never.
    Baseline,
    /// At their first call, with estimated counts.
    Optimized,
}

/// The counts at which a [deterministic](Options::deterministic) engine optimises.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Thresholds {
    /// The call of a function at which it is recompiled.
    pub calls: u64,
    /// The arrival at a loop's header at which the loop is entered.
    pub iterations: u64,
}

impl Thresholds {
    pub(crate) const STRESS: Thresholds = Thresholds { calls: 3, iterations: 4 };
}

/// How the engine learns what the program does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Profiler {
    /// Counters, and samples of optimised code where the system allows perf events.
    #[default]
    Both,
    /// Counters alone.
    Counters,
    /// Samples alone, from which the counts are inferred. It is an error where perf events are denied.
    Sampling,
}

/// A function that is told what the engine does.
pub type Listener = Arc<dyn Fn(&Event) + Send + Sync>;

/// The settings of an [`Engine`](crate::Engine).
#[derive(Clone)]
#[non_exhaustive]
pub struct Options {
    /// When functions are optimised.
    pub tier: Tier,
    /// How it is found out what is hot.
    pub profiler: Profiler,
    /// Optimise after a few calls or iterations, while the program waits, and verify after every pass.
    ///
    /// There is no monitor thread, so a run of a program with one thread is repeatable.
    pub stress: bool,
    /// Optimise at these counts, while the program waits, in place of asking the policy.
    ///
    /// Nothing then depends on time, so a program with one thread gets the same events and code in every run.
    pub deterministic: Option<Thresholds>,
    /// Whether all inputs are linked before anything runs and the embedder asks only for the entry function.
    ///
    /// The optimiser may then assume that it sees every use of a symbol, even one that is not internal.
    pub sealed: bool,
    /// The optimiser.
    pub pipeline: Pipeline,
    /// What to optimise, and when.
    pub policy: Arc<dyn Policy>,
    /// The CPU to generate code for.
    pub cpu: Cpu,
    /// Where to keep code and counts for later runs. Only a sealed engine that is not watched or given a profile does.
    pub cache: Option<Cache>,
    /// Counts from other runs. What they show to be hot is optimised at its first call.
    pub profile: Option<Arc<ProfileFile>>,
    /// Whether [`Engine::profile`](crate::Engine::profile) is to have this run's events, and no other run's counts.
    pub keeps_profile: bool,
    /// Sees every pass that runs.
    pub observer: Option<Arc<Mutex<dyn Observer + Send>>>,
    /// Whether to name all code in `/tmp/perf-PID.map`, where `perf report` looks for it.
    pub perf_map: bool,
    /// Hears of every compilation, on the thread that did it.
    pub listener: Option<Listener>,
    /// Called when running code reaches a function that is undefined or cannot be compiled, and so cannot go on.
    ///
    /// By default it prints the error and ends the process with [`FAILURE_STATUS`]. It may panic instead, which
    /// unwinds to a caller that came in through an `extern "C-unwind"` pointer.
    pub on_fatal: fn(&Error) -> !,
}

impl Default for Options {
    fn default() -> Options {
        Options {
            tier: Tier::default(),
            profiler: Profiler::default(),
            stress: false,
            deterministic: None,
            sealed: false,
            pipeline: Pipeline::default(),
            policy: Arc::new(GainOverCost::default()),
            cpu: Cpu::default(),
            cache: None,
            profile: None,
            keeps_profile: false,
            observer: None,
            perf_map: false,
            listener: None,
            on_fatal: print_and_exit,
        }
    }
}

fn print_and_exit(error: &Error) -> ! {
    // SAFETY: flushing every stream is always allowed. The program's exit handlers are not run, as it did not exit.
    unsafe {
        libc::fflush(std::ptr::null_mut());
        eprintln!("samovar: {error}");
        libc::_exit(FAILURE_STATUS)
    }
}
