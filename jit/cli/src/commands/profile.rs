//! `samovar profile`.

use std::path::PathBuf;

use samovar_jit::demangle;
use samovar_profile::ProfileFile;

use crate::{examples, print};

#[derive(clap::Subcommand)]
pub enum Action {
    /// List the hottest functions, loops and call targets
    #[command(after_help = examples::PROFILE)]
    Show {
        /// A file that `samovar run --profile-out` wrote
        file: PathBuf,
        /// How many of each to list
        #[arg(long, value_name = "N", default_value_t = 15)]
        top: usize,
    },
    /// Add up the profiles of several runs
    #[command(after_help = examples::PROFILE)]
    Merge {
        /// Files that `samovar run --profile-out` or this command wrote
        #[arg(required = true)]
        files: Vec<PathBuf>,
        /// The file to write
        #[arg(short, value_name = "OUT")]
        output: PathBuf,
    },
}

pub fn run(action: Action) -> anyhow::Result<i32> {
    match action {
        Action::Show { file, top } => print(ProfileFile::read(&file)?.summary(top, demangle))?,
        Action::Merge { files, output } => {
            let mut sum = ProfileFile::default();
            files.iter().try_for_each(|file| ProfileFile::read(file).map(|profile| sum.merge(profile)))?;
            sum.write(&output)?;
        }
    }
    Ok(0)
}
