//! `samovar lli` takes lli's command lines.

use std::os::unix::fs::symlink;

use anyhow::Result;
use samovar_tests::process::{self, AMPLE_SECONDS, Behaviour, Status};
use samovar_tests::product::Samovar;

use crate::scene::{Scene, exits, once, word_count};

/// Runs `samovar lli OPTIONS REST`, with one dash before each option and then with two.
fn require_lli(scene: &Scene, options: &[&str], rest: &[&str], expected: &Behaviour) -> Result<()> {
    ["-", "--"].into_iter().try_for_each(|dashes| {
        let spelled =
            options.iter().map(|word| word.strip_prefix('-').map_or(word.to_string(), |name| [dashes, name].concat()));
        let mut command = scene.samovar_command(&["lli"])?;
        process::run(command.args(spelled).args(rest), AMPLE_SECONDS)?.require_behaviour(expected)
    })
}

/// Prepares `calls_mix.bc` and `mix.bc`, and returns what they do with a definition of `rotate`.
fn mix_without_rotate(scene: &Scene) -> Result<Behaviour> {
    scene.bitcode(&["calls_mix.c", "mix.c", "rotate.c"])?;
    scene.native(&["calls_mix.bc", "mix.bc", "rotate.bc"])
}

#[test]
fn arguments_after_the_file_go_to_the_program() -> Result<()> {
    once(|scene| {
        scene.bitcode(&["echo.c"])?;
        require_lli(scene, &["-O2"], &["echo.bc", "-O0", "--help", "x.bc"], &exits(3, "[-O0][--help][x.bc]"))
    })
}

#[test]
fn a_link_named_lli_takes_the_same_syntax() -> Result<()> {
    once(|scene| {
        scene.bitcode(&["echo.c"])?;
        symlink(Samovar::for_tests()?.path(), scene.path("lli"))?;
        let outcome = process::run(scene.command(scene.path("lli")).args(["-O1", "echo.bc", "run"]), AMPLE_SECONDS)?;
        outcome.require_behaviour(&exits(1, "[run]"))
    })
}

#[test]
fn standard_input_is_the_default_file() -> Result<()> {
    once(|scene| {
        scene.text(&["echo.c"])?;
        scene.samovar_reading("echo.ll", &["lli"])?.require_behaviour(&exits(0, ""))?;
        scene.samovar_reading("echo.ll", &["lli", "-", "a"])?.require_behaviour(&exits(1, "[a]"))
    })
}

#[test]
fn levels_processors_and_engine_choices_are_accepted() -> Result<()> {
    let accepted: [&[&str]; 13] = [
        &["-O0"],
        &["-O1"],
        &["-O2"],
        &["-O3"],
        &["-mcpu=x86-64"],
        &["-mcpu", "x86-64-v2", "-mattr=+sse4.2,-avx"],
        &["-jit-kind=mcjit"],
        &["-jit-kind", "orc"],
        &["-jit-kind=orc-lazy", "-compile-threads=2"],
        &["-force-interpreter"],
        &["-force-interpreter=false"],
        &["-relocation-model=pic"],
        &["-relocation-model", "pic"],
    ];
    once(|scene| {
        scene.bitcode(&["word_count.c"])?;
        accepted.into_iter().try_for_each(|options| require_lli(scene, options, &["word_count.bc"], &word_count()))
    })
}

#[test]
fn extra_modules_objects_and_archives_are_linked() -> Result<()> {
    once(|scene| {
        let expected = mix_without_rotate(scene)?;
        scene.objects(&["rotate.c", "unwanted_member.c"])?;
        scene.archive("librotate.a", &["unwanted_member.o", "rotate.o"])?;
        ["-extra-module=rotate.bc", "-extra-object=rotate.o", "-extra-archive=librotate.a"]
            .into_iter()
            .try_for_each(|extra| require_lli(scene, &["-extra-module", "mix.bc", extra], &["calls_mix.bc"], &expected))
    })
}

#[test]
fn shared_libraries_are_opened() -> Result<()> {
    once(|scene| {
        let expected = mix_without_rotate(scene)?;
        scene.shared_libraries(&["rotate.c"])?;
        ["-dlopen=./librotate.so", "-load=./librotate.so"]
            .into_iter()
            .try_for_each(|open| require_lli(scene, &["-extra-module=mix.bc", open], &["calls_mix.bc"], &expected))
    })
}

#[test]
fn the_entry_function_and_program_name_can_be_chosen() -> Result<()> {
    once(|scene| {
        scene.bitcode(&["entry_points.c"])?;
        require_lli(scene, &["-entry-function=other_entry"], &["entry_points.bc", "a"], &exits(6, "other a\n"))?;
        require_lli(scene, &["-fake-argv0=kettle"], &["entry_points.bc"], &exits(0, "kettle\n"))
    })
}

#[test]
fn other_options_are_refused_by_name() -> Result<()> {
    once(|scene| {
        scene.bitcode(&["word_count.c"])?;
        ["remote-mcjit", "soft-float", "no-such-option"].into_iter().try_for_each(|name| {
            let outcome = scene.samovar(&["lli", &format!("-{name}"), "word_count.bc"])?;
            outcome.require_status(Status::Exited(2))?;
            outcome.require(outcome.stderr.contains(name), "the message does not name the option")
        })
    })
}
