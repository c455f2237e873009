//! Whole programs against their native builds: one test for each test program, and for each workload.

use std::process::{Command, ExitCode};

use anyhow::Result;
use clap::ValueEnum;
use libtest_mimic::{Arguments, Trial};
use samovar_tests::perf_events;
use samovar_tests::process::{self, AMPLE_SECONDS, Behaviour, Status, run_tool};
use samovar_tests::product::{Mode, Samovar};
use samovar_tests::program::Program;
use samovar_tests::toolchain::{Level, native_linker};
use samovar_tests::workload::{Group, WORKLOADS, Workload};

fn main() -> Result<ExitCode> {
    let (mut trials, may_sample) = (Vec::new(), perf_events::are_allowed());
    let can_run = |mode: &Mode| may_sample || *mode != Mode::Sampling;
    // The Rust programs take too long to build; the benchmark checks their output.
    for workload in WORKLOADS.iter().filter(|workload| !workload.is_rust()) {
        for level in Level::ALL {
            let name = format!("workload::{}::{level}", workload.name);
            let mut modes = &[Mode::Stress][..];
            if matches!(workload.group, Group::Applications | Group::Kernels) {
                trials.push(trial(format!("{name}::opt"), move |samovar| optimize_and_link(samovar, workload, level)));
                modes = Mode::value_variants();
            }
            for mode in modes.iter().copied().filter(can_run) {
                trials.push(trial(format!("{name}::{mode}"), move |samovar| run(samovar, workload, level, mode)));
            }
        }
    }
    for program in Program::all()? {
        for level in Level::ALL {
            let sampling = (level == Level::O2 && program.concerns_sampler()).then_some(Mode::Sampling);
            for mode in Program::MODES.into_iter().chain(sampling).filter(can_run) {
                let (name, program) = (format!("program::{}::{level}::{mode}", program.name), program.clone());
                trials.push(trial(name, move |samovar| program.check(samovar, level, mode)));
            }
        }
    }
    // Neighbours share their builds. Run in that order, one thread would mostly wait for the other's compiler.
    fastrand::Rng::with_seed(0).shuffle(&mut trials);
    Ok(libtest_mimic::run(&Arguments::from_args(), trials).exit_code())
}

fn trial(name: String, check: impl FnOnce(&Samovar) -> Result<()> + Send + 'static) -> Trial {
    Trial::test(name, || Samovar::for_tests().and_then(check).map_err(|error| format!("{error:#}").into()))
}

/// The unoptimised native build is the quickest to make, and prints what the optimised one does.
fn expected(workload: &Workload) -> Result<Behaviour> {
    workload.expected(Level::O0, workload.short_scale())
}

fn run(samovar: &Samovar, workload: &Workload, level: Level, mode: Mode) -> Result<()> {
    let mut args = vec![workload.bitcode(level)?.into_os_string(), "--".into()];
    args.extend(workload.arguments(workload.short_scale()).into_iter().map(Into::into));
    let run = samovar.run(mode, &Workload::folder(), args)?;
    run.require_like(&expected(workload)?)?;
    if mode == Mode::Stress { run.require_recompilation() } else { Ok(()) }
}

fn optimize_and_link(samovar: &Samovar, workload: &Workload, level: Level) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let [optimized, executable] = ["optimized.bc", "executable"].map(|file| scratch.path().join(file));
    let mut opt = samovar.command("opt");
    opt.arg(workload.bitcode(level)?).arg("-o").arg(&optimized);
    process::run(&mut opt, AMPLE_SECONDS)?.require_status(Status::SUCCESS)?;
    run_tool(native_linker(Level::O0, &executable).arg(optimized))?;
    let mut command = workload.command(Command::new(executable), workload.short_scale());
    process::run(&mut command, AMPLE_SECONDS)?.require_behaviour(&expected(workload)?)
}
