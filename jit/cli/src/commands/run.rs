//! `samovar run`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use samovar_jit::{Engine, Error, Event, EventKind, LlvmUse, Options, Profiler, Tier};
use samovar_profile::ProfileFile;

use super::cache::CacheArgs;
use crate::inputs::Inputs;
use crate::observer::{PassArgs, Watcher};
use crate::say;

#[derive(clap::Args, Default)]
pub struct Args {
    #[command(flatten)]
    pub inputs: Inputs,
    /// Optimise once hot (adaptive), never (baseline) or at once (optimized)
    #[arg(long, default_value = "adaptive", value_parser = tiers(), hide_possible_values = true)]
    pub tier: Tier,
    /// Find what is hot with counters, sampling or both
    #[arg(long, default_value = "both", value_parser = profilers(), hide_possible_values = true)]
    pub profiler: Profiler,
    /// Optimise after a few calls or iterations, wait for it, and verify after every pass
    #[arg(long)]
    pub stress: bool,
    /// Say what is recompiled, on standard error
    #[arg(long)]
    pub log: bool,
    /// Name compiled code for `perf report`
    #[arg(long)]
    pub perf_map: bool,
    /// Write what was compiled to FILE as JSON when the program exits
    #[arg(long, value_name = "FILE")]
    pub stats: Option<PathBuf>,
    /// Neither read nor write cached code
    #[arg(long)]
    pub no_cache: bool,
    #[command(flatten)]
    pub cache: CacheArgs,
    /// Write the counts to FILE when the program exits
    #[arg(long, value_name = "FILE")]
    pub profile_out: Option<PathBuf>,
    /// Optimise what FILE shows to be hot at its first call
    #[arg(long, value_name = "FILE")]
    pub profile_in: Option<PathBuf>,
    #[command(flatten)]
    pub passes: PassArgs,
    /// The program's arguments
    #[arg(last = true)]
    pub args: Vec<OsString>,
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

pub fn run(args: Args) -> anyhow::Result<i32> {
    anyhow::ensure!(
        !(args.stress && args.profiler == Profiler::Sampling),
        "--stress takes no samples; leave out --profiler sampling"
    );
    start(args.inputs.program_name(), "main", Options::default(), args)
}

/// Runs `entry` as the `main` of a program called `name`. Only a failure to start returns.
pub fn start(name: OsString, entry: &str, mut options: Options, args: Args) -> anyhow::Result<i32> {
    (options.tier, options.stress, options.sealed) = (args.tier, args.stress, true);
    (options.profiler, options.perf_map) = (args.profiler, args.perf_map);
    args.passes.apply(&mut options.pipeline)?;
    options.listener = Some(Arc::new(move |event: &Event| match event.kind {
        EventKind::Baseline if event.llvm == LlvmUse::None => {}
        EventKind::Failed(_) | EventKind::StaleProfile => say(event),
        EventKind::NoSampling(_) if args.profiler == Profiler::Sampling => say(event),
        _ if args.log => say(event),
        _ => {}
    }));
    if args.passes.needs_observer() {
        options.observer = Some(Arc::new(Mutex::new(Watcher::new(args.passes))));
    }
    let [stats, profile_out] = [args.stats, args.profile_out].map(|path| path.map(writable).transpose());
    let (stats, profile_out) = (stats?, profile_out?);
    options.keeps_profile = profile_out.is_some();
    options.profile = args.profile_in.map(|path| ProfileFile::read(&path).map(Arc::new)).transpose()?;
    options.cache = args.cache.cache().filter(|_| !args.no_cache);

    let engine = Engine::new(options)?;
    engine.link(|link| args.inputs.add_to(link))?;
    let argv: Vec<OsString> = [name].into_iter().chain(args.args).collect();
    let at_exit = move |engine: &Engine| {
        stats.as_deref().map_or(Ok(()), |path| write_stats(engine, path)).unwrap_or_else(say);
        profile_out.as_deref().map_or(Ok(()), |path| write_profile(engine, path)).unwrap_or_else(say);
        if args.log {
            say(engine.stats());
        }
    };
    // SAFETY: running the inputs is what the user asked for.
    match unsafe { engine.run_main(entry, &argv, at_exit) }? {}
}

/// The program may change its folder, and should not run for an hour before a wrong path is noticed.
fn writable(path: PathBuf) -> Result<PathBuf, Error> {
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
