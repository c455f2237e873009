//! The engine as its users see it.

use std::convert::Infallible;
use std::ffi::OsString;
use std::hash::BuildHasher;
use std::sync::{Arc, Mutex};

use rustc_hash::FxBuildHasher;
use samovar_ir::{Linkage, Symbol};
use samovar_profile::ProfileFile;

use crate::process::{self, in_engine};
use crate::runtime::Runtime;
use crate::{Error, Link, Options, Result, Stats, lock, settle};

/// Runs IR in this process, and optimises it while it runs. It can be shared between threads.
///
/// Dropping it runs the program's destructors and frees its code, so none of that may still be running.
pub struct Engine {
    runtime: Arc<Runtime>,
    /// Held while inputs are added or constructors run. Counts the initializers that have run.
    initialized: Mutex<usize>,
}

impl Engine {
    /// An engine with no inputs yet.
    pub fn new(options: Options) -> Result<Engine> {
        let runtime = in_engine(|| Runtime::new(options).inspect(process::follow_forks))?;
        Ok(Engine { runtime, initialized: Mutex::new(0) })
    }

    /// Adds inputs. If `add` fails, the engine stays as it was.
    pub fn link(&self, add: impl FnOnce(&mut Link) -> Result<()>) -> Result<()> {
        let _turn = lock(&self.initialized);
        let mut link = Link::clone(&in_engine(|| self.runtime.link()));
        add(&mut link)?;
        settle::settle(&self.runtime, link)
    }

    /// The address of a function or variable, which stays the same for the life of the engine.
    pub fn address(&self, name: &str) -> Result<usize> {
        in_engine(|| {
            let link = self.runtime.link();
            let symbol = defined(&link, name).ok_or_else(|| Error::Undefined { name: name.into(), user: None })?;
            self.runtime.image().address(&link, symbol)
        })
    }

    /// Runs the constructors of the inputs that were added since the last time, and registers their destructors.
    ///
    /// # Safety
    ///
    /// This runs the inputs' code, which can do anything.
    pub unsafe fn run_constructors(&self) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { process::construct(&self.runtime, &mut lock(&self.initialized), &process::Arguments::new(&[])) }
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
                Error::NoEntry { name: entry.into(), inputs: in_engine(|| self.runtime.link().input_names()) }
            }
            other => other,
        })?;
        in_engine(|| self.runtime.memorize(|memory| memory.variant = FxBuildHasher.hash_one(args.get(1..))));
        let at_exit = move |engine: &Engine| {
            in_engine(|| engine.runtime.save_cache());
            at_exit(engine);
        };
        let (runtime, initialized) = (self.runtime.clone(), *lock(&self.initialized));
        // SAFETY: the caller's promise.
        unsafe { process::become_program(runtime, initialized, main, args, Box::new(move || at_exit(&self))) }
    }

    /// What has been counted so far, in a form that can be written to a file.
    pub fn profile(&self) -> Result<ProfileFile> {
        in_engine(|| self.runtime.export_profile())
    }

    /// What the engine has done so far.
    pub fn stats(&self) -> Stats {
        in_engine(|| {
            let loop_entries = lock(&self.runtime.counting).iter().map(|baseline| baseline.loop_entries_taken()).sum();
            Stats { loop_entries, ..lock(&self.runtime.stats).clone() }
        })
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        process::finalize(&self.runtime);
        self.runtime.monitor.stop();
        in_engine(|| self.runtime.save_cache());
    }
}

fn defined(link: &Link, name: &str) -> Option<Symbol> {
    let is_visible = |&symbol: &Symbol| !link.is_import(symbol) && link.symbols()[symbol].linkage != Linkage::Internal;
    link.symbols().lookup(name).filter(is_visible)
}
