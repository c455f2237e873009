//! The state that an engine shares with its monitor and with the threads that run its code.
//!
//! Each part has its own lock, held only briefly, so that a first call never waits for an optimising job. Locks are
//! taken only inside [`in_engine`](crate::process::in_engine), where no signal handler or `fork` can meet them held.

use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::time::Instant;

use indexmap::IndexMap;
use rustc_hash::FxHashSet;
use samovar_ir::{SecondaryMap, Symbol};
use samovar_opt::Facts;
use samovar_profile::TieringEvent;

use crate::cache::Memory;
use crate::image::Image;
use crate::monitor::{Monitor, Sampling};
use crate::tiers::{Baseline, Body, Foreground, Version};
use crate::{Event, Job, Link, Options, Result, Stats, Thresholds, lock};

pub(crate) struct Runtime {
    this: Weak<Runtime>,
    pub options: Options,
    pub started: Instant,
    /// Whether gdb was attached at the start.
    pub is_debugged: bool,
    /// Replaced as a whole when inputs are added, so that a job can keep the one it started with.
    pub link: Mutex<Arc<Link>>,
    image: Mutex<Image>,
    pub bodies: Mutex<SecondaryMap<Symbol, Body>>,
    /// Every function that counts, in order of first call.
    pub counting: Mutex<Vec<Arc<Baseline>>>,
    /// The latest version that each job made.
    pub versions: Mutex<IndexMap<Job, Arc<Version>>>,
    /// The symbols that libraries use in place of their own.
    pub overriding: Mutex<FxHashSet<Symbol>>,
    pub facts: Mutex<Option<Arc<Facts>>>,
    pub foreground: Mutex<Foreground>,
    pub monitor: Monitor,
    pub sampling: Sampling,
    pub memory: Mutex<Option<Memory>>,
    /// Kept only for a profile.
    pub events: Mutex<Vec<TieringEvent>>,
    pub stats: Mutex<Stats>,
}

impl Runtime {
    pub fn new(mut options: Options) -> Result<Arc<Runtime>> {
        options.pipeline.verify_each |= options.stress;
        if options.stress {
            options.pipeline.limits = samovar_opt::Limits::eager();
            options.deterministic.get_or_insert(Thresholds::STRESS);
        }
        let (started, image, foreground) = (Instant::now(), Image::new()?, Foreground::new(&options.cpu)?);
        let runtime = Arc::new_cyclic(|this| Runtime {
            this: this.clone(),
            started,
            is_debugged: crate::process::is_debugged(),
            link: Mutex::default(),
            image: Mutex::new(image),
            bodies: Mutex::default(),
            counting: Mutex::default(),
            versions: Mutex::default(),
            overriding: Mutex::default(),
            facts: Mutex::default(),
            foreground: Mutex::new(foreground),
            monitor: Monitor::default(),
            sampling: Sampling::default(),
            memory: Mutex::default(),
            events: Mutex::default(),
            stats: Mutex::default(),
            options,
        });
        runtime.image().set_runtime(Arc::as_ptr(&runtime) as usize);
        runtime.check_sampler()?;
        Ok(runtime)
    }

    pub fn shared(&self) -> Arc<Runtime> {
        self.this.upgrade().expect("the runtime is in use")
    }

    pub fn link(&self) -> Arc<Link> {
        lock(&self.link).clone()
    }

    pub fn image(&self) -> MutexGuard<'_, Image> {
        lock(&self.image)
    }

    /// Counts and announces something that began at `started`.
    pub fn record(&self, event: Event, started: Instant) {
        let event = Event { at: self.started.elapsed(), took: started.elapsed(), ..event };
        lock(&self.stats).add(&event);
        if self.options.keeps_profile {
            lock(&self.events).extend(event.for_profile());
        }
        self.options.listener.as_ref().inspect(|listener| listener(&event));
    }
}
