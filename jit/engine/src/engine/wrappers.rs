//! The few functions of the C library that the program calls through the engine. A guest has [hooks] for most.
//!
//! [hooks]: crate::process::hooks

use std::ffi::{c_char, c_int, c_void};
use std::sync::Once;

use super::start::running;
use super::{backtraces, settle};
use crate::process::{in_engine, is_guest, run_exit_hook};

/// The wrapper that stands for `name`.
pub(super) fn find(name: &str) -> Option<usize> {
    let wrapper = match name {
        _ if is_guest() => return backtraces::wrapper(name),
        "_exit" | "_Exit" => exit_at_once as *const (),
        "dlopen" => dlopen as *const (),
        "dlsym" => dlsym as *const (),
        _ => return None,
    };
    Some(wrapper as usize)
}

extern "C" fn exit_at_once(status: c_int) -> ! {
    run_exit_hook();
    // SAFETY: the program asked for this.
    unsafe { libc::_exit(status) }
}

unsafe extern "C" fn dlopen(path: *const c_char, flags: c_int) -> *mut c_void {
    export_program();
    // SAFETY: the program has made the promises of the function that this stands for.
    unsafe { libc::dlopen(path, flags) }
}

/// The loader finds `RTLD_NEXT` from its caller's address, so this must be the caller, and not jump to it.
unsafe extern "C" fn dlsym(handle: *mut c_void, name: *const c_char) -> *mut c_void {
    export_program();
    // SAFETY: the program has made the promises of the function that this stands for.
    let address = std::hint::black_box(unsafe { libc::dlsym(handle, name) });
    // SAFETY: as above.
    let name = unsafe { std::ffi::CStr::from_ptr(name) }.to_str().ok().filter(|_| handle == libc::RTLD_DEFAULT);
    // A function has one address, whichever way the program finds it.
    let imported = name.and_then(|name| own_symbol(name).or_else(|| find(name)));
    imported.map_or(address, |imported| imported as *mut c_void)
}

fn own_symbol(name: &str) -> Option<usize> {
    let core = running()?;
    in_engine(|| {
        let link = core.link();
        let symbol = link.symbols().lookup(name).filter(|&symbol| link.is_exportable(symbol))?;
        core.image().address(&link, symbol).ok()
    })
}

/// Shows the program's symbols to the loader, as if it had been linked with `-rdynamic`.
fn export_program() {
    static EXPORTED: Once = Once::new();
    if let Some(core) = running().filter(|_| !EXPORTED.is_completed()) {
        in_engine(|| {
            let link = core.link();
            // If this fails the look-up that follows fails too, which is how the program hears of it.
            EXPORTED.call_once(|| _ = settle::export(core, &link, link.symbols().symbols()));
        });
    }
}
