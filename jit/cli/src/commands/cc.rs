//! `samovar cc` and `samovar c++`: clang, making objects that hold bitcode too, with Samovar as its linker.
//!
//! A fat object also has its machine code. So `ar`, `nm`, shared libraries and a build's own probes work as ever.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;

use samovar_jit::Error;

use crate::system_link::{CLANG, linker_choice, response_files, scratch_folder};

/// The name under which clang runs Samovar as its linker. CMake knows a linker's line by the first two letters.
pub const LINKER_NAME: &str = "ld.samovar";
/// The options with which clang writes no object.
const NO_OBJECT: [&str; 6] = ["-E", "-M", "-MM", "-S", "-emit-llvm", "-fsyntax-only"];

#[derive(Clone, Copy, PartialEq)]
pub enum Language {
    C,
    Cpp,
}

pub fn run(language: Language, words: &[OsString]) -> anyhow::Result<i32> {
    let expanded = response_files::expand(words)?;
    // The word after `-Xlinker` and its like is another tool's.
    let is_own = |index: usize| index == 0 || !expanded[index - 1].as_encoded_bytes().starts_with(b"-X");
    let has = |option: &&str| expanded.iter().enumerate().any(|(index, word)| word == option && is_own(index));
    let unless_unused = |options: &[OsString]| {
        [&["--start-no-unused-arguments".into()], options, &["--end-no-unused-arguments".into()]].concat()
    };
    let mut clang = CLANG.command();
    clang.args((language == Language::Cpp).then_some("--driver-mode=g++"));
    let makes_objects = !NO_OBJECT.iter().any(has);
    if makes_objects {
        // These come first, so that `-fno-lto` keeps a file native.
        clang.args(unless_unused(&["-flto".into(), "-ffat-lto-objects".into()]));
    }
    if expanded.iter().any(|word| word.as_encoded_bytes().starts_with(b"-fsanitize=")) {
        // For a fat object clang runs a sanitizer's pass twice, and the second would warn that it has nothing to do.
        clang.args(unless_unused(&["-mllvm".into(), "-ignore-redundant-instrumentation".into()]));
    }
    if !makes_objects || has(&"-c") {
        return Err(CLANG.failure(clang.args(words).exec()));
    }
    let scratch = scratch_folder()?;
    let linker = scratch.path().join(LINKER_NAME);
    std::os::unix::fs::symlink(std::env::current_exe()?, &linker).map_err(Error::file(&linker))?;
    // The last choice of a linker counts.
    let (options, files) = words.split_at(words.iter().position(|word| word == "--").unwrap_or(words.len()));
    CLANG.run(clang.args(options).args(unless_unused(&linker_choice(linker.as_os_str()))).args(files))
}
