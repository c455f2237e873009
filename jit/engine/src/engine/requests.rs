//! Compiling because the embedder asks for it, so that a failure is an error that can be returned.

use rustc_hash::FxHashSet;
use samovar_ir::{Definition, Function, Linkage, Symbol, SymbolKind};

use crate::Result;
use crate::compile::{FirstTier, Job};
use crate::jobs::first_call::ensure_code;
use crate::jobs::optimize::{Purpose, optimize};
use crate::jobs::{Core, bodies};
use crate::link::{Link, Origin};
use crate::process::{Stack, in_engine};

/// Gives code to `root` and to every function that it can reach, which must all be defined.
pub(super) fn compile_reachable(core: &Core, link: &Link, root: Symbol) -> Result<()> {
    let (mut seen, mut pending) = (FxHashSet::from_iter([root]), vec![(root, None)]);
    while let Some((symbol, user)) = pending.pop() {
        // Other threads' first calls get their turn between two functions.
        let definition = core.in_foreground(|first_tier| make_ready(core, link, symbol, user, first_tier))?;
        let Some(mut definition) = definition else { continue };
        definition.map_symbols(&mut |used| {
            pending.extend(seen.insert(used).then_some((used, Some(symbol))));
            used
        });
    }
    Ok(())
}

/// Compiles `symbol` if it is a function, and gives what tells which symbols it leads to.
fn make_ready(
    core: &Core,
    link: &Link,
    symbol: Symbol,
    user: Option<Symbol>,
    first_tier: &mut FirstTier,
) -> Result<Option<Definition>> {
    let declaration = &link.symbols()[symbol];
    match link.origin(symbol) {
        // A missing variable is found when the code that uses it is linked.
        _ if link.is_import(symbol) => {
            let is_needed = declaration.kind == SymbolKind::Function && declaration.linkage != Linkage::WeakImport;
            let is_missing = is_needed && core.image().find_import(link, symbol)?.is_none();
            if is_missing { Err(link.missing(symbol, user)) } else { Ok(None) }
        }
        Origin::Removed => Err(link.missing(symbol, user)),
        Origin::Replaceable(body) => Ok(Some(Definition::Alias(body, 0))),
        _ if link.defines(symbol, SymbolKind::Function) => {
            let body = bodies::canonical(core, link, symbol)?;
            ensure_code(core, link, symbol, first_tier)?;
            Ok(Some(Definition::Function(Function::clone(&body))))
        }
        _ => link.definition(symbol),
    }
}

/// Optimises the function `symbol` with the counts so far, and swaps the result in.
pub(super) fn recompile(core: &Core, link: &Link, symbol: Symbol) -> Result<()> {
    core.in_foreground(|first_tier| ensure_code(core, link, symbol, first_tier))?;
    // A stack of its own keeps first calls from waiting for this.
    in_engine(|| {
        Stack::new()?.run(|| match bodies::planned(core, link, symbol)?.layout.is_naked {
            true => Ok(()),
            false => optimize(core, Job::Recompile(symbol), Purpose::Run),
        })
    })
}
