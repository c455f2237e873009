//! Profile files: written by a run, shown, merged, and used by later runs and ahead of time.

use anyhow::{Result, ensure};
use samovar_tests::process::Status;
use samovar_tests::product::Mode;

use crate::scene::{Scene, once};

/// Counts a whole run in baseline code, so that the counts are exact.
fn record(scene: &Scene, file: &str) -> Result<()> {
    scene.bitcode(&["divides.c"])?;
    scene.run(Mode::Baseline, &["divides.bc", "--profile-out", file, "--", "7", "200000"])?.require_healthy_engine()
}

fn show(scene: &Scene, file: &str) -> Result<String> {
    Ok(scene.samovar(&["profile", "show", file])?.behaviour.stdout.replace([',', '_'], ""))
}

#[test]
fn profiles_are_shown_and_merged() -> Result<()> {
    once(|scene| {
        record(scene, "one")?;
        let one = show(scene, "one")?;
        ensure!(["mix", "200000", "scramble"].iter().all(|word| one.contains(word)), "{one}");
        scene.samovar(&["profile", "merge", "one", "one", "-o", "two"])?.require_status(Status::SUCCESS)?;
        ensure!(show(scene, "two")?.contains("400000"));
        Ok(())
    })
}

#[test]
fn a_profile_counts_the_whole_run_although_that_is_optimised() -> Result<()> {
    once(|scene| {
        scene.bitcode(&["divides.c"])?;
        let counts = |mode| {
            let run = scene.run(mode, &["divides.bc", "--profile-out", "profile", "--", "7", "200000"])?;
            run.require_healthy_engine()?;
            if mode != Mode::Baseline {
                run.require_some("optimized_functions")?;
            }
            let profile: serde_json::Value = serde_json::from_slice(&scene.read("profile")?)?;
            let of = |name: &str| profile["functions"][name].as_object()?.values().next().map(|it| it["edges"].clone());
            let entries = |name: &str| profile["functions"][name].as_object()?.values().next()?["entries"].as_u64();
            anyhow::Ok((["main", "mix"].map(of), ["mix", "scramble", "rotate"].map(entries)))
        };
        let exact = counts(Mode::Baseline)?;
        ensure!(exact.1 == [200_000, 9_600_000, 3_200_000].map(Some), "{exact:?}");
        [Mode::Stress, Mode::Optimized].into_iter().try_for_each(|mode| {
            let found = counts(mode)?;
            ensure!(found == exact, "{mode}: {found:?} is not {exact:?}");
            Ok(())
        })
    })
}

#[test]
fn a_profile_keeps_its_counts_when_the_program_exits_just_after_a_change_of_phase() -> Result<()> {
    once(|scene| {
        let source = "#include <unistd.h>
            volatile long cell, phase;
            int main(void) {
              for (long i = 0; i < 60100000; i++) if (i < 60000000) cell++; else for (int j = 0; j < 200; j++) phase++;
              usleep(80000);
            }";
        scene.write("main.c", source)?;
        scene.run(Mode::Adaptive, &["main.c", "--profile-out", "profile"])?.require_healthy_engine()?;
        let summary = show(scene, "profile")?;
        ensure!(summary.contains("60100000"), "{summary}");
        Ok(())
    })
}

#[test]
fn a_run_optimises_at_once_what_a_profile_shows_to_be_hot() -> Result<()> {
    once(|scene| {
        record(scene, "profile")?;
        let plain = scene.run(Mode::Baseline, &["divides.bc", "--", "9", "1"])?;
        let primed = scene.run(Mode::Adaptive, &["divides.bc", "--profile-in", "profile", "--", "9", "1"])?;
        primed.require_like(&plain.outcome.behaviour)?;
        primed.require_some("optimized_functions")
    })
}

#[test]
fn opt_gives_branch_weights_and_reports_changed_functions() -> Result<()> {
    once(|scene| {
        record(scene, "profile")?;
        let optimise = || scene.samovar(&["opt", "divides.bc", "--profile-in", "profile", "-o", "out.ll"]);
        let same = optimise()?;
        same.require(same.stderr.is_empty(), "an unchanged function was reported")?;
        let text = String::from_utf8(scene.read("out.ll")?)?;
        ensure!(text.contains("branch_weights") && text.contains("\"function_entry_count\", i64 200000"));

        scene.compile("clang-22", &["-DSALT=x/3", "-c", "-emit-llvm"], "divides.c", "divides.bc")?;
        let changed = optimise()?;
        changed.require_status(Status::SUCCESS)?;
        changed
            .require(changed.stderr.contains("scramble has changed") && !changed.stderr.contains("mix"), "wrong report")
    })
}

#[test]
fn a_truncated_foreign_or_newer_profile_is_refused_with_its_name_and_the_cause() -> Result<()> {
    once(|scene| {
        record(scene, "profile")?;
        let whole = scene.read("profile")?;
        scene.write("half", &whole[..whole.len() / 2])?;
        scene.write("later", String::from_utf8(whole)?.replace("\"version\":1", "\"version\":99"))?;
        let causes = [
            ("half", "truncated"),
            ("divides.bc", "not a Samovar profile"),
            ("later", "version 99"),
            ("missing", "No such"),
        ];
        causes.into_iter().try_for_each(|(file, cause)| {
            let refusal = scene.samovar(&["run", "divides.bc", "--profile-in", file, "--", "7", "1"])?;
            refusal.require_status(Status::REFUSED)?;
            refusal.require(
                refusal.stderr.contains(file) && refusal.stderr.contains(cause),
                "the file or the cause is not named",
            )
        })
    })
}
