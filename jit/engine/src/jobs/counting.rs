//! Getting a function's counting code, from the cache or the first tier.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use samovar_ir::Editor;

use super::optimize::{Purpose, optimize};
use super::{Core, bodies, load, recall, warm};
use crate::Result;
use crate::cache::Stored;
use crate::compile::{self, Compiled, FirstTier, Plan, Role, Tripwires};
use crate::functions::Counters;
use crate::journal::{Event, EventKind};
use crate::link::Link;
use crate::policy::{Thresholds, Tier};

/// A copy of a canonical body, its plan, and when the work on them began.
pub(super) struct Prepared {
    func: Editor,
    pub plan: Plan,
    started: Instant,
}

impl Prepared {
    pub fn new(core: &Core, link: &Link, symbol: samovar_ir::Symbol) -> Result<Prepared> {
        let (started, func) = (Instant::now(), bodies::editable(core, link, symbol)?);
        Ok(Prepared { plan: bodies::plan(core, &func), func, started })
    }
}

/// The code for `role`, which is one that counts in `counters`.
pub(crate) fn code(
    core: &Core,
    link: &Link,
    counters: &Counters,
    role: Role,
    first_tier: &mut FirstTier,
) -> Result<usize> {
    code_from(core, link, counters, role, None, first_tier)
}

/// As [`code`], where the body may be at hand. Two threads may both make the code, and either result will do.
pub(super) fn code_from(
    core: &Core,
    link: &Link,
    counters: &Counters,
    role: Role,
    prepared: Option<Prepared>,
    first_tier: &mut FirstTier,
) -> Result<usize> {
    if let code @ 1.. = counters.code(role).load(Ordering::Acquire) {
        return Ok(code);
    }
    let load = |compiled: &Compiled| load::code(core, link, (counters.symbol, role), compiled, counters.table(), None);
    let code = match recall::restore(core, counters.symbol, role, load) {
        Some(code) => code.start,
        None => {
            warm::end_rest(core);
            let Prepared { func, plan, started } =
                prepared.map_or_else(|| Prepared::new(core, link, counters.symbol), Ok)?;
            let (body, tripwires) = ((counters.symbol, func), tripwires(core));
            let (compiled, llvm) = core.with_context(link, |cx| match role {
                Role::Counting(index) => compile::counting_continuation(cx, first_tier, body, &plan, tripwires, index),
                _ => compile::counting_code(cx, first_tier, body, &plan, tripwires),
            })?;
            let (code, instructions) = (load(&compiled)?, compiled.size);
            recall::keep(core, counters, role, Stored { general: Some(Arc::new(compiled)), prospect: None });
            let event = Event::new(EventKind::Baseline, &link.symbols()[counters.symbol].name);
            core.journal.record(Event { instructions, code_bytes: code.len(), llvm, ..event }, started);
            code.start
        }
    };
    counters.code(role).store(code, Ordering::Release);
    if role == Role::Baseline {
        recall::restore_loop_entries(core, link, counters);
    }
    Ok(code)
}

fn tripwires(core: &Core) -> Option<Tripwires> {
    extern "C" fn tripped(core: &Core, symbol: usize, place: usize) {
        // A failure has been reported, and the program goes on in the code that it has.
        let _ = core.in_foreground(|_| optimize(core, Tripwires::job(symbol, place), Purpose::Run));
    }
    let Thresholds { calls, iterations } =
        core.options.deterministic.filter(|_| core.options.tier == Tier::Adaptive)?;
    Some(Tripwires { calls, iterations, handler: tripped as *const () as usize, context: &raw const *core as usize })
}
