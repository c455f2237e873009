//! Executables that are not kept. Each is removed when its program exits, or else by a later run.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

const SUFFIX: &str = ".samovar-run";

/// A new executable with what `write` puts into it, open for running, and its path.
pub fn create(write: impl FnOnce(&File) -> io::Result<()>) -> io::Result<(File, TempPath)> {
    let folder = private_folder()?;
    let is_ours = |path: &PathBuf| path.as_os_str().as_encoded_bytes().ends_with(SUFFIX.as_bytes());
    for abandoned in folder.read_dir()?.flatten().map(|entry| entry.path()).filter(is_ours).filter(|it| is_unused(it)) {
        // Another run may have got there first.
        let _ = fs::remove_file(abandoned);
    }
    let prefix = own_prefix();
    let file = tempfile::Builder::new().prefix(&prefix).suffix(SUFFIX).tempfile_in(folder)?;
    // The program may execute itself after changing its user. Nobody else can get at the file through the folder.
    file.as_file().set_permissions(PermissionsExt::from_mode(0o711))?;
    let for_running = File::open(file.path())?;
    for_running.lock_shared()?;
    write(file.as_file())?;
    Ok((for_running, file.into_temp_path()))
}

/// The file that this process runs, if it was [created](create) for it.
pub fn own() -> Option<PathBuf> {
    let path = std::env::current_exe().ok()?;
    path.file_name()?
        .to_str()
        .is_some_and(|name| name.starts_with(&own_prefix()) && name.ends_with(SUFFIX))
        .then_some(path)
}

fn own_prefix() -> String {
    format!("{}-", std::process::id())
}

/// Its maker holds a lock on a file until it executes it, and from then on the kernel refuses to open it for writing.
fn is_unused(path: &Path) -> bool {
    File::open(path).is_ok_and(|file| file.try_lock().is_ok() && File::options().write(true).open(path).is_ok())
}

fn private_folder() -> io::Result<PathBuf> {
    // SAFETY: this call has no preconditions.
    let user = unsafe { libc::geteuid() };
    let folder = std::env::temp_dir().join(format!("samovar-{user}"));
    DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
    let found = folder.symlink_metadata()?;
    let is_private = found.is_dir() && found.uid() == user && found.mode() & 0o077 == 0;
    is_private.then_some(folder).ok_or_else(|| io::ErrorKind::PermissionDenied.into())
}
