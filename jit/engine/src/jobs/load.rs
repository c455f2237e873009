//! Loading a version, and swapping an optimised one in.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use samovar_ir::Symbol;
use samovar_profile::AddressMap;

use super::{Core, counting, first_call};
use crate::Result;
use crate::compile::{Compiled, Job, Role, Word};
use crate::functions::{Counters, Transition, Version};
use crate::image::{Code, Placement, Table, announce_to_perf};
use crate::link::Link;

/// Loads `compiled` and its regions against the table at `table`, and gives where its main part lies.
pub(super) fn code(
    core: &Core,
    link: &Link,
    (owner, role): (Symbol, Role),
    compiled: &Compiled,
    table: usize,
    version: Option<&Arc<Version>>,
) -> Result<Range<usize>> {
    let load = |role: Role, code: &Code, regions, map: &dyn Fn() -> AddressMap| -> Result<Range<usize>> {
        let loaded = core.image().load(link, code, Placement { owner, is_whole: role.is_whole(), table, regions })?;
        if !compiled.code.map.is_empty() {
            core.functions().map_code(loaded.clone(), map(), version);
        }
        if core.options.perf_map {
            // A profiler's view is not worth stopping the program for.
            let _ = announce_to_perf(&role.code_name(&link.symbols()[owner].name), &loaded);
        }
        Ok(loaded)
    };
    let regions = (!compiled.regions.is_empty()).then(|| core.image().new_table(compiled.regions.len())).transpose()?;
    for (index, (word, region)) in regions.iter().flat_map(|table| table.words()).zip(&compiled.regions).enumerate() {
        word.store(load(Role::Unseen(index), region, 0, &AddressMap::all_cold)?.start as u64, Ordering::Relaxed);
    }
    load(role, &compiled.code, regions.map_or(0, |table| table.address()), &|| compiled.code.map.clone())
}

/// What sets a [`Version`] apart from others with the same code.
pub(super) struct Lineage {
    pub job: Job,
    pub generation: u32,
    pub awaits_values: bool,
}

/// Loads optimised code, and makes it the one that calls or running frames go to. A loop entry needs the `counters`.
pub(super) fn swap_in(
    core: &Core,
    link: &Link,
    lineage: Lineage,
    compiled: &Compiled,
    counters: Option<&Counters>,
) -> Result<Range<usize>> {
    let (job, table) = (lineage.job, core.image().new_table(Word::COUNT)?);
    let version = Arc::new(new_version(core, lineage, (compiled.size, &compiled.inlined), table, counters));
    let loaded = code(core, link, (job.symbol(), job.into()), compiled, version.table.address(), Some(&version))?;
    match (job, counters) {
        (Job::EnterLoop(_, index), Some(counters)) => _ = counters.set_loop_entry(index, loaded.start),
        _ => core.apply(link, job.symbol(), Transition::Optimize(loaded.start))?,
    }
    core.functions().add_version(version, loaded.start);
    Ok(loaded)
}

/// A version of that size into which those functions were inlined, with its `table` filled in.
pub(super) fn new_version(
    core: &Core,
    Lineage { job, generation, awaits_values }: Lineage,
    (size, inlined): (usize, &[u32]),
    table: Table,
    counters: Option<&Counters>,
) -> Version {
    let inlined = inlined.iter().copied().map(Symbol::from_u32).collect();
    let version = Version { job, generation, size, inlined, awaits_values, table };
    let addresses =
        [onward as *const () as u64, &raw const *core as u64, counters.map_or(0, |it| &raw const *it as u64)];
    for (word, address) in [Word::Onward, Word::Context, Word::Counters].into_iter().zip(addresses) {
        version.word(word).store(address, Ordering::Relaxed);
    }
    version
}

/// Gives a continuation that has reached a later loop the code to go on in.
extern "C" fn onward(core: &Core, counters: &Counters, index: usize) -> usize {
    counters.code_for_entry(index).unwrap_or_else(|| {
        first_call::insist(core, |first_tier| {
            counting::code(core, &core.link(), counters, Role::Counting(index), first_tier).map(Some)
        })
    })
}
