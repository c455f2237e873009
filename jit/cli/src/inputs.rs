//! The inputs that every command takes.

use std::io::Read;
use std::path::{Path, PathBuf};

use samovar_ir::{Module, Symbol};
use samovar_jit::{Error, Link, Result, demangle};
use samovar_profile::ProfileFile;

use crate::say;

#[derive(clap::Args, Default)]
pub struct Inputs {
    /// .bc, .ll, .sir, .a, .o, .so, .c, .cpp or .rs files, or - for standard input
    #[arg(required = true, value_name = "INPUT")]
    pub files: Vec<PathBuf>,
    /// Link with libNAME.so or libNAME.a
    #[arg(short = 'l', value_name = "NAME")]
    pub libraries: Vec<String>,
    /// Look for libraries in DIR first
    #[arg(short = 'L', value_name = "DIR")]
    pub folders: Vec<PathBuf>,
}

impl Inputs {
    pub fn add_to(&self, link: &mut Link) -> Result<()> {
        self.folders.iter().for_each(|folder| link.add_search_folder(folder));
        for file in &self.files {
            if file == Path::new("-") {
                let mut bytes = Vec::new();
                std::io::stdin().read_to_end(&mut bytes).map_err(Error::file("standard input"))?;
                link.add_bytes("standard input", bytes)?;
            } else {
                link.add_file(file)?;
            }
        }
        self.libraries.iter().try_for_each(|library| link.add_library(library))
    }

    /// All of the inputs, linked.
    pub fn link(&self) -> Result<Link> {
        let mut link = Link::default();
        self.add_to(&mut link).map(|()| link)
    }

    /// What the program is told that it is called.
    pub fn program_name(&self) -> std::ffi::OsString {
        self.files[0].clone().into()
    }
}

/// Writes the counts in the file at `path` onto `module`, and says and gives the functions that they no longer fit.
pub fn apply_profile(path: &Path, link: &Link, module: &mut Module) -> anyhow::Result<(ProfileFile, Vec<Symbol>)> {
    let profile = ProfileFile::read(path)?;
    let changed = link.annotate_module(&profile, module);
    for &symbol in &changed {
        let name = demangle(&module[symbol].name);
        say(format_args!("{name} has changed since it was profiled; its counts are skipped"));
    }
    Ok((profile, changed))
}
