//! Samovar and a linker get the same inputs, and must make the same program of them.

use std::fs;

use anyhow::Result;
use samovar_tests::process::{self, AMPLE_SECONDS};

use crate::scene::{Scene, at_each_level, exits, once};

/// Links the bitcode of `main` with `other` as bitcode, in both orders.
fn with_bitcode(scene: &Scene, main: &str, other: &str, extension: &str) -> Result<()> {
    scene.bitcode(&[&format!("{main}.{extension}"), &format!("{other}.{extension}")])?;
    in_both_orders(scene, &format!("{main}.bc"), &format!("{other}.bc"))
}

/// Links the bitcode of `main` with `other` as a native object, in both orders.
fn with_object(scene: &Scene, main: &str, other: &str, extension: &str) -> Result<()> {
    scene.bitcode(&[&format!("{main}.{extension}")])?;
    scene.objects(&[&format!("{other}.{extension}")])?;
    in_both_orders(scene, &format!("{main}.bc"), &format!("{other}.o"))
}

/// Links the bitcode of `main` with `other` as a shared library.
fn with_shared_library(scene: &Scene, main: &str, other: &str) -> Result<()> {
    scene.bitcode(&[&format!("{main}.c")])?;
    scene.shared_libraries(&[&format!("{other}.c")])?;
    scene.require_like_linker(&[&format!("{main}.bc"), &format!("lib{other}.so")])
}

fn in_both_orders(scene: &Scene, first: &str, second: &str) -> Result<()> {
    scene.require_like_linker(&[first, second])?;
    scene.require_like_linker(&[second, first])
}

#[test]
fn bitcode_text_and_objects_together() -> Result<()> {
    at_each_level(|scene| {
        scene.bitcode(&["calls_mix.c"])?;
        scene.text(&["mix.c"])?;
        scene.objects(&["rotate.c"])?;
        scene.require_like_linker(&["calls_mix.bc", "mix.ll", "rotate.o"])
    })
}

#[test]
fn main_in_a_native_object() -> Result<()> {
    at_each_level(|scene| {
        scene.objects(&["calls_mix.c"])?;
        scene.bitcode(&["mix.c", "rotate.c"])?;
        scene.require_like_linker(&["calls_mix.o", "mix.bc", "rotate.bc"])
    })
}

#[test]
fn an_archive_of_bitcode_gives_only_the_members_needed() -> Result<()> {
    at_each_level(|scene| {
        scene.bitcode(&["calls_mix.c", "mix.c", "rotate.c", "unwanted_member.c"])?;
        scene.archive("libmix.a", &["rotate.bc", "unwanted_member.bc", "mix.bc"])?;
        scene.require_like_linker(&["calls_mix.bc", "libmix.a"])
    })
}

#[test]
fn an_archive_of_objects_gives_only_the_members_needed() -> Result<()> {
    at_each_level(|scene| {
        scene.bitcode(&["calls_mix.c"])?;
        scene.objects(&["mix.c", "rotate.c", "unwanted_member.c"])?;
        scene.archive("libmix.a", &["rotate.o", "unwanted_member.o", "mix.o"])?;
        scene.require_like_linker(&["calls_mix.bc", "libmix.a"])
    })
}

#[test]
fn a_preloaded_allocator_is_not_asked_about_other_blocks() -> Result<()> {
    once(|scene| {
        scene.shared_libraries(&["foreign_sizes.c"])?;
        scene.write(
            "frees.c",
            "#include <stdlib.h>\nint main(void) { void *volatile block = malloc(9); free(block); }",
        )?;
        let mut command = scene.samovar_command(&["run", "frees.c"])?;
        let outcome = process::run(command.env("LD_PRELOAD", scene.path("libforeign_sizes.so")), AMPLE_SECONDS)?;
        outcome.require(outcome.stderr.is_empty(), "the library was not preloaded")?;
        outcome.require_behaviour(&exits(0, ""))
    })
}

#[test]
fn libraries_are_found_by_name_in_search_folders() -> Result<()> {
    at_each_level(|scene| {
        scene.bitcode(&["calls_mix.c", "mix.c"])?;
        fs::create_dir(scene.path("archives"))?;
        scene.archive("archives/libmix.a", &["mix.bc"])?;
        scene.shared_libraries(&["rotate.c"])?;
        scene.require_like_linker(&["calls_mix.bc", "-L", "archives", "-L.", "-l", "mix", "-lrotate"])
    })
}

#[test]
fn linker_scripts_stand_for_the_libraries_they_name() -> Result<()> {
    at_each_level(|scene| {
        scene.bitcode(&["calls_mix.c", "mix.c"])?;
        scene.archive("libmix.a", &["mix.bc"])?;
        scene.shared_libraries(&["rotate.c"])?;
        let script = "/* Not a library. */\nOUTPUT_FORMAT(elf64-x86-64)\nGROUP ( libmix.a AS_NEEDED ( -lrotate ) )\n";
        scene.write("libboth.so", script)?;
        // glibc's libm.so and libc.so are scripts too, and its libpthread.a is empty.
        scene.require_like_linker(&["calls_mix.bc", "-L.", "-lboth", "-lm", "-lc", "-lpthread"])
    })
}

#[test]
fn strong_weak_common_and_private_symbols() -> Result<()> {
    at_each_level(|scene| with_bitcode(scene, "symbols_first", "symbols_second", "c"))
}

#[test]
fn strong_weak_common_and_private_symbols_of_an_object() -> Result<()> {
    at_each_level(|scene| with_object(scene, "symbols_first", "symbols_second", "c"))
}

#[test]
fn one_copy_of_each_comdat_is_kept() -> Result<()> {
    at_each_level(|scene| with_bitcode(scene, "comdat_first", "comdat_second", "cpp"))
}

#[test]
fn comdats_and_exceptions_are_shared_with_an_object() -> Result<()> {
    at_each_level(|scene| with_object(scene, "comdat_first", "comdat_second", "cpp"))
}

#[test]
fn available_externally_copies_and_an_alias_at_an_offset() -> Result<()> {
    at_each_level(|scene| {
        scene.copy("linkages.ll", "linkages.ll")?;
        scene.bitcode(&["rotate.c"])?;
        scene.objects(&["rotate.c"])?;
        in_both_orders(scene, "linkages.ll", "rotate.bc")?;
        in_both_orders(scene, "linkages.ll", "rotate.o")
    })
}

#[test]
fn constructors_of_several_modules_run_in_order() -> Result<()> {
    at_each_level(|scene| with_bitcode(scene, "lifetime_main", "lifetime_other", "c"))
}

#[test]
fn constructors_of_an_object_run_in_order() -> Result<()> {
    at_each_level(|scene| with_object(scene, "lifetime_main", "lifetime_other", "c"))
}

#[test]
fn constructors_of_a_shared_library_run_in_order() -> Result<()> {
    at_each_level(|scene| with_shared_library(scene, "lifetime_main", "lifetime_other"))
}

#[test]
fn thread_locals_of_another_module() -> Result<()> {
    at_each_level(|scene| with_bitcode(scene, "tls_main", "tls_other", "c"))
}

#[test]
fn thread_locals_of_an_object() -> Result<()> {
    at_each_level(|scene| with_object(scene, "tls_main", "tls_other", "c"))
}

#[test]
fn thread_locals_of_a_shared_library() -> Result<()> {
    at_each_level(|scene| with_shared_library(scene, "tls_main", "tls_other"))
}

#[test]
fn an_object_names_the_programs_symbols() -> Result<()> {
    at_each_level(|scene| with_object(scene, "callback_main", "callback_other", "c"))
}

#[test]
fn a_shared_library_names_the_programs_symbols() -> Result<()> {
    at_each_level(|scene| with_shared_library(scene, "callback_main", "callback_other"))
}
