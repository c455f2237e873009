//! The cases in `cases/`: each is a folder with some inputs and a `case.sh` that says what must hold of them.
//!
//! `cases/prelude.sh` has the commands that a script may use. Those that run a program come back here, to [`expect`].

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use clap::Args;
use tempfile::TempDir;

use crate::artifacts::{files_matching, in_package};
use crate::process::{self, AMPLE_SECONDS, Behaviour, Status, run_tool};
use crate::product::{Mode, Samovar};

const MODES: [Mode; 3] = [Mode::Adaptive, Mode::Stress, Mode::Baseline];

/// A case's folder.
#[derive(Debug)]
pub struct Script(PathBuf);

impl Script {
    /// Every case.
    pub fn all() -> Result<Vec<Self>> {
        let scripts = files_matching(&in_package("cases"), "*/*/case.sh")?;
        Ok(scripts.iter().filter_map(|script| script.parent()).map(|folder| Self(folder.to_owned())).collect())
    }

    /// Its group and its name, as in `code::small_labels`.
    pub fn name(&self) -> String {
        let relative = self.0.strip_prefix(in_package("cases")).unwrap_or(&self.0);
        relative.to_string_lossy().replace('/', "::")
    }

    /// Runs the script in a copy of its folder, which outlives a failure. `harness` is this package's executable.
    pub fn check(&self, samovar: &Samovar, harness: &Path) -> Result<()> {
        let mut scratch = TempDir::with_prefix("samovar-case-")?;
        run_tool(Command::new("cp").arg("--recursive").arg(self.0.join(".")).arg(scratch.path()))?;
        let mut bash = Command::new("bash");
        bash.current_dir(&scratch).args(["-c", r#"source "$0"; source ./case.sh"#]).arg(in_package("cases/prelude.sh"));
        bash.env("SAMOVAR_BIN", samovar.path()).env("HARNESS", harness);
        bash.env("XDG_CACHE_HOME", scratch.path().join("default-cache"));
        let outcome = process::run(&mut bash, AMPLE_SECONDS)?;
        outcome.require_status(Status::SUCCESS).inspect_err(|_| scratch.disable_cleanup(true))
    }
}

/// A run, and what it must do.
#[derive(Args, Debug)]
pub struct Expectation {
    /// The lines that it must print, before it succeeds
    #[arg(long, value_name = "LINES", allow_hyphen_values = true, required_unless_present = "like")]
    prints: Option<String>,
    /// The executable whose output and status it must have
    #[arg(long, value_name = "EXECUTABLE", conflicts_with = "prints")]
    like: Option<PathBuf>,
    /// The arguments of `samovar run`
    #[arg(last = true, required = true)]
    args: Vec<OsString>,
}

/// Fails unless a run in the current folder does what is expected in every mode, and names each in which it does not.
pub fn expect(expectation: &Expectation) -> Result<()> {
    let (samovar, expected) = (Samovar::for_tests()?, expectation.behaviour()?);
    let check = |mode| samovar.run(mode, Path::new("."), &expectation.args)?.require_like(&expected);
    let failure = |mode| check(mode).err().map(|error| format!("{mode}: {error:#}"));
    let failures: Vec<String> = MODES.into_iter().filter_map(failure).collect();
    ensure!(failures.is_empty(), failures.join("\n"));
    Ok(())
}

impl Expectation {
    fn behaviour(&self) -> Result<Behaviour> {
        let Some(executable) = &self.like else {
            let stdout = self.prints.iter().map(|lines| format!("{lines}\n")).collect();
            return Ok(Behaviour { status: Status::SUCCESS, stdout });
        };
        let native = process::run(&mut Command::new(executable), AMPLE_SECONDS)?;
        native.behaviour.require_oracle()?;
        Ok(native.behaviour)
    }
}
