//! Running the sampler, and crediting each sample to the code that it fell in.

use std::time::Instant;

use rustc_hash::FxHashMap;
use samovar_profile::{Sampler, SamplerError};

use crate::functions::Version;
use crate::jobs::{Core, bodies};
use crate::journal::{Event, EventKind};
use crate::policy::pace::{self, BASELINE_SPEED, Review, SAMPLE_BATCH, TELLING_SAMPLES};
use crate::process::in_passing_task;
use crate::{Error, Result};

/// One engine's sampler.
#[derive(Default)]
pub(super) struct Sampling {
    /// With its frequency.
    sampler: Option<(Sampler, u64)>,
    has_failed: bool,
    /// When the frequency was last reviewed, or else when this process first asked for samples.
    reviewed: Option<Instant>,
    /// The seconds that have been sampled in baseline code since then.
    in_baseline: f64,
    /// By the address of each version's table.
    tallies: FxHashMap<usize, Tally>,
}

/// The samples that fell in one version.
#[derive(Default)]
struct Tally {
    samples: u64,
    cold_in_batch: u64,
    cold_work: u64,
}

impl Sampling {
    /// Finds out at once, and at no cost, if perf events are denied. That is an error only if nothing else counts.
    pub fn new(core: &Core) -> Result<Sampling> {
        let (mut sampling, check) = (Sampling::default(), || Sampler::check().map_err(Error::Sampler));
        if core.options.only_samples() {
            check()?;
        } else if core.options.uses_samples()
            && let Err(error) = check_harmless(core).and_then(|()| check())
        {
            sampling.give_up(core, error);
        }
        Ok(sampling)
    }

    /// A child has none of its parent's events, and starts its own.
    pub fn forget_after_fork(&mut self) {
        *self =
            Sampling { has_failed: self.has_failed, tallies: std::mem::take(&mut self.tallies), ..Sampling::default() };
    }

    fn give_up(&mut self, core: &Core, error: Error) {
        self.has_failed = true;
        core.journal.record(Event::new(EventKind::NoSampling(error.to_string()), ""), Instant::now());
    }

    /// Starts the sampler or changes its pace, if it is time to. Only the monitor's thread calls this.
    pub fn steer(&mut self, core: &Core, is_recounting: bool) {
        if self.has_failed || !core.options.uses_samples() {
            return;
        }
        let (age, frequency) =
            (self.reviewed.get_or_insert_with(Instant::now).elapsed(), self.sampler.as_ref().map(|it| it.1));
        let review = Review { age, frequency, in_baseline: self.in_baseline };
        let Some(wanted) = pace::sampling_frequency(&review, core.options.only_samples(), is_recounting) else {
            return;
        };
        if core.options.only_samples() {
            (self.reviewed, self.in_baseline) = (Some(Instant::now()), 0.0);
        }
        if frequency != Some(wanted) {
            match check_harmless(core).and_then(|()| start_sampler(wanted)) {
                Ok(sampler) => self.sampler = Some((sampler, wanted)),
                // The old one keeps its pace.
                Err(_) if frequency.is_some() => self.has_failed = true,
                Err(error) => self.give_up(core, error),
            }
        }
    }

    /// Credits the samples that have been taken since the last time.
    pub fn collect(&mut self, core: &Core) {
        let Some((sampler, frequency)) = &mut self.sampler else { return };
        let (mut hits, seconds, functions) = (Vec::new(), 1.0 / *frequency as f64, core.functions());
        sampler.drain(|sample| hits.extend(functions.label_at(sample.address as usize)));
        drop(functions);
        core.journal.with_stats(|stats| stats.samples += hits.len() as u64);
        let (link, work) = (core.link(), seconds * BASELINE_SPEED);
        for (label, version) in hits {
            if let Some((symbol, block)) = label.home()
                && let Ok(counters) = bodies::planned(core, &link, symbol)
            {
                counters.add_sample(block, work * f64::from(label.pace), if version.is_none() { work } else { 0.0 });
            }
            match version {
                Some(version) => self.tallies.entry(version.table.address()).or_default().add(label.is_cold, work),
                None => self.in_baseline += seconds,
            }
        }
    }

    /// The instructions that `version` has run in cold code, by its counter or by the samples.
    pub fn cold_work(&self, version: &Version) -> u64 {
        version.cold_work().max(self.tallies.get(&version.table.address()).map_or(0, |tally| tally.cold_work))
    }
}

impl Tally {
    /// Notes a sample that stands for `work` instructions.
    fn add(&mut self, is_cold: bool, work: f64) {
        (self.samples, self.cold_in_batch) = (self.samples + 1, self.cold_in_batch + u64::from(is_cold));
        if self.samples.is_multiple_of(SAMPLE_BATCH)
            && let cold @ TELLING_SAMPLES.. = std::mem::take(&mut self.cold_in_batch)
        {
            self.cold_work += cold * work as u64;
        }
    }
}

/// A seccomp filter may end the process for asking for perf events. That is risked only if the user wants them.
fn check_harmless(core: &Core) -> Result<()> {
    // SAFETY: the call takes no pointer.
    let is_harmless = core.options.only_samples() || unsafe { libc::prctl(libc::PR_GET_SECCOMP) } <= 0;
    let denial = || Error::Sampler(SamplerError::Denied(std::io::Error::other("a seccomp filter is in force")));
    is_harmless.then_some(()).ok_or_else(denial)
}

/// Samples every thread but the calling one.
fn start_sampler(frequency: u64) -> Result<Sampler> {
    // SAFETY: the call takes no pointer.
    let monitor = unsafe { libc::gettid() } as u32;
    // SAFETY: the task does nothing else.
    in_passing_task(|| unsafe { Sampler::start_and_close_descriptors(frequency, &[monitor]) })?.map_err(Error::Sampler)
}
