//! Making this process the program's: linking an executable, or finding it in the cache, and executing it.

pub mod temporary;

use std::convert::Infallible;
use std::ffi::{CString, OsString, c_char};
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use anyhow::Context;
use samovar_jit::{ExecutableKey, Launch, Link, Linked};

use crate::inputs::Inputs;
use crate::settings::Settings;
use crate::system_link;

unsafe extern "C" {
    static environ: *const *const c_char;
}

/// Runs `entry` as the `main` of a program with `argv`. Only a failure to start returns.
pub fn launch(inputs: &Inputs, entry: &str, settings: &Settings, argv: Vec<OsString>) -> anyhow::Result<Infallible> {
    let engine = std::env::current_exe().context("cannot find Samovar's own file")?;
    let launch =
        Launch { engine, settings: Some(postcard::to_stdvec(settings)?), entry: entry.into(), is_lenient: true };
    let argv = argv.into_iter().map(|arg| CString::new(arg.into_vec())).collect::<Result<Vec<_>, _>>()?;
    let kept = settings.cache().and_then(|cache| Some((cache, key(inputs, &launch)?)));
    if let Some(file) = kept.as_ref().and_then(|(cache, key)| cache.executable(*key)) {
        execute(&file, &argv);
    }

    let executable = inputs.link()?.into_executable(launch.clone())?;
    let direct = if inputs.needs_system_linker() { None } else { executable.link_directly()? };
    let linked = direct.map_or_else(|| system_link::for_run(&executable, inputs).map(Linked::from), Ok)?;
    // A folder may be full, or forbid executing. A file in memory has no path, by which backtraces and debuggers go.
    let write = |file: &File| linked.write_to(file);
    let unchanged =
        kept.filter(|&(_, earlier)| !executable.includes_other_files() && key(inputs, &launch) == Some(earlier));
    if let Some(Ok(file)) = unchanged.map(|(cache, key)| cache.keep_executable(key, write)) {
        execute(&file, &argv);
    }
    if let Ok((file, _removed_on_failure)) = temporary::create(write) {
        execute(&file, &argv);
    }
    let failure = in_memory(write).map_or_else(|failure| failure, |file| execute(&file, &argv));
    Err(failure).with_context(|| format!("{}: cannot write or start its executable", inputs.program_name().display()))
}

fn key(inputs: &Inputs, launch: &Launch) -> Option<ExecutableKey> {
    let (mut libraries, files) = (Link::default(), inputs.files.iter().map(PathBuf::as_path).collect::<Vec<_>>());
    inputs.folders.iter().for_each(|folder| libraries.add_search_folder(folder));
    inputs.libraries.iter().try_for_each(|library| libraries.add_library(library)).ok()?;
    let settings = postcard::to_stdvec(&(&launch.settings, &launch.entry)).ok()?;
    ExecutableKey::new(&files, &libraries, &launch.engine, &settings)
}

fn in_memory(write: impl FnOnce(&File) -> io::Result<()>) -> io::Result<File> {
    // SAFETY: the name is a C string, and a new descriptor has no other owner.
    let file = match unsafe { libc::memfd_create(c"program".as_ptr(), libc::MFD_CLOEXEC) } {
        -1 => return Err(io::Error::last_os_error()),
        // SAFETY: as above.
        descriptor => unsafe { File::from_raw_fd(descriptor) },
    };
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the calls get pointers to locals. The limit on a file's size is meant for the program's own files.
    unsafe {
        libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit);
        libc::setrlimit(libc::RLIMIT_FSIZE, &libc::rlimit { rlim_cur: limit.rlim_max, ..limit });
        let written = write(&file);
        libc::setrlimit(libc::RLIMIT_FSIZE, &limit);
        written.map(|()| file)
    }
}

/// Gives the reason why `file` could not be executed. The standard library's way would reset signals.
fn execute(file: &File, argv: &[CString]) -> io::Error {
    let pointers: Vec<_> = argv.iter().map(|arg| arg.as_ptr()).chain([std::ptr::null()]).collect();
    // SAFETY: both lists are of C strings, and end with null. Running the inputs is what the user asked for.
    unsafe { libc::fexecve(file.as_raw_fd(), pointers.as_ptr(), environ) };
    io::Error::last_os_error()
}
