//! Turns the options of a conformance run into its jobs, building the programs that they need.

use std::time::Duration;

use anyhow::{Result, ensure};
use rayon::prelude::*;

use super::job::{Input, Job};
use super::progress::Progress;
use super::{Options, Suite, csmith, projects, torture};
use crate::product::Mode;
use crate::program::Program;
use crate::toolchain::Level;
use crate::workload::{Group, WORKLOADS};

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
            Suite::Torture => self.in_modes(self.torture_builds("torture")?, &EVERY_MODE, Job::Torture),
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
            Suite::Reader => {
                let csmith = csmith::select(seeds, count(CSMITH_PROGRAMS), csmith::NATIVE_LIMIT)?;
                let programs = Program::all()?.into_iter().map(|it| Input::Program(it.name)).take(count(usize::MAX));
                let mut inputs = self.at_levels(csmith.into_iter().map(Input::Csmith).chain(programs));
                let torture = self.torture_builds("reader/torture")?;
                inputs.extend(torture.into_iter().map(|(name, level)| (Input::Torture(name), level)));
                let workloads =
                    WORKLOADS.iter().filter(|it| it.group != Group::MoreApplications).take(count(usize::MAX));
                inputs.extend(workloads.map(|it| (Input::Workload(it.name.into()), Level::O2)));
                inputs.into_iter().map(|(input, level)| Job::Reader(input, level)).collect()
            }
            Suite::Projects => projects::PROJECTS.map(|(package, _)| Job::Project(package.into())).into(),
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

    /// The builds that pass natively, of the programs that the filter selects under the name `prefix`.
    fn torture_builds(&self, prefix: &str) -> Result<Vec<(String, Level)>> {
        let names = torture::names()?.into_iter().filter(|name| self.passes_filter(&format!("{prefix}/{name}")));
        let builds = self.at_levels(names.take(self.count.unwrap_or(usize::MAX)));
        let progress = Progress::new("preparing torture programs", builds.len());
        let passing = builds
            .par_iter()
            .map(|(name, level)| Ok(progress.count(torture::prepare(name, *level)?).map(|_| (name.clone(), *level))))
            .filter_map(Result::transpose)
            .collect::<Result<Vec<_>>>()?;
        eprintln!("{} of {} torture builds pass natively", passing.len(), builds.len());
        ensure!(builds.len() < 100 || passing.len() * 2 > builds.len(), "so few that the compiler must be at fault");
        Ok(passing)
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
