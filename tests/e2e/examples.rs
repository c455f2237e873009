//! The crates under `examples/`: each prints its `expected.txt`, and passes its own tests.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use samovar_tests::artifacts::{files_matching, in_checkout, target_dir};
use samovar_tests::process::{self, AMPLE_SECONDS, Behaviour, Status, run_tool};
use serde_json::Value;

/// Always for all examples at once: one alone would give Samovar other features, and so compile it again.
fn cargo(command: &str) -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(in_checkout("examples")).args([command, "--workspace", "--target-dir"]).arg(target_dir());
    cargo
}

/// Builds everything, and gives each manifest with the program that `cargo run` would start.
fn build() -> Result<Vec<(PathBuf, PathBuf)>> {
    // With the same versions, the dependencies that Samovar's own build has left serve here too.
    fs::copy(in_checkout("Cargo.lock"), in_checkout("examples/Cargo.lock"))?;
    let messages = run_tool(cargo("build").args(["--all-targets", "--message-format=json-render-diagnostics"]))?;
    let messages = messages.lines().map(serde_json::from_str).collect::<Result<Vec<Value>, _>>()?;
    let paths = |built: &Value| Some((built["manifest_path"].as_str()?.into(), built["executable"].as_str()?.into()));
    Ok(messages.iter().filter(|built| built["profile"]["test"] == false).filter_map(paths).collect())
}

#[test]
fn every_example_runs_and_passes_its_tests() -> Result<()> {
    let programs = build()?;
    let manifests = files_matching(&in_checkout("examples"), "*/Cargo.toml")?;
    assert!(!manifests.is_empty());
    for manifest in manifests {
        let (_, program) = programs.iter().find(|(of, _)| *of == manifest).context("an example has no program")?;
        let stdout = fs::read_to_string(manifest.with_file_name("expected.txt"))?;
        let outcome = process::run(Command::new(program).current_dir(manifest.with_file_name("")), AMPLE_SECONDS)?;
        outcome.require_behaviour(&Behaviour { status: Status::SUCCESS, stdout })?;
    }
    assert!(cargo("test").status()?.success());
    Ok(())
}
