//! Programs from Debian's source packages. Each has a script in `workloads/debian` that configures and compiles it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::Workload;
use crate::artifacts::{cached, fingerprint, in_cache, read};
use crate::process::run_tool;

/// A source package, by its name.
#[derive(Debug)]
pub(super) struct SourcePackage(pub(super) &'static str);

impl SourcePackage {
    /// Compiles the program with `flags` in a new folder under `scratch`, and gives its objects.
    pub(super) fn compile(&self, flags: &str, scratch: &Path) -> Result<Vec<PathBuf>> {
        let sources = debian_sources(self.0)?;
        let folder = tempfile::tempdir_in(scratch)?.keep();
        // The options of the `make` that started the harness are not meant for this one.
        run_tool(Command::new(script(self.0)).current_dir(&folder).env_remove("MAKEFLAGS").arg(sources).arg(flags))?;
        Ok(fs::read_to_string(folder.join("objects"))?.split_whitespace().map(|object| folder.join(object)).collect())
    }

    /// A program may go on using its sources' folder, as Python does for its library.
    pub(super) fn key(&self) -> Result<u64> {
        Ok(fingerprint((read(&script(self.0))?, sources_folder(self.0))))
    }
}

/// The upstream sources of a Debian source package.
pub(crate) fn debian_sources(package: &str) -> Result<PathBuf> {
    cached(sources_folder(package), package, |scratch, result| {
        run_tool(Command::new(script("fetch")).current_dir(scratch).arg(package).arg(result)).map(drop)
    })
}

fn sources_folder(package: &str) -> PathBuf {
    in_cache("sources").join(package)
}

fn script(name: &str) -> PathBuf {
    Workload::folder().join(format!("debian/{name}.sh"))
}
