//! What the engine has done: events as they happen, and their totals.

use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use samovar_profile::TieringEvent;
use serde::Serialize;

use crate::error::demangle;
use crate::lock;

/// A function that is told what the engine does.
pub type Listener = Arc<dyn Fn(&Event) + Send + Sync>;

/// Where an engine's events go.
pub(crate) struct Journal {
    pub started: Instant,
    listener: Option<Listener>,
    records: Mutex<Records>,
}

struct Records {
    stats: Stats,
    /// Kept only for a profile.
    events: Option<Vec<TieringEvent>>,
}

impl Journal {
    pub fn new(listener: Option<Listener>, keeps_events: bool) -> Journal {
        let records = Mutex::new(Records { stats: Stats::default(), events: keeps_events.then(Vec::new) });
        Journal { started: Instant::now(), listener, records }
    }

    /// Counts and announces something that began at `started`.
    pub fn record(&self, event: Event, started: Instant) {
        let now = Instant::now();
        let event = Event { at: now - self.started, took: now - started, ..event };
        let mut records = lock(&self.records);
        records.stats.add(&event);
        records.events.iter_mut().for_each(|events| events.extend(event.for_profile()));
        drop(records);
        self.listener.as_ref().inspect(|listener| listener(&event));
    }

    /// Reads or changes the totals.
    pub fn with_stats<T>(&self, work: impl FnOnce(&mut Stats) -> T) -> T {
        work(&mut lock(&self.records).stats)
    }

    pub fn events(&self) -> Vec<TieringEvent> {
        lock(&self.records).events.clone().unwrap_or_default()
    }
}

/// One compilation, or a failure to optimise.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Event {
    /// What happened.
    pub kind: EventKind,
    /// The function's symbol.
    pub function: String,
    /// When it was done, from the making of the engine.
    pub at: Duration,
    /// How long it took in all.
    pub took: Duration,
    /// How much of that the optimiser's passes took.
    pub passes_took: Duration,
    /// How much of that the code generator took.
    pub codegen_took: Duration,
    /// The number of instructions that went to the code generator.
    pub instructions: usize,
    /// The size of the machine code.
    pub code_bytes: usize,
    /// How many optimised versions this one follows, because the program changed its ways.
    pub generation: u32,
    /// The functions that were inlined.
    pub inlined: Vec<String>,
    /// Whether the code is made for values that the program was seen to have.
    pub is_specialized: bool,
    /// What baseline code needed LLVM for.
    pub llvm: LlvmUse,
}

/// How much of a function the first tier left to LLVM.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum LlvmUse {
    /// Nothing.
    #[default]
    None,
    /// That many rare operations, each of which became a call.
    Operations(usize),
    /// All of it, for this reason.
    Whole(String),
}

/// What an [`Event`] is about.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum EventKind {
    /// The function was compiled quickly.
    Baseline,
    /// The function was optimised at its first call.
    Optimized,
    /// The function was optimised, and its stub patched from the baseline code to the new.
    Recompiled,
    /// The rest of the function from one of its loops was optimised, for running frames to move into.
    LoopEntry,
    /// The function has changed since the given profile was made, so its counts are not used.
    StaleProfile,
    /// Optimising the function failed for this reason, and it keeps the code that it has.
    Failed(String),
    /// There will be no samples, for this reason. It is about no function.
    NoSampling(String),
}

impl Event {
    pub(crate) fn new(kind: EventKind, function: &str) -> Event {
        let [at, took, passes_took, codegen_took] = [Duration::ZERO; 4];
        let (function, inlined) = (function.into(), Vec::new());
        Event {
            kind,
            function,
            at,
            took,
            passes_took,
            codegen_took,
            instructions: 0,
            code_bytes: 0,
            generation: 0,
            inlined,
            is_specialized: false,
            llvm: LlvmUse::None,
        }
    }

    fn for_profile(&self) -> Option<TieringEvent> {
        let kind = match self.kind {
            EventKind::Baseline => "baseline",
            EventKind::Optimized => "optimized",
            EventKind::Recompiled => "recompiled",
            EventKind::LoopEntry => "loop-entry",
            EventKind::StaleProfile => "stale-profile",
            EventKind::Failed(_) => "failed",
            EventKind::NoSampling(_) => return None,
        };
        Some(TieringEvent { at_us: self.at.as_micros() as u64, kind: kind.into(), function: self.function.clone() })
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (name, [at, took]) = (demangle(&self.function), [self.at, self.took].map(milliseconds));
        let action = match &self.kind {
            EventKind::Failed(cause) => return write!(f, "could not optimise {name}, which goes on as it is: {cause}"),
            EventKind::NoSampling(cause) => return write!(f, "going on without samples: {cause}"),
            EventKind::StaleProfile => {
                return write!(f, "{name} has changed since it was profiled; its counts are skipped");
            }
            EventKind::Baseline => "compiled",
            EventKind::Optimized => "optimised",
            EventKind::Recompiled => "recompiled",
            EventKind::LoopEntry => "entering loop of",
        };
        write!(f, "{at:8.1} ms  {action} {name}: {} instructions, {} bytes", self.instructions, self.code_bytes)?;
        if !self.inlined.is_empty() {
            write!(f, ", {} inlined", self.inlined.len())?;
        }
        if self.is_specialized {
            write!(f, ", specialised")?;
        }
        if self.generation > 0 {
            write!(f, ", version {}", self.generation + 1)?;
        }
        match &self.llvm {
            LlvmUse::None => {}
            LlvmUse::Operations(count) => write!(f, ", {count} operations by LLVM")?,
            LlvmUse::Whole(cause) => write!(f, ", by LLVM ({cause})")?,
        }
        write!(f, ", in {took:.1} ms")
    }
}

/// Totals over an engine's life.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Stats {
    /// Functions compiled quickly.
    pub baseline_functions: u64,
    /// The instructions of the IR in those.
    pub baseline_instructions: u64,
    /// Those of them that the first tier left to LLVM as a whole.
    pub llvm_functions: u64,
    /// Those of them in which it left some rare operations to LLVM.
    pub llvm_helper_functions: u64,
    /// Optimised versions made, of whole functions or from a loop on.
    pub optimized_functions: u64,
    /// Those of them that are made for values that the program was seen to have.
    pub specialized_functions: u64,
    /// Versions that came from the cache.
    pub cached_functions: u64,
    /// Those of them that were ready to run at the start, in the cache's image.
    pub mapped_functions: u64,
    /// The size of the program's bitcode, or zero if the run did not have to open it.
    pub opened_bitcode_bytes: u64,
    /// Stubs patched from baseline code to optimised code.
    pub patched_stubs: u64,
    /// How often a running frame moved into optimised code.
    pub loop_entries: u64,
    /// Samples that fell in code which is being watched.
    pub samples: u64,
    /// Attempts to optimise that failed.
    pub failed_optimizations: u64,
    /// The size of the baseline code.
    pub baseline_code_bytes: u64,
    /// The size of the optimised code.
    pub optimized_code_bytes: u64,
    /// Time spent reading bodies and making baseline code of them, in milliseconds.
    pub baseline_ms: f64,
    /// Time spent in the optimiser's passes, in milliseconds.
    pub passes_ms: f64,
    /// Time spent generating code from the optimiser's output, in milliseconds.
    pub optimized_codegen_ms: f64,
}

impl Stats {
    fn add(&mut self, event: &Event) {
        match event.kind {
            EventKind::StaleProfile | EventKind::NoSampling(_) => {}
            EventKind::Failed(_) => self.failed_optimizations += 1,
            EventKind::Baseline => {
                self.baseline_functions += 1;
                self.baseline_instructions += event.instructions as u64;
                self.llvm_functions += u64::from(matches!(event.llvm, LlvmUse::Whole(_)));
                self.llvm_helper_functions += u64::from(matches!(event.llvm, LlvmUse::Operations(_)));
                self.baseline_code_bytes += event.code_bytes as u64;
                self.baseline_ms += milliseconds(event.took);
            }
            EventKind::Optimized | EventKind::Recompiled | EventKind::LoopEntry => {
                self.optimized_functions += 1;
                self.specialized_functions += u64::from(event.is_specialized);
                self.patched_stubs += u64::from(event.kind == EventKind::Recompiled);
                self.optimized_code_bytes += event.code_bytes as u64;
                self.passes_ms += milliseconds(event.passes_took);
                self.optimized_codegen_ms += milliseconds(event.codegen_took);
            }
        }
    }
}

impl fmt::Display for Stats {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "compiled {} functions in {:.0} ms; ", self.baseline_functions, self.baseline_ms)?;
        write!(f, "optimised {} in {:.0} ms; ", self.optimized_functions, self.passes_ms + self.optimized_codegen_ms)?;
        write!(f, "took {} from the cache; ", self.cached_functions)?;
        write!(f, "entered running loops {} times", self.loop_entries)
    }
}

fn milliseconds(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}
