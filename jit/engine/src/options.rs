//! How an engine behaves.

use std::sync::{Arc, Mutex};

use samovar_llvm::Cpu;
use samovar_opt::{Observer, Pipeline};
use samovar_profile::ProfileFile;

use crate::Error;
use crate::cache::Cache;
use crate::error::FAILURE_STATUS;
use crate::journal::Listener;
use crate::policy::{GainOverCost, Policy, Thresholds, Tier};
use crate::process::flush_program_streams;

/// How the engine learns what the program does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Profiler {
    /// Counters, and samples of optimised code where the system allows perf events.
    #[default]
    Both,
    /// Counters alone.
    Counters,
    /// Samples alone, from which the counts are inferred. It is an error where perf events are denied.
    Sampling,
}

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
    /// Whether [`Engine::profile`](crate::Engine::profile) is to describe this whole run, and no other.
    ///
    /// Optimised code then counts too, which slows it down.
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

impl Options {
    /// Whether a monitor decides what is optimised.
    pub(crate) fn is_timed(&self) -> bool {
        self.tier == Tier::Adaptive && self.deterministic.is_none()
    }

    /// Whether samples are all that is known of how often blocks run.
    pub(crate) fn only_samples(&self) -> bool {
        self.profiler == Profiler::Sampling
    }

    /// Whether anything would read samples.
    pub(crate) fn uses_samples(&self) -> bool {
        let is_read = match self.tier {
            Tier::Adaptive => self.profiler != Profiler::Counters,
            Tier::Baseline => self.only_samples() && self.keeps_profile,
            Tier::Optimized => false,
        };
        is_read && self.deterministic.is_none()
    }

    pub(crate) fn has_monitor(&self) -> bool {
        self.is_timed() || self.uses_samples()
    }
}

fn print_and_exit(error: &Error) -> ! {
    flush_program_streams();
    eprintln!("samovar: {error}");
    // SAFETY: always allowed. The program's exit handlers are not run, as it did not exit.
    unsafe { libc::_exit(FAILURE_STATUS) }
}
