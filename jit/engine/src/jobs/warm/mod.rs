//! The warm start of an executable: running the cache's image, without a first call or a look at the bitcode.
//!
//! The image's functions run and count from the start, but the engine has no state for them. It takes them over when
//! it wakes: at a first call, or when the monitor's rest is over. Many a run ends before that.

mod contents;

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use contents::{Contents, Function, Piece};
use samovar_ir::Symbol;
use samovar_profile::AddressMap;

use super::load::{self, Lineage};
use super::{Core, first_call, recall};
use crate::cache::{Counts, Store};
use crate::compile::{Job, Role, Word};
use crate::functions::{Counters, Transition};
use crate::image::Table;
use crate::process::{Clock, in_engine};
use crate::{Result, lock};

/// What a run has from the image.
#[derive(Default)]
pub(super) struct Warmth {
    /// Held while functions are taken over.
    untaken: Mutex<Option<Untaken>>,
    is_asleep: AtomicBool,
    /// The process's processor time, in nanoseconds, at which the monitor's rest is over.
    rests_until: AtomicU64,
    /// The number of versions that the store had when the image was made, if this run has used one.
    stored_versions: Mutex<Option<usize>>,
}

struct Untaken {
    code: usize,
    tables: Table,
    functions: Vec<Function<'static>>,
}

/// Runs `boot`, which starts the monitor, and then leads the program's stubs into the image, if there is one.
pub(crate) fn start(core: &Core, boot: impl FnOnce() -> Result<()>) -> Result<()> {
    core.warmth.rests_until.store(u64::MAX, Ordering::Relaxed);
    boot()?;
    let rest = in_engine(|| enter_image(core))?;
    let until = if rest.is_zero() { rest } else { Clock::PROCESS.read() + rest };
    core.warmth.rests_until.store(until.as_nanos() as u64, Ordering::Release);
    Ok(())
}

/// Gives how long the monitor can rest.
fn enter_image(core: &Core) -> Result<Duration> {
    let (mut untaken, mut image) = (lock(&core.warmth.untaken), core.image());
    let store = lock(&core.store);
    // A profiler's map needs every function's name.
    let Some(open) = store.as_ref().filter(|_| !core.options.perf_map) else { return Ok(Duration::ZERO) };
    let Some((code, Contents { prelinked, mut functions, stored_versions })) =
        open.read_image(|len| image.room_for_prelinked(len))
    else {
        return Ok(Duration::ZERO);
    };
    let history = recall::history(open);
    // The image's calls go straight to their callees, so a round that has work to do runs without it.
    if history.is_round() && functions.iter().any(|function| is_overdue(core, open, function)) {
        return Ok(Duration::ZERO);
    }
    let Ok(tables) = image.bind_prelinked(code, &prelinked) else { return Ok(Duration::ZERO) };
    for function in &functions {
        if let Some(((_, table), counts)) = function.counting.zip(open.counts(Symbol::from_u32(function.symbol))) {
            recall::fill_table(&tables.words()[table as usize..], counts, |callee| image.resident_stub(callee));
        }
    }
    drop((store, image));
    let (code, pieces) = (code.as_ptr() as usize, functions.iter().map(|it| u64::from(it.piece_count)).sum::<u64>());
    functions.extract_if(.., |it| it.needs_tables).for_each(|function| take_over(core, code, &tables, &function));
    *untaken = Some(Untaken { code, tables, functions });
    core.warmth.is_asleep.store(true, Ordering::Release);
    core.image().enter_prelinked(&prelinked)?;
    *lock(&core.warmth.stored_versions) = Some(stored_versions);
    core.journal.with_stats(|stats| (stats.cached_functions, stats.mapped_functions) = (pieces, pieces));
    Ok(history.rest())
}

fn is_overdue(core: &Core, store: &Store, function: &Function) -> bool {
    let (symbol, Some((layout, _))) = (Symbol::from_u32(function.symbol), function.counting) else { return false };
    first_call::optimizes(core, layout, recall::Earlier::of(store, symbol, layout), 0.0)
}

/// Whether the monitor is to do nothing yet. Otherwise the engine is awake.
pub(crate) fn is_resting(core: &Core) -> bool {
    if core.hints.are_waiting() {
        end_rest(core);
    }
    let until = Duration::from_nanos(core.warmth.rests_until.load(Ordering::Acquire));
    let is_resting = !until.is_zero() && Clock::PROCESS.read() < until;
    if !is_resting {
        wake(core);
    }
    is_resting
}

/// Gives each of the image's functions its state. No lock below the foreground may be held.
pub(super) fn wake(core: &Core) {
    if core.warmth.is_asleep.load(Ordering::Acquire) {
        let mut untaken = lock(&core.warmth.untaken);
        if let Some(Untaken { code, tables, functions }) = untaken.take() {
            functions.iter().for_each(|function| take_over(core, code, &tables, function));
        }
        core.warmth.is_asleep.store(false, Ordering::Release);
    }
}

/// Ends the monitor's rest, as the program has gone where no run went before.
pub(super) fn end_rest(core: &Core) {
    let _ =
        core.warmth.rests_until.fetch_update(Ordering::AcqRel, Ordering::Acquire, |it| (it < u64::MAX).then_some(0));
}

fn take_over(core: &Core, code: usize, tables: &Table, function: &Function) {
    let (symbol, mut functions) = (Symbol::from_u32(function.symbol), core.functions());
    let at = |places: Range<u32>| code + places.start as usize..code + places.end as usize;
    let counters = function.counting.map(|(layout, table)| {
        functions.keep_counters(Counters::new(symbol, layout, tables.part(table, layout.words(false)), None))
    });
    let pieces: Vec<Piece> = postcard::from_bytes(function.pieces).expect("the image has been checked");
    for Piece { role, places, map, table, regions: (region_table, regions), size, inlined, awaits_values } in pieces {
        let job = match role {
            Role::Optimized => Some(Job::Recompile(symbol)),
            Role::Loop(index) => Some(Job::EnterLoop(symbol, index)),
            _ => None,
        };
        let version = job.map(|job| {
            let (lineage, table) = (Lineage { job, generation: 0, awaits_values }, tables.part(table, Word::COUNT));
            Arc::new(load::new_version(core, lineage, (size, &inlined), table, counters.as_deref()))
        });
        for (word, region) in tables.words()[region_table as usize..].iter().zip(regions.into_iter().map(at)) {
            word.store(region.start as u64, Ordering::Relaxed);
            if !map.is_empty() {
                functions.map_code(region, AddressMap::all_cold(), version.as_ref());
            }
        }
        let start = at(places.clone()).start;
        if !map.is_empty() {
            functions.map_code(at(places), map, version.as_ref());
        }
        match (role, &counters) {
            (Role::Loop(index), Some(counters)) => _ = counters.set_loop_entry(index, start),
            (_, Some(counters)) => counters.code(role).store(start, Ordering::Release),
            (_, None) => functions.note(symbol, Transition::Optimize(start)),
        }
        if role == Role::Baseline {
            functions.note(symbol, Transition::Count(start));
        }
        version.into_iter().for_each(|version| functions.add_version(version, start));
    }
}

/// The counts of the functions that have not been taken over.
pub(super) fn untaken_counts(core: &Core) -> Vec<(Symbol, Counts)> {
    let (untaken, image) = (lock(&core.warmth.untaken), core.image());
    let Some(Untaken { tables, functions, .. }) = &*untaken else { return Vec::new() };
    let counts = |function: &Function| {
        let (layout, table) = function.counting?;
        let words = recall::kept_words(layout, &tables.words()[table as usize..]);
        (words[0] > 0).then(|| (Symbol::from_u32(function.symbol), recall::portable_counts(&image, layout, words)))
    };
    functions.iter().filter_map(counts).collect()
}

/// Makes the image anew, if the store has something that is worth the trouble.
pub(super) fn refresh_image(core: &Core) -> std::io::Result<()> {
    let known = *lock(&core.warmth.stored_versions);
    let is_due = |store: &Store| {
        // A program that meets something new in every run would gain nothing, and pay for it each time.
        let is_settled = !store.has_new_code() || recall::history(store).is_round();
        let has_grown = store.is_code_read() && known != Some(store.version_count());
        store.has_new_optimized_code() || has_grown && (is_settled || known.is_none())
    };
    if core.image().resident.is_none() || !lock(&core.store).as_ref().is_some_and(is_due) {
        return Ok(());
    }
    let link = core.link();
    let linker = core.image().prelinker(&link);
    let store = lock(&core.store);
    store.as_ref().zip(linker).map_or(Ok(()), |(store, linker)| contents::rebuild(store, &link, linker))
}
