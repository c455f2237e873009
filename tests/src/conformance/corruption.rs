//! Seeded damage to a small bitcode file.
//!
//! Bitcode has no checksum, so `samovar opt` may accept a damaged file. It may never crash or hang on one.

use std::fs;

use anyhow::Result;
use fastrand::Rng;

use crate::artifacts::{cached, in_cache, in_package, read};
use crate::process::{self, Status};
use crate::product::Samovar;
use crate::toolchain::{Level, compile_to_bitcode, fingerprint_source};

const CPU_SECONDS: u64 = 20;

/// Fails unless `samovar opt` accepts the file of `seed`, or refuses it by name. The file is kept on failure.
pub fn check(samovar: &Samovar, seed: u64) -> Result<()> {
    let mut rng = Rng::with_seed(seed);
    let mut bytes = intact_bitcode(rng.bool())?;
    damage(&mut bytes, &mut rng);

    let name = format!("seed-{seed}.bc");
    let folder = tempfile::Builder::new().disable_cleanup(true).tempdir_in(in_cache("conformance/corruption"))?;
    fs::write(folder.path().join(&name), bytes)?;
    let mut opt = samovar.command("opt");
    let outcome = process::run(opt.current_dir(&folder).args([&name, "-o", "optimized.bc"]), CPU_SECONDS)?;
    if outcome.behaviour.status != Status::SUCCESS {
        outcome.require_status(Status::REFUSED)?;
        outcome.require(outcome.stderr.contains(&name), "the message does not name the file")?;
        outcome.require(!outcome.stderr.contains("panicked"), "the refusal came from a panic")?;
    }
    Ok(fs::remove_dir_all(folder)?)
}

/// The file that is damaged.
pub fn intact_bitcode(with_debug_info: bool) -> Result<Vec<u8>> {
    let source = in_package("fixtures/word_count.c");
    let debug_flag = if with_debug_info { "-g" } else { "-g0" };
    // Without the checkout's path in it, a seed gives the same file everywhere.
    let flags = [debug_flag, &format!("-ffile-prefix-map={}=", in_package("").display()), "-ffile-compilation-dir=."];
    let target = in_cache(format!("conformance/corruption/intact{debug_flag}.bc"));
    read(&cached(target, fingerprint_source(&source)?, |_, result| {
        compile_to_bitcode(&source, &flags.map(str::to_owned), Level::O2, result)
    })?)
}

/// Changes, removes or cuts off some of `bytes`.
pub fn damage(bytes: &mut Vec<u8>, rng: &mut Rng) {
    let at = rng.usize(..bytes.len());
    let end = bytes.len().min(at + rng.usize(2..=16));
    match rng.u8(..10) {
        0..4 => bytes[at] ^= 1 << rng.u8(..8),
        4..7 => bytes[at] ^= rng.u8(1..),
        7 => rng.fill(&mut bytes[at..end]),
        8 => drop(bytes.drain(at..end)),
        _ => bytes.truncate(at),
    }
}
