//! How a program is run: the options that `run` takes from its command line, and an executable from its environment.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use samovar_jit::{Cache, Cpu, Engine, Error, Event, EventKind, LlvmUse, Options, Profiler, Tier};
use samovar_profile::ProfileFile;
use serde::{Deserialize, Serialize};

use crate::commands::cache::CacheArgs;
use crate::observer::{PassArgs, Watcher};
use crate::say;

/// Its paths are `OsString`s, which unlike paths can be serialised whatever their encoding.
#[derive(clap::Parser, Default, Serialize, Deserialize)]
#[command(about = None, long_about = None)]
pub struct Settings {
    /// Optimise once hot (adaptive), never (baseline) or at once (optimized)
    #[arg(long, default_value = "adaptive", value_parser = tiers(), hide_possible_values = true)]
    pub tier: Tier,
    /// Find what is hot with counters, sampling or both
    #[arg(long, default_value = "both", value_parser = profilers(), hide_possible_values = true)]
    profiler: Profiler,
    /// Optimise after a few calls or iterations, wait for it, and verify after every pass
    #[arg(long)]
    stress: bool,
    /// Say what runs natively and what is recompiled, on standard error
    #[arg(long)]
    pub log: bool,
    /// Name compiled code for `perf report`
    #[arg(long)]
    perf_map: bool,
    /// Write what was compiled to FILE as JSON when the program exits; %p is its process ID
    #[arg(long, value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
    stats: Option<OsString>,
    /// Neither read nor write cached code
    #[arg(long)]
    no_cache: bool,
    #[command(flatten)]
    cache: CacheArgs,
    /// Write the counts to FILE when the program exits; %p stands for its process ID
    #[arg(long, value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
    profile_out: Option<OsString>,
    /// Optimise what FILE shows to be hot at its first call
    #[arg(long, value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
    profile_in: Option<OsString>,
    #[command(flatten)]
    passes: PassArgs,
    /// The name and features of the CPU to generate code for, if that is not this one.
    #[arg(skip)]
    pub cpu: Option<(String, String)>,
    /// What `ps` is to show, in place of the name of the executable's file.
    #[arg(skip)]
    pub process_name: Option<OsString>,
}

fn tiers() -> impl TypedValueParser<Value = Tier> {
    PossibleValuesParser::new(["adaptive", "baseline", "optimized"]).map(|name| match name.as_str() {
        "baseline" => Tier::Baseline,
        "optimized" => Tier::Optimized,
        _ => Tier::Adaptive,
    })
}

fn profilers() -> impl TypedValueParser<Value = Profiler> {
    PossibleValuesParser::new(["both", "counters", "sampling"]).map(|name| match name.as_str() {
        "counters" => Profiler::Counters,
        "sampling" => Profiler::Sampling,
        _ => Profiler::Both,
    })
}

impl Settings {
    pub fn without_cache() -> Settings {
        Settings { no_cache: true, ..Settings::default() }
    }

    /// The cache, unless this run is to leave it alone.
    pub fn cache(&self) -> Option<Cache> {
        let watches_optimiser = self.passes.needs_observer() || self.profile_in.is_some() || self.profile_out.is_some();
        self.cache.cache().filter(|_| !self.no_cache && !self.stress && !watches_optimiser)
    }

    /// The engine's options, and what is to be done when the program exits.
    pub fn apply(self) -> anyhow::Result<(Options, impl Fn(&Engine) + Send + Sync + 'static)> {
        let Settings { profiler, stress, log, .. } = self;
        anyhow::ensure!(
            !(stress && profiler == Profiler::Sampling),
            "--stress takes no samples; leave out --profiler sampling"
        );
        let mut options = Options::default();
        (options.tier, options.stress, options.cache) = (self.tier, stress, self.cache());
        (options.profiler, options.perf_map) = (profiler, self.perf_map);
        if let Some((name, features)) = &self.cpu {
            options.cpu = Cpu::new(name, features);
        }
        self.passes.apply(&mut options.pipeline)?;
        options.listener = Some(Arc::new(move |event: &Event| match event.kind {
            EventKind::Baseline if event.llvm == LlvmUse::None => {}
            EventKind::Failed(_) | EventKind::StaleProfile => say(event),
            EventKind::NoSampling(_) if profiler == Profiler::Sampling => say(event),
            _ if log => say(event),
            _ => {}
        }));
        if self.passes.needs_observer() {
            options.observer = Some(Arc::new(Mutex::new(Watcher::new(self.passes))));
        }
        let [stats, profile_out] = [self.stats, self.profile_out].map(|path| path.map(writable).transpose());
        let (stats, profile_out) = (stats?, profile_out?);
        options.keeps_profile = profile_out.is_some();
        options.profile = self.profile_in.map(|path| ProfileFile::read(Path::new(&path)).map(Arc::new)).transpose()?;
        let at_exit = move |engine: &Engine| {
            stats.as_deref().map_or(Ok(()), |path| write_stats(engine, path)).unwrap_or_else(say);
            profile_out.as_deref().map_or(Ok(()), |path| write_profile(engine, path)).unwrap_or_else(say);
            if log {
                say(engine.stats());
            }
        };
        Ok((options, at_exit))
    }
}

/// The program may change its folder, and should not run for an hour before a wrong path is noticed.
fn writable(pattern: OsString) -> Result<PathBuf, Error> {
    let mut path = PathBuf::from(pattern);
    if let Some(name) = path.file_name().and_then(|name| name.to_str()).filter(|name| name.contains("%p")) {
        path.set_file_name(name.replace("%p", &std::process::id().to_string()));
    }
    let absolute = std::path::absolute(&path).map_err(Error::file(&path))?;
    let probe = match absolute.exists() {
        true => std::fs::File::options().append(true).open(&absolute),
        false => tempfile::tempfile_in(absolute.parent().unwrap_or(&absolute)),
    };
    probe.map(|_| absolute).map_err(Error::file(path))
}

fn write_profile(engine: &Engine, path: &Path) -> anyhow::Result<()> {
    Ok(engine.profile()?.write(path)?)
}

fn write_stats(engine: &Engine, path: &Path) -> Result<(), Error> {
    let json = serde_json::to_string_pretty(&engine.stats()).expect("numbers can be written as JSON");
    std::fs::write(path, json + "\n").map_err(Error::file(path))
}
