//! Becoming the engine of the executable that this process was started from.

use samovar_ir::Symbol;

use super::{Engine, settle, start};
use crate::Result;
use crate::image::{Resident, Slab};
use crate::jobs::{recall, warm};
use crate::options::Options;
use crate::process::{self, Ending, hooks, in_engine};

impl Engine {
    /// Makes an engine that gives the functions of `program` their code, for the rest of the process's life.
    ///
    /// `at_exit` is called when the program ends normally, after its own handlers.
    ///
    /// # Safety
    ///
    /// Only the executable's boot code may lead here. This runs the resolvers of its ifuncs, which can do anything.
    pub unsafe fn attach(
        program: Resident,
        options: Options,
        at_exit: impl Fn(&Engine, Ending) + Send + Sync + 'static,
    ) -> Result<()> {
        let (header, program) = (program.header(), &*Box::leak(Box::new(program)));
        let native_index =
            (header.native_unwind_index != 0).then(|| header.region.wrapping_add_signed(header.native_unwind_index));
        // SAFETY: the executable has set the region aside, and its linker has written the index.
        let slab = unsafe { Slab::in_executable(header.region, native_index) }?;
        let engine =
            &*Box::leak(Box::new(Engine::with_slab(Options { sealed: true, ..options }, slab, Some(program))?));
        let core = &engine.core;
        in_engine(|| {
            recall::open(core, program.digest());
            core.image().take_first_calls()
        })?;
        start::PROGRAM.get_or_init(|| core.clone());
        process::become_guest(Box::new(move |ending| {
            in_engine(|| recall::save(core));
            at_exit(engine, ending);
        }));
        program.finish_boot(hooks::wrapper)?;
        warm::start(core, || {
            // The loader allocates for a new thread, and must be done with that before the program's allocator takes over.
            engine.monitor.start();
            let mut stood_in_for = program.manifest.stood_in_for.iter().copied().map(Symbol::from_u32);
            in_engine(|| stood_in_for.try_for_each(|symbol| core.image().withdraw_resident(symbol)))
        })?;
        if program.manifest.has_ifuncs {
            // SAFETY: the caller's promise.
            unsafe { settle::resolve_ifuncs(core, &in_engine(|| core.link())) }
        } else {
            Ok(())
        }
    }
}
