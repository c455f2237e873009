//! The cache's folder: private to its user, bounded in size, and safe under concurrent runs and sudden death.
//!
//! A file is written whole under a temporary name and then renamed, and starts with a checksum of its name and
//! contents. Whatever goes wrong in reading or writing one, the program just runs without it.

use std::fs::TryLockError::WouldBlock;
use std::fs::{self, DirBuilder, DirEntry, File, Metadata};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::Xxh3;

use crate::executable::largest_file;
use crate::{Error, Result};

/// How the names of the cache's files end. No file with another ending than these three is ever removed.
const SUFFIX: &str = ".samovar-store";
/// The same while a file is being written. Its writer holds a lock on it.
const PARTIAL_SUFFIX: &str = ".samovar-partial";
/// The same for an earlier format, which could hold what a program had read.
const OBSOLETE_SUFFIX: &str = ".samovar-cache";

/// Each counts for at least this share of the limit, so that the folder stays quick to list.
const MOST_FILES: u64 = 4096;

/// A folder in which code and counts are kept from one run of a program to the next.
#[derive(Clone, Debug)]
pub struct Cache {
    /// The folder, which is made when it is first written to.
    pub folder: PathBuf,
    /// The size in bytes beyond which the files that were written longest ago are removed.
    pub limit: u64,
}

/// What a [`Cache`] holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CacheUsage {
    /// The number of files.
    pub files: usize,
    /// Their total size.
    pub bytes: u64,
}

impl Cache {
    /// A cache of up to 512 MiB in `folder`.
    pub fn at(folder: impl AsRef<Path>) -> Cache {
        // The program may change its working folder before the cache is written.
        Cache { folder: std::path::absolute(&folder).unwrap_or_else(|_| folder.as_ref().into()), limit: 512 << 20 }
    }

    /// The cache in `$XDG_CACHE_HOME/samovar` or `~/.cache/samovar`, if the user has either.
    pub fn of_user() -> Option<Cache> {
        let chosen = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
        chosen.or_else(|| Some(std::env::home_dir()?.join(".cache"))).map(|base| Cache::at(base.join("samovar")))
    }

    /// How much the cache holds.
    pub fn usage(&self) -> Result<CacheUsage> {
        let files = self.files().map_err(Error::file(&self.folder))?;
        Ok(CacheUsage { files: files.len(), bytes: files.iter().map(|(_, metadata)| metadata.len()).sum() })
    }

    /// Removes the cache's files, and nothing else in its folder.
    pub fn clear(&self) -> Result<()> {
        let files = self.files().map_err(Error::file(&self.folder))?;
        files.into_iter().try_for_each(|(path, _)| remove(&path).map_err(Error::file(path)))
    }

    fn files(&self) -> io::Result<Vec<(PathBuf, Metadata)>> {
        let entries = match fs::read_dir(&self.folder) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries?.flatten(),
        };
        let is_ours =
            |entry: &DirEntry| [SUFFIX, PARTIAL_SUFFIX, OBSOLETE_SUFFIX].iter().any(|it| ends_with(&entry.path(), it));
        let files = entries.filter(is_ours).filter_map(|entry| Some((entry.path(), entry.metadata().ok()?)));
        Ok(files.filter(|(_, metadata)| metadata.is_file()).collect())
    }

    /// The file `name`, if nobody else could have written it.
    pub(super) fn open_private(&self, name: &str) -> Option<File> {
        let mut options = File::options();
        let file = options.read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(self.path(name)).ok()?;
        let metadata = file.metadata().ok()?;
        // SAFETY: this call has no preconditions.
        let is_private = metadata.uid() == unsafe { libc::geteuid() } && metadata.mode() & 0o022 == 0;
        (metadata.is_file() && is_private && metadata.len() <= self.limit).then_some(file)
    }

    /// The file `name`, if it is whole and nobody else could have written it.
    pub(super) fn read<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        postcard::from_bytes(&self.read_into(name, |len| Some(vec![0; len]))?).ok()
    }

    /// The same as bytes, in the `room` for that many.
    pub(super) fn read_into<R: AsMut<[u8]>>(&self, name: &str, room: impl FnOnce(usize) -> Option<R>) -> Option<R> {
        let (mut file, mut sum) = (self.open_private(name)?, [0; 16]);
        let mut contents = room((file.metadata().ok()?.len() as usize).checked_sub(sum.len())?)?;
        file.read_exact(&mut sum).and_then(|()| file.read_exact(contents.as_mut())).ok()?;
        (checksum(name, &[contents.as_mut()]) == sum).then_some(contents)
    }

    pub(super) fn write(&self, name: &str, contents: &impl Serialize) -> io::Result<()> {
        self.write_parts(name, &[&postcard::to_stdvec(contents).map_err(io::Error::other)?])
    }

    pub(super) fn write_parts(&self, name: &str, parts: &[&[u8]]) -> io::Result<()> {
        let sum = checksum(name, parts);
        let all = || [&sum[..]].into_iter().chain(parts.iter().copied());
        if all().map(|part| part.len() as u64).sum::<u64>() > self.largest_file() {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.write_with(name, |mut file| all().try_for_each(|part| file.write_all(part)))
    }

    pub(super) fn largest_file(&self) -> u64 {
        (self.limit / 2).min(largest_file())
    }

    /// Makes the file `name` what `write` puts into an empty one.
    pub(super) fn write_with(&self, name: &str, write: impl FnOnce(&File) -> io::Result<()>) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
        let file = tempfile::Builder::new().suffix(PARTIAL_SUFFIX).tempfile_in(&self.folder)?;
        // Where files cannot be locked, another run may remove this one, which only loses what it was to hold.
        let _ = file.as_file().try_lock();
        write(file.as_file())?;
        // ext4 writes a file out at once if it is renamed over another, and the checksum makes that needless.
        remove(&self.path(name))?;
        file.persist(self.path(name)).map(drop).map_err(|failure| failure.error)
    }

    /// Removes obsolete files, those that killed runs left unfinished, and the oldest until the rest fit the limit.
    pub(super) fn tidy(&self) -> io::Result<()> {
        let mut files = self.files()?;
        files.sort_by_key(|(_, metadata)| std::cmp::Reverse(metadata.modified().ok()));
        let mut total = 0;
        files.into_iter().try_for_each(|(path, metadata)| {
            let is_being_written = || File::open(&path).is_ok_and(|it| matches!(it.try_lock(), Err(WouldBlock)));
            if ends_with(&path, OBSOLETE_SUFFIX) || ends_with(&path, PARTIAL_SUFFIX) && !is_being_written() {
                return remove(&path);
            }
            total += metadata.len().max(self.limit / MOST_FILES);
            if total > self.limit { remove(&path) } else { Ok(()) }
        })
    }

    /// Marks the file `name` as just used.
    pub(super) fn touch(&self, name: &str) -> io::Result<()> {
        File::open(self.path(name))?.set_modified(std::time::SystemTime::now())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.join(format!("{name}{SUFFIX}"))
    }
}

fn ends_with(path: &Path, suffix: &str) -> bool {
    path.as_os_str().as_encoded_bytes().ends_with(suffix.as_bytes())
}

fn checksum(name: &str, parts: &[&[u8]]) -> [u8; 16] {
    let mut hasher = Xxh3::new();
    [name.as_bytes()].iter().chain(parts).for_each(|part| hasher.update(part));
    hasher.digest128().to_le_bytes()
}

/// Another run may have removed the file first.
fn remove(path: &Path) -> io::Result<()> {
    fs::remove_file(path).or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}
