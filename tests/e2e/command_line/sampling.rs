//! `--profiler`: running on samples alone, what they add to counters, and machines that deny them.

use anyhow::{Result, ensure};
use samovar_tests::perf_events;
use samovar_tests::process::{self, AMPLE_SECONDS, Outcome, Status};
use samovar_tests::product::{Mode, Stats};

use crate::adaptation::MANY_STEPS;
use crate::scene::{Scene, exits, once, word_count};

/// Plays `test` where perf events are allowed. Elsewhere it checks that sampling is refused.
fn where_allowed(fixture: &str, test: impl Fn(&Scene, &str) -> Result<()>) -> Result<()> {
    once(|scene| {
        let bitcode = fixture.replace(".c", ".bc");
        scene.bitcode(&[fixture])?;
        match perf_events::are_allowed() {
            true => test(scene, &bitcode),
            false => require_refusal(&scene.samovar(&["run", "--profiler", "sampling", &bitcode])?),
        }
    })
}

fn require_refusal(outcome: &Outcome) -> Result<()> {
    outcome.require_behaviour(&exits(125, ""))?;
    outcome.require(outcome.stderr.contains("cannot sample: perf events are"), "the cause is not named")
}

#[test]
fn samples_alone_move_loops_calls_threads_and_children_into_optimised_code() -> Result<()> {
    let programs: [(&str, &[&str]); 5] = [
        ("watch_loop.c", &[MANY_STEPS]),
        ("watch_call.c", &[MANY_STEPS]),
        ("watch_child.c", &[MANY_STEPS]),
        ("watch_threads.c", &["4", "loop"]),
        ("watch_threads.c", &["4", "calls"]),
    ];
    programs.into_iter().try_for_each(|(fixture, args)| {
        where_allowed(fixture, |scene, bitcode| {
            scene.run(Mode::Sampling, &[&[bitcode, "--"], args].concat())?.require_like(&exits(0, "moved\n"))
        })
    })
}

#[test]
fn samples_alone_follow_a_change_of_phase() -> Result<()> {
    where_allowed("two_phases.c", |scene, bitcode| {
        scene.run(Mode::Sampling, &[bitcode, "--", MANY_STEPS])?.require_like(&exits(0, "followed\n"))
    })
}

#[test]
fn samples_notice_a_rare_path_that_has_no_counter_taking_over() -> Result<()> {
    where_allowed("two_phases.c", |scene, bitcode| {
        if perf_events::are_filtered() {
            return Ok(());
        }
        scene.compile("clang-22", &["-DRARELY=left%2048==0", "-c", "-emit-llvm"], "two_phases.c", bitcode)?;
        let run = scene.run(Mode::Adaptive, &[bitcode, "--", MANY_STEPS])?;
        run.require_like(&exits(0, "followed\n"))?;
        run.require_some("samples")
    })
}

#[test]
fn cached_code_is_sampled_too() -> Result<()> {
    where_allowed("divides.c", |scene, bitcode| {
        let args = ["run", "--profiler", "sampling", "--stats", "stats", bitcode, "--", "7", "30000000"];
        (0..2).try_for_each(|_| scene.samovar(&args)?.require_status(Status::SUCCESS))?;
        let stats = Stats::read(&scene.path("stats"))?;
        ensure!(stats.count("cached_functions")? > 0 && stats.count("samples")? > 0, "{stats:?}");
        Ok(())
    })
}

#[test]
fn counters_alone_take_no_samples() -> Result<()> {
    once(|scene| {
        scene.bitcode(&["two_phases.c"])?;
        let run = scene.run(Mode::Adaptive, &["--profiler", "counters", "two_phases.bc", "--", MANY_STEPS])?;
        run.require_like(&exits(0, "followed\n"))?;
        run.outcome.require(run.require_some("samples").is_err(), "there were samples")
    })
}

#[test]
fn where_perf_events_are_denied_the_default_goes_on_and_sampling_is_refused() -> Result<()> {
    once(|scene| {
        scene.bitcode(&["word_count.c"])?;
        let run = |options: &[&str]| {
            let mut command = scene.samovar_command(&[&["run", "word_count.bc"], options].concat())?;
            process::run(perf_events::deny(&mut command), AMPLE_SECONDS)
        };
        let (quiet, logged) = (run(&[])?, run(&["--log"])?);
        [&quiet, &logged].into_iter().try_for_each(|outcome| outcome.require_behaviour(&word_count()))?;
        quiet.require(quiet.stderr.is_empty(), "something was said")?;
        let says_why = ["without samples", "perf events are denied"].iter().all(|words| logged.stderr.contains(words));
        logged.require(says_why, "the log does not say why there are no samples")?;
        require_refusal(&run(&["--profiler", "sampling"])?)
    })
}

#[test]
fn the_default_never_asks_a_filter_for_perf_events() -> Result<()> {
    once(|scene| {
        scene.bitcode(&["word_count.c"])?;
        let mut command = scene.samovar_command(&["run", "word_count.bc"])?;
        process::run(perf_events::punish(&mut command), AMPLE_SECONDS)?.require_behaviour(&word_count())
    })
}
