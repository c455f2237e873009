//! What each group of passes contributes: steady time and optimised code size without it, over those with it.

use std::iter;

use anyhow::{Context, Result};
use clap::Args;

use super::Selection;
use super::measure::Measure;
use super::runner::{Runner, Subject};
use super::table::{Cell, Row, Table};
use crate::product::{Samovar, Stats};

const DEFAULT_GROUPS: [&str; 4] = [
    "inlining=inline",
    "unrolling and peeling=unroll,unroll-fully,peel",
    "superblocks=superblocks",
    "reordering=layout",
];

#[derive(Clone, Debug)]
struct PassGroup {
    label: String,
    passes: String,
}

/// Which passes to leave out.
#[derive(Args, Debug)]
pub struct Options {
    /// A group of passes to disable together; may be repeated
    #[arg(long, value_name = "LABEL=PASS[,PASS]", value_parser = parse_group, default_values = DEFAULT_GROUPS)]
    without: Vec<PassGroup>,
    #[command(flatten)]
    selection: Selection,
}

/// Prints one table for time and one for code size.
pub fn run(options: &Options) -> Result<()> {
    let subjects = options.selection.build(false)?;
    let samovar = Samovar::release()?;
    let table = |what| Table {
        title: format!("{what} from -{} bitcode, and its ratio without each group of passes.", options.selection.level),
        rows: Vec::new(),
    };
    let (mut times, mut sizes) = (table("Steady time"), table("Optimised code"));
    for subject in subjects {
        let (seconds, kibibytes) = options.measure(&samovar, subject)?;
        times.rows.push((subject.workload, options.row(Cell::Seconds, &seconds)));
        sizes.rows.push((subject.workload, options.row(Cell::Kibibytes, &kibibytes)));
    }
    println!("{times}{sizes}");
    Ok(())
}

impl Options {
    /// Steady seconds and KiB of optimised code: with all passes, then without each group.
    fn measure(&self, samovar: &Samovar, subject: Subject) -> Result<(Vec<f64>, Vec<f64>)> {
        let scratch = tempfile::tempdir()?;
        let stats_file = |index: usize| scratch.path().join(format!("{index}.json"));
        let variants = iter::once(None).chain(self.without.iter().map(Some));
        let runners = variants.enumerate().map(|(index, group)| {
            let mut options = self.selection.samovar_options.clone();
            options.push(format!("--stats={}", stats_file(index).display()));
            options.extend(group.map(|group| format!("--disable-pass={}", group.passes)));
            Runner::Samovar(samovar, options)
        });
        let entrants = Measure::Steady.race(subject, runners.collect(), self.selection.repeats)?;
        let size = |index| Ok(Stats::read(&stats_file(index))?.count("optimized_code_bytes")? as f64 / 1024.0);
        let sizes = (0..entrants.len()).map(size).collect::<Result<_>>()?;
        Ok((entrants.iter().map(|entrant| entrant.cost().seconds).collect(), sizes))
    }

    fn row(&self, unit: fn(f64) -> Cell, values: &[f64]) -> Row {
        let ratios = self.without.iter().zip(&values[1..]);
        let ratios = ratios.map(|(group, value)| (format!("no {}", group.label), Cell::Ratio(value / values[0])));
        iter::once(("all passes".to_owned(), unit(values[0]))).chain(ratios).collect()
    }
}

fn parse_group(text: &str) -> Result<PassGroup> {
    let (label, passes) = text.split_once('=').context("expected LABEL=PASS[,PASS]")?;
    Ok(PassGroup { label: label.to_owned(), passes: passes.to_owned() })
}
