//! Carrying out what the policy decides: reading a body, compiling it, loading the code, and moving the function on.
//!
//! Jobs are plain functions of the [`Core`], and run on whichever thread asks for them.
//!
//! # Locks
//!
//! Locks are taken only inside [`in_engine`], where no signal handler or `fork` can meet them held, and in this order:
//!
//! 1. the foreground
//! 2. the sampler
//! 3. the functions
//! 4. the image
//! 5. one of: the program, the store, the journal, a function's values
//!
//! Only the first is held while code is compiled, so a first call never waits for the monitor's job.

pub(crate) mod bodies;
pub(crate) mod counting;
pub(crate) mod first_call;
mod load;
pub(crate) mod optimize;
pub(crate) mod profiles;
pub(crate) mod recall;
mod view;

use std::cell::Cell;
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use samovar_ir::{Editor, Symbol};
use samovar_opt::Facts;
use samovar_profile::Labels;

use crate::cache::Store;
use crate::compile::{Context, FirstTier, Role};
use crate::functions::{Functions, Transition};
use crate::image::Image;
use crate::journal::Journal;
use crate::link::Link;
use crate::options::Options;
use crate::process::{Stack, in_engine, is_debugged};
use crate::{Result, lock};

/// The rooms of one engine, each behind its own lock.
pub(crate) struct Core {
    pub options: Options,
    pub journal: Journal,
    /// Whether gdb was attached at the start.
    is_debugged: bool,
    /// What the program's threads take turns to compile with.
    foreground: Mutex<(Stack, FirstTier)>,
    functions: Mutex<Functions>,
    image: Mutex<Image>,
    program: Mutex<Program>,
    store: Mutex<Option<Store>>,
}

/// Replaced as a whole when inputs are added, so that a job can keep the one that it started with.
#[derive(Clone, Default)]
struct Program {
    link: Arc<Link>,
    facts: Arc<OnceLock<Facts>>,
}

thread_local! {
    static SEALS_AT_END: Cell<bool> = const { Cell::new(false) };
}

/// The image, whose code is sealed when the lock is released.
pub(crate) struct LockedImage<'a>(MutexGuard<'a, Image>);

impl Deref for LockedImage<'_> {
    type Target = Image;

    fn deref(&self) -> &Image {
        &self.0
    }
}

impl DerefMut for LockedImage<'_> {
    fn deref_mut(&mut self) -> &mut Image {
        &mut self.0
    }
}

impl Drop for LockedImage<'_> {
    fn drop(&mut self) {
        if !SEALS_AT_END.get() {
            self.0.seal();
        }
    }
}

/// Puts off this thread's sealing until it is dropped, so that the steps of a first call share their system calls.
struct SealsAtEnd<'a>(&'a Core);

impl SealsAtEnd<'_> {
    fn new(core: &Core) -> SealsAtEnd<'_> {
        SEALS_AT_END.set(true);
        SealsAtEnd(core)
    }
}

impl Drop for SealsAtEnd<'_> {
    fn drop(&mut self) {
        SEALS_AT_END.set(false);
        drop(self.0.image());
    }
}

impl Core {
    pub fn new(options: Options, image: Image) -> Result<Core> {
        image.seal();
        Ok(Core {
            journal: Journal::new(options.listener.clone(), options.keeps_profile),
            is_debugged: is_debugged(),
            foreground: Mutex::new((Stack::new()?, FirstTier::default())),
            functions: Mutex::default(),
            image: Mutex::new(image),
            program: Mutex::default(),
            store: Mutex::default(),
            options,
        })
    }

    pub fn link(&self) -> Arc<Link> {
        lock(&self.program).link.clone()
    }

    /// Makes `link` the program, and gives the one before.
    pub fn replace_link(&self, link: Arc<Link>) -> Arc<Link> {
        std::mem::replace(&mut *lock(&self.program), Program { link, facts: Arc::default() }).link
    }

    pub fn functions(&self) -> MutexGuard<'_, Functions> {
        lock(&self.functions)
    }

    pub fn image(&self) -> LockedImage<'_> {
        LockedImage(lock(&self.image))
    }

    /// Moves `symbol` to its next state.
    pub fn apply(&self, link: &Link, symbol: Symbol, transition: Transition) -> Result<()> {
        let mut functions = self.functions();
        functions.apply(symbol, transition, &mut self.image(), link)
    }

    /// Runs `work` on a thread of the program, but inside the engine and off the program's stack.
    pub fn in_foreground<T>(&self, work: impl FnOnce(&mut FirstTier) -> T) -> T {
        in_engine(|| {
            let (stack, first_tier) = &mut *lock(&self.foreground);
            let _sealing = SealsAtEnd::new(self);
            stack.run(|| work(first_tier))
        })
    }

    /// Runs `compile` with what it needs to know.
    fn with_context<T>(&self, link: &Link, compile: impl FnOnce(&Context) -> T) -> T {
        let label = |func: &mut Editor, role: Role| {
            let is_sampled = self.options.only_samples() || role.is_optimized() && self.options.uses_samples();
            (is_sampled && !matches!(role, Role::Unseen(_))).then(|| Labels::assign(func, &self.functions().homes))
        };
        let thread_local = |variable, offset| self.image().thread_local(link, variable, offset);
        let (cpu, is_debugged) = (&self.options.cpu, self.is_debugged);
        compile(&Context { link, cpu, is_debugged, thread_local: &thread_local, label: &label })
    }
}
