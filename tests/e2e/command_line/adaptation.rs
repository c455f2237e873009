//! Recompiled code is really reached. The programs watch their own instruction pointer, and `--stats` must agree.

use anyhow::Result;
use samovar_tests::product::Mode;
use samovar_tests::program::Program;

use crate::scene::{at_each_level, exits};

/// The programs stop as soon as their code moves, so a long limit costs only a failing test.
pub const MANY_STEPS: &str = "5000000000";
const FEW_STEPS: &str = "1000000";

fn require_code_to_move(program: &str, statistic: &str) -> Result<()> {
    at_each_level(|scene| {
        scene.bitcode(&[&format!("{program}.c")])?;
        let bitcode = format!("{program}.bc");
        scene.run(Mode::Baseline, &[&bitcode, "--", FEW_STEPS])?.require_like(&exits(0, "stayed\n"))?;
        Program::MODES.into_iter().try_for_each(|mode| {
            let run = scene.run(mode, &[&bitcode, "--", MANY_STEPS])?;
            run.require_like(&exits(0, "moved\n"))?;
            run.require_some(statistic)
        })
    })
}

#[test]
fn a_hot_loop_in_main_is_entered_while_it_runs() -> Result<()> {
    require_code_to_move("watch_loop", "loop_entries")
}

#[test]
fn a_call_reaches_recompiled_code_through_its_patched_stub() -> Result<()> {
    require_code_to_move("watch_call", "patched_stubs")
}

#[test]
fn a_loop_that_never_returns_follows_a_change_of_phase() -> Result<()> {
    at_each_level(|scene| {
        scene.bitcode(&["two_phases.c"])?;
        scene.run(Mode::Adaptive, &["two_phases.bc", "--", MANY_STEPS])?.require_like(&exits(0, "followed\n"))
    })
}
