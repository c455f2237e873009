//! What happens when a stub is reached that leads nowhere yet. The calling thread waits for it.

use samovar_ir::{Definition, Symbol, SymbolKind};

use super::counting::{self, Prepared};
use super::optimize::{Purpose, optimize};
use super::recall::Earlier;
use super::{Core, bodies, profiles, recall};
use crate::Result;
use crate::compile::{FirstTier, Job, Layout, Role};
use crate::functions::{State, Transition};
use crate::link::{Link, Origin};
use crate::policy::versions::{Newcomer, optimizes_at_first_call};
use crate::process::{even_during_exit, nap};

enum Destination {
    Code(usize),
    /// The function is an ifunc with this resolver.
    Resolver(usize),
}

/// Gives the code for `symbol`, from a call that returns to `caller`.
pub(crate) fn first_call(core: &Core, symbol: Symbol, caller: usize) -> usize {
    match insist(core, |first_tier| destination(core, &core.link(), symbol, caller, first_tier)) {
        Destination::Code(code) => code,
        Destination::Resolver(resolver) => {
            // SAFETY: the program called the ifunc, and so asked for its resolver, which takes nothing, to be called.
            // It is the program's code, so it runs outside the engine.
            let chosen = unsafe { std::mem::transmute::<usize, extern "C" fn() -> usize>(resolver) }();
            insist(core, |_| core.image().redirect(&core.link(), symbol, chosen).map(|()| Some(chosen)))
        }
    }
}

/// Repeats `attempt` in the foreground until it gives something. Running code cannot go on without that.
pub(super) fn insist<T>(core: &Core, attempt: impl Fn(&mut FirstTier) -> Result<Option<T>>) -> T {
    loop {
        let attempt = |first_tier: &mut FirstTier| even_during_exit(|| attempt(first_tier));
        let outcome = core
            .in_foreground(|first_tier| attempt(first_tier).unwrap_or_else(|error| (core.options.on_fatal)(&error)));
        match outcome {
            Some(result) => return result,
            None => nap(),
        }
    }
}

/// `None` while better code is on its way.
fn destination(
    core: &Core,
    link: &Link,
    symbol: Symbol,
    caller: usize,
    first_tier: &mut FirstTier,
) -> Result<Option<Destination>> {
    if link.defines(symbol, SymbolKind::Function) {
        return Ok(ensure_code(core, link, symbol, first_tier)?.code().map(Destination::Code));
    }
    let mut image = core.image();
    let imported = if link.is_import(symbol) { image.find_import(link, symbol)? } else { None };
    match (image.target(symbol), imported, link.origin(symbol)) {
        // Another thread may have got here first.
        (Some(_), ..) => {}
        (_, Some(address), _) | (_, _, Origin::Host(address)) => image.redirect(link, symbol, address)?,
        (_, _, Origin::Alias(target, offset)) => {
            let address = image.address(link, target)?.wrapping_add_signed(offset as isize);
            image.redirect(link, symbol, address)?;
        }
        (_, _, Origin::Unit(..)) => match link.definition(symbol)? {
            Some(Definition::Ifunc(resolver)) => {
                return Ok(Some(Destination::Resolver(image.address(link, resolver)?)));
            }
            // No library has the function, but the program holds a copy of it.
            _ => {
                drop(image);
                return Ok(ensure_code(core, link, symbol, first_tier)?.code().map(Destination::Code));
            }
        },
        _ => {}
    }
    image
        .target(symbol)
        .map(|code| Some(Destination::Code(code)))
        .ok_or_else(|| link.missing(symbol, image.function_at(caller)))
}

/// Gives the function `symbol` its first code, unless it has had any, and gives its state.
pub(crate) fn ensure_code(core: &Core, link: &Link, symbol: Symbol, first_tier: &mut FirstTier) -> Result<State> {
    let state = || core.functions().state(symbol);
    if state() == State::Unseen {
        core.hints.note_call(symbol);
        if !recall::restore_version(core, link, Job::Recompile(symbol), None) {
            make_first_version(core, link, symbol, first_tier)?;
        }
    }
    Ok(state())
}

fn make_first_version(core: &Core, link: &Link, symbol: Symbol, first_tier: &mut FirstTier) -> Result<()> {
    let (counters, prepared) = match bodies::known_counters(core, link, symbol)? {
        Some(counters) => (counters, None),
        None => {
            let prepared = Prepared::new(core, link, symbol)?;
            (bodies::add_counters(core, link, symbol, prepared.plan.layout)?, Some(prepared))
        }
    };
    let (earlier, profiled_work) = (recall::earlier(core, &counters), profiles::imported_work(core, link, symbol));
    if optimizes(core, counters.layout, earlier, profiled_work)
        && optimize(core, Job::Recompile(symbol), Purpose::Run).is_ok()
    {
        return Ok(());
    }
    let code = counting::code_from(core, link, &counters, Role::Baseline, prepared, first_tier)?;
    core.apply(link, symbol, Transition::Count(code))
}

/// Whether the first call of a function with `layout` waits for optimised code.
pub(super) fn optimizes(core: &Core, layout: Layout, earlier: Earlier, profiled_work: f64) -> bool {
    let (Layout { size, needs_one_version, .. }, Earlier { work: earlier_work, has_long_frames }) = (layout, earlier);
    let newcomer = Newcomer { size, needs_one_version, earlier_work, profiled_work, has_long_frames };
    !layout.is_naked && optimizes_at_first_call(core.options.tier, &*core.options.policy, &newcomer)
}
