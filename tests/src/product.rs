//! The `samovar` binary under test, and the checks that every run of it must pass.

use std::ffi::OsStr;
use std::fmt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::{fs, io};

use anyhow::{Context, Result, anyhow};
use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use crate::artifacts::{in_package, path_from_env, read, target_dir};
use crate::process::{self, AMPLE_SECONDS, Behaviour, Outcome, Status, run_tool};

/// A way to run a program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ValueEnum)]
pub enum Mode {
    /// The default tier.
    Adaptive,
    /// `--tier baseline`.
    Baseline,
    /// `--tier optimized`.
    Optimized,
    /// `--stress`.
    Stress,
    /// `--profiler sampling`, which needs perf events.
    Sampling,
    /// The default tier, on one core.
    OneCore,
    /// The default tier twice: with an empty cache, and with what that run has left in it.
    Warm,
    /// The same with `--tier optimized`, which leaves code however short the run is.
    WarmOptimized,
}

impl Mode {
    /// The options of `samovar run` that select this mode.
    pub fn options(self) -> &'static [&'static str] {
        match self {
            Self::Adaptive | Self::OneCore | Self::Warm => &[],
            Self::Baseline => &["--tier", "baseline"],
            Self::Optimized | Self::WarmOptimized => &["--tier", "optimized"],
            Self::Stress => &["--stress"],
            Self::Sampling => &["--profiler", "sampling"],
        }
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.to_possible_value().ok_or(fmt::Error)?.get_name())
    }
}

/// The file that `--stats` writes.
#[derive(Debug)]
pub struct Stats(serde_json::Value);

impl Stats {
    /// Reads the file.
    pub fn read(path: &Path) -> Result<Self> {
        Ok(Self(serde_json::from_slice(&read(path)?).context("--stats did not write JSON")?))
    }

    /// The integer called `name`.
    pub fn count(&self, name: &str) -> Result<u64> {
        self.0[name].as_u64().with_context(|| format!("--stats has no integer `{name}`"))
    }

    /// The number called `name`.
    pub fn number(&self, name: &str) -> Result<f64> {
        self.0[name].as_f64().with_context(|| format!("--stats has no number `{name}`"))
    }
}

/// A `samovar` executable.
#[derive(Debug)]
pub struct Samovar(PathBuf);

impl Samovar {
    /// The binary in `SAMOVAR_BIN`, or else a release build.
    pub fn release() -> Result<Self> {
        Self::given_or_built(&["--release"], "release")
    }

    /// The binary in `SAMOVAR_BIN`, or else a development build, made once for all the tests of a process.
    pub fn for_tests() -> Result<&'static Self> {
        static BUILT: OnceLock<Result<Samovar>> = OnceLock::new();
        BUILT.get_or_init(|| Self::given_or_built(&[], "debug")).as_ref().map_err(|error| anyhow!("{error:#}"))
    }

    fn given_or_built(profile_options: &[&str], profile_folder: &str) -> Result<Self> {
        if let Some(binary) = path_from_env("SAMOVAR_BIN") {
            return Ok(Self(binary));
        }
        let mut cargo = Command::new(env!("CARGO"));
        cargo.current_dir(in_package("")).args(["build", "--package", "samovar"]).args(profile_options);
        run_tool(cargo.arg("--target-dir").arg(target_dir()).stderr(io::stderr()))?;
        Ok(Self(target_dir().join(profile_folder).join("samovar")))
    }

    /// Where the executable is.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// The start of a command line.
    pub fn command(&self, subcommand: &str) -> Command {
        let mut command = Command::new(&self.0);
        command.arg(subcommand);
        command
    }

    /// Does `samovar run ARGS` in `folder`, away from the user's cache.
    pub fn run(&self, mode: Mode, folder: &Path, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Result<Run> {
        let args: Vec<_> = args.into_iter().collect();
        let run = |cache: Option<&Path>| -> Result<Run> {
            let stats = tempfile::NamedTempFile::new()?.into_temp_path();
            let mut command = if mode == Mode::OneCore { self.on_one_core() } else { Command::new(&self.0) };
            command.current_dir(folder).arg("run");
            match cache {
                Some(cache) => command.arg("--cache-dir").arg(cache),
                None => command.arg("--no-cache"),
            };
            let outcome =
                process::run(command.args(mode.options()).arg("--stats").arg(&stats).args(&args), AMPLE_SECONDS)?;
            Ok(Run { mode, outcome, stats: Stats::read(&stats), cold: None, had_cache: false })
        };
        if !matches!(mode, Mode::Warm | Mode::WarmOptimized) {
            return run(None);
        }
        let cache = tempfile::tempdir()?;
        let cold = Some(Box::new(run(Some(cache.path()))?));
        let had_cache = fs::read_dir(&cache)?.next().is_some();
        Ok(Run { cold, had_cache, ..run(Some(cache.path()))? })
    }

    /// It takes the caller's core, so that runs side by side mostly get different ones.
    fn on_one_core(&self) -> Command {
        // SAFETY: the call has no conditions.
        let core = unsafe { libc::sched_getcpu() };
        let mut command = Command::new("taskset");
        command.arg("--cpu-list").arg(core.to_string()).arg(&self.0);
        command
    }
}

/// A finished `samovar run`.
#[derive(Debug)]
pub struct Run {
    mode: Mode,
    /// What the process did.
    pub outcome: Outcome,
    stats: Result<Stats>,
    /// For a warm run, the one before it.
    cold: Option<Box<Run>>,
    /// Whether that left anything in the cache. A program that ends abruptly does not.
    had_cache: bool,
}

impl Run {
    /// Fails unless the program did what its native build does, and the engine had no trouble with it.
    pub fn require_like(&self, native: &Behaviour) -> Result<()> {
        self.require_each(|outcome| outcome.require_behaviour(native))
    }

    /// Fails unless `check` accepts the outcome and the engine had no trouble, in a warm run's cold one too.
    pub fn require_each(&self, check: impl Fn(&Outcome) -> Result<()>) -> Result<()> {
        let require = |run: &Run| check(&run.outcome).and_then(|()| run.require_healthy_engine());
        let Some(cold) = &self.cold else { return require(self) };
        require(cold).context("with an empty cache")?;
        require(self).context("in the second run with one cache")
    }

    /// Fails if an optimisation failed, if the tier was not the one asked for, or if a crash was commented on.
    pub fn require_healthy_engine(&self) -> Result<()> {
        if self.was_killed() {
            return self.outcome.require(self.outcome.stderr.is_empty(), "the crash was not silent");
        }
        let failed = self.count("failed_optimizations")?;
        self.outcome.require(failed == 0, format_args!("failed_optimizations is {failed}"))?;
        match self.mode {
            Mode::WarmOptimized if self.had_cache => self.require_some("cached_functions"),
            Mode::Optimized | Mode::WarmOptimized => self.require_some("optimized_functions"),
            Mode::Baseline => self.outcome.require(self.count("optimized_functions")? == 0, "code was optimised"),
            Mode::Adaptive | Mode::Stress | Mode::Sampling | Mode::OneCore | Mode::Warm => Ok(()),
        }
    }

    /// Fails unless a function or a running loop was recompiled. A killed program leaves no record, and passes.
    pub fn require_recompilation(&self) -> Result<()> {
        let recompiled = self.was_killed() || self.count("optimized_functions")? + self.count("loop_entries")? > 0;
        self.outcome.require(recompiled, "nothing was recompiled")
    }

    /// Fails unless the statistic called `name` is above zero.
    pub fn require_some(&self, name: &str) -> Result<()> {
        self.outcome.require(self.count(name)? > 0, format_args!("{name} is 0"))
    }

    fn was_killed(&self) -> bool {
        matches!(self.outcome.behaviour.status, Status::Killed(_))
    }

    /// The statistic called `name`.
    pub fn count(&self, name: &str) -> Result<u64> {
        let stats = self.stats.as_ref().map_err(|error| anyhow!("{error:#}\n  $ {}", self.outcome.command))?;
        stats.count(name)
    }
}
