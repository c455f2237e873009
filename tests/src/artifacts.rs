//! Where things are, and the on-disk cache of everything the harness builds.
//!
//! An artifact is rebuilt only when its key changes, and appears whole or not at all. Any number of threads and
//! processes may ask for it at once.

use std::env;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::read_to_string;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// A path inside this package's folder.
pub fn in_package(relative: impl AsRef<Path>) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(relative)
}

/// A path inside the checkout.
pub fn in_checkout(relative: impl AsRef<Path>) -> PathBuf {
    in_package("").with_file_name(relative.as_ref())
}

/// Cargo's target folder.
pub fn target_dir() -> PathBuf {
    path_from_env("CARGO_TARGET_DIR").unwrap_or_else(|| in_checkout("target"))
}

/// A path inside the cache.
pub fn in_cache(relative: impl AsRef<Path>) -> PathBuf {
    path_from_env("SAMOVAR_TEST_DIR").unwrap_or_else(|| target_dir().join("artifacts")).join(relative)
}

/// The path in an environment variable, made absolute because programs run in other folders.
pub fn path_from_env(variable: &str) -> Option<PathBuf> {
    path::absolute(env::var_os(variable)?).ok()
}

/// The files in `folder` that match the shell-style `pattern`, sorted.
pub fn files_matching(folder: &Path, pattern: &str) -> Result<Vec<PathBuf>> {
    let folder = glob::Pattern::escape(&folder.to_string_lossy());
    Ok(glob::glob(&format!("{folder}/{pattern}"))?.collect::<Result<_, _>>()?)
}

/// A file's name without its extension.
pub fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

/// The bytes of a file; an error names it.
pub fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}

/// A short stand-in for `value` in a cache key.
pub fn fingerprint(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// Makes sure that `target` was built for `key`, and returns it.
///
/// `build` gets an empty scratch folder and the path, inside that folder, at which to leave its result.
pub fn cached(target: PathBuf, key: impl Hash, build: impl FnOnce(&Path, &Path) -> Result<()>) -> Result<PathBuf> {
    let folder = target.parent().context("an artifact needs a folder")?;
    fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
    let stamp_path = target.with_added_extension("stamp");
    let stamp = File::options().read(true).append(true).create(true).open(&stamp_path)?;
    stamp.lock()?;

    let key = fingerprint(key).to_string();
    if !target.exists() || read_to_string(&stamp)? != key {
        let scratch = tempfile::tempdir_in(folder)?;
        let result = scratch.path().join("result");
        build(scratch.path(), &result)?;
        stamp.set_len(0)?;
        if target.is_dir() {
            fs::remove_dir_all(&target)?;
        }
        fs::rename(result, &target)?;
        fs::write(stamp_path, key)?;
    }
    Ok(target)
}

/// Like [`cached`], for a value that is kept as JSON. `compute` gets an empty scratch folder.
pub fn cached_value<T: Serialize + DeserializeOwned>(
    target: PathBuf,
    key: impl Hash,
    compute: impl FnOnce(&Path) -> Result<T>,
) -> Result<T> {
    let file = cached(target, key, |scratch, result| Ok(fs::write(result, serde_json::to_vec(&compute(scratch)?)?)?))?;
    serde_json::from_slice(&read(&file)?).with_context(|| format!("cannot understand {}", file.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_computed_again_only_for_a_new_key() -> Result<()> {
        let folder = tempfile::tempdir()?;
        let ask = |key: u8, fresh: u8| cached_value(folder.path().join("value"), key, |_| Ok(fresh));
        assert_eq!([ask(1, 10)?, ask(1, 20)?, ask(2, 30)?, ask(2, 40)?], [10, 10, 30, 30]);
        Ok(())
    }

    #[test]
    fn a_failed_build_leaves_no_artifact() -> Result<()> {
        let folder = tempfile::tempdir()?;
        let target = folder.path().join("half");
        let built = cached(target.clone(), 1, |_, result| {
            fs::write(result, "half")?;
            anyhow::bail!("interrupted")
        });
        assert!(built.is_err() && !target.exists());
        Ok(())
    }
}
