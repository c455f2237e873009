//! `--profiler`: running on samples alone, what they add to counters, and machines that deny them.

use std::process::Command;

use anyhow::{Result, ensure};
use samovar_tests::perf_events;
use samovar_tests::process::{self, AMPLE_SECONDS, Outcome, Status};
use samovar_tests::product::{Mode, Stats};

use crate::adaptation::MANY_STEPS;
use crate::scene::{Scene, exits, once, word_count};

/// Beside counters, the sampler starts only after a while. A shorter run would not show what it does.
const PAST_HEAD_START: u64 = 1000;

/// Plays `test` where perf events are allowed. Elsewhere it checks that sampling is refused.
fn where_allowed(fixture: &str, test: impl Fn(&Scene, &str) -> Result<()>) -> Result<()> {
    once(|scene| {
        let bitcode = fixture.replace(".c", ".bc");
        scene.bitcode(&[fixture])?;
        match perf_events::are_allowed() {
            true => test(scene, &bitcode),
            false => {
                say_this_is_untested();
                require_refusal(&scene.samovar(&["run", "--profiler", "sampling", &bitcode])?)
            }
        }
    })
}

/// The same for a test of the default profiler, which takes no samples under a seccomp filter either.
fn where_sampled_by_default(fixture: &str, test: impl Fn(&Scene, &str) -> Result<()>) -> Result<()> {
    if !perf_events::are_filtered() {
        return where_allowed(fixture, test);
    }
    say_this_is_untested();
    once(|scene| require_unsampled(&watch_sampler(scene, |command| command, &[], PAST_HEAD_START)?))
}

fn say_this_is_untested() {
    perf_events::say_untested(std::thread::current().name().unwrap_or("sampling"));
}

/// Runs a program that waits at most `milliseconds` for the sampler to start, in the way that `confine` arranges.
fn watch_sampler(
    scene: &Scene,
    confine: fn(&mut Command) -> &mut Command,
    options: &[&str],
    milliseconds: u64,
) -> Result<Outcome> {
    scene.bitcode(&["watch_sampler.c"])?;
    let mut command = scene.samovar_command(&["run", "--no-cache", "watch_sampler.bc"])?;
    process::run(confine(command.args(options).arg("--").arg(milliseconds.to_string())), AMPLE_SECONDS)
}

fn require_unsampled(outcome: &Outcome) -> Result<()> {
    outcome.require_behaviour(&exits(0, "not sampled\n"))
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
    where_sampled_by_default("two_phases.c", |scene, bitcode| {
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
    where_sampled_by_default("watch_sampler.c", |scene, _| {
        let both = watch_sampler(scene, |command| command, &[], 60_000)?;
        both.require_behaviour(&exits(0, "sampled\n"))?;
        let waited: u64 = both.stderr.parse()?;
        require_unsampled(&watch_sampler(scene, |command| command, &["--profiler", "counters"], 2 * waited)?)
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
        require_unsampled(&watch_sampler(scene, perf_events::punish, &[], PAST_HEAD_START)?)?;
        let asking = watch_sampler(scene, perf_events::punish, &["--profiler", "sampling"], 0)?;
        asking.require_status(Status::Killed(libc::SIGSYS))
    })
}
