//! Sending an optimised version's function, and all that was inlined into it, back to baseline code for a moment.
//!
//! As soon as enough has been seen the optimised code is put back, and it runs until a new version is ready.

use std::sync::Arc;
use std::time::Instant;

use samovar_ir::Symbol;

use super::Monitor;
use crate::compile::{FirstTier, Job, Role};
use crate::functions::{Counters, State, Transition, Version};
use crate::jobs::optimize::Purpose;
use crate::jobs::{bodies, counting, recall};
use crate::policy::versions::{OLD_SHARE, Recount};
use crate::{Result, lock};

/// Gathers values for `version`, and unless that is the whole `purpose`, new counts. Says whether its function ran.
pub(super) fn recount(monitor: &Monitor, version: &Version, purpose: Purpose) -> Result<bool> {
    let (core, first_tier) = (&*monitor.core, &mut FirstTier::default());
    let (link, symbol) = (core.link(), version.job.symbol());
    let own = bodies::planned(core, &link, symbol)?;
    let way_back = match version.job {
        Job::EnterLoop(_, index) => counting::code(core, &link, &own, Role::Counting(index), first_tier)?,
        Job::Recompile(_) => 0,
    };
    let mut symbols: Vec<Symbol> = version.inlined.iter().copied().chain([symbol]).collect();
    symbols.sort_unstable();
    symbols.dedup();
    let mut involved = Vec::new();
    for symbol in symbols.into_iter().filter(|&symbol| !link.is_import(symbol)) {
        let counters = bodies::planned(core, &link, symbol)?;
        // A function that has only run inlined is to go on in its cached code afterwards, as after a first call.
        if core.functions().state(symbol) == State::Unseen {
            recall::restore_version(core, &link, Job::Recompile(symbol), None);
        }
        // A frame could never leave the baseline code of such a function.
        if !counters.layout.needs_one_version {
            involved.push((counting::code(core, &link, &counters, Role::Baseline, first_tier)?, counters));
        }
    }

    monitor.collect_samples();
    lock(&monitor.sampling).steer(core, true);
    let mut saved = Vec::new();
    for (code, counters) in &involved {
        let earlier = (purpose != Purpose::Specialize).then(|| counters.start_recount());
        let entries: Vec<usize> = (0..counters.layout.entries).map(|index| counters.set_loop_entry(index, 0)).collect();
        core.apply(&link, counters.symbol, Transition::StartRecount(*code))?;
        saved.push((earlier, entries));
    }
    let work_before = own.observe();
    version.set_successor(way_back);
    let limits = match purpose {
        Purpose::Specialize => Recount::FOR_VALUES,
        _ => Recount::for_new_phase(version.size, version.generation, core.options.only_samples()),
    };
    wait(monitor, &involved, &limits);
    version.set_successor(0);
    let has_run = own.observe() > work_before;
    for ((_, counters), (earlier, entries)) in involved.iter().zip(saved) {
        earlier.into_iter().for_each(|earlier| counters.finish_recount(earlier, OLD_SHARE));
        entries.into_iter().enumerate().for_each(|(index, code)| _ = counters.set_loop_entry(index, code));
        core.apply(&link, counters.symbol, Transition::EndRecount)?;
    }
    Ok(has_run)
}

fn wait(monitor: &Monitor, involved: &[(usize, Arc<Counters>)], limits: &Recount) {
    let work = || involved.iter().map(|(_, counters)| counters.observe()).sum::<f64>();
    let (started, before) = (Instant::now(), work());
    while started.elapsed() < limits.time && work() - before < limits.work {
        std::thread::sleep(limits.pause);
        monitor.collect_samples();
    }
}
