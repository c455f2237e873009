//! Linked executables, kept so that a warm start parses no input.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use memmap2::{Mmap, MmapOptions};
use xxhash_rust::xxh3::{Xxh3, xxh3_128};

use super::Cache;
use crate::link::{IMPLIED_LIBRARIES, Link, find_shared_library};

/// What tells one executable from every other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ExecutableKey(u128);

impl ExecutableKey {
    /// The key for the bitcode `files` linked with `libraries` by the library `engine`, and then given `settings`.
    ///
    /// There is none unless each of `files` is bitcode, and `libraries` has only shared ones.
    pub fn new(files: &[&Path], libraries: &Link, engine: &Path, settings: &[u8]) -> Option<ExecutableKey> {
        let mut hasher = Xxh3::new();
        let mut add = |bytes: &[u8]| hasher.update(&xxh3_128(bytes).to_le_bytes());
        for &path in files {
            // Opening a pipe would lose what is written to it.
            let contents = path.is_file().then(|| map(&File::open(path).ok()?))??;
            samovar_bitcode::is_bitcode(&contents).then(|| add(&contents))?;
            add(path.as_os_str().as_encoded_bytes());
        }
        let implied = IMPLIED_LIBRARIES.iter().filter_map(|name| find_shared_library(name));
        for path in libraries.only_shared_libraries()?.iter().cloned().chain(implied).chain([engine.into()]) {
            let file = path.metadata().ok()?;
            add(format!("{:?}", (path, file.dev(), file.ino(), file.len(), file.ctime(), file.ctime_nsec())).as_bytes());
        }
        add(settings);
        Some(ExecutableKey(hasher.digest128()))
    }

    fn file_name(self) -> String {
        format!("{:032x}.program", self.0)
    }

    fn checksum(self, contents: &[u8]) -> [u8; 16] {
        (xxh3_128(contents) ^ self.0).to_le_bytes()
    }
}

impl Cache {
    /// The executable with `key`, if it is whole and nobody else could have written it.
    pub fn executable(&self, key: ExecutableKey) -> Option<File> {
        let file = self.open_private(&key.file_name())?;
        let bytes = map(&file)?;
        let (contents, sum) = bytes.split_last_chunk()?;
        // A file that cannot be marked as used is only removed sooner.
        let _ = file.set_modified(std::time::SystemTime::now());
        (key.checksum(contents) == *sum).then_some(file)
    }

    /// Keeps what `write` puts into an empty file as the executable with `key`, and opens that for running.
    pub fn keep_executable(&self, key: ExecutableKey, write: impl FnOnce(&File) -> io::Result<()>) -> io::Result<File> {
        self.write_with(&key.file_name(), |mut file| {
            write(file)?;
            let size = file.metadata()?.len();
            let contents =
                (size <= self.largest_file()).then(|| map(file)).flatten().ok_or(io::ErrorKind::FileTooLarge)?;
            io::Seek::seek(&mut file, io::SeekFrom::End(0))?;
            file.write_all(&key.checksum(&contents))?;
            // The program may execute itself after changing its user.
            file.set_permissions(PermissionsExt::from_mode(0o711))
        })?;
        self.open_private(&key.file_name()).ok_or_else(|| io::ErrorKind::NotFound.into())
    }
}

fn map(file: &File) -> Option<Mmap> {
    // SAFETY: the bytes are only hashed, and a hash of a file that was changing matches nothing.
    unsafe { MmapOptions::new().populate().map(file) }.ok()
}
