//! Suites too long for every commit: outside programs against their native builds, damaged input, repeated runs.
//!
//! Each failure is printed with a command that repeats it, and is remembered for `--failed`.

pub mod corruption;
mod csmith;
mod job;
pub mod mixed;
mod plan;
mod progress;
mod projects;
pub mod reader;
mod torture;

use std::collections::BTreeSet;
use std::fs;
use std::ops::Range;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};
use rayon::prelude::*;

use self::job::Job;
use self::progress::Progress;
use crate::artifacts::{read, target_dir};
use crate::product::{Mode, Samovar};
use crate::toolchain::Level;

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Suite {
    /// GCC's gcc.c-torture/execute programs
    Torture,
    /// 1,000 csmith programs
    Csmith,
    /// `samovar eval` on 200 csmith programs that end within 10 ms natively
    Eval,
    /// 2,000 damaged bitcode files through `samovar opt`
    Corruption,
    /// 300 generated programs of several files, each with flags of its own
    Mixed,
    /// The bitcode of the torture and csmith programs, test programs and workloads, against LLVM's reader
    Reader,
    /// CPython, gawk and xz, built with `samovar cc`, on their own test suites
    Projects,
    /// The threaded test programs, 100 times in a row
    Threads,
}

/// What to check.
#[derive(Args, Debug)]
pub struct Options {
    /// The suites to run
    #[arg(long, value_delimiter = ',', default_value = "torture,csmith,eval,corruption,mixed,reader,projects")]
    suite: Vec<Suite>,
    /// Use these seeds, without END, instead of counting up from 1
    #[arg(long, value_name = "START..END", value_parser = parse_range)]
    seeds: Option<Range<u64>>,
    /// Take only this many programs of each suite
    #[arg(long)]
    count: Option<usize>,
    /// Only the programs whose name, such as torture/pr23135, contains this text
    #[arg(long, value_name = "TEXT")]
    filter: Option<String>,
    /// How far the front end optimises
    #[arg(long, value_delimiter = ',', default_value = "O0,O2")]
    level: Vec<Level>,
    /// How to run the programs [default: baseline,warm,one-core,warm-optimized,stress; for mixed and threads: adaptive,stress]
    #[arg(long, value_delimiter = ',')]
    mode: Option<Vec<Mode>>,
    /// Only the checks that failed when they last ran
    #[arg(long, conflicts_with_all = ["suite", "seeds", "count", "level", "mode", "prepare_only"])]
    failed: bool,
    /// Build the programs and record their native behaviour, but do not run Samovar
    #[arg(long)]
    prepare_only: bool,
    /// How many programs to run at once
    #[arg(long, default_value_t = 2)]
    jobs: usize,
}

/// Runs the selected checks, and fails if any does.
pub fn run(options: &Options) -> Result<()> {
    rayon::ThreadPoolBuilder::new().num_threads(options.jobs).build_global()?;
    let jobs: Vec<Job> = if options.failed {
        remembered_failures()?.into_iter().filter(|job| options.passes_filter(&job.to_string())).collect()
    } else {
        options.suite.iter().map(|&suite| options.plan(suite)).collect::<Result<Vec<_>>>()?.concat()
    };
    ensure!(!jobs.is_empty(), "the options select nothing to check");
    if options.prepare_only {
        println!("{} checks are ready", jobs.len());
        return Ok(());
    }

    let failures = failures_among(&jobs, &Samovar::release()?);
    remember(&jobs, &failures)?;
    println!("{} of {} checks passed", jobs.len() - failures.len(), jobs.len());
    ensure!(failures.is_empty(), "{} failed; --failed runs just those again", failures.len());
    Ok(())
}

fn failures_among(jobs: &[Job], samovar: &Samovar) -> Vec<Job> {
    let progress = Progress::new("checking", jobs.len());
    let fails =
        |job: &&Job| progress.count(job.check(samovar)).inspect_err(|why| println!("FAIL {job}: {why:#}")).is_err();
    jobs.iter().par_bridge().filter(fails).cloned().collect()
}

fn failures_file() -> PathBuf {
    target_dir().join("conformance-failures.json")
}

fn remembered_failures() -> Result<BTreeSet<Job>> {
    let file = failures_file();
    if !file.exists() {
        return Ok(BTreeSet::new());
    }
    serde_json::from_slice(&read(&file)?).with_context(|| format!("cannot understand {}", file.display()))
}

/// Updates the record for the jobs that were `checked`, and keeps it for all others.
fn remember(checked: &[Job], failures: &[Job]) -> Result<()> {
    let mut failing = remembered_failures()?;
    for job in checked {
        failing.remove(job);
    }
    failing.extend(failures.iter().cloned());
    Ok(fs::write(failures_file(), serde_json::to_vec(&failing)?)?)
}

fn parse_range(text: &str) -> Result<Range<u64>> {
    let (start, end) = text.split_once("..").context("expected START..END")?;
    Ok(start.parse()?..end.parse()?)
}
