//! What the first tier costs and how good its code is, and how soon a large program starts.

use anyhow::Result;
use clap::{Args, ValueEnum};

use super::Selection;
use super::measure::{Measure, median};
use super::runner::{Runner, Subject};
use super::table::{Cell, Row, Table};
use crate::product::{Mode, Samovar, Stats};
use crate::toolchain::Level;
use crate::workload::PYTHON_START;

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Question {
    /// The time to read and compile an instruction, and the share of functions that need no LLVM
    Compiling,
    /// The time of a medium run with `--tier baseline`, over the native build's
    Code,
    /// The processor time and memory of `python -c pass`, with no cache
    Start,
}

/// What to measure.
#[derive(Args, Debug)]
pub struct Options {
    /// The measures to take
    #[arg(long, value_delimiter = ',', default_value = "compiling,code,start")]
    measure: Vec<Question>,
    #[command(flatten)]
    selection: Selection,
}

/// Prints a table for each measure.
pub fn run(Options { measure, selection }: &Options) -> Result<()> {
    let (samovar, repeats) = (Samovar::release()?, selection.repeats);
    let baseline = |more: &[&str]| selection.runner(&samovar, &[Mode::Baseline.options(), more].concat());
    for question in measure {
        match question {
            Question::Compiling => selection.for_applications("A short run with `--tier baseline`.", |subject| {
                let file = tempfile::NamedTempFile::new()?.into_temp_path();
                let runner = baseline(&["--stats", &file.to_string_lossy()]);
                let run =
                    |_| subject.run(&runner, subject.workload.short_scale(), None).and_then(|_| Stats::read(&file));
                compiling(&(0..repeats).map(run).collect::<Result<Vec<_>>>()?)
            }),
            Question::Code => selection.for_applications("A medium run with `--tier baseline`.", |subject| {
                let entrants = Measure::MediumCold.race(subject, vec![baseline(&[]), Runner::Native], repeats)?;
                Ok(super::comparison(&entrants, &[super::Peer::Native]))
            }),
            Question::Start => start(selection, &samovar),
        }?;
    }
    Ok(())
}

/// The row for several runs of one workload, which all compile the same functions.
fn compiling(runs: &[Stats]) -> Result<Row> {
    let milliseconds = median(runs.iter().map(|stats| stats.number("baseline_ms")).collect::<Result<_>>()?);
    let count = |name| runs[0].count(name);
    let (functions, instructions) = (count("baseline_functions")?, count("baseline_instructions")?);
    let (whole, helped) = (count("llvm_functions")?, count("llvm_helper_functions")?);
    let text = |heading: &str, count: u64| (heading.to_owned(), Cell::Text(count.to_string()));
    Ok(vec![
        text("instructions", instructions),
        ("compiling".into(), Cell::Seconds(milliseconds / 1e3)),
        ("microseconds each".into(), Cell::Ratio(milliseconds * 1e3 / instructions as f64)),
        text("functions", functions),
        text("by LLVM", whole),
        text("with its help", helped),
        ("% without".into(), Cell::Ratio(100.0 - 100.0 * (whole + helped) as f64 / functions as f64)),
    ])
}

fn start(selection: &Selection, samovar: &Samovar) -> Result<()> {
    let subject = Subject { workload: &PYTHON_START, level: selection.level };
    subject.workload.bitcode(subject.level)?;
    subject.workload.native(Level::O2)?;
    let mut row = Row::new();
    for runner in [selection.runner(samovar, &[]), Runner::Native] {
        let runs = (0..selection.repeats).map(|_| subject.run(&runner, 0, None)).collect::<Result<Vec<_>>>()?;
        let seconds = median(runs.iter().map(|run| run.cpu.as_secs_f64()).collect());
        let peak_mib = median(runs.iter().map(|run| run.peak_kib as f64 / 1024.0).collect());
        row.extend([
            (format!("{runner} CPU"), Cell::Seconds(seconds)),
            (format!("{runner} RSS"), Cell::Mebibytes(peak_mib)),
        ]);
    }
    println!("{}", Table { title: "`python -c pass`, with no cache.".into(), rows: vec![(subject.workload, row)] });
    Ok(())
}
