//! The few functions of the C library that the program calls through the engine.

use std::ffi::{c_char, c_int, c_void};
use std::sync::Once;

use super::settle;
use super::start::running;
use crate::process::{__tls_get_addr, TlsIndex, host, in_engine, run_exit_hook, with_grown_stack, with_private_heap};

/// The wrapper that stands for `name`.
pub(super) fn find(name: &str) -> Option<usize> {
    let wrapper = match name {
        "pthread_create" => pthread_create as *const (),
        "_exit" | "_Exit" => exit_at_once as *const (),
        "dlopen" => dlopen as *const (),
        "dlsym" => dlsym as *const (),
        _ => return None,
    };
    Some(wrapper as usize)
}

unsafe extern "C" fn pthread_create(
    thread: *mut libc::pthread_t,
    attributes: *const libc::pthread_attr_t,
    start: extern "C" fn(*mut c_void) -> *mut c_void,
    argument: *mut c_void,
) -> c_int {
    // SAFETY: the program has made the promises of the function that this stands for.
    unsafe {
        let grown = attributes.as_ref().map(with_grown_stack);
        libc::pthread_create(thread, grown.as_ref().map_or(attributes, |grown| grown), start, argument)
    }
}

extern "C" fn exit_at_once(status: c_int) -> ! {
    run_exit_hook();
    // SAFETY: the program asked for this.
    unsafe { libc::_exit(status) }
}

unsafe extern "C" fn dlopen(path: *const c_char, flags: c_int) -> *mut c_void {
    export_program();
    // SAFETY: the program has made the promises of the function that this stands for.
    let library = unsafe { libc::dlopen(path, flags) };
    if let Some(core) = running().filter(|_| !library.is_null()) {
        // A definition that cannot be placed leaves the library with its own.
        let _ = in_engine(|| settle::override_libraries(core, &core.link()));
    }
    library
}

/// The loader finds `RTLD_NEXT` from its caller's address, so this must be the caller, and not jump to it.
unsafe extern "C" fn dlsym(handle: *mut c_void, name: *const c_char) -> *mut c_void {
    export_program();
    // SAFETY: the program has made the promises of the function that this stands for.
    let address = std::hint::black_box(unsafe { libc::dlsym(handle, name) });
    // SAFETY: as above.
    let name = unsafe { std::ffi::CStr::from_ptr(name) }.to_str().ok().filter(|_| handle == libc::RTLD_DEFAULT);
    // A function has one address, whichever way the program finds it.
    let imported = name.and_then(|name| own_symbol(name).or_else(|| find(name)).or_else(|| host()?.routed(name)));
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

/// For a program with its own `malloc`, which may itself be waiting for the block that the loader allocates here.
pub(super) unsafe extern "C" fn tls_get_addr(index: *const TlsIndex) -> usize {
    // SAFETY: the program has made the promises of the function that this stands for.
    with_private_heap(true, || unsafe { __tls_get_addr(index) })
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
