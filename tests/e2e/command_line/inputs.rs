//! Ordinary inputs of every kind just work, and the program gets the process's arguments, environment and input.

use std::fs;

use anyhow::Result;
use samovar_tests::process::{self, AMPLE_SECONDS, Status};
use samovar_tests::program::Program;

use crate::scene::{at_each_level, exits, once, word_count};

#[test]
fn arguments_environment_and_standard_input_reach_the_program() -> Result<()> {
    at_each_level(|scene| {
        scene.bitcode(&["echo.c"])?;
        scene.write("typed", "a line\n")?;
        let mut command = scene.samovar_command(&["run", "echo.bc", "--", "--stress", "", "two words", "thé", "--"])?;
        let outcome = process::run_with_input(command.env("GREETING", "hello"), &scene.path("typed"), AMPLE_SECONDS)?;
        outcome.require_behaviour(&exits(
            5,
            "[--stress][][two words][thé][--]<GREETING=hello, envp is environ: 1>a line\n",
        ))
    })
}

#[test]
fn exec_passes_on_no_descriptor_or_signal_state_of_the_engine() -> Result<()> {
    at_each_level(|scene| {
        scene.bitcode(&["exec_shell.c"])?;
        let native = scene.native(&["exec_shell.bc"])?;
        Program::MODES
            .into_iter()
            .try_for_each(|mode| scene.run(mode, &["exec_shell.bc"])?.outcome.require_behaviour(&native))
    })
}

#[test]
fn bitcode_and_text_come_from_standard_input() -> Result<()> {
    at_each_level(|scene| {
        scene.bitcode(&["word_count.c"])?;
        scene.text(&["word_count.c"])?;
        scene.samovar_reading("word_count.bc", &["run", "-"])?.require_behaviour(&word_count())?;
        scene.samovar_reading("word_count.ll", &["run", "-"])?.require_behaviour(&word_count())
    })
}

#[test]
fn source_files_run_directly() -> Result<()> {
    once(|scene| {
        ["echo.c", "echo.cpp", "echo.rs"].into_iter().try_for_each(|source| {
            scene.copy(source, source)?;
            scene.samovar(&["run", source, "--", "a", "b"])?.require_behaviour(&exits(2, "[a][b]"))
        })
    })
}

#[test]
fn source_files_link_with_other_inputs() -> Result<()> {
    once(|scene| {
        scene.copy("calls_mix.c", "calls_mix.c")?;
        scene.copy("mix.c", "mix.c")?;
        scene.bitcode(&["rotate.c"])?;
        scene.require_like_linker(&["calls_mix.c", "mix.c", "rotate.bc"])
    })
}

#[test]
fn bitcode_from_llvm_14_loads() -> Result<()> {
    at_each_level(|scene| {
        scene.compile("clang-14", &["-c", "-g", "-emit-llvm"], "word_count.c", "old_c.bc")?;
        scene.compile("clang-14", &["-c", "-emit-llvm"], "echo.cpp", "old_cpp.bc")?;
        scene.require_run(&["old_c.bc"], &word_count())?;
        scene.require_run(&["old_cpp.bc", "--", "a", "b"], &exits(2, "[a][b]"))
    })
}

#[test]
fn debug_information_changes_nothing() -> Result<()> {
    at_each_level(|scene| {
        scene.compile("clang-22", &["-c", "-g", "-emit-llvm"], "word_count.c", "debug.bc")?;
        scene.require_run(&["debug.bc"], &word_count())
    })
}

#[test]
fn paths_may_have_spaces_and_accents() -> Result<()> {
    once(|scene| {
        fs::create_dir(scene.path("salon de thé"))?;
        scene.copy("word_count.c", "salon de thé/compte à rebours.c")?;
        scene.samovar(&["run", "salon de thé/compte à rebours.c"])?.require_behaviour(&word_count())?;
        scene.compile("clang-22", &["-c", "-emit-llvm"], "word_count.c", "salon de thé/où ça.bc")?;
        scene
            .samovar(&["opt", "salon de thé/où ça.bc", "-o", "salon de thé/déjà vu.bc"])?
            .require_status(Status::SUCCESS)?;
        scene.require_run(&["salon de thé/déjà vu.bc"], &word_count())
    })
}

#[test]
fn text_may_have_crlf_line_ends() -> Result<()> {
    once(|scene| {
        scene.text(&["word_count.c"])?;
        scene.samovar(&["opt", "word_count.ll", "-o", "word_count.sir"])?.require_status(Status::SUCCESS)?;
        ["word_count.ll", "word_count.sir"].into_iter().try_for_each(|file| {
            scene.write(file, String::from_utf8(scene.read(file)?)?.replace('\n', "\r\n"))?;
            scene.require_run(&[file], &word_count())
        })
    })
}

#[test]
fn every_output_format_of_opt_is_the_same_program() -> Result<()> {
    at_each_level(|scene| {
        scene.bitcode(&["calls_mix.c", "mix.c", "rotate.c"])?;
        let native = scene.native(&["calls_mix.bc", "mix.bc", "rotate.bc"])?;
        for output in ["out.sir", "out.ll", "out.bc", "out.o", "out.s"] {
            scene.samovar(&["opt", "calls_mix.bc", "mix.bc", "-o", output])?.require_status(Status::SUCCESS)?;
        }
        scene.require_run(&["out.sir", "rotate.bc"], &native)?;
        for output in ["out.ll", "out.bc", "out.o", "out.s"] {
            assert_eq!(scene.native(&[output, "rotate.bc"])?, native, "{output}");
        }
        Ok(())
    })
}
