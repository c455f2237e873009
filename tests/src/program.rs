//! The project's own one-file test programs.
//!
//! Those in `programs/` run long enough to be recompiled as they go. Those in `programs/brief/` are sure to be only
//! under `--stress`. A first line `// flags: ...` gives flags for the compiler.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::artifacts::{cached, files_matching, in_cache, in_package, read, stem};
use crate::case::Recipe;
use crate::process::AMPLE_SECONDS;
use crate::product::{Mode, Samovar};
use crate::toolchain::{Level, compile_to_bitcode, fingerprint_source};

/// A test program.
#[derive(Clone, Debug)]
pub struct Program {
    /// The file's name, without its extension.
    pub name: String,
    recipe: Recipe,
}

impl Program {
    /// The default tier, and the mode that is sure to recompile.
    pub const MODES: [Mode; 2] = [Mode::Adaptive, Mode::Stress];

    /// Every test program.
    pub fn all() -> Result<Vec<Self>> {
        let mut programs = Vec::new();
        for folder in ["programs", "programs/brief"] {
            for pattern in ["*.c", "*.cpp", "*.rs"] {
                for source in files_matching(&in_package(folder), pattern)? {
                    programs.push(Self::load(source)?);
                }
            }
        }
        Ok(programs)
    }

    fn load(source: PathBuf) -> Result<Self> {
        let name = stem(&source);
        let folder = in_cache("programs").join(&name);
        let recipe = Recipe { flags: flags_of(&source)?, source, folder, native_seconds: AMPLE_SECONDS };
        Ok(Self { name, recipe })
    }

    /// Whether the program starts threads.
    pub fn is_threaded(&self) -> bool {
        self.name.contains("thread") || self.recipe.flags.iter().any(|flag| flag == "-pthread")
    }

    /// Whether it does something that a sampler must follow or must not disturb.
    pub fn concerns_sampler(&self) -> bool {
        self.is_threaded()
            || ["fork", "descriptors", "signal", "malloc", "exit"].iter().any(|word| self.name.contains(word))
    }

    /// The program's bitcode, with debug information.
    pub fn bitcode_with_lines(&self, level: Level) -> Result<PathBuf> {
        let Recipe { source, flags, folder, .. } = &self.recipe;
        let flags = [flags, &["-g".to_owned()][..]].concat();
        cached(folder.join(format!("{level}-g.bc")), fingerprint_source(source)?, |_, result| {
            compile_to_bitcode(source, &flags, level, result)
        })
    }

    /// Fails unless the program behaves as its native build does, while it is being recompiled.
    pub fn check(&self, samovar: &Samovar, level: Level, mode: Mode) -> Result<()> {
        let case = self.recipe.prepare(level)?;
        let native = &case.native.behaviour;
        native.require_oracle()?;
        let run = case.run(samovar, mode)?;
        run.require_like(native)?;
        // Whether the monitor finishes a job before the program ends depends on how busy the machine is.
        if mode == Mode::Stress { run.require_recompilation() } else { Ok(()) }
    }
}

fn flags_of(source: &Path) -> Result<Vec<String>> {
    let text = String::from_utf8(read(source)?)?;
    let flags = text.lines().next().and_then(|line| line.strip_prefix("// flags:")).unwrap_or_default();
    Ok(flags.split_whitespace().map(str::to_owned).collect())
}
