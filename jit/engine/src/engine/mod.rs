//! The engine as its users see it.

mod attach;
mod backtraces;
mod requests;
mod settle;
mod start;
mod typed;
mod wrappers;

use std::alloc::Layout;
use std::convert::Infallible;
use std::ffi::OsString;
use std::sync::{Arc, Mutex, OnceLock, Weak};

use samovar_ir::{
    Align, Data, Declaration, Definition, Intern, Linkage, Module, Signature, Symbol, SymbolFlags, SymbolKind,
};
use samovar_profile::ProfileFile;
pub use typed::{FunctionPointer, Scalar};

use crate::image::{Image, Resident, Slab};
use crate::jobs::first_call::first_call;
use crate::jobs::{Core, profiles, recall};
use crate::journal::Stats;
use crate::link::{Link, Origin, check_signature};
use crate::monitor::Monitor;
use crate::options::Options;
use crate::policy::Thresholds;
use crate::process::{self, in_engine};
use crate::{Error, Result, lock};

/// Runs IR in this process, and optimises it while it runs. It can be shared between threads.
///
/// Dropping it runs the program's destructors and frees its code, so none of that may still be running.
pub struct Engine {
    core: Arc<Core>,
    monitor: Arc<Monitor>,
    /// Held while inputs are added or constructors run. Counts the initializers that have run.
    initialized: Mutex<usize>,
}

impl Engine {
    /// An engine with no inputs yet.
    pub fn new(options: Options) -> Result<Engine> {
        Engine::with_slab(options, Slab::new()?, None)
    }

    fn with_slab(mut options: Options, slab: Slab, resident: Option<&'static Resident>) -> Result<Engine> {
        if options.stress {
            (options.pipeline.verify_each, options.pipeline.limits) = (true, samovar_opt::Limits::eager());
            options.deterministic.get_or_insert(Thresholds::STRESS);
        }
        process::guard_exit();
        // Stubs lead to the monitor, which owns them by way of the core.
        let owner = Arc::new(OnceLock::<Weak<Monitor>>::new());
        let seen_from_stubs = owner.clone();
        let on_first_call = move |symbol, caller| {
            let monitor = seen_from_stubs.get().and_then(Weak::upgrade).expect("code runs only while its engine lives");
            monitor.start();
            first_call(&monitor.core, symbol, caller)
        };
        in_engine(|| {
            let core =
                Arc::new(Core::new(options, Image::new(slab, resident, wrappers::find, Box::new(on_first_call))?)?);
            let monitor = Arc::new(Monitor::new(core.clone())?);
            process::follow_forks(owner.get_or_init(|| Arc::downgrade(&monitor)).clone());
            Ok(Engine { core, monitor, initialized: Mutex::new(0) })
        })
    }

    /// Adds inputs. If that fails, the engine stays as it was.
    pub fn link(&self, add: impl FnOnce(&mut Link) -> Result<()>) -> Result<()> {
        self.change(|mut link| {
            add(&mut link)?;
            settle::settle(&self.core, link)
        })
    }

    /// As [`link`](Self::link), and the inputs' functions in `names` can later be replaced or removed.
    ///
    /// Such a function is never inlined, and its callers assume nothing about its body.
    pub fn link_replaceable(&self, names: &[&str], add: impl FnOnce(&mut Link) -> Result<()>) -> Result<()> {
        self.check_unsealed()?;
        self.link(|link| link.add_replaceable(names, add))
    }

    /// Adds inputs that define the replaceable function `name` anew, with the same type.
    ///
    /// Its address stays, and every call from now on runs the new body. Running frames finish in the old one.
    pub fn replace(&self, name: &str, add: impl FnOnce(&mut Link) -> Result<()>) -> Result<()> {
        self.change(|mut link| {
            let (function, old) = (link.replaceable(name)?, link.body_of(name)?);
            let new = link.add_replacement(function, add)?;
            let [old_type, new_type] = [old, new].map(|body| self.signature(&link, body));
            let (old_type, new_type) = (old_type?, new_type?);
            // Callers may have been checked against either.
            check_signature(name, &old_type, &new_type).and(check_signature(name, &new_type, &old_type))?;
            settle::settle(&self.core, link)?;
            // Only now is all in place that the new body may need.
            let mut link = Link::clone(&self.current());
            link.set_body(function, new);
            settle::publish(&self.core, Arc::new(link))
        })
    }

    /// Removes the replaceable function `name`, and frees the name.
    ///
    /// Running frames finish. A later call, from old code or through the old address, goes to [`Options::on_fatal`].
    pub fn remove_function(&self, name: &str) -> Result<()> {
        self.change(|mut link| {
            link.remove(link.replaceable(name)?);
            settle::publish(&self.core, Arc::new(link))
        })
    }

    /// Defines a variable that starts as zeroes, and gives its address.
    pub fn create_global(&self, name: &str, layout: Layout) -> Result<*mut u8> {
        let (size, align) = (layout.size() as u64, Align::new(layout.align() as u64));
        let mut module = Module::default();
        let variable = Declaration { size, align, ..Declaration::new(name, SymbolKind::Variable, Linkage::Strong) };
        let symbol = module.declare_unique(variable);
        module.define(symbol, Definition::Variable(Data::default()));
        self.link(|link| link.add_module("the host", module))?;
        self.global(name).inspect_err(|_| _ = self.remove_global(name))
    }

    /// Frees the name of a variable. Its memory stays valid, for the inputs and pointers that already refer to it.
    pub fn remove_global(&self, name: &str) -> Result<()> {
        self.check_unsealed()?;
        self.change(|mut link| {
            link.retire(variable(&link, name)?);
            settle::publish(&self.core, Arc::new(link))
        })
    }

    /// The function `name` as an `F`, if that fits its signature. Nothing is compiled until it is called.
    ///
    /// The pointer always runs the best code there is. It must not be called once the engine has been dropped.
    pub fn function<F: FunctionPointer>(&self, name: &str) -> Result<F> {
        let link = self.current();
        check_signature(name, &F::signature(), &*self.signature(&link, link.body_of(name)?)?)?;
        let address = self.address_in(&link, link.visible(name)?)?;
        // SAFETY: a function that is defined has a stub.
        Ok(unsafe { F::at(address) })
    }

    /// The address of the variable `name`, if it is large and aligned enough for a `T`.
    pub fn global<T>(&self, name: &str) -> Result<*mut T> {
        let link = self.current();
        let symbol = variable(&link, name)?;
        let Declaration { size, align, .. } = link.symbols()[link.unaliased(symbol)];
        let (expected, found) = ([size_of::<T>(), align_of::<T>()].map(|it| it as u64), [size, align.bytes()]);
        // The host does not say how large its variables are.
        if !matches!(link.origin(symbol), Origin::Host(_)) && (expected[0] > found[0] || expected[1] > found[1]) {
            let [expected, found] = [expected, found].map(|[size, align]| format!("{size} bytes aligned to {align}"));
            return Err(Error::TypeMismatch { name: name.into(), expected, found });
        }
        Ok(self.address_in(&link, symbol)? as *mut T)
    }

    /// The address of a function or variable of any type, which stays the same for the life of the engine.
    pub fn address(&self, name: &str) -> Result<usize> {
        let link = self.current();
        self.address_in(&link, link.visible(name)?)
    }

    /// Compiles the function `name` and all that it can reach, so that no call has to wait.
    ///
    /// What would be fatal at a first call, such as an undefined callee, is an error here.
    pub fn compile(&self, name: &str) -> Result<()> {
        let link = self.current();
        self.monitor.start();
        requests::compile_reachable(&self.core, &link, link.body_of(name)?)
    }

    /// Optimises the function `name` now, with the counts so far. Later calls run the new code.
    pub fn recompile(&self, name: &str) -> Result<()> {
        let link = self.current();
        self.monitor.start();
        requests::recompile(&self.core, &link, link.body_of(name)?)
    }

    /// Runs the constructors of the inputs that were added since the last time, and registers their destructors.
    ///
    /// # Safety
    ///
    /// This runs the inputs' code, which can do anything.
    pub unsafe fn run_constructors(&self) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { start::construct(&self.core, &mut lock(&self.initialized), &start::Arguments::NONE) }
    }

    /// Makes this process the program's: runs its constructors, calls `entry` as `main`, and exits with the result.
    ///
    /// `args` starts with the program's name. `at_exit` is called when the program exits normally, after its own
    /// handlers. Only a failure to start returns.
    ///
    /// # Safety
    ///
    /// This runs the inputs' code, which can do anything.
    pub unsafe fn run_main(
        self,
        entry: &str,
        args: &[OsString],
        at_exit: impl Fn(&Engine) + Send + Sync + 'static,
    ) -> Result<Infallible> {
        let main = self.address(entry).map_err(|error| match error {
            Error::Undefined { user: None, .. } => {
                Error::NoEntry { name: entry.into(), inputs: self.current().input_names() }
            }
            other => other,
        })?;
        let at_exit = move |engine: &Engine| {
            in_engine(|| recall::save(&engine.core));
            at_exit(engine);
        };
        let (core, initialized) = (self.core.clone(), *lock(&self.initialized));
        // SAFETY: the caller's promise.
        unsafe { start::become_program(core, initialized, main, args, Box::new(move |_| at_exit(&self))) }
    }

    /// What has been counted so far, in a form that can be written to a file.
    ///
    /// Without [`Options::keeps_profile`], that is only what each function did before it was optimised.
    pub fn profile(&self) -> Result<ProfileFile> {
        in_engine(|| {
            self.monitor.collect_samples();
            profiles::export(&self.core)
        })
    }

    /// What the engine has done so far.
    pub fn stats(&self) -> Stats {
        in_engine(|| {
            let loop_entries = self.core.functions().all_counters().iter().map(|it| it.loop_entries_taken()).sum();
            let opened_bitcode_bytes = self.core.opened_bitcode_bytes() as u64;
            Stats { loop_entries, opened_bitcode_bytes, ..self.core.journal.with_stats(|stats| stats.clone()) }
        })
    }

    fn current(&self) -> Arc<Link> {
        in_engine(|| self.core.link())
    }

    /// Runs `work` on a copy of the link, while no other thread changes that.
    fn change(&self, work: impl FnOnce(Link) -> Result<()>) -> Result<()> {
        let _turn = lock(&self.initialized);
        let mut link = Link::clone(&self.current());
        link.reads_whole_files = !self.core.options.sealed;
        work(link)
    }

    /// A sealed engine's optimiser and cache take the program to be complete.
    fn check_unsealed(&self) -> Result<()> {
        if self.core.options.sealed { Err(Error::Sealed) } else { Ok(()) }
    }

    /// The body is not kept, as `link` may yet be refused and its handles be given to others.
    fn signature(&self, link: &Link, body: Symbol) -> Result<Intern<Signature>> {
        self.core.in_foreground(|_| {
            let known = self.core.functions().canonical(body);
            known.map_or_else(|| link.function(body).map(|func| func.signature), |func| Ok(func.signature))
        })
    }

    fn address_in(&self, link: &Link, symbol: Symbol) -> Result<usize> {
        let declaration = &link.symbols()[symbol];
        if declaration.flags.contains(SymbolFlags::THREAD_LOCAL) {
            return Err(Error::not_a(&declaration.name, "at an address that all threads share"));
        }
        in_engine(|| self.core.image().address(link, symbol))
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        start::finalize(&self.core);
        self.monitor.stop();
        in_engine(|| recall::save(&self.core));
    }
}

fn variable(link: &Link, name: &str) -> Result<Symbol> {
    let symbol = link.visible(name)?;
    let is_variable = link.symbols()[link.unaliased(symbol)].kind == SymbolKind::Variable;
    is_variable.then_some(symbol).ok_or_else(|| Error::not_a(name, "a variable"))
}
