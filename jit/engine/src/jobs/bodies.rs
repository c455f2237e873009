//! Canonical bodies, their plans and their counters, each made when it is first needed.
//!
//! Reading a body again gives the same handles, so only the bodies that the optimiser asks for are kept.

use std::sync::Arc;

use samovar_ir::{Editor, Function, Symbol};

use super::{Core, recall};
use crate::Result;
use crate::compile::{Layout, Plan};
use crate::functions::Counters;
use crate::link::Link;
use crate::policy::Tier;

pub(crate) fn canonical(core: &Core, link: &Link, symbol: Symbol) -> Result<Arc<Function>> {
    if let Some(func) = core.functions().canonical(symbol) {
        return Ok(func);
    }
    let mut func = read(link, symbol)?;
    let mut functions = core.functions();
    if core.options.only_samples() {
        functions.homes.tag(symbol, &mut func);
    }
    Ok(functions.keep_canonical(symbol, func.finish_as_counted()))
}

/// A copy of the canonical body.
pub(super) fn editable(core: &Core, link: &Link, symbol: Symbol) -> Result<Editor> {
    // Samples are traced to their blocks by tags, which a body gets only once.
    if core.options.only_samples() || core.functions().canonical(symbol).is_some() {
        return Ok(Editor::new(Function::clone(&*canonical(core, link, symbol)?)));
    }
    read(link, symbol)
}

fn read(link: &Link, symbol: Symbol) -> Result<Editor> {
    Ok(samovar_opt::canonical_editor(link.function(symbol)?))
}

/// The plan for `func`, a canonical body.
pub(super) fn plan(core: &Core, func: &Editor) -> Plan {
    Plan::new(func, core.options.only_samples(), core.options.tier == Tier::Adaptive)
}

/// The counters of `symbol`, if this run or an earlier one has called it.
pub(super) fn known_counters(core: &Core, link: &Link, symbol: Symbol) -> Result<Option<Arc<Counters>>> {
    if let Some(counters) = core.functions().counters(symbol) {
        return Ok(Some(counters));
    }
    recall::layout(core, symbol).map(|layout| add_counters(core, link, symbol, layout)).transpose()
}

pub(super) fn add_counters(core: &Core, link: &Link, symbol: Symbol, layout: Layout) -> Result<Arc<Counters>> {
    let table = core.image().new_table(layout.words(core.options.deterministic.is_some()))?;
    let rest_of_run = core.options.keeps_profile.then(|| core.image().new_table(layout.probe_words)).transpose()?;
    recall::restore_counts(core, link, symbol, table.words());
    Ok(core.functions().keep_counters(Counters::new(symbol, layout, table, rest_of_run)))
}

/// The counters of `symbol`, with their plan.
pub(crate) fn planned(core: &Core, link: &Link, symbol: Symbol) -> Result<Arc<Counters>> {
    let known = known_counters(core, link, symbol)?;
    if let Some(counters) = known.clone().filter(|counters| counters.plan.get().is_some()) {
        return Ok(counters);
    }
    let plan = plan(core, &editable(core, link, symbol)?);
    let counters = known.map_or_else(|| add_counters(core, link, symbol, plan.layout), Ok)?;
    counters.plan.get_or_init(|| plan);
    Ok(counters)
}
