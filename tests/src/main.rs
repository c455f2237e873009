//! The commands behind `make demo`, `make bench` and the Makefile's other long targets.

use std::process::ExitCode;

use clap::Parser;
use samovar_tests::bench::{self, ablation, adaptation, demo, first_tier, scaling};
use samovar_tests::{conformance, install, scripted};

/// Measures Samovar, and checks it against native builds
#[derive(Parser)]
enum Harness {
    /// Run the Lua interpreter, and show what was recompiled and what that gained
    Demo,
    /// Time the workloads against lli and ahead-of-time builds
    Bench(bench::Options),
    /// Show what each group of passes contributes
    Ablation(ablation::Options),
    /// Show how well changes in a program are followed, and what sampling costs
    Adaptation(adaptation::Options),
    /// Show what the first tier costs, and how good its code is
    FirstTier(first_tier::Options),
    /// Show how costs grow with the size of a function and of a module
    Scaling,
    /// Run the long suites
    Conformance(conformance::Options),
    /// Install with Cargo and from a tarball, and run a program with each
    Install(install::Options),
    /// Check one run in several modes, for the scripts in tests/cases
    Expect(scripted::Expectation),
}

fn main() -> ExitCode {
    let result = match Harness::parse() {
        Harness::Demo => demo::run(),
        Harness::Bench(options) => bench::run(&options),
        Harness::Ablation(options) => ablation::run(&options),
        Harness::Adaptation(options) => adaptation::run(&options),
        Harness::FirstTier(options) => first_tier::run(&options),
        Harness::Scaling => scaling::run(),
        Harness::Conformance(options) => conformance::run(&options),
        Harness::Install(options) => install::run(&options),
        Harness::Expect(expectation) => scripted::expect(&expectation),
    };
    result.inspect_err(|error| eprintln!("error: {error:#}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
