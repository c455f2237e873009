//! Starting from what earlier runs left in the cache, and leaving it more.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use samovar_ir::Symbol;
use samovar_profile::Probes;

use super::load::{self, Lineage};
use super::{Core, bodies};
use crate::cache::{Counts, Prospect, Store, Stored};
use crate::compile::{Compiled, Job, Layout, Role};
use crate::functions::Counters;
use crate::link::Link;
use crate::policy::versions;
use crate::process::has_first_rights;
use crate::{Result, lock};

/// Opens the cache for the program with `digest`. Only a sealed program has all of its inputs, and so a key.
pub(crate) fn open(core: &Core, digest: blake3::Hasher) {
    let options = &core.options;
    // These are for watching the optimiser at work, or choose what it sees.
    let is_plain = options.deterministic.is_none()
        && options.observer.is_none()
        && options.profile.is_none()
        && !options.keeps_profile;
    *lock(&core.store) = options
        .cache
        .as_ref()
        .filter(|_| options.sealed && is_plain && !core.is_debugged && has_first_rights())
        .and_then(|cache| {
            let passes: Vec<&str> = options.pipeline.passes().iter().map(|pass| pass.name).collect();
            let cpu = (options.cpu.name(), options.cpu.features());
            Store::open(
                cache,
                digest,
                &format!("{:?}", (cpu, options.tier, options.profiler, passes, &options.pipeline.limits)),
            )
        });
}

/// Asks the cache something, if there is one.
fn ask<T>(core: &Core, question: impl FnOnce(&Store) -> Option<T>) -> Option<T> {
    lock(&core.store).as_ref().and_then(question)
}

pub(super) fn layout(core: &Core, symbol: Symbol) -> Option<Layout> {
    ask(core, |store| store.layout(symbol))
}

fn prospect(core: &Core, job: Job) -> Option<Prospect> {
    ask(core, |store| store.version(job.symbol(), job.into())?.prospect)
}

/// The general code that the cache has for `role`.
pub(super) fn general(core: &Core, symbol: Symbol, role: Role) -> Option<Arc<Compiled>> {
    ask(core, |store| store.version(symbol, role)?.general.clone())
}

/// Keeps what is known of a version.
pub(super) fn keep(core: &Core, counters: &Counters, role: Role, stored: Stored) {
    lock(&core.store)
        .iter_mut()
        .for_each(|store| store.insert((counters.symbol, counters.layout), role, stored.clone()));
}

/// Whether earlier runs stayed in this function's loops for long enough to specialise them.
pub(super) fn has_long_frames(counters: &Counters) -> bool {
    let Layout { size, entries, .. } = counters.layout;
    entries > 0 && versions::has_long_frames(size, counters.earlier_work(), counters.earlier_calls())
}

/// Whether frames are to stay out of the general code of `job`, as they could not leave it for specialised code.
fn waits_for_values(core: &Core, link: &Link, job: Job) -> bool {
    let symbol = job.symbol();
    let loops = (0..layout(core, symbol).map_or(0, |layout| layout.entries)).map(|index| Job::EnterLoop(symbol, index));
    let mut of_loops = loops.filter_map(|job| prospect(core, job));
    match (job, prospect(core, job)) {
        (Job::EnterLoop(..), Some(own)) => !own.has_successor && versions::is_soon_specialized(own.size),
        // A continuation runs the rest of the function, and so would keep the frame from a later loop that can gain.
        (Job::EnterLoop(..), None) => of_loops.any(|other| versions::is_soon_specialized(other.size)),
        (Job::Recompile(_), own) => {
            let counters = || bodies::known_counters(core, link, symbol).ok().flatten();
            own.or_else(|| of_loops.next()).is_some() && counters().is_some_and(|counters| has_long_frames(&counters))
        }
    }
}

/// Set if `job` has only given specialised code so far, and later runs would start in general code.
pub(crate) fn owed_general(core: &Core, job: Job) -> Option<Prospect> {
    let lacking =
        ask(core, |store| store.version(job.symbol(), job.into()).filter(|it| it.general.is_none())?.prospect);
    lacking.filter(|_| !waits_for_values(core, &core.link(), job))
}

/// Gives the cached code for `role` to `load`, if there is any.
pub(super) fn restore<T>(
    core: &Core,
    symbol: Symbol,
    role: Role,
    load: impl FnOnce(&Compiled) -> Result<T>,
) -> Option<T> {
    let loaded = load(&*general(core, symbol, role)?).ok()?;
    core.journal.with_stats(|stats| stats.cached_functions += 1);
    Some(loaded)
}

/// Swaps in the cached result of `job`, and says whether there was one.
pub(crate) fn restore_version(core: &Core, link: &Link, job: Job, counters: Option<&Counters>) -> bool {
    let swap_in = |compiled: &Compiled| {
        let can_be_probed = layout(core, job.symbol()).is_some_and(|layout| !layout.needs_one_version);
        let awaits_values = can_be_probed && prospect(core, job).is_some();
        load::swap_in(core, link, Lineage { job, generation: 0, awaits_values }, compiled, counters)
    };
    !waits_for_values(core, link, job) && restore(core, job.symbol(), job.into(), swap_in).is_some()
}

pub(super) fn restore_loop_entries(core: &Core, link: &Link, counters: &Counters) {
    let entries = if counters.layout.has_tail_call_past_entry { 0 } else { counters.layout.entries };
    for job in (0..entries).map(|index| Job::EnterLoop(counters.symbol, index)) {
        if core.functions().version(job).is_none() {
            restore_version(core, link, job, Some(counters));
        }
    }
}

/// Fills the start of a new `table` with what earlier runs counted.
pub(super) fn restore_counts(core: &Core, link: &Link, symbol: Symbol, table: &[AtomicU64]) {
    let Some(Counts { mut words, functions }) = ask(core, |store| store.counts(symbol).cloned()) else { return };
    for index in functions {
        words[index] = core.image().place(link, Symbol::from_u32(words[index] as u32)).unwrap_or(0) as u64;
    }
    table.iter().zip(words).for_each(|(word, value)| word.store(value, Ordering::Relaxed));
}

/// Writes the cache. A failure only means that the next run starts cold.
pub(crate) fn save(core: &Core) {
    if lock(&core.store).is_none() || !has_first_rights() {
        return;
    }
    let all = core.functions().all_counters().to_vec();
    let counts = all.iter().filter(|it| it.calls() > 0).map(|it| (it.symbol, portable_counts(core, it))).collect();
    let _ = lock(&core.store).as_mut().map(|store| store.save(counts));
}

/// The counts, and the callees that are the program's own functions. No other word is kept.
fn portable_counts(core: &Core, counters: &Counters) -> Counts {
    let words =
        counters.probe_words()[..counters.layout.first_value_word()].iter().map(|word| word.load(Ordering::Relaxed));
    let (mut words, mut functions, image) = (counters.fade(words.collect()), Vec::new(), core.image());
    for start in (counters.layout.counters..words.len()).step_by(Probes::CALL_WORDS) {
        let ring = &mut words[start + 1..start + Probes::CALL_WORDS];
        let mut callees: Vec<Symbol> =
            ring.iter().filter_map(|&word| image.function_with_address(word as usize)).collect();
        // The order of the calls could spell out the input.
        callees.sort_unstable();
        ring.fill(0);
        ring.iter_mut().zip(&callees).for_each(|(word, callee)| *word = callee.as_u32().into());
        functions.extend((start + 1..).take(callees.len()));
    }
    Counts { words, functions }
}
