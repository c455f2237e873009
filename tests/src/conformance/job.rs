//! One check of a conformance run. A job names its input, so that a later run can repeat it.

use std::fmt;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::{corruption, csmith, mixed, torture};
use crate::process::{self, Status};
use crate::product::{Mode, Samovar};
use crate::program::Program;
use crate::toolchain::Level;

const EVAL_CPU_SECONDS: u64 = 20;
const RUNS_IN_A_ROW: usize = 100;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Job {
    Torture(String, Level, Mode),
    Csmith(u64, Level, Mode),
    Eval(u64, Level),
    Corruption(u64),
    Mixed(u64, Mode),
    Threads(String, Level, Mode),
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
            Self::Threads(ref name, level, mode) => {
                let program = Program::all()?.into_iter().find(|program| program.name == *name);
                let program = program.context("the program is gone")?;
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
            Self::Threads(name, level, mode) => write!(f, "threads/{name} {level} {mode}"),
        }
    }
}
