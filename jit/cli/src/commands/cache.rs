//! `samovar cache`.

use std::ffi::OsString;

use anyhow::Context;
use samovar_jit::Cache;

use crate::{examples, print};

#[derive(clap::Args, Default, serde::Serialize, serde::Deserialize)]
pub struct CacheArgs {
    /// Keep cached code in DIR, and not in ~/.cache/samovar
    #[arg(long, value_name = "DIR", global = true, value_hint = clap::ValueHint::DirPath)]
    cache_dir: Option<OsString>,
}

impl CacheArgs {
    pub fn cache(&self) -> Option<Cache> {
        self.cache_dir.as_ref().map(Cache::at).or_else(Cache::of_user)
    }
}

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    cache: CacheArgs,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Say where the cache is and how much it holds
    #[command(after_help = examples::CACHE)]
    Info,
    /// Remove all cached code
    #[command(after_help = examples::CACHE)]
    Clear,
}

pub fn run(args: Args) -> anyhow::Result<i32> {
    let cache = args.cache.cache().context("there is no home folder to keep a cache in; name one with --cache-dir")?;
    if matches!(args.action, Action::Clear) {
        cache.clear()?;
    }
    let usage = cache.usage()?;
    let [size, limit] = [usage.bytes, cache.limit].map(|bytes| bytes as f64 / f64::from(1 << 20));
    print(format!("{}: {} files, {size:.1} MiB of at most {limit:.0} MiB\n", cache.folder.display(), usage.files))?;
    Ok(0)
}
