//! The commands behind `make demo`, `make bench`, `make ablation`, `make scaling` and `make conformance`.

use std::process::ExitCode;

use clap::Parser;
use samovar_tests::bench::{self, ablation, demo, scaling};
use samovar_tests::conformance;

/// Measures Samovar, and checks it against native builds
#[derive(Parser)]
enum Harness {
    /// Run the Lua interpreter, and show what was recompiled and what that gained
    Demo,
    /// Time the workloads against lli and ahead-of-time builds
    Bench(bench::Options),
    /// Show what each group of passes contributes
    Ablation(ablation::Options),
    /// Show how costs grow with the size of a function and of a module
    Scaling,
    /// Run the long suites
    Conformance(conformance::Options),
}

fn main() -> ExitCode {
    let result = match Harness::parse() {
        Harness::Demo => demo::run(),
        Harness::Bench(options) => bench::run(&options),
        Harness::Ablation(options) => ablation::run(&options),
        Harness::Scaling => scaling::run(),
        Harness::Conformance(options) => conformance::run(&options),
    };
    result.inspect_err(|error| eprintln!("error: {error:#}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
