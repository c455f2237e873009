//! GCC's `gcc.c-torture/execute` programs, from Debian's `gcc-12-source`. They check themselves.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use crate::artifacts::{cached, files_matching, in_cache, read, stem};
use crate::case::{Case, Recipe};
use crate::process::{Status, ToolFailed, run_tool};
use crate::toolchain::Level;

const TARBALL: &str = "/usr/src/gcc-12/gcc-12.2.0-dfsg.tar.xz";
/// Some of the programs include headers from `gcc.dg`.
const FOLDERS: [&str; 2] = ["*/gcc/testsuite/gcc.c-torture/execute", "*/gcc/testsuite/gcc.dg"];
/// The flags in a program's `dg-options` without which it would mean something else.
const MEANINGFUL_FLAGS: [&str; 5] =
    ["-fwrapv", "-fno-strict-aliasing", "-fno-strict-overflow", "-fgnu89-inline", "-std=gnu89"];
const IEEE_PREFIX: &str = "ieee-";

/// The names of all the programs.
pub(super) fn names() -> Result<Vec<String>> {
    let folder = unpack()?;
    let general = files_matching(&folder, "*.c")?.into_iter().map(|file| stem(&file));
    let ieee = files_matching(&folder, "ieee/*.c")?.into_iter().map(|file| format!("{IEEE_PREFIX}{}", stem(&file)));
    Ok(general.chain(ieee).collect())
}

/// The program at `level`, if clang builds it and the native build passes.
pub(super) fn prepare(name: &str, level: Level) -> Result<Option<Case>> {
    let source = unpack()?.join(format!("{}.c", name.replacen(IEEE_PREFIX, "ieee/", 1)));
    let flags = flags_for(&String::from_utf8_lossy(&read(&source)?));
    let recipe = Recipe { source, flags, folder: in_cache("conformance/torture").join(name), native_seconds: 10 };
    match recipe.prepare(level) {
        Ok(case) => Ok((case.native.behaviour.status == Status::SUCCESS).then_some(case)),
        Err(error) if error.is::<ToolFailed>() => Ok(None),
        Err(error) => Err(error),
    }
}

fn unpack() -> Result<PathBuf> {
    let sources = cached(in_cache("conformance/torture-sources"), (TARBALL, FOLDERS), |_, result| {
        fs::create_dir(result)?;
        let mut tar = Command::new("tar");
        tar.current_dir(result).args(["-xf", TARBALL, "--strip-components=3", "--wildcards"]).args(FOLDERS);
        run_tool(&mut tar).map(drop)
    })?;
    Ok(sources.join("gcc.c-torture/execute"))
}

fn flags_for(source: &str) -> Vec<String> {
    let directives =
        source.lines().filter(|line| line.contains("dg-options") || line.contains("dg-additional-options"));
    let words = directives.flat_map(|line| line.split([' ', '\t', '"', '{', '}']));
    let requested = words.filter(|word| MEANINGFUL_FLAGS.contains(word));
    ["-std=gnu17"].into_iter().chain(requested).map(str::to_owned).collect()
}
