//! The benchmark: Samovar against lli and ahead-of-time builds, with every output checked against the native one.
//!
//! Progress goes to standard error and Markdown tables to standard output. `docs/benchmark.md` defines the measures.

pub mod ablation;
pub mod adaptation;
pub mod demo;
pub mod first_tier;
mod measure;
mod overlap;
mod runner;
pub mod scaling;
mod table;

use anyhow::Result;
use clap::{Args, ValueEnum};
use rayon::prelude::*;

use self::measure::{Entrant, Measure};
use self::runner::{LLI_SETTINGS, Runner, Subject};
use self::table::{Cell, Row, Table};
use crate::product::Samovar;
use crate::toolchain::Level;
use crate::workload::{WORKLOADS, Workload};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Peer {
    /// The fastest lli setting that gives the right output
    Lli,
    /// The -O2 bitcode through LLVM's backend, linked ahead of time
    Native,
    /// -O3 for this processor, with LTO and a profile of the timed input
    Pgo,
}

impl Peer {
    fn runners(self) -> Vec<Runner<'static>> {
        match self {
            Self::Lli => LLI_SETTINGS.map(Runner::Lli).into(),
            Self::Native => vec![Runner::Native],
            Self::Pgo => vec![Runner::Pgo],
        }
    }

    fn label(self) -> &'static str {
        match self {
            Self::Lli => "best lli",
            Self::Native => "native",
            Self::Pgo => "PGO",
        }
    }

    fn find<'e, 'a>(self, entrants: &'e [Entrant<'a>]) -> Option<&'e Entrant<'a>> {
        entrants.iter().find(|entrant| {
            matches!(
                (self, &entrant.runner),
                (Self::Lli, Runner::Lli(_)) | (Self::Native, Runner::Native) | (Self::Pgo, Runner::Pgo)
            )
        })
    }
}

/// What to time, and how often.
#[derive(Args, Debug)]
struct Selection {
    /// Only these workloads
    #[arg(long, value_delimiter = ',', value_parser = Workload::named)]
    workload: Vec<&'static Workload>,
    /// The bitcode that Samovar and lli get
    #[arg(long, default_value = "O2")]
    level: Level,
    /// Samples for each median
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    repeats: u32,
    /// More options for `samovar run`
    #[arg(last = true)]
    samovar_options: Vec<String>,
}

impl Selection {
    /// Builds the selected workloads and their peers, so that no compiler runs during the timing.
    fn build(&self, with_pgo: bool) -> Result<Vec<Subject>> {
        self.build_among(|_| true, with_pgo)
    }

    /// The same, but if none is selected only those that `is_default` accepts.
    fn build_among(&self, is_default: fn(&&Workload) -> bool, with_pgo: bool) -> Result<Vec<Subject>> {
        let defaults = || WORKLOADS.iter().filter(is_default).collect();
        let workloads = if self.workload.is_empty() { defaults() } else { self.workload.clone() };
        let build = |workload: &'static Workload| {
            workload.bitcode(self.level)?;
            workload.native(Level::O2)?;
            (with_pgo && workload.has_pgo()).then(|| workload.pgo()).transpose()?;
            Ok(Subject { workload, level: self.level })
        };
        workloads.into_par_iter().map(build).collect()
    }

    /// `samovar run` with `options`, and with those that the user has added.
    fn runner<'a>(&self, samovar: &'a Samovar, options: &[&str]) -> Runner<'a> {
        Runner::Samovar(samovar, options.iter().map(ToString::to_string).chain(self.samovar_options.clone()).collect())
    }

    /// Prints a table with a row for each selected workload, or else for each application.
    fn for_applications(&self, title: &str, row: impl Fn(Subject) -> Result<Row>) -> Result<()> {
        self.for_each(|workload| workload.group.is_of_applications(), title, row)
    }

    /// The same, but if none is selected for those that `is_default` accepts.
    fn for_each(
        &self,
        is_default: fn(&&Workload) -> bool,
        title: &str,
        row: impl Fn(Subject) -> Result<Row>,
    ) -> Result<()> {
        let subjects = self.build_among(is_default, false)?;
        print_table(title, subjects.into_iter().map(|subject| Ok((subject.workload, row(subject)?))))
    }
}

fn print_table(title: &str, rows: impl Iterator<Item = Result<(&'static Workload, Row)>>) -> Result<()> {
    println!("{}", Table { title: title.to_owned(), rows: rows.collect::<Result<_>>()? });
    Ok(())
}

/// What to measure, and against whom.
#[derive(Args, Debug)]
pub struct Options {
    /// The measures to take
    #[arg(long, value_delimiter = ',', default_value = "short-cold,medium-cold,steady")]
    measure: Vec<Measure>,
    /// The peers, if any [default: all, but for lli in the steady measure]
    #[arg(long, value_delimiter = ',', num_args = 0..)]
    peers: Option<Vec<Peer>>,
    /// Build the workloads and their peers, but time nothing
    #[arg(long)]
    prepare_only: bool,
    #[command(flatten)]
    selection: Selection,
}

impl Options {
    fn peers_for(&self, measure: Measure) -> &[Peer] {
        // Once started, lli runs what `native` runs, and its three settings would double the benchmark's length.
        self.peers.as_deref().unwrap_or(match measure {
            Measure::Steady => &[Peer::Native, Peer::Pgo],
            _ => &[Peer::Lli, Peer::Native, Peer::Pgo],
        })
    }
}

/// Takes the selected measures, and prints a table for each.
pub fn run(options: &Options) -> Result<()> {
    let selection = &options.selection;
    let subjects = selection.build(options.peers.as_ref().is_none_or(|peers| peers.contains(&Peer::Pgo)))?;
    if options.prepare_only {
        return Ok(());
    }
    let samovar = Samovar::release()?;
    for &measure in &options.measure {
        let peers = options.peers_for(measure);
        let mut runners = vec![selection.runner(&samovar, &[])];
        runners.extend(peers.iter().flat_map(|peer| peer.runners()));
        let row = |&subject: &Subject| {
            let exists = |runner: &&Runner| subject.workload.has_pgo() || !matches!(runner, Runner::Pgo);
            let runners = runners.iter().filter(exists).cloned().collect();
            Ok((subject.workload, comparison(&measure.race(subject, runners, selection.repeats)?, peers)))
        };
        let title = format!(
            "{measure}, from -{} bitcode, medians of {}. Ratios are Samovar's time over the peer's: lower is better.",
            selection.level, selection.repeats
        );
        print_table(&title, subjects.iter().map(row))?;
    }
    Ok(())
}

/// The row for a race that Samovar entered first.
fn comparison(entrants: &[Entrant], peers: &[Peer]) -> Row {
    let own = entrants[0].cost();
    let mut row = vec![("Samovar".to_owned(), Cell::Seconds(own.seconds))];
    let mut add_columns = |heading: fn(&str) -> String, cell: &dyn Fn(&Entrant) -> Cell| {
        row.extend(peers.iter().map(|peer| (heading(peer.label()), peer.find(entrants).map_or(Cell::Empty, cell))));
    };
    add_columns(str::to_owned, &|peer| Cell::Seconds(peer.cost().seconds));
    add_columns(|peer| format!("/ {peer}"), &|peer| Cell::Ratio(own.seconds / peer.cost().seconds));
    add_columns(|peer| format!("{peer} RSS"), &|peer| Cell::Mebibytes(peer.cost().peak_mib));
    row.push(("Samovar RSS".to_owned(), Cell::Mebibytes(own.peak_mib)));
    if peers.contains(&Peer::Lli) {
        let setting = Peer::Lli.find(entrants).map_or("none works".to_owned(), |lli| lli.runner.to_string());
        row.push(("lli setting".to_owned(), Cell::Text(setting)));
    }
    row
}
