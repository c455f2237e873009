//! gdb on compiled code: names, source lines, breakpoints and backtraces, in both tiers.

use std::path::Path;

use anyhow::Result;
use samovar_tests::process::{self, AMPLE_SECONDS, Outcome};
use samovar_tests::product::Samovar;

use crate::scene::{Scene, at_each_level, once};

/// The function and line of each frame when `crashes_when_hot.c` stores through its null pointer.
const FRAMES: [(&str, u32); 3] = [("put", 7), ("step", 11), ("main", 18)];

/// Gives gdb its `commands` for `samovar run OPTIONS`.
fn debug(scene: &Scene, commands: &[&str], options: &[&str]) -> Result<Outcome> {
    debug_with(scene, Path::new("gdb"), commands, options)
}

fn debug_with(scene: &Scene, gdb: &Path, commands: &[&str], options: &[&str]) -> Result<Outcome> {
    let mut gdb = scene.command(gdb);
    gdb.args(["-batch", "-nx", "-ex", "set breakpoint pending on"]).env_remove("DEBUGINFOD_URLS");
    gdb.args(commands.iter().flat_map(|command| ["-ex", command]));
    gdb.arg("--args").arg(Samovar::for_tests()?.path()).arg("run").args(options).args(["program.bc", "--", "100"]);
    process::run(&mut gdb, AMPLE_SECONDS)
}

/// Fails unless the backtrace starts with these `frames`, where a line of zero stands for none.
fn require_frames(outcome: &Outcome, frames: &[(&str, u32)]) -> Result<()> {
    let said = &outcome.behaviour.stdout;
    let mut shown = said.lines().filter(|line| line.starts_with('#'));
    let matches = |frame: &str, (name, line): (&str, u32)| {
        let end = if line == 0 { " ()".to_owned() } else { format!("crashes_when_hot.c:{line}") };
        frame.contains(&format!(" {name}")) && frame.ends_with(&end)
    };
    let is_right = frames.iter().all(|&wanted| shown.next().is_some_and(|frame| matches(frame, wanted)));
    outcome.require(is_right, format_args!("expected the frames {frames:?} in\n{said}"))
}

#[test]
fn breakpoints_and_crashes_show_source_lines_through_inlining() -> Result<()> {
    at_each_level(|scene| {
        scene.compile("clang-22", &["-g", "-c", "-emit-llvm"], "crashes_when_hot.c", "program.bc")?;
        for tier in ["baseline", "optimized"] {
            for breakpoint in ["break put", "break crashes_when_hot.c:7"] {
                require_frames(&debug(scene, &[breakpoint, "run", "bt"], &["--tier", tier])?, &FRAMES)?;
            }
        }
        require_frames(&debug(scene, &["run", "bt"], &["--stress"])?, &FRAMES)
    })
}

#[test]
fn functions_have_their_names_without_debug_information() -> Result<()> {
    once(|scene| {
        scene.compile("clang-22", &["-c", "-emit-llvm"], "crashes_when_hot.c", "program.bc")?;
        let stopped = debug(scene, &["break step", "run", "bt"], &["--tier", "baseline"])?;
        require_frames(&stopped, &[("step", 0), ("main", 0)])?;
        require_frames(&debug(scene, &["run", "bt"], &["--stress"])?, &[("step", 0), ("main.loop", 0), ("main", 0)])
    })
}

#[test]
fn a_debugger_that_comes_later_sees_the_first_tiers_functions() -> Result<()> {
    once(|scene| {
        scene.compile("clang-22", &["-c", "-emit-llvm"], "crashes_when_hot.c", "program.bc")?;
        // Under another name, gdb is not recognised at the start.
        process::run_tool(scene.command("sh").args(["-c", "ln -s \"$(command -v gdb)\" latecomer"]))?;
        let stopped = debug_with(scene, &scene.path("latecomer"), &["run", "bt"], &["--tier", "baseline", "--log"])?;
        stopped.require(!stopped.stderr.contains("by LLVM ("), "the first tier was not used")?;
        require_frames(&stopped, &[("step.operation", 0), ("step", 0), ("main", 0)])
    })
}
