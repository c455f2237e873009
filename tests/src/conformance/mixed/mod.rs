//! Generated programs of several C and C++ files, each compiled with flags of its own. They are named by their seeds.
//!
//! What one file's flags promise holds for that file alone, so these programs go wrong if a promise spreads. They have
//! no undefined behaviour, but that exceptions pass through files that were compiled without them.

mod routines;
mod sources;

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use self::sources::Sources;
use crate::artifacts::{cached, cached_value, in_cache, in_package, read};
use crate::process::{self, AMPLE_SECONDS, Status, run_tool};
use crate::product::{Mode, Samovar};
use crate::toolchain::{Level, compile_to_bitcode, native_linker};

/// Fails unless the program of `seed` behaves as its native build does.
pub fn check(samovar: &Samovar, seed: u64, mode: Mode) -> Result<()> {
    let sources = Sources::generate(seed);
    let fixtures = ["shared.h", "main.cpp"].map(|name| Ok((name, read(&in_package("fixtures/mixed").join(name))?)));
    let fixtures = fixtures.into_iter().collect::<Result<Vec<_>>>()?;
    let (home, key) = (in_cache("conformance/mixed").join(seed.to_string()), (&sources, &fixtures));
    let folder = cached(home.join("program"), key, |_, folder| {
        fs::create_dir(folder)?;
        fixtures.iter().try_for_each(|(name, content)| fs::write(folder.join(name), content))?;
        compile(&sources, folder)
    })?;
    let inputs: Vec<String> = sources.files.iter().map(|file| format!("{}.bc", file.name)).collect();
    let native = cached_value(home.join("native.json"), key, |scratch| {
        let executable = scratch.join("native");
        run_tool(native_linker(Level::O2, &executable).current_dir(&folder).args(&inputs))?;
        Ok(process::run(&mut Command::new(executable), AMPLE_SECONDS)?.behaviour)
    })?;
    ensure!(native.status == Status::SUCCESS && !native.stdout.contains("too much"), "no oracle: natively, {native:?}");
    let run = samovar.run(mode, &folder, &inputs)?;
    run.require_like(&native)?;
    if mode == Mode::Stress { run.require_recompilation() } else { Ok(()) }
}

fn compile(sources: &Sources, folder: &Path) -> Result<()> {
    fs::write(folder.join("program.h"), &sources.header)?;
    for file in &sources.files {
        let source = folder.join(&file.name);
        if let Some(text) = &file.text {
            fs::write(&source, format!("// flags: -{} {}\n{text}", file.level, file.flags.join(" ")))?;
        }
        compile_to_bitcode(&source, &file.flags, file.level, &source.with_added_extension("bc"))?;
    }
    Ok(())
}
