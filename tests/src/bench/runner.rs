//! The ways to run a workload, and one timed and checked run.

use std::fmt;
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::process::{self, AMPLE_SECONDS, Outcome};
use crate::product::Samovar;
use crate::toolchain::Level;
use crate::workload::Workload;

/// The settings among which "best lli" is chosen.
pub(super) const LLI_SETTINGS: [&[&str]; 3] = [&[], &["-jit-kind=orc-lazy"], &["-jit-kind=mcjit", "-O0"]];

#[derive(Clone, Debug)]
pub(super) enum Runner<'a> {
    /// `samovar run` with these options.
    Samovar(&'a Samovar, Vec<String>),
    /// `lli` with these options.
    Lli(&'static [&'static str]),
    Native,
    Pgo,
    /// The PGO build that was trained on another input of the same program.
    PgoFor(&'static Workload),
}

/// A workload, and the bitcode of it that the JITs get. The ahead-of-time peers are always optimised.
#[derive(Clone, Copy)]
pub(super) struct Subject {
    pub(super) workload: &'static Workload,
    pub(super) level: Level,
}

impl Subject {
    /// Runs the workload once, and fails unless it behaves as the native build does.
    pub(super) fn run(&self, runner: &Runner, scale: u32, cache: Option<&Path>) -> Result<Outcome> {
        let expected = self.workload.expected(Level::O2, scale)?;
        let outcome = process::run(&mut self.workload.command(self.launcher(runner, cache)?, scale), AMPLE_SECONDS)?;
        outcome.require_behaviour(&expected)?;
        Ok(outcome)
    }

    fn launcher(&self, runner: &Runner, cache: Option<&Path>) -> Result<Command> {
        Ok(match runner {
            Runner::Samovar(samovar, options) => {
                let mut command = samovar.command("run");
                match cache {
                    Some(folder) => command.arg("--cache-dir").arg(folder),
                    None => command.arg("--no-cache"),
                };
                command.args(options).arg(self.workload.bitcode(self.level)?).arg("--");
                command
            }
            Runner::Lli(options) => {
                let mut command = Command::new("lli-22");
                command.args(*options).arg(self.workload.bitcode(self.level)?);
                command
            }
            Runner::Native => Command::new(self.workload.native(Level::O2)?),
            Runner::Pgo => Command::new(self.workload.pgo()?),
            Runner::PgoFor(other) => Command::new(other.pgo()?),
        })
    }
}

impl fmt::Display for Runner<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Samovar(..) => f.pad("Samovar"),
            Self::Lli(options) => f.pad(&[&["lli"], *options].concat().join(" ")),
            Self::Native => f.pad("native"),
            Self::Pgo => f.pad("PGO"),
            Self::PgoFor(other) => write!(f, "PGO for {}", other.name),
        }
    }
}
