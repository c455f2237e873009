//! Installs the last commit in each way that the manual gives, and runs the Lua workload from an empty folder.

use std::fs;
use std::io;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use crate::artifacts::{files_matching, in_checkout};
use crate::process::{self, AMPLE_SECONDS, run_tool};
use crate::product::Samovar;
use crate::toolchain::Level;
use crate::workload::Workload;

/// How to install.
#[derive(clap::Args)]
pub struct Options {
    /// Give --debug to `cargo install`
    #[arg(long)]
    debug: bool,
}

/// Checks both ways.
pub fn run(options: &Options) -> Result<()> {
    let (from_tarball, from_git) = (tempfile::tempdir()?, tempfile::tempdir()?);
    unpack_tarball(from_tarball.path())?;
    run_lua(&from_tarball.path().join("bin/samovar"), &["run", "lua.bc", "--"])?;
    run_lua(&from_tarball.path().join("libexec/samovar/lli"), &["lua.bc"])?;
    println!("The tarball's samovar and lli run Lua.");
    install_with_cargo(from_git.path(), options)?;
    run_lua(&from_git.path().join("bin/samovar"), &["run", "lua.bc", "--"])?;
    println!("The samovar from `cargo install --git` runs Lua.");
    Ok(())
}

fn unpack_tarball(prefix: &Path) -> Result<()> {
    let folder = tempfile::tempdir()?;
    run_tool(Command::new(in_checkout("packaging/dist.sh")).arg(Samovar::release()?.path()).arg(folder.path()))?;
    let tarball = files_matching(folder.path(), "*.tar.gz")?.pop().context("no tarball was made")?;
    run_tool(Command::new("tar").arg("-xf").arg(tarball).arg("--strip-components=1").current_dir(prefix)).map(drop)
}

fn install_with_cargo(prefix: &Path, options: &Options) -> Result<()> {
    let url = format!("file://{}", in_checkout("").display());
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["install", "--locked", "--git", &url, "samovar"]).args(options.debug.then_some("--debug"));
    // In the checkout's target folder, Cargo would take what was built there for the committed sources.
    cargo.arg("--root").arg(prefix).arg("--target-dir").arg(prefix.join("build"));
    run_tool(cargo.current_dir(prefix).stderr(io::stderr())).map(drop)
}

/// Runs with no environment but a home, so that nothing of the checkout or the toolchain is found through it.
fn run_lua(program: &Path, args: &[&str]) -> Result<()> {
    let (lua, folder) = (Workload::named("lua")?, tempfile::tempdir()?);
    let arguments = lua.arguments(lua.scale);
    fs::copy(lua.bitcode(Level::O2)?, folder.path().join("lua.bc"))?;
    fs::copy(Workload::folder().join(&arguments[0]), folder.path().join(&arguments[0]))?;
    let mut command = Command::new(program);
    command.args(args).args(arguments).current_dir(&folder).env_clear().env("HOME", folder.path());
    process::run(&mut command, AMPLE_SECONDS)?.require_behaviour(&lua.expected(Level::O2, lua.scale)?)
}
