//! The C libraries under the workloads. Their sources come from crates.io packages that Cargo fetches.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Context, Result, anyhow};
use serde::Deserialize;

use crate::artifacts::{files_matching, in_package};
use crate::process::run_tool;
use crate::toolchain::cargo_without_flags;

/// Where a library's sources are, and how to compile them.
#[derive(Clone, Copy, Debug, Hash)]
pub(super) struct Library {
    package: &'static str,
    /// The folder, inside the package, of the public headers. `files` are patterns relative to it.
    folder: &'static str,
    files: &'static [&'static str],
    defines: &'static [&'static str],
}

pub(super) const LUA: Library =
    Library { package: "lua-src", folder: "lua-5.4.9", files: &["*.c"], defines: &["LUA_USE_LINUX"] };

pub(super) const SQLITE: Library =
    Library { package: "libsqlite3-sys", folder: "sqlite3", files: &["sqlite3.c"], defines: &[] };

pub(super) const BZIP2: Library = Library {
    package: "bzip2-sys",
    folder: "bzip2-1.0.8",
    files: &["blocksort.c", "bzlib.c", "compress.c", "crctable.c", "decompress.c", "huffman.c", "randtable.c"],
    defines: &[],
};

pub(super) const ZSTD: Library = Library {
    package: "zstd-sys",
    folder: "zstd/lib",
    files: &["common/*.c", "compress/*.c", "decompress/*.c"],
    defines: &["ZSTD_DISABLE_ASM"],
};

impl Library {
    /// The C files.
    pub(super) fn files(&self) -> Result<Vec<PathBuf>> {
        let folder = self.headers()?;
        let files = self.files.iter().map(|pattern| files_matching(&folder, pattern));
        Ok(files.collect::<Result<Vec<_>>>()?.concat())
    }

    /// Flags for the library's files and for its users.
    pub(super) fn flags(&self) -> Result<Vec<String>> {
        let include = format!("-I{}", self.headers()?.display());
        Ok(self.defines.iter().map(|name| format!("-D{name}")).chain([include]).collect())
    }

    /// The package's version, which stands for its contents.
    pub(super) fn version(&self) -> Result<&'static str> {
        Ok(&self.fetched()?.version)
    }

    fn headers(&self) -> Result<PathBuf> {
        Ok(self.fetched()?.manifest_path.with_file_name(self.folder))
    }

    fn fetched(&self) -> Result<&'static Package> {
        static METADATA: OnceLock<Result<Metadata>> = OnceLock::new();
        let metadata = METADATA.get_or_init(|| Metadata::of(&in_package("Cargo.toml")));
        let packages = &metadata.as_ref().map_err(|error| anyhow!("{error:#}"))?.packages;
        let package = packages.iter().find(|package| package.name == self.package);
        package.with_context(|| format!("{} is not among the dependencies", self.package))
    }
}

#[derive(Deserialize)]
struct Metadata {
    packages: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    name: String,
    version: String,
    manifest_path: PathBuf,
}

impl Metadata {
    fn of(manifest: &Path) -> Result<Self> {
        let json =
            run_tool(cargo_without_flags().args(["metadata", "--format-version=1", "--manifest-path"]).arg(manifest))?;
        Ok(serde_json::from_str(&json)?)
    }
}
