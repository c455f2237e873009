//! How well Samovar follows a program: what sampling costs and learns, and changes of phase, of user and of threads.

use std::path::Path;

use anyhow::{Context, Result};
use clap::{Args, ValueEnum};

use super::measure::{Measure, median};
use super::overlap::EdgeCounts;
use super::runner::{Runner, Subject};
use super::table::{Cell, Row};
use super::{Selection, print_table};
use crate::artifacts::in_package;
use crate::process::{self, AMPLE_SECONDS, Outcome};
use crate::product::{Samovar, Stats};
use crate::toolchain::compile_to_bitcode;
use crate::workload::{PHASED, USERS, Workload};

/// A run that takes milliseconds is made this many times for each repeat.
const QUICK_RUNS: u32 = 41;
/// How many functions have their shares compared.
const HOTTEST: usize = 10;

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Question {
    /// Steady time with counters and samples, over that with counters alone
    SamplingCost,
    /// Steady time with samples alone, over that with both
    SamplingSpeed,
    /// How far inferred edge counts agree with exact ones
    Overlap,
    /// How far the hottest functions' shares in an ordinary run's profile are from the exact ones
    Shares,
    /// The second half of a run that changes halfway, over a run of only that half
    Phases,
    /// Samovar against PGO builds that were trained on the right and on the wrong input
    Users,
    /// The time until four threads are in optimised code, over that for one
    Threads,
}

/// What to measure.
#[derive(Args, Debug)]
pub struct Options {
    /// The measures to take
    #[arg(
        long,
        value_delimiter = ',',
        default_value = "sampling-cost,sampling-speed,overlap,shares,phases,users,threads"
    )]
    measure: Vec<Question>,
    #[command(flatten)]
    selection: Selection,
}

/// Prints a table for each measure.
pub fn run(options: &Options) -> Result<()> {
    let bench = Bench { samovar: Samovar::release()?, selection: &options.selection };
    for question in &options.measure {
        match question {
            Question::SamplingCost => bench.compare_profilers("both", "counters"),
            Question::SamplingSpeed => bench.compare_profilers("sampling", "both"),
            Question::Overlap => bench.overlap(),
            Question::Shares => bench.shares(),
            Question::Phases => bench.phases(),
            Question::Users => bench.users(),
            Question::Threads => bench.threads(),
        }?;
    }
    Ok(())
}

struct Bench<'a> {
    samovar: Samovar,
    selection: &'a Selection,
}

impl Bench<'_> {
    fn runner(&self, options: &[&str]) -> Runner<'_> {
        self.selection.runner(&self.samovar, options)
    }

    fn subject(&self, workload: &'static Workload) -> Subject {
        Subject { workload, level: self.selection.level }
    }

    fn compare_profilers(&self, tried: &str, base: &str) -> Result<()> {
        self.selection.for_applications("Steady time by `--profiler`.", |subject| {
            let runners = [tried, base].map(|profiler| self.runner(&["--profiler", profiler]));
            let entrants = Measure::Steady.race(subject, runners.into(), self.selection.repeats)?;
            Ok(comparison([(tried, entrants[0].cost().seconds), (base, entrants[1].cost().seconds)]))
        })
    }

    fn overlap(&self) -> Result<()> {
        let scratch = tempfile::tempdir()?;
        let [file, stats] = ["profile", "stats"].map(|file| scratch.path().join(file).display().to_string());
        self.selection.for_applications(
            "Overlap of inferred with exact edge counts, over one run at the scale.",
            |subject| {
                let profile = |tier, profiler| {
                    let options = ["--tier", tier, "--profiler", profiler, "--profile-out", &file, "--stats", &stats];
                    subject.run(&self.runner(&options), subject.workload.scale, None)?;
                    EdgeCounts::read(Path::new(&file))
                };
                let (exact, mut row) = (profile("baseline", "counters")?, Row::new());
                for tier in ["baseline", "adaptive"] {
                    let inferred = profile(tier, "sampling")?;
                    let samples = Stats::read(Path::new(&stats))?.count("samples")?;
                    row.push((format!("{tier}: samples"), Cell::Text(samples.to_string())));
                    row.push(("in the program".into(), Cell::Ratio(exact.overlap_in_program(&inferred))));
                    row.push(("in functions".into(), Cell::Ratio(exact.overlap_in_functions(&inferred))));
                }
                Ok(row)
            },
        )
    }

    fn shares(&self) -> Result<()> {
        let file = tempfile::NamedTempFile::new()?.into_temp_path();
        let title = "The largest error in share among the hottest functions, in the profile of one run at the scale.";
        self.selection.for_each(
            |workload| matches!(workload.name, "lua" | "sqlite"),
            title,
            |subject| {
                let profile = |tier| {
                    let runner = self.runner(&["--tier", tier, "--profile-out", &file.to_string_lossy()]);
                    subject.run(&runner, subject.workload.scale, None).and_then(|_| EdgeCounts::read(&file))
                };
                let (exact, ordinary) = (profile("baseline")?, profile("adaptive")?);
                let (name, error) = exact.largest_error_in_share(&ordinary, HOTTEST).context("the profile is empty")?;
                Ok(vec![
                    ("points".into(), Cell::Text(format!("{:.1}", 100.0 * error))),
                    ("in".into(), Cell::Text(name.into())),
                ])
            },
        )
    }

    fn phases(&self) -> Result<()> {
        let rows = PHASED.iter().map(|(changing, alone)| {
            let run = |workload: &'static Workload| self.subject(workload).run(&self.runner(&[]), workload.scale, None);
            let [after, alone] = own_seconds(self.selection.repeats, [changing, *alone], run)?;
            Ok((changing, comparison([("after the change", after), ("alone", alone)])))
        });
        print_table("The second half of a run, as the program itself times it.", rows)
    }

    fn users(&self) -> Result<()> {
        USERS.as_flattened().iter().try_for_each(|workload| workload.pgo().map(drop))?;
        let pairs = USERS.iter().flat_map(|[first, second]| [(first, second), (second, first)]);
        let rows = pairs.map(|(user, other)| {
            let runners = vec![self.runner(&[]), Runner::Pgo, Runner::PgoFor(other)];
            let entrants = Measure::Steady.race(self.subject(user), runners, self.selection.repeats)?;
            let [own, right, wrong] = [0, 1, 2].map(|index| entrants[index].cost().seconds);
            Ok((user, comparison([("Samovar", own), ("PGO for this user", right), ("PGO for the other", wrong)])))
        });
        print_table("Steady time of one program with two users' inputs.", rows)
    }

    fn threads(&self) -> Result<()> {
        let scratch = tempfile::tempdir()?;
        let bitcode = scratch.path().join("watch_threads.bc");
        compile_to_bitcode(&in_package("fixtures/watch_threads.c"), &[], self.selection.level, &bitcode)?;
        println!("\nThe time until every thread runs optimised code.\n");
        println!("| Hot function | One thread | Four threads | Ratio |\n|---|---|---|---|");
        for way in ["calls", "loop"] {
            let [one, four] = own_seconds(self.selection.repeats * QUICK_RUNS, ["1", "4"], |threads| {
                let mut command = self.samovar.command("run");
                command.arg("--no-cache").args(&self.selection.samovar_options).arg(&bitcode);
                let outcome = process::run(command.args(["--", threads, way]), AMPLE_SECONDS)?;
                outcome.require(outcome.behaviour.stdout == "moved\n", "a thread was left behind").map(|()| outcome)
            })?;
            println!("| {way} | {:.1} ms | {:.1} ms | {:.2} |", one * 1e3, four * 1e3, four / one);
        }
        Ok(())
    }
}

/// Makes the two `runs` in turn, and gives the medians of the seconds that the program wrote last on standard error.
fn own_seconds<T: Copy>(repeats: u32, runs: [T; 2], run: impl Fn(T) -> Result<Outcome>) -> Result<[f64; 2]> {
    let mut seconds = [Vec::new(), Vec::new()];
    for index in (0..repeats).flat_map(|_| [0, 1]) {
        seconds[index].push(run(runs[index])?.stderr.lines().last().context("no time was written")?.parse()?);
    }
    Ok(seconds.map(median))
}

/// The `times`, and the ratio of the first to each of the others.
fn comparison<const N: usize>(times: [(&str, f64); N]) -> Row {
    let ratios = times[1..].iter().map(|(name, seconds)| (format!("/ {name}"), Cell::Ratio(times[0].1 / seconds)));
    times.iter().map(|&(name, seconds)| (name.to_owned(), Cell::Seconds(seconds))).chain(ratios).collect()
}
