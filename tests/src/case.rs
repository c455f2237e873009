//! A one-file program made ready for comparison: its bitcode, and what a native build of that bitcode does.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::artifacts::{cached, cached_value};
use crate::process::{self, Behaviour, run_tool};
use crate::product::{Mode, Run, Samovar};
use crate::toolchain::{Level, compile_to_bitcode, fingerprint_source, native_linker};

/// How to make a [`Case`].
#[derive(Clone, Debug)]
pub struct Recipe {
    /// The C, C++ or Rust file.
    pub source: PathBuf,
    /// Flags for the compiler and the linker.
    pub flags: Vec<String>,
    /// The folder of the cache that keeps the results.
    pub folder: PathBuf,
    /// The native build's limit, in processor seconds.
    pub native_seconds: u64,
}

/// A run of a native build.
#[derive(Debug, Serialize, Deserialize)]
pub struct NativeRun {
    /// Status and output.
    pub behaviour: Behaviour,
    /// Processor time taken.
    pub cpu_seconds: f64,
}

/// A program's bitcode and its oracle.
#[derive(Debug)]
pub struct Case {
    /// The bitcode file.
    pub bitcode: PathBuf,
    /// What the native build did.
    pub native: NativeRun,
}

impl Recipe {
    /// Builds and runs the program at `level`, unless the cache has the results.
    pub fn prepare(&self, level: Level) -> Result<Case> {
        let key = (fingerprint_source(&self.source)?, &self.flags);
        let bitcode = cached(self.folder.join(format!("{level}.bc")), key, |_, result| {
            compile_to_bitcode(&self.source, &self.flags, level, result)
        })?;
        let record = self.folder.join(format!("{level}.json"));
        let native = cached_value(record, (key, self.native_seconds), |scratch| {
            let executable = scratch.join("native");
            run_tool(native_linker(level, &executable).arg(&bitcode).args(&self.flags))?;
            let outcome = process::run(Command::new(executable).current_dir(scratch), self.native_seconds)?;
            Ok(NativeRun { cpu_seconds: outcome.cpu.as_secs_f64(), behaviour: outcome.behaviour })
        })?;
        Ok(Case { bitcode, native })
    }
}

impl Case {
    /// Runs the bitcode under Samovar.
    pub fn run(&self, samovar: &Samovar, mode: Mode) -> Result<Run> {
        samovar.run(mode, self.bitcode.parent().unwrap_or(Path::new(".")), [&self.bitcode])
    }
}
