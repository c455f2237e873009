//! Real projects, built unchanged with `samovar cc`, whose own test suites must give the native build's results.
//!
//! Each has a script in `projects` that builds it, links its programs again, and prints the outcome and name of each
//! test. Its objects are fat and do not depend on Samovar, so they are compiled once, and serve the native build too.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::Permissions;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use crate::artifacts::{cached, cached_value, files_matching, in_cache, in_package, read};
use crate::process::run_tool;
use crate::product::{Samovar, Stats};
use crate::workload::debian_sources;

/// Each Debian source package, and how many of its tests must pass natively for a comparison to mean anything.
pub(super) const PROJECTS: [(&str, usize); 3] = [("python3.11", 4000), ("gawk", 400), ("xz-utils", 15)];
const SHOWN_DIFFERENCES: usize = 20;

/// The outcomes of each test, by its name, which several may share.
type Results = BTreeMap<String, BTreeSet<String>>;

struct Project<'a> {
    package: &'a str,
    tree: PathBuf,
    /// Holds the `samovar` command, the cache and the statistics.
    scratch: &'a Path,
}

pub(super) fn check(samovar: &Samovar, package: &str) -> Result<()> {
    let &(_, least) = PROJECTS.iter().find(|(name, _)| *name == package).context("there is no such project")?;
    let scratch = tempfile::tempdir()?;
    symlink(samovar.path(), scratch.path().join("samovar"))?;
    let project = Project { package, tree: in_cache("projects").join(package), scratch: scratch.path() };
    project.build()?;
    let native: Results = cached_value(project.tree.with_added_extension("json"), read(&project.script())?, |_| {
        project.test("clang-22", &scratch.path().join("native"))
    })?;
    let passed = native.values().filter(|outcomes| outcomes.iter().all(|outcome| outcome == "passed")).count();
    ensure!(passed >= least, "only {passed} tests pass natively");

    let statistics = scratch.path().join("statistics");
    let results = project.test("samovar cc", &statistics)?;
    let names: BTreeSet<&String> = native.keys().chain(results.keys()).collect();
    let differences: Vec<String> = (names.into_iter().filter(|&name| native.get(name) != results.get(name)))
        .map(|name| format!("\n  {name}: natively {:?}, here {:?}", native.get(name), results.get(name)))
        .collect();
    let shown = differences[..differences.len().min(SHOWN_DIFFERENCES)].concat();
    ensure!(differences.is_empty(), "{} tests differ; see {}{shown}", differences.len(), project.log().display());

    let processes: Vec<Stats> =
        files_matching(&statistics, "*.json")?.iter().filter_map(|file| Stats::read(file).ok()).collect();
    let total = |name: &str| processes.iter().map(|stats| stats.count(name)).sum::<Result<u64>>();
    let (compiled, optimized) = (total("baseline_functions")?, total("optimized_functions")?);
    println!(
        "{package}: {} tests give the native results, and {passed} pass; \
         {} processes compiled {compiled} functions and optimised {optimized}",
        native.len(),
        processes.len()
    );
    ensure!(compiled > 0 && optimized > 0, "the tests did not run on Samovar");
    ensure!(total("failed_optimizations")? == 0, "optimisations failed");
    Ok(())
}

impl Project<'_> {
    /// A build records where it is, so it is made in place, and a file beside it says that it is complete.
    fn build(&self) -> Result<()> {
        let (sources, compiler) = (debian_sources(self.package)?, run_tool(Command::new("clang-22").arg("--version"))?);
        let script = fs::read_to_string(self.script())?;
        let recipe = script.split_once("  build)").and_then(|(_, rest)| rest.split(";;").next());
        let key = (recipe.context("the script has no build step")?, compiler, &self.tree);
        let mark = self.tree.with_added_extension("built");
        if !self.tree.exists() && mark.exists() {
            fs::remove_file(&mark)?;
        }
        let build = |_: &Path, result: &Path| {
            if self.tree.exists() {
                fs::remove_dir_all(&self.tree)?;
            }
            run_tool(Command::new("cp").arg("--archive").arg(sources).arg(&self.tree))?;
            run_tool(self.step("build").env("SAMOVAR_OPTIONS", ""))?;
            Ok(fs::write(result, "")?)
        };
        cached(mark, key, build).map(drop)
    }

    /// Links the programs with `compiler` and runs the tests, whose processes leave their statistics in a new folder.
    fn test(&self, compiler: &str, statistics: &Path) -> Result<Results> {
        run_tool(self.step("link").arg(compiler).env("SAMOVAR_OPTIONS", ""))?;
        fs::create_dir(statistics)?;
        // Some tests start a program as another user.
        fs::set_permissions(self.scratch, Permissions::from_mode(0o711))?;
        fs::set_permissions(statistics, Permissions::from_mode(0o1733))?;
        let options = format!("--stats '{}/%p.json'", statistics.display());
        let lines = run_tool(self.step("test").env("SAMOVAR_OPTIONS", options).stderr(fs::File::create(self.log())?))?;
        let mut results = Results::new();
        for (outcome, name) in lines.lines().filter_map(|line| line.split_once(' ')) {
            results.entry(name.into()).or_default().insert(outcome.into());
        }
        Ok(results)
    }

    fn step(&self, name: &str) -> Command {
        let path = format!("{}:{}", self.scratch.display(), env::var("PATH").unwrap_or_default());
        let mut command = Command::new(self.script());
        command.arg(name).current_dir(&self.tree).env("PATH", path).env("XDG_CACHE_HOME", self.scratch.join("cache"));
        // The options of the `make` that started the harness are not meant for the project's.
        command.env_remove("MAKEFLAGS");
        command
    }

    fn script(&self) -> PathBuf {
        in_package(format!("projects/{}.sh", self.package))
    }

    fn log(&self) -> PathBuf {
        self.tree.with_added_extension("log")
    }
}
