//! Reading and writing profile files, which are JSON with a format name and a version.

use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::ProfileFile;

const FORMAT: &str = "samovar-profile";
const VERSION: u64 = 1;
const MAX_BYTES: u64 = 256 << 20;

/// A profile file that could not be read or written.
#[derive(Debug, thiserror::Error)]
#[error("{}: {fault}", path.display())]
pub struct FileError {
    /// The file.
    pub path: PathBuf,
    /// What went wrong.
    pub fault: FileFault,
}

/// What is wrong with a profile file.
#[derive(Debug, thiserror::Error)]
pub enum FileFault {
    /// The system refused.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// It is past the limit on size.
    #[error("a profile has at most {} MiB", MAX_BYTES >> 20)]
    TooLarge,
    /// It ends early.
    #[error("the profile is empty or truncated; write it again with --profile-out")]
    Truncated,
    /// It is some other kind of file.
    #[error("not a Samovar profile; write one with --profile-out")]
    Foreign,
    /// It has this version, from a later release.
    #[error("the profile is version {0}, but this Samovar reads up to {VERSION}: upgrade it")]
    Newer(u64),
    /// It calls itself a profile, but has this fault.
    #[error("the profile is damaged: {0}")]
    Damaged(String),
}

#[derive(Serialize, Deserialize)]
struct Header {
    format: String,
    version: u64,
}

#[derive(Serialize)]
struct Document<'a> {
    #[serde(flatten)]
    header: Header,
    #[serde(flatten)]
    contents: &'a ProfileFile,
}

impl ProfileFile {
    /// Reads the file at `path`.
    pub fn read(path: &Path) -> Result<ProfileFile, FileError> {
        read_bytes(path).and_then(|bytes| decode(&bytes)).map_err(|fault| FileError { path: path.into(), fault })
    }

    /// Writes the file at `path`. A reader sees all of the old file or all of the new one.
    pub fn write(&self, path: &Path) -> Result<(), FileError> {
        let document = Document { header: Header { format: FORMAT.into(), version: VERSION }, contents: self };
        let json = serde_json::to_string(&document).map_err(io::Error::from);
        let written = json.and_then(|json| replace(path, (json + "\n").as_bytes()));
        written.map_err(|error| FileError { path: path.into(), fault: error.into() })
    }
}

fn read_bytes(path: &Path) -> Result<Vec<u8>, FileFault> {
    let (file, mut bytes) = (File::open(path)?, Vec::new());
    let fits =
        file.metadata()?.len() <= MAX_BYTES && file.take(MAX_BYTES + 1).read_to_end(&mut bytes)? as u64 <= MAX_BYTES;
    if fits { Ok(bytes) } else { Err(FileFault::TooLarge) }
}

fn decode(bytes: &[u8]) -> Result<ProfileFile, FileFault> {
    let damaged = |error: serde_json::Error| FileFault::Damaged(error.to_string());
    let names_format = || bytes.windows(FORMAT.len()).take(64).any(|window| window == FORMAT.as_bytes());
    match serde_json::from_slice::<Header>(bytes) {
        Err(error) if error.is_eof() => Err(FileFault::Truncated),
        Err(error) if names_format() => Err(damaged(error)),
        Ok(Header { format, version }) if format == FORMAT && version > VERSION => Err(FileFault::Newer(version)),
        Ok(Header { format, .. }) if format == FORMAT => serde_json::from_slice(bytes).map_err(damaged),
        _ => Err(FileFault::Foreign),
    }
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    // Renaming would put a plain file in the place of a device, pipe or link.
    if fs::metadata(path).is_ok_and(|existing| !existing.is_file()) {
        return fs::write(path, bytes);
    }
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let folder = path.parent().unwrap_or(&path);
    let mut file = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
    file.write_all(bytes)?;
    file.persist(&path).map(drop).map_err(|failure| failure.error)
}
