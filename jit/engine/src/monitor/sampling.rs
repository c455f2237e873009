//! Running the sampler, and crediting each sample to the code that it fell in.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Mutex, mpsc};
use std::time::{Duration, Instant};

use samovar_ir::{Editor, Function, Symbol};
use samovar_profile::{AddressMap, Homes, Sampler, SamplerError};

use crate::process::EngineThread;
use crate::runtime::Runtime;
use crate::{Error, Event, EventKind, Job, Link, Options, Profiler, Result, Tier, lock};

/// Beside counters, sampling begins only after this long. Its start takes some milliseconds, which an exit waits for.
const HEAD_START: Duration = Duration::from_millis(500);
/// Samples a second beside counters, when they only watch optimised code.
const WATCHING: u64 = 251;
/// The same without counters, once baseline code hardly runs.
const SETTLED: u64 = 997;
/// The same while it does.
const LEARNING: u64 = 9973;
/// Baseline code stops mattering below the first share of the time over a [`REVIEW`], and matters again at the second.
const FEW_SAMPLES: [f64; 2] = [0.02, 0.1];
const REVIEW: Duration = Duration::from_millis(100);
/// Roughly how many instructions of the IR run in a second of baseline code.
const BASELINE_SPEED: f64 = 3.3e9;
/// Before its first job a function must have run for this many samples, and for one more for so many instructions.
const LEAST_SAMPLES: f64 = 50.0;
const SIZE_PER_SAMPLE: f64 = 6.0;

/// One engine's sampler, and what it needs to know of the code.
#[derive(Default)]
pub(crate) struct Sampling {
    pub homes: Mutex<Homes>,
    /// By start.
    code: Mutex<BTreeMap<usize, MappedCode>>,
    state: Mutex<State>,
}

struct MappedCode {
    end: usize,
    map: AddressMap,
    /// For optimised code, its job and the address of its version's table.
    version: Option<(Job, usize)>,
}

#[derive(Default)]
struct State {
    /// With its frequency.
    sampler: Option<(Sampler, u64)>,
    has_failed: bool,
    /// When the frequency was last reviewed, or else when this process first asked for samples.
    reviewed: Option<Instant>,
    /// The seconds that have been sampled in baseline code since then.
    in_baseline: f64,
}

impl Options {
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
}

impl Sampling {
    /// Makes the samples in `code` count.
    pub fn add_code(&self, code: Range<usize>, map: AddressMap, version: Option<(Job, usize)>) {
        if !map.is_empty() {
            lock(&self.code).insert(code.start, MappedCode { end: code.end, map, version });
        }
    }

    /// A child has none of its parent's events, and starts its own.
    pub fn forget_after_fork(&self) {
        let mut state = lock(&self.state);
        *state = State { has_failed: state.has_failed, ..State::default() };
    }
}

impl Runtime {
    /// `canonical`, the body of `symbol`, tagged so that samples can be traced to its blocks if they are to be.
    pub fn with_homes(&self, symbol: Symbol, canonical: Function) -> Function {
        if !self.options.only_samples() {
            return canonical;
        }
        let mut func = Editor::new(canonical);
        lock(&self.sampling.homes).tag(symbol, &mut func);
        func.finish_as_counted()
    }

    /// Whether to map the addresses of code that is baseline code or `is_optimized`.
    pub fn wants_address_map(&self, is_optimized: bool) -> bool {
        self.options.only_samples() || is_optimized && self.options.uses_samples()
    }

    /// Finds out at once, and at no cost, if perf events are denied. That is an error only if nothing else counts.
    pub fn check_sampler(&self) -> Result<()> {
        if self.options.only_samples() {
            return Sampler::check().map_err(Error::Sampler);
        }
        if self.options.uses_samples()
            && let Err(error) = self.check_harmless().and_then(|()| Sampler::check().map_err(Error::Sampler))
        {
            self.give_up_sampling(&mut lock(&self.sampling.state), error);
        }
        Ok(())
    }

    /// A seccomp filter may end the process for asking for perf events. That is risked only if the user wants them.
    fn check_harmless(&self) -> Result<()> {
        // SAFETY: the call takes no pointer.
        let is_harmless = self.options.only_samples() || unsafe { libc::prctl(libc::PR_GET_SECCOMP) } <= 0;
        let denial = || Error::Sampler(SamplerError::Denied(std::io::Error::other("a seccomp filter is in force")));
        is_harmless.then_some(()).ok_or_else(denial)
    }

    fn give_up_sampling(&self, state: &mut State, error: Error) {
        state.has_failed = true;
        self.record(Event::new(EventKind::NoSampling(error.to_string()), ""), Instant::now());
    }

    /// Starts the sampler or changes its pace, if it is time to. Only the monitor calls this.
    pub fn steer_sampler(&self, needs_many: bool) {
        let mut state = lock(&self.sampling.state);
        if state.has_failed || !self.options.uses_samples() {
            return;
        }
        let age = state.reviewed.get_or_insert_with(Instant::now).elapsed();
        let current = state.sampler.as_ref().map(|&(_, frequency)| frequency);
        let wanted = match current {
            _ if !self.options.only_samples() && age < HEAD_START => return,
            _ if !self.options.only_samples() => WATCHING,
            Some(frequency) if !needs_many => {
                let least = FEW_SAMPLES[usize::from(frequency == SETTLED)] * age.as_secs_f64();
                match age < REVIEW {
                    true => return,
                    false if state.in_baseline < least => SETTLED,
                    false => LEARNING,
                }
            }
            _ => LEARNING,
        };
        if self.options.only_samples() {
            (state.reviewed, state.in_baseline) = (Some(Instant::now()), 0.0);
        }
        if current != Some(wanted) {
            match self.check_harmless().and_then(|()| start_sampler(wanted)) {
                Ok(sampler) => state.sampler = Some((sampler, wanted)),
                // The old one keeps its pace.
                Err(_) if current.is_some() => state.has_failed = true,
                Err(error) => self.give_up_sampling(&mut state, error),
            }
        }
    }

    /// Credits the samples that have been taken since the last time.
    pub fn collect_samples(&self, link: &Link) {
        let mut state = lock(&self.sampling.state);
        let Some((sampler, frequency)) = &mut state.sampler else { return };
        let (mut hits, seconds) = (Vec::new(), 1.0 / *frequency as f64);
        let all_code = lock(&self.sampling.code);
        sampler.drain(|sample| {
            let address = sample.address as usize;
            let code = all_code.range(..=address).next_back().filter(|(_, code)| address < code.end);
            hits.extend(code.and_then(|(start, code)| Some((code.map.label(address - start)?, code.version))));
        });
        drop(all_code);
        lock(&self.stats).samples += hits.len() as u64;
        for (label, version) in hits {
            let work = seconds * BASELINE_SPEED;
            if let Some((symbol, block)) = label.home()
                && let Ok(Some(baseline)) = self.planned(link, symbol)
            {
                baseline.add_sample(block, work * f64::from(label.pace), if version.is_none() { work } else { 0.0 });
            }
            let Some((job, table)) = version else {
                state.in_baseline += seconds;
                continue;
            };
            let latest = self.version(job).filter(|latest| latest.table.address() == table);
            latest.inspect(|latest| latest.add_sample(label.is_cold, work));
        }
    }
}

/// The work that a function of `size` instructions must do for its samples to be worth optimising by.
pub(super) fn telling_work(size: usize) -> f64 {
    (LEAST_SAMPLES + size as f64 / SIZE_PER_SAMPLE) * BASELINE_SPEED / LEARNING as f64
}

/// Samples every thread but the calling one.
fn start_sampler(frequency: u64) -> Result<Sampler> {
    // SAFETY: the call takes no pointer.
    let (monitor, (sender, receiver)) = (unsafe { libc::gettid() } as u32, mpsc::channel());
    // SAFETY: the thread does nothing else.
    let open = move || _ = sender.send(unsafe { Sampler::start_and_close_descriptors(frequency, &[monitor]) });
    EngineThread::spawn(c"samovar-sampler", open)?.join();
    receiver.recv().map_err(|_| Error::Internal("the sampler did not start".into()))?.map_err(Error::Sampler)
}
