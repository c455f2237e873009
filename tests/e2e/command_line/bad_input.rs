//! Bad input gets status 125 and a short message that names the file and the cause.
//!
//! No file here has its cause in its name, which would let the name pass for the explanation.

use std::fs;

use anyhow::Result;
use samovar_tests::conformance::corruption;
use samovar_tests::process::{Outcome, Status};
use samovar_tests::product::Samovar;

use crate::scene::{Scene, at_each_level, exits, once};

const LONGEST_MESSAGE: usize = 1000;
const DAMAGED: &str = "truncated|corrupt|damaged|malformed|invalid|not valid";

/// Each of `mentions` is a list of wordings, separated by `|`, of which the message must have one.
fn require_refusal(outcome: &Outcome, mentions: &[&str]) -> Result<()> {
    outcome.require_status(Status::REFUSED)?;
    let message = outcome.stderr.to_lowercase();
    outcome
        .require(message.len() <= LONGEST_MESSAGE && !message.contains("panicked"), "the message is not a tidy one")?;
    mentions.iter().try_for_each(|wordings| {
        let mentioned = wordings.split('|').any(|wording| message.contains(wording));
        outcome.require(mentioned, format_args!("the message does not mention {wordings}"))
    })
}

/// Both `run` and `opt` must refuse `file` for `cause`.
fn require_refused_file(scene: &Scene, file: &str, cause: &str) -> Result<()> {
    require_refusal(&scene.samovar(&["run", file])?, &[file, cause])?;
    let outcome = scene.samovar(&["opt", file, "-o", "output.bc"])?;
    require_refusal(&outcome, &[file, cause])?;
    outcome.require(!scene.path("output.bc").exists(), "an output was left behind")
}

fn require_refused_contents(file: &str, contents: &[u8], cause: &str) -> Result<()> {
    once(|scene| {
        scene.write(file, contents)?;
        require_refused_file(scene, file, cause)
    })
}

#[test]
fn a_missing_file() -> Result<()> {
    once(|scene| require_refused_file(scene, "input.bc", "no such file|not found|does not exist"))
}

#[test]
fn a_folder() -> Result<()> {
    once(|scene| {
        fs::create_dir(scene.path("input.bc"))?;
        require_refused_file(scene, "input.bc", "directory|folder")
    })
}

#[test]
fn an_empty_file() -> Result<()> {
    require_refused_contents("input.bc", b"", "empty")
}

#[test]
fn empty_standard_input() -> Result<()> {
    once(|scene| require_refusal(&scene.samovar(&["run", "-"])?, &["stdin|standard input", "empty"]))
}

#[test]
fn a_file_of_another_kind() -> Result<()> {
    require_refused_contents("input.bc", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "bitcode|format|expected")
}

#[test]
fn truncated_bitcode() -> Result<()> {
    once(|scene| {
        scene.bitcode(&["word_count.c"])?;
        let whole = scene.read("word_count.bc")?;
        [4, 41, whole.len() / 8 * 4].into_iter().try_for_each(|length| {
            scene.write("input.bc", &whole[..length])?;
            require_refused_file(scene, "input.bc", DAMAGED)
        })
    })
}

#[test]
fn overwritten_bitcode() -> Result<()> {
    once(|scene| {
        scene.bitcode(&["word_count.c"])?;
        let mut bytes = scene.read("word_count.bc")?;
        bytes[48..1000].fill(0xff);
        scene.write("input.bc", bytes)?;
        require_refused_file(scene, "input.bc", DAMAGED)
    })
}

#[test]
fn seeded_corruptions_neither_crash_nor_hang() -> Result<()> {
    (1..=200).try_for_each(|seed| corruption::check(Samovar::for_tests()?, seed))
}

#[test]
fn truncated_native_files() -> Result<()> {
    once(|scene| {
        scene.bitcode(&["calls_mix.c", "mix.c"])?;
        scene.objects(&["rotate.c"])?;
        scene.shared_libraries(&["rotate.c"])?;
        scene.archive("librotate.a", &["rotate.o"])?;
        ["rotate.o", "librotate.so", "librotate.a"].into_iter().try_for_each(|file| {
            scene.write(file, &scene.read(file)?[..200])?;
            require_refusal(&scene.samovar(&["run", "calls_mix.bc", "mix.bc", file])?, &[file])
        })
    })
}

#[test]
fn bitcode_for_another_target() -> Result<()> {
    once(|scene| {
        [("aarch64-linux-gnu", "aarch64"), ("i686-linux-gnu", "i686"), ("x86_64-pc-windows-msvc", "windows")]
            .into_iter()
            .try_for_each(|(target, cause)| {
                scene.compile("clang-22", &["-c", "-emit-llvm", "-target", target], "rotate.c", "input.bc")?;
                require_refused_file(scene, "input.bc", cause)
            })
    })
}

#[test]
fn a_syntax_error_in_llvm_text() -> Result<()> {
    require_refused_contents("input.ll", b"define i32 @main() {\n  ret i32 0\n  boil\n}\n", ":3:3")
}

#[test]
fn llvm_text_that_does_not_verify() -> Result<()> {
    let text = b"define i32 @main() {\n  %a = add i32 %b, 1\n  %b = add i32 %a, 1\n  ret i32 %a\n}\n";
    require_refused_contents("input.ll", text, "dominate")
}

#[test]
fn a_syntax_error_in_samovar_text() -> Result<()> {
    once(|scene| {
        scene.bitcode(&["word_count.c"])?;
        scene.samovar(&["opt", "word_count.bc", "-o", "input.sir"])?.require_status(Status::SUCCESS)?;
        let text = String::from_utf8(scene.read("input.sir")?)?;
        scene.write("input.sir", format!("{text}    boil\n"))?;
        require_refused_file(scene, "input.sir", &format!(":{}:5", text.lines().count() + 1))
    })
}

#[test]
fn nesting_past_the_limit() -> Result<()> {
    const DEPTH: usize = 1_000_000;
    let (open, close) = ("[1 x ".repeat(DEPTH), "]".repeat(DEPTH));
    let text = format!("@g = global {open}i8{close} zeroinitializer\ndefine i32 @main() {{\n  ret i32 0\n}}\n");
    require_refused_contents("input.ll", text.as_bytes(), "nest|deep")
}

#[test]
fn a_source_file_that_does_not_compile() -> Result<()> {
    require_refused_contents("input.c", b"int main(void) { return kettle; }\n", "kettle")
}

#[test]
fn no_main() -> Result<()> {
    once(|scene| {
        scene.bitcode(&["rotate.c"])?;
        require_refusal(&scene.samovar(&["run", "rotate.bc"])?, &["rotate.bc", "main"])
    })
}

#[test]
fn a_duplicate_symbol() -> Result<()> {
    once(|scene| {
        scene.bitcode(&["word_count.c", "echo.c"])?;
        scene.objects(&["echo.c"])?;
        ["echo.bc", "echo.o"].into_iter().try_for_each(|second| {
            let mentions = ["word_count.bc", second, "main", "duplicate|twice|both|already|more than once"];
            require_refusal(&scene.samovar(&["run", "word_count.bc", second])?, &mentions)
        })
    })
}

#[test]
fn a_missing_library() -> Result<()> {
    once(|scene| {
        scene.bitcode(&["word_count.c"])?;
        require_refusal(&scene.samovar(&["run", "word_count.bc", "-l", "kettle"])?, &["kettle", "find|found"])
    })
}

#[test]
fn an_undefined_function_is_an_error_only_when_called() -> Result<()> {
    at_each_level(|scene| {
        scene.bitcode(&["calls_undefined.cpp"])?;
        scene.require_run(&["calls_undefined.bc"], &exits(0, "started\n"))?;
        let outcome = scene.samovar(&["run", "calls_undefined.bc", "--", "call it"])?;
        require_refusal(&outcome, &["kitchen::boil(int)", "kitchen::make_tea(int)", "-l"])
    })
}

#[test]
fn an_output_that_cannot_be_written() -> Result<()> {
    once(|scene| {
        scene.bitcode(&["word_count.c"])?;
        let outcome = scene.samovar(&["opt", "word_count.bc", "-o", "nowhere/output.bc"])?;
        require_refusal(&outcome, &["nowhere/output.bc", "no such file"])
    })
}

#[test]
fn usage_errors_have_status_2() -> Result<()> {
    once(|scene| {
        scene.bitcode(&["word_count.c"])?;
        scene.samovar(&["run"])?.require_status(Status::Exited(2))?;
        ["--kettle", "--tier=kettle", "--disable-pass=kettle"].into_iter().try_for_each(|option| {
            let outcome = scene.samovar(&["run", option, "word_count.bc"])?;
            outcome.require_status(Status::Exited(2))?;
            outcome.require(outcome.stderr.contains("kettle"), "the message does not name the mistake")
        })
    })
}
