//! Random programs from `csmith`, named by their seeds. Each prints a checksum of its globals.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use rayon::prelude::*;

use super::progress::Progress;
use crate::artifacts::{cached, in_cache, read};
use crate::case::{Case, Recipe};
use crate::process::{Status, run_tool};
use crate::toolchain::Level;

/// About one program in seven never ends; nearly all others take milliseconds.
pub(super) const NATIVE_LIMIT: Duration = Duration::from_secs(1);

/// The program of `seed` at `level`.
pub(super) fn prepare(seed: u64, level: Level) -> Result<Case> {
    let (source, flags) = (generate(seed)?, vec!["-I/usr/include/csmith".to_owned()]);
    Recipe { source, flags, folder: folder_of(seed), native_seconds: NATIVE_LIMIT.as_secs() }.prepare(level)
}

fn folder_of(seed: u64) -> PathBuf {
    in_cache("conformance/csmith").join(seed.to_string())
}

fn generate(seed: u64) -> Result<PathBuf> {
    cached(folder_of(seed).join("program.c"), seed, |scratch, result| {
        // csmith leaves a file of its own in the folder that it runs in.
        let program = run_tool(Command::new("csmith").current_dir(scratch).args(["--seed", &seed.to_string()]))?;
        Ok(fs::write(result, program)?)
    })
}

/// The first `count` of `seeds` whose native builds, at both levels, end well within `limit`.
pub(super) fn select(mut seeds: impl Iterator<Item = u64>, count: usize, limit: Duration) -> Result<Vec<u64>> {
    let progress = Progress::new("preparing csmith programs", count.min(seeds.size_hint().0));
    let mut selected = Vec::new();
    loop {
        let batch: Vec<u64> = seeds.by_ref().take(count - selected.len()).collect();
        if batch.is_empty() {
            return Ok(selected);
        }
        let usable = batch.into_par_iter().map(|seed| Ok(ends_within(seed, limit)?.then(|| progress.count(seed))));
        selected.extend(usable.collect::<Result<Vec<_>>>()?.into_iter().flatten());
    }
}

/// Whether the program has packed structures. Many such programs access a member as if it were aligned, which is
/// undefined behaviour that the interpreter rightly reports.
pub(super) fn is_packed(seed: u64) -> bool {
    let source = generate(seed).and_then(|path| read(&path));
    source.is_ok_and(|source| String::from_utf8_lossy(&source).contains("#pragma pack"))
}

fn ends_within(seed: u64, limit: Duration) -> Result<bool> {
    for level in Level::ALL {
        let native = prepare(seed, level)?.native;
        if native.behaviour.status != Status::SUCCESS || native.cpu_seconds > limit.as_secs_f64() {
            return Ok(false);
        }
    }
    Ok(true)
}
