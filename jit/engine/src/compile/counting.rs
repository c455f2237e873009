//! The first version of a function: compiled quickly, with counters, and with polls at its loops.

use samovar_ir::{Editor, Symbol};
use samovar_opt::{Exits, call_supplied_routines, keeping_slots_shared, pin_allocas};

use super::{Compiled, Context, FirstTier, Plan, Role, Tripwires, generate};
use crate::Result;
use crate::image::Code;
use crate::journal::LlvmUse;
use crate::link::COUNTERS;

/// Compiles `func`, a copy of the canonical body of `symbol` for which `plan` was made.
pub(crate) fn counting_code(
    cx: &Context,
    first_tier: &mut FirstTier,
    (symbol, mut func): (Symbol, Editor),
    plan: &Plan,
    tripwires: Option<Tripwires>,
) -> Result<(Compiled, LlvmUse)> {
    let (size, instrumentation) = (func.size(), plan.describe(&func));
    add_instructions(cx, symbol, &mut func, plan, tripwires);
    let spell_out = |func: &mut Editor| add_counters_and_polls(cx, func, plan, None);
    let generated = generate::quickly(cx, first_tier, (symbol, Role::Baseline), func, &instrumentation, spell_out)?;
    Ok(whole(size, generated))
}

/// The way back from optimised code: the rest of such code from the loop entry `index` on.
pub(crate) fn counting_continuation(
    cx: &Context,
    first_tier: &mut FirstTier,
    (symbol, mut func): (Symbol, Editor),
    plan: &Plan,
    tripwires: Option<Tripwires>,
    index: usize,
) -> Result<(Compiled, LlvmUse)> {
    add_instructions(cx, symbol, &mut func, plan, tripwires);
    add_counters_and_polls(cx, &mut func, plan, Some(index));
    let rest = Editor::new(plan.entries.continuation(&func, index, Exits::default()));
    let size = rest.size();
    let generated =
        generate::quickly(cx, first_tier, (symbol, Role::Counting(index)), rest, &Default::default(), |_| ())?;
    Ok(whole(size, generated))
}

fn whole(size: usize, (code, llvm): (Code, LlvmUse)) -> (Compiled, LlvmUse) {
    (Compiled { code, regions: Vec::new(), size, inlined: Vec::new() }, llvm)
}

/// Adds what is too rare for the first tier to emit directly.
fn add_instructions(cx: &Context, symbol: Symbol, func: &mut Editor, plan: &Plan, tripwires: Option<Tripwires>) {
    let table = cx.link.reserved(COUNTERS);
    pin_allocas(func);
    call_supplied_routines(func, cx.link.symbols());
    plan.probes.record_values(func, table);
    if let Some(tripwires) = tripwires.filter(|_| !plan.layout.is_naked) {
        tripwires.add_to(func, symbol, plan, table);
    }
}

/// Adds as instructions what [`Plan::describe`] gives.
fn add_counters_and_polls(cx: &Context, func: &mut Editor, plan: &Plan, entered: Option<usize>) {
    let table = cx.link.reserved(COUNTERS);
    plan.probes.count(func, table);
    let add_polls = |func: &mut Editor| plan.entries.add_polls(func, table, plan.layout.probe_words, entered);
    // A continuation is cut out by the handles of the slots, most of which stay in the first frame.
    if entered.is_some() { add_polls(func) } else { keeping_slots_shared(func, add_polls) }
}
