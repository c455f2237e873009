//! Optimising a function, or the rest of it from a loop on, and swapping the result in.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use samovar_ir::{Editor, Function, Quality, Symbol};
use samovar_opt::{Facts, Optimized, Pipeline, outline_unseen};

use super::bodies::View;
use super::version::{self, Version};
use super::{Baseline, Compiled, Compilers, Role};
use crate::image::REGIONS;
use crate::process::has_spare_core;
use crate::runtime::Runtime;
use crate::{Error, Event, EventKind, Job, Link, Result, Tier, lock};

/// The version with this many before it is not watched for changes of phase, and so is the last.
const LAST_GENERATION: u32 = 5;
/// Roughly what it costs to lift and scan a byte of bitcode.
const SCAN_TIME_PER_BYTE: Duration = Duration::from_nanos(100);
/// The whole program is scanned for facts once it has run for this many times as long as that will take.
const SCAN_PATIENCE: u32 = 30;
/// How many times as much inlined code must save when compiling it takes the program's own core.
const ONE_CORE_THRIFT: f64 = 75.0;

impl Runtime {
    /// Does `job`, and says whether it worked. If not, the program goes on in the code that it has.
    pub fn optimize(&self, job: Job, compilers: &mut Compilers) -> bool {
        self.run_job(job, compilers).is_ok()
    }

    /// Does `job`, and records how that went.
    pub(super) fn run_job(&self, job: Job, compilers: &mut Compilers) -> Result<()> {
        let (started, link) = (Instant::now(), self.link());
        let outcome =
            catch_unwind(AssertUnwindSafe(|| self.try_optimize(&link, job, compilers))).unwrap_or_else(|panic| {
                let message =
                    panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
                Err(Error::Internal(message.unwrap_or("a panic").into()))
            });
        outcome
            .map(|event| self.record(event, started))
            .inspect_err(|error| self.record_failure(job.symbol(), error, started))
    }

    pub fn record_failure(&self, symbol: Symbol, error: &Error, started: Instant) {
        self.record(Event::new(EventKind::Failed(error.to_string()), &self.link().symbols()[symbol].name), started);
    }

    fn try_optimize(&self, link: &Link, job: Job, compilers: &mut Compilers) -> Result<Event> {
        let (symbol, view) = (job.symbol(), View::new(self, link));
        let facts = self.facts(link, &view);
        let (started, baseline, previous) = (Instant::now(), self.planned(link, symbol)?, self.version(job));
        let generation = previous.map_or(0, |previous| previous.generation + 1);
        let body = view.profiled(symbol)?;
        let is_counted = baseline.is_some() && body.count(body.entry()).quality != Quality::Guessed;
        let is_watched = is_counted && generation < LAST_GENERATION;
        let (kind, func) = self.starting_point(link, job, &body, baseline.as_deref(), is_watched);
        let pipeline = self.pipeline();
        let Optimized { function, inlined } = match &self.options.observer {
            Some(observer) => pipeline.optimize(symbol, func, &view, &facts, &mut *lock(observer)),
            None => pipeline.optimize(symbol, func, &view, &facts, &mut ()),
        }?;
        let mut event = Event::new(kind, &link.symbols()[symbol].name);
        (event.passes_took, event.generation) = (started.elapsed(), generation);
        event.inlined = inlined.iter().map(|&callee| link.symbols()[callee].name.clone()).collect();

        let mut compiled = self.compile_version(link, job, Editor::new(function), is_watched, compilers, &mut event)?;
        compiled.inlined = inlined.iter().map(|callee| callee.as_u32()).collect();
        // A last version could not notice that a later run has other ways.
        if generation < LAST_GENERATION {
            self.memorize(|memory| memory.remember_code(symbol, job.into(), compiled.clone()));
        }
        let (size, table) = (compiled.size, self.new_version_table(baseline.as_deref())?);
        let code;
        (code, event.code_bytes) = self.link_compiled(link, symbol, job.into(), compiled, table.address())?;
        let version = Version { job, generation, size, inlined, table };
        self.swap_in(link, Arc::new(version), code, baseline.as_deref()).map(|()| event)
    }

    /// What the passes get for `job`: all of `body`, or the rest of it from a loop on.
    fn starting_point(
        &self,
        link: &Link,
        job: Job,
        body: &Function,
        baseline: Option<&Baseline>,
        is_watched: bool,
    ) -> (EventKind, Function) {
        match (job, baseline) {
            (Job::EnterLoop(_, index), Some(baseline)) => {
                let entries = &baseline.plan().entries;
                let exits = version::exits(link, is_watched && entries.may_change_course(body, index));
                (EventKind::LoopEntry, entries.continuation(body, index, exits))
            }
            _ if self.image().target(job.symbol()).is_some() => (EventKind::Recompiled, body.clone()),
            _ => (EventKind::Optimized, body.clone()),
        }
    }

    /// The embedder's pipeline, fitted to this machine.
    fn pipeline(&self) -> Pipeline {
        let mut pipeline = self.options.pipeline.clone();
        pipeline.limits.vector_bits = self.options.cpu.vector_bits();
        if self.options.deterministic.is_none() && !has_spare_core() {
            pipeline.limits.inline_least_saving *= ONE_CORE_THRIFT;
        }
        pipeline
    }

    /// Generates the code of an optimised `func`. If it `is_watched`, its cold paths will show when they become hot.
    fn compile_version(
        &self,
        link: &Link,
        job: Job,
        mut func: Editor,
        is_watched: bool,
        compilers: &mut Compilers,
        event: &mut Event,
    ) -> Result<Compiled> {
        version::lower_exits(link, &mut func);
        let mut regions = Vec::new();
        // Without the counting, nothing would notice that the slow regions have become hot.
        if is_watched && !self.options.only_samples() {
            version::count_cold_work(link, &mut func);
            let table = link.symbols().lookup(REGIONS).expect("every link declares the regions");
            regions = outline_unseen(&mut func, table, &self.options.pipeline.limits);
        }
        let mut compiled = Compiled { regions: regions.len(), ..Compiled::default() };
        let (object, map) = self.generate_for(link, job.symbol(), job.into(), vec![func], compilers, event)?;
        (compiled.object, compiled.size) = (object, event.instructions);
        if is_watched || self.options.only_samples() {
            compiled.map = map;
        }
        if !regions.is_empty() {
            let regions = regions.into_iter().map(Editor::new).collect();
            compiled.unseen = self.generate_for(link, job.symbol(), Role::Unseen, regions, compilers, event)?.0;
        }
        Ok(compiled)
    }

    /// Makes `code` the one that calls or running frames go to.
    pub(super) fn swap_in(
        &self,
        link: &Link,
        version: Arc<Version>,
        code: usize,
        baseline: Option<&Baseline>,
    ) -> Result<()> {
        match (version.job, baseline) {
            (Job::EnterLoop(_, index), Some(baseline)) => baseline.open_loop_entry(index, code),
            (job, _) => self.image().redirect(link, job.symbol(), code)?,
        }
        lock(&self.versions).insert(version.job, version).inspect(|previous| previous.set_successor(code));
        Ok(())
    }

    /// The latest version that `job` made.
    pub fn version(&self, job: Job) -> Option<Arc<Version>> {
        lock(&self.versions).get(&job).cloned()
    }

    /// Facts need every body lifted, so a large program goes without them until it has run for a while.
    fn facts(&self, link: &Link, view: &View) -> Arc<Facts> {
        if let Some(facts) = &*lock(&self.facts) {
            return facts.clone();
        }
        let scan_time = SCAN_TIME_PER_BYTE.saturating_mul(link.unit_bytes().try_into().unwrap_or(u32::MAX));
        let is_timed = self.options.tier == Tier::Adaptive && self.options.deterministic.is_none();
        if is_timed && scan_time > Duration::from_millis(2).max(self.started.elapsed() / SCAN_PATIENCE) {
            return Arc::default();
        }
        let facts = Arc::new(self.options.pipeline.learn_facts(view));
        *lock(&self.facts) = Some(facts.clone());
        facts
    }
}
