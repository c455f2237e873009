//! The way in for a program that has loaded this file as a library.

use std::ffi::{CString, OsString};
use std::os::unix::ffi::OsStrExt;

use clap::Parser;
use samovar_jit::{Ending, Engine, Header, Resident};

use crate::launch::temporary;
use crate::settings::Settings;
use crate::system_link::response_files;
use crate::{host, say};

/// The variable from which a linked executable takes the options of `run`.
const OPTIONS: &str = "SAMOVAR_OPTIONS";

/// Called once by the program's boot code, with the header of its executable.
#[unsafe(no_mangle)]
unsafe extern "C" fn samovar_attach(header: *const Header) {
    // SAFETY: the boot code calls this before any of the program has run.
    unsafe {
        host::install_as_guest();
        crate::or_fail(|| attach(Resident::new(header)?));
    }
}

/// Only the boot code may lead here.
unsafe fn attach(program: Resident) -> anyhow::Result<()> {
    let settings = program.settings().map_or_else(from_environment, |stored| Ok(postcard::from_bytes(stored)?))?;
    if settings.log {
        program.native_parts().iter().for_each(|part| say(format_args!("{part} runs natively")));
    }
    if let Some(name) = settings.process_name.as_deref().and_then(|name| CString::new(name.as_bytes()).ok()) {
        // SAFETY: the name is a C string.
        unsafe { libc::prctl(libc::PR_SET_NAME, name.as_ptr()) };
    }
    let own_file = program.settings().and_then(|_| temporary::own());
    let (options, report) = settings.apply()?;
    let at_exit = move |engine: &Engine, ending| {
        report(engine);
        // The program may be about to execute itself.
        own_file.as_ref().filter(|_| ending == Ending::Exit).map(std::fs::remove_file);
    };
    // SAFETY: the caller's promise.
    Ok(unsafe { Engine::attach(program, options, at_exit) }?)
}

fn from_environment() -> anyhow::Result<Settings> {
    // SAFETY: this call has no preconditions.
    if unsafe { libc::getauxval(libc::AT_SECURE) } != 0 {
        // The environment, which also says where the cache is, belongs to a user with other rights.
        return Ok(Settings::without_cache());
    }
    let Some(options) = std::env::var_os(OPTIONS) else { return Ok(Settings::default()) };
    let words = [OsString::from(OPTIONS)].into_iter().chain(response_files::split(options.as_bytes()));
    Settings::try_parse_from(words).map_err(|error| {
        anyhow::anyhow!(
            "{OPTIONS}: {}",
            error.to_string().lines().next().unwrap_or_default().trim_start_matches("error: ")
        )
    })
}
