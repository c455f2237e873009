//! Turns the options of a conformance run into its jobs, building the programs that they need.

use std::time::Duration;

use anyhow::{Result, ensure};
use rayon::prelude::*;

use super::job::Job;
use super::progress::Progress;
use super::{Options, Suite, csmith, torture};
use crate::product::Mode;
use crate::program::Program;
use crate::toolchain::Level;

/// A warm mode begins with a cold run, so these cover the default tier and `--tier optimized` too.
const EVERY_MODE: [Mode; 5] = [Mode::Baseline, Mode::Warm, Mode::OneCore, Mode::WarmOptimized, Mode::Stress];
const CSMITH_PROGRAMS: usize = 1000;
const EVAL_PROGRAMS: usize = 200;
const EVAL_NATIVE_LIMIT: Duration = Duration::from_millis(10);
const CORRUPTIONS: usize = 2000;
const MIXED_PROGRAMS: usize = 300;

impl Options {
    /// The jobs of `suite` that the options select.
    pub(super) fn plan(&self, suite: Suite) -> Result<Vec<Job>> {
        let seeds = self.seeds.clone().unwrap_or(1..u64::MAX);
        let count = |default| self.count.unwrap_or(if self.seeds.is_some() { usize::MAX } else { default });
        let mut jobs = match suite {
            Suite::Torture => self.plan_torture()?,
            Suite::Csmith => {
                let seeds = csmith::select(seeds, count(CSMITH_PROGRAMS), csmith::NATIVE_LIMIT)?;
                self.in_modes(self.at_levels(seeds), &EVERY_MODE, Job::Csmith)
            }
            Suite::Eval => {
                let seeds = csmith::select(
                    seeds.filter(|&seed| !csmith::is_packed(seed)),
                    count(EVAL_PROGRAMS),
                    EVAL_NATIVE_LIMIT,
                )?;
                self.at_levels(seeds).into_iter().map(|(seed, level)| Job::Eval(seed, level)).collect()
            }
            Suite::Corruption => seeds.take(count(CORRUPTIONS)).map(Job::Corruption).collect(),
            Suite::Mixed => {
                let modes = self.mode.as_deref().unwrap_or(&Program::MODES);
                let in_modes = |seed| modes.iter().map(move |&mode| Job::Mixed(seed, mode));
                seeds.take(count(MIXED_PROGRAMS)).flat_map(in_modes).collect()
            }
            Suite::Threads => {
                let names = Program::all()?.into_iter().filter(Program::is_threaded).map(|program| program.name);
                self.in_modes(self.at_levels(names), &Program::MODES, Job::Threads)
            }
        };
        jobs.retain(|job| self.passes_filter(&job.to_string()));
        Ok(jobs)
    }

    pub(super) fn passes_filter(&self, name: &str) -> bool {
        self.filter.as_ref().is_none_or(|filter| name.contains(filter))
    }

    fn plan_torture(&self) -> Result<Vec<Job>> {
        let names = torture::names()?.into_iter().filter(|name| self.passes_filter(&format!("torture/{name}")));
        let builds = self.at_levels(names.take(self.count.unwrap_or(usize::MAX)));
        let progress = Progress::new("preparing torture programs", builds.len());
        let passing = builds
            .par_iter()
            .map(|(name, level)| Ok(progress.count(torture::prepare(name, *level)?).map(|_| (name.clone(), *level))))
            .filter_map(Result::transpose)
            .collect::<Result<Vec<_>>>()?;
        eprintln!("{} of {} torture builds pass natively", passing.len(), builds.len());
        ensure!(builds.len() < 100 || passing.len() * 2 > builds.len(), "so few that the compiler must be at fault");
        Ok(self.in_modes(passing, &EVERY_MODE, Job::Torture))
    }

    fn at_levels<T: Clone>(&self, programs: impl IntoIterator<Item = T>) -> Vec<(T, Level)> {
        programs.into_iter().flat_map(|program| self.level.iter().map(move |&level| (program.clone(), level))).collect()
    }

    fn in_modes<T: Clone>(
        &self,
        builds: Vec<(T, Level)>,
        default: &[Mode],
        job: fn(T, Level, Mode) -> Job,
    ) -> Vec<Job> {
        let modes = self.mode.as_deref().unwrap_or(default);
        builds
            .iter()
            .flat_map(|(program, level)| modes.iter().map(|&mode| job(program.clone(), *level, mode)))
            .collect()
    }
}
