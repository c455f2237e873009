//! The commands that say what is wrong with a program or with a pass: `eval` and `bisect`.

use anyhow::Result;
use samovar_tests::process::Status;

use crate::scene::{at_each_level, exits, once, word_count};

#[test]
fn eval_runs_a_program_as_its_native_build_does() -> Result<()> {
    at_each_level(|scene| {
        scene.bitcode(&["word_count.c"])?;
        scene.samovar(&["eval", "word_count.bc"])?.require_behaviour(&word_count())
    })
}

#[test]
fn eval_calls_a_function_and_names_the_instruction_at_fault() -> Result<()> {
    once(|scene| {
        scene.write("half.sir", "function @share(%x: i32) -> i32 {\n  %q = sdiv 84, %x\n  return %q\n}\n")?;
        let share = |x| scene.samovar(&["eval", "half.sir", "--function", "share", "--", x]);
        share("-2")?.require_behaviour(&exits(0, "-42\n"))?;
        let fault = share("0")?;
        fault.require_status(Status::REFUSED)?;
        fault.require(fault.stderr.contains("half.sir") && fault.stderr.contains("sdiv"), "the fault is not named")
    })
}

#[test]
fn bisect_names_the_function_and_the_pass() -> Result<()> {
    once(|scene| {
        scene.compile("clang-22", &["-O0", "-c", "-emit-llvm"], "broken_promise.c", "lie.bc")?;
        let found = scene.samovar(&["bisect", "--tier", "optimized", "lie.bc"])?;
        found.require_status(Status::Exited(1))?;
        found.require(found.behaviour.stdout.contains("`gvn` on main"), &found.behaviour.stdout)?;
        scene.bitcode(&["word_count.c"])?;
        scene.samovar(&["bisect", "--stress", "word_count.bc"])?.require_status(Status::SUCCESS)
    })
}
