//! Starting and ending a program as the C library's start-up code does.

use std::convert::Infallible;
use std::ffi::{OsString, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::ptr::null_mut;
use std::sync::{Arc, OnceLock};

use super::settle;
use crate::jobs::Core;
use crate::link::{DSO_HANDLE, Link, Phase};
use crate::process::{self, ExitHook, call_program, in_engine, run_exit_hook};
use crate::{Error, Result};

unsafe extern "C" {
    static environ: *mut *mut c_char;
    static mut program_invocation_name: *mut c_char;
    static mut program_invocation_short_name: *mut c_char;
    fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
    fn __cxa_at_quick_exit(handler: extern "C" fn(), handle: *mut c_void) -> c_int;
    fn __cxa_finalize(handle: usize);
}

/// The program that owns this process.
pub(super) static PROGRAM: OnceLock<Arc<Core>> = OnceLock::new();

pub(super) fn running() -> Option<&'static Core> {
    PROGRAM.get().map(|core| &**core)
}

/// An `argv` that the program may change and keep, with its strings in a row as the kernel lays them out.
pub(super) struct Arguments(&'static [*mut c_char]);

impl Arguments {
    pub const NONE: Arguments = Arguments(&[null_mut()]);

    pub fn new(args: &[OsString]) -> Arguments {
        let strings = args.iter().flat_map(|arg| arg.as_bytes().iter().copied().chain([0]));
        let mut next = strings.collect::<Vec<u8>>().leak().as_mut_ptr().cast::<c_char>();
        let starts = args.iter().map(|arg| {
            next = next.wrapping_add(arg.len() + 1);
            next.wrapping_sub(arg.len() + 1)
        });
        Arguments(starts.chain([null_mut()]).collect::<Vec<_>>().leak())
    }

    /// Calls `function`, which takes some or all of the parameters of `main`, as the program.
    unsafe fn call(&self, function: usize) -> usize {
        // SAFETY: the caller's promise.
        unsafe { call_program([self.0.len() - 1, self.0.as_ptr() as usize, environ as usize], function) }
    }
}

/// Runs the program's constructors and `main`, and exits. Both may do anything.
pub(super) unsafe fn become_program(
    core: Arc<Core>,
    mut initialized: usize,
    main: usize,
    args: &[OsString],
    at_exit: ExitHook,
) -> Result<Infallible> {
    extern "C" fn exiting(_: c_int, _: *mut c_void) {
        run_exit_hook();
    }
    if !process::set_exit_hook(at_exit) {
        return Err(Error::Internal("this process already belongs to a program".into()));
    }
    PROGRAM.get_or_init(|| core.clone());
    let arguments = Arguments::new(args);
    process::watch_main_thread();
    // SAFETY: the handlers and the names live as long as the process, and the rest is the caller's promise.
    unsafe {
        if let Some(name) = args.first() {
            let folder = name.as_bytes().iter().rposition(|&byte| byte == b'/').map_or(0, |slash| slash + 1);
            (program_invocation_name, program_invocation_short_name) = (arguments.0[0], arguments.0[0].add(folder));
        }
        on_exit(exiting, null_mut());
        __cxa_at_quick_exit(run_exit_hook, null_mut());
        *libc::__errno_location() = 0;
        construct(&core, &mut initialized, &arguments)?;
        let status = arguments.call(main) as u32;
        call_program([status as usize, 0, 0], libc::exit as *const () as usize);
    }
    unreachable!("exit does not return")
}

/// Resolves ifuncs, and runs or registers the initializers after the first `initialized`. They may do anything.
pub(super) unsafe fn construct(core: &Core, initialized: &mut usize, arguments: &Arguments) -> Result<()> {
    let link = in_engine(|| core.link());
    // SAFETY: the caller's promise.
    unsafe { settle::resolve_ifuncs(core, &link) }?;
    let first = std::mem::replace(initialized, link.initializer_count());
    let destructors = in_engine(|| functions_of(core, &link, Phase::Exit, first))?;
    if !destructors.is_empty() {
        // An executable may keep its own registrations from the C library, so the library's function is looked up.
        let register = in_engine(|| core.image().libraries.find("__cxa_atexit")).expect("the C library has it");
        let handle = dso_handle(core).unwrap_or(0);
        for destructor in destructors {
            // SAFETY: these are the arguments of `__cxa_atexit`.
            unsafe { call_program([destructor, 0, handle], register) };
        }
    }
    for constructor in in_engine(|| functions_of(core, &link, Phase::Start, first))? {
        // SAFETY: the caller's promise.
        unsafe { arguments.call(constructor) };
    }
    Ok(())
}

fn functions_of(core: &Core, link: &Link, phase: Phase, first: usize) -> Result<Vec<usize>> {
    let mut functions = Vec::new();
    for initializer in link.initializers(phase, first) {
        let address = core.image().address(link, initializer.symbol)?;
        if initializer.is_array {
            let words = 0..link.symbols()[initializer.symbol].size as usize / size_of::<usize>();
            // SAFETY: the array has been given its contents, and has that size.
            functions.extend(words.map(|word| unsafe { (address as *const usize).add(word).read_unaligned() }));
        } else {
            functions.push(address);
        }
    }
    // The older kind of array may start with -1 and end with 0.
    functions.retain(|&function| function != 0 && function != usize::MAX);
    Ok(functions)
}

fn dso_handle(core: &Core) -> Option<usize> {
    in_engine(|| {
        let link = core.link();
        core.image().address(&link, link.symbols().lookup(DSO_HANDLE)?).ok()
    })
}

/// Runs the destructors and exit handlers of the engine's code now, as `dlclose` would.
pub(super) fn finalize(core: &Core) {
    if let Some(handle) = dso_handle(core) {
        // SAFETY: handlers exist only if the embedder has run the code, and so has vouched for it.
        unsafe { __cxa_finalize(handle) };
    }
}
