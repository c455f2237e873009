//! The measures, and the race in which runners take turns at one.

use std::fmt;
use std::path::Path;

use anyhow::Result;
use clap::ValueEnum;

use super::runner::{Runner, Subject};

/// Runs that fill Samovar's cache before a warm measure: short ones, whose counts add up slowly, and medium ones.
const SHORT_WARMING_RUNS: usize = 20;
const WARMING_RUNS: usize = 3;
/// An lli setting this many times slower than the best one is not timed again.
const CLEARLY_SLOWER: f64 = 1.15;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(super) enum Measure {
    /// A hundredth of the scale, with no cache
    ShortCold,
    /// The scale, with no cache
    MediumCold,
    /// A hundredth of the scale, with the cache filled by earlier runs
    ShortWarm,
    /// The scale, with the cache filled by earlier runs
    MediumWarm,
    /// Six times the scale minus twice the scale, which cancels start-up and warm-up
    Steady,
}

impl fmt::Display for Measure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.to_possible_value().ok_or(fmt::Error)?.get_name())
    }
}

/// What a run cost, or the median of that over several.
#[derive(Clone, Copy, Debug)]
pub(super) struct Cost {
    pub(super) seconds: f64,
    pub(super) peak_mib: f64,
}

/// A runner and its samples so far.
pub(super) struct Entrant<'a> {
    pub(super) runner: Runner<'a>,
    samples: Vec<Cost>,
}

impl Entrant<'_> {
    pub(super) fn cost(&self) -> Cost {
        let median_of = |field: fn(&Cost) -> f64| median(self.samples.iter().map(field).collect());
        Cost { seconds: median_of(|cost| cost.seconds), peak_mib: median_of(|cost| cost.peak_mib) }
    }

    fn is_lli(&self) -> bool {
        matches!(self.runner, Runner::Lli(_))
    }
}

impl Measure {
    /// Times the `runners` in turn, `repeats` times over, and returns them in the same order.
    ///
    /// Of the lli settings, only the fastest with the right output is returned. Any other wrong output is an error.
    pub(super) fn race<'a>(self, subject: Subject, runners: Vec<Runner<'a>>, repeats: u32) -> Result<Vec<Entrant<'a>>> {
        let cache = matches!(self, Self::ShortWarm | Self::MediumWarm).then(tempfile::tempdir).transpose()?;
        let cache = cache.as_ref().map(|folder| folder.path());
        let warming_runs = if matches!(self, Self::ShortWarm) { SHORT_WARMING_RUNS } else { WARMING_RUNS };
        for runner in runners.iter().filter(|runner| cache.is_some() && matches!(runner, Runner::Samovar(..))) {
            (0..warming_runs).try_for_each(|_| self.sample(subject, runner, cache).map(drop))?;
        }

        let mut entrants: Vec<_> = runners.into_iter().map(|runner| Entrant { runner, samples: Vec::new() }).collect();
        for round in 1..=repeats {
            entrants = self.round(subject, entrants, cache)?;
            let latest = entrants.iter().filter_map(|entrant| Some((&entrant.runner, entrant.samples.last()?)));
            let times: Vec<_> = latest.map(|(runner, cost)| format!("{runner} {:.3}", cost.seconds)).collect();
            eprintln!("{} {self} {round}/{repeats}: {}", subject.workload.name, times.join(", "));
            drop_slow_lli(&mut entrants, if round == repeats { 1.0 } else { CLEARLY_SLOWER });
        }
        Ok(entrants)
    }

    fn round<'a>(self, subject: Subject, entrants: Vec<Entrant<'a>>, cache: Option<&Path>) -> Result<Vec<Entrant<'a>>> {
        let mut finishers = Vec::new();
        for mut entrant in entrants {
            match self.sample(subject, &entrant.runner, cache) {
                Ok(sample) => {
                    entrant.samples.push(sample);
                    finishers.push(entrant);
                }
                Err(error) if entrant.is_lli() => {
                    let reason = error.to_string();
                    eprintln!("leaving out {}: {}", entrant.runner, reason.lines().next().unwrap_or_default());
                }
                Err(error) => return Err(error),
            }
        }
        Ok(finishers)
    }

    fn sample(self, subject: Subject, runner: &Runner, cache: Option<&Path>) -> Result<Cost> {
        let cost_at = |scale| -> Result<Cost> {
            let outcome = subject.run(runner, scale, cache)?;
            Ok(Cost { seconds: outcome.wall.as_secs_f64(), peak_mib: outcome.peak_kib as f64 / 1024.0 })
        };
        let workload = subject.workload;
        match self {
            Self::ShortCold | Self::ShortWarm => cost_at(workload.short_scale()),
            Self::MediumCold | Self::MediumWarm => cost_at(workload.scale),
            Self::Steady => {
                let (shorter, longer) = (cost_at(2 * workload.scale)?, cost_at(6 * workload.scale)?);
                Ok(Cost { seconds: longer.seconds - shorter.seconds, ..longer })
            }
        }
    }
}

/// Drops the lli settings that take more than `factor` times as long as the fastest.
fn drop_slow_lli(entrants: &mut Vec<Entrant>, factor: f64) {
    let times = entrants.iter().filter(|entrant| entrant.is_lli()).map(|entrant| entrant.cost().seconds);
    let best = times.fold(f64::INFINITY, f64::min);
    entrants.retain(|entrant| !entrant.is_lli() || entrant.cost().seconds <= best * factor);
}

pub(super) fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
}

#[cfg(test)]
mod tests {
    use super::super::runner::LLI_SETTINGS;
    use super::*;

    #[test]
    fn medians_of_odd_and_even_counts() {
        assert_eq!(median(vec![9.0, 1.0, 2.0]), 2.0);
        assert_eq!(median(vec![9.0, 1.0, 2.0, 4.0]), 3.0);
    }

    #[test]
    fn only_clearly_slower_lli_settings_are_dropped() {
        let entrant = |runner, seconds| Entrant { runner, samples: vec![Cost { seconds, peak_mib: 1.0 }] };
        let [eager, lazy, fast] = LLI_SETTINGS.map(Runner::Lli);
        let mut entrants = vec![entrant(eager, 2.0), entrant(lazy, 1.1), entrant(fast, 1.0), entrant(Runner::Pgo, 3.0)];
        drop_slow_lli(&mut entrants, CLEARLY_SLOWER);
        assert_eq!(entrants.iter().map(|entrant| entrant.cost().seconds).collect::<Vec<_>>(), [1.1, 1.0, 3.0]);
    }
}
