//! Carrying out what the policy decides: reading a body, compiling it, loading the code, and moving the function on.
//!
//! Jobs are plain functions of the [`Core`], and run on whichever thread asks for them.
//!
//! # Locks
//!
//! Locks are taken only inside [`in_engine`], where no signal handler or `fork` can meet them held, and in this order:
//!
//! 1. the foreground
//! 2. one of: the sampler, the functions that have not been taken over
//! 3. the functions
//! 4. the image
//! 5. one of: the program, the store, the overhead, the journal, a function's values
//!
//! Only the first is held while code is compiled, so a first call never waits for the monitor's job.

pub(crate) mod bodies;
pub(crate) mod counting;
pub(crate) mod first_call;
pub(crate) mod hints;
mod load;
pub(crate) mod optimize;
pub(crate) mod profiles;
pub(crate) mod recall;
mod sealing;
mod view;
pub(crate) mod warm;

use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::time::Duration;

use samovar_ir::{Editor, Symbol};
use samovar_opt::Facts;
use samovar_profile::Labels;
use sealing::{LockedImage, SealsAtEnd};

use crate::cache::Store;
use crate::compile::{Context, FirstTier, Role};
use crate::functions::{Functions, Transition};
use crate::image::{Image, Resident};
use crate::journal::Journal;
use crate::link::Link;
use crate::options::Options;
use crate::process::{Clock, Stack, in_engine, is_debugged};
use crate::{Result, lock};

/// The rooms of one engine, each behind its own lock.
pub(crate) struct Core {
    pub options: Options,
    pub journal: Journal,
    pub hints: hints::Hints,
    /// Whether gdb was attached at the start.
    is_debugged: bool,
    /// What the program's threads take turns to compile with.
    foreground: Mutex<(Stack, FirstTier)>,
    functions: Mutex<Functions>,
    image: Mutex<Image>,
    program: Mutex<Program>,
    store: Mutex<Option<Store>>,
    warmth: warm::Warmth,
    overhead: Mutex<Overhead>,
}

/// The processor time that is the engine's.
#[derive(Clone, Copy)]
struct Overhead {
    /// With what the process took before there was an engine.
    foreground: Duration,
    monitor: Option<Clock>,
}

/// Replaced as a whole when inputs are added, so that a job can keep the one that it started with.
#[derive(Clone, Default)]
struct Program {
    link: Arc<Link>,
    facts: Arc<OnceLock<Facts>>,
    /// The executable whose link is to take the place of the empty one, when that is first needed.
    unread: Option<&'static Resident>,
}

impl Core {
    pub fn new(options: Options, image: Image) -> Result<Core> {
        image.seal();
        Ok(Core {
            journal: Journal::new(options.listener.clone(), options.keeps_profile),
            hints: Default::default(),
            is_debugged: is_debugged(),
            foreground: Mutex::new((Stack::new()?, FirstTier::default())),
            functions: Mutex::default(),
            program: Mutex::new(Program { unread: image.resident, ..Program::default() }),
            image: Mutex::new(image),
            warmth: Default::default(),
            overhead: Mutex::new(Overhead { foreground: Clock::PROCESS.read(), monitor: None }),
            store: Mutex::default(),
            options,
        })
    }

    pub fn link(&self) -> Arc<Link> {
        self.program().link
    }

    fn program(&self) -> Program {
        let mut program = lock(&self.program);
        if let Some(resident) = program.unread.take() {
            program.link = Arc::new(resident.link().unwrap_or_else(|error| (self.options.on_fatal)(&error)));
        }
        program.clone()
    }

    /// The size of the bitcode that has been opened.
    pub fn opened_bitcode_bytes(&self) -> usize {
        lock(&self.program).link.unit_bytes()
    }

    /// Notes that the calling thread is the monitor, whose time is not the program's.
    pub fn note_monitor(&self) {
        lock(&self.overhead).monitor = Some(Clock::of_this_thread());
    }

    /// The processor time that the program itself has taken.
    fn own_time(&self) -> Duration {
        let Overhead { foreground, monitor } = *lock(&self.overhead);
        Clock::PROCESS.read().saturating_sub(foreground + monitor.map_or(Duration::ZERO, Clock::read))
    }

    /// Makes `link` the program, and gives the one before.
    pub fn replace_link(&self, link: Arc<Link>) -> Arc<Link> {
        std::mem::replace(&mut *lock(&self.program), Program { link, ..Program::default() }).link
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
            let started = Clock::READER.read();
            let result = stack.run(|| {
                warm::wake(self);
                work(first_tier)
            });
            lock(&self.overhead).foreground += Clock::READER.read().saturating_sub(started);
            result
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
