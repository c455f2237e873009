//! The compilers that make Samovar's inputs and the native builds it is compared with.

use std::fmt;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use crate::artifacts::{files_matching, fingerprint, read};
use crate::process::run_tool;

/// How far the front end optimises.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ValueEnum)]
#[value(rename_all = "verbatim")]
pub enum Level {
    /// Not at all.
    O0,
    /// As for a release.
    O2,
}

impl Level {
    /// Both levels.
    pub const ALL: [Self; 2] = [Self::O0, Self::O2];

    /// The value of rustc's `opt-level`. Its `-O` and Cargo's release profile both mean 3.
    pub fn for_rustc(self) -> &'static str {
        match self {
            Self::O0 => "0",
            Self::O2 => "3",
        }
    }
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

/// The clang driver for `source`: the C++ one for a `.cpp` file.
pub fn clang_for(source: &Path) -> Command {
    Command::new(if has_extension(source, "cpp") { "clang++-22" } else { "clang-22" })
}

/// Cargo, without the flags that the user has set for building Samovar itself.
pub fn cargo_without_flags() -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.env_remove("RUSTFLAGS").env_remove("CARGO_ENCODED_RUSTFLAGS");
    cargo
}

/// A command that links the inputs added to it into `executable`, through LLVM's backend but no IR pass.
pub fn native_linker(level: Level, executable: &Path) -> Command {
    let mut linker = Command::new("clang-22");
    linker.arg(format!("-{level}")).args(["-w", "-Xclang", "-disable-llvm-passes", "-fuse-ld=lld"]);
    linker.args(["-Wl,--push-state,--as-needed", "-lm", "-lstdc++", "-latomic", "-Wl,--pop-state"]);
    linker.arg("-o").arg(executable);
    linker
}

/// Compiles one C, C++ or Rust file to `bitcode`. A Rust program's bitcode includes the standard library.
pub fn compile_to_bitcode(source: &Path, flags: &[String], level: Level, bitcode: &Path) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let mut compiler;
    if has_extension(source, "rs") {
        compiler = Command::new("rustc");
        compiler.args(["--edition=2021", "-Clto=fat", "-Cdebug-assertions=off"]);
        compiler.arg(format!("-Copt-level={}", level.for_rustc())).arg("--out-dir").arg(scratch.path());
        // Without `link`, rustc leaves the standard library out.
        compiler.arg(format!("--emit=link,llvm-bc={}", bitcode.display()));
    } else {
        compiler = clang_for(source);
        compiler.arg(format!("-{level}")).args(["-Wno-everything", "-emit-llvm", "-c", "-o"]).arg(bitcode);
    }
    run_tool(compiler.args(flags).arg(source))?;
    Ok(())
}

/// A fingerprint of `source` and the headers beside it.
pub fn fingerprint_source(source: &Path) -> Result<u64> {
    let headers = files_matching(&source.with_file_name(""), "*.h")?;
    let headers = headers.iter().map(|header| read(header)).collect::<Result<Vec<_>>>()?;
    Ok(fingerprint((read(source)?, headers)))
}

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|found| found == extension)
}
