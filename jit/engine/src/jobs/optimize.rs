//! Optimising a function, or the rest of it from a loop on.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Instant;

use samovar_ir::{Function, Quality, Symbol};
use samovar_opt::{Facts, Optimized};

use super::load::{self, Lineage};
use super::view::View;
use super::{Core, Program, bodies, hints, recall};
use crate::cache::{Prospect, Stored};
use crate::compile::{self, Job};
use crate::functions::State;
use crate::journal::{Event, EventKind};
use crate::policy::versions;
use crate::process::{give_way, has_spare_core};
use crate::{Error, Result, lock};

/// Why a job is done.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// To run the result.
    Run,
    /// To see whether this run's values give better code than the general version that is running.
    Specialize,
    /// To give the cache a general twin of the specialised version that is running.
    Cache,
}

/// Does `job`, and records how that went. After a failure the program goes on in the code that it has.
pub(crate) fn optimize(core: &Core, job: Job, purpose: Purpose) -> Result<()> {
    let (started, program) = (Instant::now(), core.program());
    let outcome = catch_unwind(AssertUnwindSafe(|| attempt(core, &program, job, purpose))).unwrap_or_else(|panic| {
        let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(Error::Internal(message.unwrap_or("a panic").into()))
    });
    let event = outcome.inspect_err(|error| record_failure(core, job.symbol(), error, started))?;
    event.into_iter().for_each(|event| core.journal.record(event, started));
    Ok(())
}

pub(crate) fn record_failure(core: &Core, symbol: Symbol, error: &Error, started: Instant) {
    if !matches!(error, Error::Exiting) {
        let event = Event::new(EventKind::Failed(error.to_string()), &core.link().symbols()[symbol].name);
        core.journal.record(event, started);
    }
}

/// Gives an event if new code was swapped in.
fn attempt(core: &Core, program: &Program, job: Job, purpose: Purpose) -> Result<Option<Event>> {
    let (link, symbol, options) = (&*program.link, job.symbol(), &core.options);
    let (counters, previous) = (bodies::planned(core, link, symbol)?, core.functions().version(job));
    // General code that the cache lacks comes first: this run may be too short for both.
    let owed = recall::owed_general(core, job).filter(|_| purpose == Purpose::Cache || previous.is_none());
    let generation = previous.map_or(0, |previous| previous.generation + u32::from(purpose == Purpose::Run));

    let view = View::new(core, link, owed.is_none() && purpose != Purpose::Cache);
    let facts = facts(core, program, &view);
    let (started, body) = (Instant::now(), view.profiled(symbol)?);
    let is_watched = body.count(body.entry()).quality != Quality::Guessed && versions::may_be_followed(generation);
    let (kind, func) = match job {
        Job::EnterLoop(_, index) => {
            let may_change =
                owed.is_some_and(|it| it.has_successor) || counters.plan().entries.may_change_course(&body, index);
            (EventKind::LoopEntry, compile::continuation(link, &body, counters.plan(), index, is_watched && may_change))
        }
        _ if core.functions().state(symbol) == State::Unseen => (EventKind::Optimized, Function::clone(&body)),
        _ => (EventKind::Recompiled, Function::clone(&body)),
    };
    let optimized = run_passes(core, symbol, func, &view, facts.unwrap_or(&Facts::default()))?;
    let is_specialized = optimized.is_specialized;
    // After a change of phase, the general code in the cache is for the wrong one.
    let twin =
        || recall::general(core, symbol, job.into()).filter(|_| purpose == Purpose::Specialize || generation == 0);
    if purpose == Purpose::Specialize && !is_specialized {
        recall::keep(core, &counters, job.into(), Stored { general: twin(), prospect: None });
        return Ok(None);
    }
    let lacked_values = optimized.inlined.iter().chain([&symbol]).any(|&function| view.lacked_values(function));
    let inlined = optimized.inlined.iter().map(|&callee| link.symbols()[callee].name.clone()).collect();
    let passes_took = started.elapsed();

    // Without counting, nothing would notice that outlined regions have become hot.
    let watched = (is_watched && !options.only_samples()).then_some(&options.pipeline.limits);
    let (mut compiled, has_successor) =
        core.with_context(link, |cx| compile::optimized_code(cx, job, optimized, watched))?;
    let codegen_took = started.elapsed() - passes_took;
    if !is_watched && !options.only_samples() {
        compiled.code.map = Default::default();
    }

    let (compiled, can_be_left) = (Arc::new(compiled), has_successor || matches!(job, Job::Recompile(_)));
    let may_gain = is_specialized || owed.is_some() || lacked_values && can_be_left;
    // A last version could not notice that a later run has other ways.
    if versions::may_be_followed(generation) {
        let prospect = may_gain.then_some(Prospect { size: compiled.size, has_successor });
        let general = if is_specialized { twin() } else { Some(compiled.clone()) };
        recall::keep(core, &counters, job.into(), Stored { general, prospect });
    }
    if purpose == Purpose::Cache {
        return Ok(None);
    }
    let awaits_values = may_gain && !is_specialized && !counters.layout.needs_one_version;
    let code = load::swap_in(core, link, Lineage { job, generation, awaits_values }, &compiled, Some(&counters))?;
    if generation == 0 && !is_specialized {
        hints::note_job(core, job, &compiled.inlined);
    }
    let (event, instructions) = (Event::new(kind, &link.symbols()[symbol].name), compiled.size);
    let event = Event { passes_took, codegen_took, instructions, code_bytes: code.len(), ..event };
    Ok(Some(Event { generation, inlined, is_specialized, ..event }))
}

/// Runs the embedder's pipeline, fitted to this machine.
fn run_passes(core: &Core, symbol: Symbol, func: Function, view: &View, facts: &Facts) -> Result<Optimized> {
    let mut pipeline = core.options.pipeline.clone();
    pipeline.limits.vector_bits = core.options.cpu.vector_bits();
    if core.options.deterministic.is_none() && !has_spare_core() {
        versions::fit_to_one_core(&mut pipeline.limits);
    }
    Ok(match &core.options.observer {
        Some(observer) => pipeline.optimize(symbol, func, view, facts, &mut *lock(observer)),
        None => pipeline.optimize(symbol, func, view, facts, &mut GivingWay),
    }?)
}

/// Keeps a `fork` from waiting for more than one pass.
struct GivingWay;

impl samovar_opt::Observer for GivingWay {
    fn permit(&mut self, _: Symbol, _: &'static str) -> bool {
        give_way();
        true
    }
}

/// Facts need every body read, so a large program goes without them until it has run for a while.
fn facts<'a>(core: &Core, program: &'a Program, view: &View) -> Option<&'a Facts> {
    if core.options.is_timed() && !versions::scans_program(program.link.unit_bytes(), core.journal.started.elapsed()) {
        return None;
    }
    Some(program.facts.get_or_init(|| core.options.pipeline.learn_facts(view)))
}
