//! Profile files: starting from one, and making one.

use std::time::Instant;

use samovar_ir::{EntityRef, Function, Symbol};
use samovar_profile::{Mismatch, ProfileFile};

use super::{Core, bodies};
use crate::Result;
use crate::journal::{Event, EventKind};
use crate::link::Link;

/// `canonical` with the counts that the given profile has for it. A body that has changed is reported once.
pub(super) fn imported(core: &Core, link: &Link, symbol: Symbol, canonical: &Function) -> Option<Function> {
    let outcome = link.annotate(core.options.profile.as_ref()?, symbol, canonical);
    if matches!(outcome, Err(Mismatch::Changed)) && core.functions().note_stale_profile(symbol) {
        core.journal.record(Event::new(EventKind::StaleProfile, &link.symbols()[symbol].name), Instant::now());
    }
    outcome.ok()
}

/// The instructions that the given profile says `symbol` ran.
pub(super) fn imported_work(core: &Core, link: &Link, symbol: Symbol) -> f64 {
    let imported = || imported(core, link, symbol, &*bodies::canonical(core, link, symbol).ok()?);
    core.options.profile.as_ref().and_then(|_| imported()).map_or(0.0, |func| func.work())
}

/// All that has been counted so far, with the tiering events.
pub(crate) fn export(core: &Core) -> Result<ProfileFile> {
    let all = core.functions().all_counters().to_vec();
    let (link, mut file) = (core.link(), ProfileFile::default());
    for symbol in all.iter().filter(|counters| counters.has_run()).map(|counters| counters.symbol) {
        let canonical = bodies::canonical(core, &link, symbol)?;
        let (profile, values) = bodies::planned(core, &link, symbol)?.whole_profile(&canonical);
        file.add(link.symbols(), (symbol, &canonical), &profile, &values, |address| callee_at(core, &link, address));
    }
    file.events = core.journal.events();
    Ok(file)
}

/// The program may already be calling functions that were added after `link`.
pub(super) fn callee_at(core: &Core, link: &Link, address: u64) -> Option<Symbol> {
    core.image().function_with_address(address as usize).filter(|it| it.index() < link.symbols().symbols().len())
}
