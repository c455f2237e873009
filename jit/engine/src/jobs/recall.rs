//! Starting from what earlier runs left in the cache, and leaving it more.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use samovar_ir::Symbol;
use samovar_profile::Probes;

use super::load::{self, Lineage};
use super::{Core, warm};
use crate::cache::{Counts, Prospect, Store, Stored};
use crate::compile::{Compiled, Job, Layout, Role};
use crate::functions::{Counters, work_of};
use crate::image::Image;
use crate::link::Link;
use crate::policy::rounds::History;
use crate::policy::versions;
use crate::process::has_first_rights;
use crate::{Result, lock};

/// Opens the cache for the program with `digest`. Only a sealed program has all of its inputs, and so a key.
pub(crate) fn open(core: &Core, digest: blake3::Hasher) {
    let (options, resident) = (&core.options, core.image().resident);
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
                resident,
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

pub(super) fn history(store: &Store) -> History {
    History { runs: store.earlier_runs.0, last: store.earlier_runs.1 }
}

fn prospect(store: &Store, job: Job) -> Option<Prospect> {
    store.version(job.symbol(), job.into())?.prospect
}

/// Whether the general code for `role` is to be specialised again.
pub(super) fn awaits_values(store: &Store, symbol: Symbol, role: Role) -> bool {
    let can_be_probed = store.layout(symbol).is_some_and(|layout| !layout.needs_one_version);
    can_be_probed && store.version(symbol, role).is_some_and(|it| it.prospect.is_some())
}

/// The general code that the cache has for `role`.
pub(super) fn general(core: &Core, symbol: Symbol, role: Role) -> Option<Arc<Compiled>> {
    ask(core, |store| store.general(symbol, role).cloned())
}

/// Keeps what is known of a version.
pub(super) fn keep(core: &Core, counters: &Counters, role: Role, stored: Stored) {
    lock(&core.store)
        .iter_mut()
        .for_each(|store| store.insert((counters.symbol, counters.layout), role, stored.clone()));
}

/// What earlier runs say of a function.
#[derive(Clone, Copy, Default)]
pub(super) struct Earlier {
    /// The instructions that it ran, weighted by how much more it is expected to run.
    pub work: f64,
    /// Whether they stayed in its loops for long enough to specialise them.
    pub has_long_frames: bool,
}

impl Earlier {
    pub fn of(store: &Store, symbol: Symbol, layout: Layout) -> Earlier {
        let Some(Counts { words, .. }) = store.counts(symbol) else { return Earlier::default() };
        let work = work_of(words[..layout.counters].iter().copied());
        let has_long_frames = layout.entries > 0 && versions::has_long_frames(layout.size, work, words[0]);
        Earlier { work: work * history(store).weight_of_earlier_work(), has_long_frames }
    }
}

pub(super) fn earlier(core: &Core, counters: &Counters) -> Earlier {
    ask(core, |store| Some(Earlier::of(store, counters.symbol, counters.layout))).unwrap_or_default()
}

/// Whether frames are to stay out of the general code of `job`, as they could not leave it for specialised code.
pub(super) fn waits_for_values(store: &Store, job: Job) -> bool {
    let (symbol, Some(layout)) = (job.symbol(), store.layout(job.symbol())) else { return false };
    let mut of_loops = (0..layout.entries).filter_map(|index| prospect(store, Job::EnterLoop(symbol, index)));
    match (job, prospect(store, job)) {
        (Job::EnterLoop(..), Some(own)) => !own.has_successor && versions::is_soon_specialized(own.size),
        // A continuation runs the rest of the function, and so would keep the frame from a later loop that can gain.
        (Job::EnterLoop(..), None) => of_loops.any(|other| versions::is_soon_specialized(other.size)),
        (Job::Recompile(_), own) => {
            own.or_else(|| of_loops.next()).is_some() && Earlier::of(store, symbol, layout).has_long_frames
        }
    }
}

/// Set if `job` has only given specialised code so far, and later runs would start in general code.
pub(crate) fn owed_general(core: &Core, job: Job) -> Option<Prospect> {
    ask(core, |store| {
        let lacking = store.version(job.symbol(), job.into()).filter(|it| it.general.is_none())?.prospect;
        lacking.filter(|_| !waits_for_values(store, job))
    })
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
    let (symbol, role) = (job.symbol(), job.into());
    let usable = |store: &Store| (!waits_for_values(store, job)).then(|| awaits_values(store, symbol, role));
    let Some(awaits_values) = ask(core, usable) else { return false };
    let lineage = Lineage { job, generation: 0, awaits_values };
    restore(core, symbol, role, |compiled| load::swap_in(core, link, lineage, compiled, counters)).is_some()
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
    let counts = ask(core, |store| store.counts(symbol).cloned());
    counts.inspect(|counts| fill_table(table, counts, |callee| core.image().place(link, callee).ok()));
}

/// Puts `counts` at the start of `table`, with the `address` of each callee.
pub(super) fn fill_table(table: &[AtomicU64], counts: &Counts, mut address: impl FnMut(Symbol) -> Option<usize>) {
    table.iter().zip(&counts.words).for_each(|(word, &value)| word.store(value, Ordering::Relaxed));
    for &index in &counts.functions {
        let callee = Symbol::from_u32(counts.words[index] as u32);
        table[index].store(address(callee).unwrap_or(0) as u64, Ordering::Relaxed);
    }
}

/// Writes the cache. A failure only means that the next run starts cold.
pub(crate) fn save(core: &Core) {
    if lock(&core.store).is_none() || !has_first_rights() {
        return;
    }
    let took = core.own_time();
    let mut counts = warm::untaken_counts(core);
    let all = core.functions().all_counters().to_vec();
    for it in all.iter().filter(|it| it.calls() > 0) {
        let words = it.fade(kept_words(it.layout, it.probe_words()));
        counts.push((it.symbol, portable_counts(&core.image(), it.layout, words)));
    }
    let _ = lock(&core.store).as_mut().map(|store| store.set_counts(counts));
    let _ = warm::refresh_image(core);
    let _ = lock(&core.store).as_mut().map(|store| store.save(took));
}

/// The counters and indirect calls in a function's `table`. No other word is kept.
pub(super) fn kept_words(layout: Layout, table: &[AtomicU64]) -> Vec<u64> {
    table[..layout.first_value_word()].iter().map(|word| word.load(Ordering::Relaxed)).collect()
}

/// Those `words`, with only the callees that are the program's own functions.
pub(super) fn portable_counts(image: &Image, layout: Layout, mut words: Vec<u64>) -> Counts {
    let mut functions = Vec::new();
    for start in (layout.counters..words.len()).step_by(Probes::CALL_WORDS) {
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
