//! One check of a conformance run. A job names its input, so that a later run can repeat it.

use std::fmt;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::{corruption, csmith, mixed, projects, reader, torture};
use crate::process::{self, Status};
use crate::product::{Mode, Samovar};
use crate::program::Program;
use crate::toolchain::Level;
use crate::workload::Workload;

const EVAL_CPU_SECONDS: u64 = 20;
const RUNS_IN_A_ROW: usize = 100;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Job {
    Torture(String, Level, Mode),
    Csmith(u64, Level, Mode),
    Eval(u64, Level),
    Corruption(u64),
    Mixed(u64, Mode),
    Reader(Input, Level),
    Project(String),
    Threads(String, Level, Mode),
}

/// A program whose bitcode is only read.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Input {
    Torture(String),
    Csmith(u64),
    /// A test program, which is compiled with `-g`.
    Program(String),
    Workload(String),
}

impl Input {
    fn bitcode(&self, level: Level) -> Result<PathBuf> {
        match self {
            Self::Torture(name) => {
                Ok(torture::prepare(name, level)?.context("the native build no longer passes")?.bitcode)
            }
            Self::Csmith(seed) => Ok(csmith::prepare(*seed, level)?.bitcode),
            Self::Program(name) => program_named(name)?.bitcode_with_lines(level),
            Self::Workload(name) => Workload::named(name)?.bitcode(level),
        }
    }
}

fn program_named(name: &str) -> Result<Program> {
    Program::all()?.into_iter().find(|program| program.name == name).context("the program is gone")
}

impl Job {
    pub(super) fn check(&self, samovar: &Samovar) -> Result<()> {
        match *self {
            Self::Torture(ref name, level, mode) => {
                let case = torture::prepare(name, level)?.context("the native build no longer passes")?;
                case.run(samovar, mode)?.require_each(|outcome| outcome.require_status(Status::SUCCESS))
            }
            Self::Csmith(seed, level, mode) => {
                let case = csmith::prepare(seed, level)?;
                case.run(samovar, mode)?.require_like(&case.native.behaviour)
            }
            Self::Eval(seed, level) => {
                let case = csmith::prepare(seed, level)?;
                let outcome = process::run(samovar.command("eval").arg(&case.bitcode), EVAL_CPU_SECONDS)?;
                outcome.require_behaviour(&case.native.behaviour)
            }
            Self::Corruption(seed) => corruption::check(samovar, seed),
            Self::Mixed(seed, mode) => mixed::check(samovar, seed, mode),
            Self::Reader(ref input, level) => reader::check(&input.bitcode(level)?),
            Self::Project(ref package) => projects::check(samovar, package),
            Self::Threads(ref name, level, mode) => {
                let program = program_named(name)?;
                (1..=RUNS_IN_A_ROW)
                    .try_for_each(|run| program.check(samovar, level, mode).with_context(|| format!("run {run}")))
            }
        }
    }
}

impl fmt::Display for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Torture(name, level, mode) => write!(f, "torture/{name} {level} {mode}"),
            Self::Csmith(seed, level, mode) => write!(f, "csmith/{seed} {level} {mode}"),
            Self::Eval(seed, level) => write!(f, "eval/{seed} {level}"),
            Self::Corruption(seed) => write!(f, "corruption/{seed}"),
            Self::Mixed(seed, mode) => write!(f, "mixed/{seed} {mode}"),
            Self::Reader(Input::Csmith(seed), level) => write!(f, "reader/csmith/{seed} {level}"),
            Self::Reader(Input::Torture(name), level) => write!(f, "reader/torture/{name} {level}"),
            Self::Reader(Input::Program(name) | Input::Workload(name), level) => write!(f, "reader/{name} {level}"),
            Self::Project(package) => write!(f, "projects/{package}"),
            Self::Threads(name, level, mode) => write!(f, "threads/{name} {level} {mode}"),
        }
    }
}
