//! Whole programs against their native builds: one test for each test program, and for each workload.

use std::process::{Command, ExitCode};

use anyhow::Result;
use libtest_mimic::{Arguments, Trial};
use samovar_tests::conformance::mixed;
use samovar_tests::perf_events;
use samovar_tests::process::{self, AMPLE_SECONDS, Behaviour, Status, run_tool};
use samovar_tests::product::{Mode, Samovar};
use samovar_tests::program::Program;
use samovar_tests::toolchain::{Level, native_linker};
use samovar_tests::workload::{Group, WORKLOADS, Workload};

/// `make conformance` runs many more.
const MIXED_PROGRAMS: u64 = 3;

fn main() -> Result<ExitCode> {
    let mut runs = Runs { trials: Vec::new(), may_sample: perf_events::are_allowed() };
    if !runs.may_sample {
        perf_events::say_untested("whole programs under --profiler sampling");
    }
    // The benchmark checks the output of the others.
    for workload in WORKLOADS.iter().filter(|workload| workload.builds_quickly()) {
        // Clang alone takes over half a minute to optimise SQLite.
        for level in Level::ALL.into_iter().filter(|&level| (workload.name, level) != ("sqlite", Level::O2)) {
            let name = format!("workload::{}::{level}", workload.name);
            let mut modes = vec![Mode::Stress];
            if matches!(workload.group, Group::Applications | Group::Kernels) {
                runs.trials
                    .push(trial(format!("{name}::opt"), move |samovar| optimize_and_link(samovar, workload, level)));
                modes.extend([Mode::Baseline, Mode::WarmOptimized, Mode::Sampling].iter().chain(default_tier(level)));
            }
            runs.add(&name, modes, move |samovar, mode| run(samovar, workload, level, mode));
        }
    }
    for program in Program::all()? {
        for level in Level::ALL {
            let sampling = (level == Level::O2 && program.concerns_sampler()).then_some(Mode::Sampling);
            let modes = default_tier(level).iter().copied().chain([Mode::Stress]).chain(sampling).collect();
            let (name, program) = (format!("program::{}::{level}", program.name), program.clone());
            runs.add(&name, modes, move |samovar, mode| program.check(samovar, level, mode));
        }
    }
    for seed in 1..=MIXED_PROGRAMS {
        runs.add(&format!("mixed::{seed}"), Program::MODES.into(), move |samovar, mode| {
            mixed::check(samovar, seed, mode)
        });
    }
    let mut trials = runs.trials;
    // Neighbours share their builds. Run in that order, one thread would mostly wait for the other's compiler.
    fastrand::Rng::with_seed(0).shuffle(&mut trials);
    Ok(libtest_mimic::run(&Arguments::from_args(), trials).exit_code())
}

/// How the default tier is run. Optimised input gets all that users meet: a cold run, a warm one, and a single core.
fn default_tier(level: Level) -> &'static [Mode] {
    match level {
        Level::O0 => &[Mode::Adaptive],
        Level::O2 => &[Mode::Warm, Mode::OneCore],
    }
}

struct Runs {
    trials: Vec<Trial>,
    may_sample: bool,
}

impl Runs {
    fn add(
        &mut self,
        name: &str,
        modes: Vec<Mode>,
        check: impl Fn(&Samovar, Mode) -> Result<()> + Clone + Send + 'static,
    ) {
        for mode in modes.into_iter().filter(|&mode| self.may_sample || mode != Mode::Sampling) {
            let check = check.clone();
            self.trials.push(trial(format!("{name}::{mode}"), move |samovar| check(samovar, mode)));
        }
    }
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
