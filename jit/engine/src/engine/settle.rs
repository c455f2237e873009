//! Making new inputs ready to run: the part of the dynamic loader's work that cannot wait for a first call.
//!
//! Imports are all looked up here, because asking the dynamic loader later would disturb the program's own use of it.

use std::path::Path;
use std::sync::Arc;

use samovar_ir::{Definition, Linkage, Symbol, SymbolFlags, SymbolKind};

use crate::Result;
use crate::jobs::{Core, recall};
use crate::link::{Link, Origin, is_placeholder};
use crate::process::{Library, in_engine};

/// The libraries that are opened, in this order, for as long as imports are missing.
const IMPLIED_LIBRARIES: [&str; 3] = ["libm.so.6", "libstdc++.so.6", "libatomic.so.1"];

/// Makes `link`, which extends the engine's present one, the engine's. After a failure none of its inputs is.
pub(super) fn settle(core: &Core, mut link: Link) -> Result<()> {
    let previous = in_engine(|| core.link());
    in_engine(|| keep_bindings(core, &mut link, &previous))?;
    link.add_support()?;
    link.declare_reserved();
    let link = Arc::new(link);
    load(core, &link, &previous).or_else(|error| unload(core, &link, &previous).and(Err(error)))
}

fn load(core: &Core, link: &Arc<Link>, previous: &Link) -> Result<()> {
    in_engine(|| recall::open(core, link.digest()));
    publish(core, link.clone())?;

    let is_operator = |&symbol: &Symbol| link.is_replaceable_operator(symbol);
    let wanted = link.wanted_by_libraries().iter().filter_map(|name| link.symbols().lookup(name));
    in_engine(|| export(core, link, wanted.chain(link.symbols().symbols().filter(is_operator))))?;
    for path in &link.libraries()[previous.libraries().len()..] {
        open_library(core, path)?;
    }
    let mut missing: Vec<Symbol> = link.symbols().symbols().filter(|&symbol| link.is_import(symbol)).collect();
    for implied in IMPLIED_LIBRARIES {
        missing = in_engine(|| still_missing(core, link, missing))?;
        let is_needed = |&symbol: &Symbol| link.symbols()[symbol].linkage != Linkage::WeakImport;
        if !missing.iter().any(is_needed) {
            break;
        }
        // A system without the library can still run whatever does not call into it.
        let _ = open_library(core, Path::new(implied));
    }

    in_engine(|| {
        still_missing(core, link, missing)?;
        let mut image = core.image();
        image.libraries.prepare_support();
        image.place_thread_locals(link)?;
        image.link_natives(link)?;
        image.write_variables(link)
    })
}

/// Goes back from `refused` to `previous`. The libraries that were opened stay open.
fn unload(core: &Core, refused: &Link, previous: &Link) -> Result<()> {
    let mut link = previous.clone();
    link.reserve_handles(refused);
    let link = Arc::new(link);
    publish(core, link.clone())?;
    let changed: Vec<Symbol> =
        refused.symbols().symbols().filter(|&symbol| refused.origin(symbol) != link.origin(symbol)).collect();
    in_engine(|| {
        changed.iter().for_each(|&symbol| core.functions().forget(symbol));
        core.image().forget(&link, changed.into_iter())
    })
}

/// Makes `link` the engine's, and at the same moment makes the stubs of replaceable functions agree with it.
pub(super) fn publish(core: &Core, link: Arc<Link>) -> Result<()> {
    in_engine(|| {
        let mut image = core.image();
        let previous = core.replace_link(link.clone());
        for symbol in link.replaceable_functions().filter(|&symbol| link.origin(symbol) != previous.origin(symbol)) {
            match link.origin(symbol) {
                Origin::Replaceable(body) => image.place(&link, body).and_then(|to| image.redirect(&link, symbol, to)),
                _ => image.withdraw(&link, symbol),
            }?;
        }
        Ok(())
    })
}

/// A later input may define only what has not been bound to something else yet.
fn keep_bindings(core: &Core, link: &mut Link, previous: &Link) -> Result<()> {
    link.keep_bindings(previous, |symbol, kind| {
        // The stub of a function that nothing defined is still free to lead anywhere.
        let is_awaited = previous.is_import(symbol) && kind != SymbolKind::Variable;
        let is_read = core.functions().canonical(symbol).is_some();
        is_read || core.image().is_bound(symbol, is_awaited)
    })
}

/// Lets shared libraries and `dlsym` find those of `symbols` that the program defines and does not hide.
pub(super) fn export(core: &Core, link: &Link, symbols: impl Iterator<Item = Symbol>) -> Result<()> {
    let mut image = core.image();
    let mut exports = Vec::new();
    let has_one_address = |&symbol: &Symbol| !link.symbols()[symbol].flags.contains(SymbolFlags::THREAD_LOCAL);
    for symbol in symbols.filter(|&symbol| link.is_exportable(symbol)).filter(has_one_address) {
        // Data in a native object that is not linked yet has no address to give.
        exports.extend(image.place(link, symbol).ok().map(|address| (link.symbols()[symbol].name.as_str(), address)));
    }
    // Contents that refer to a library which is not open yet are written once it is.
    let _ = image.write_variables(link);
    image.libraries.export(&exports)
}

/// A library's constructors are the program's code and may call into it, so no lock is held while they run.
fn open_library(core: &Core, path: &Path) -> Result<()> {
    let library = Library::open(path)?;
    in_engine(|| core.image().libraries.add(library));
    Ok(())
}

fn still_missing(core: &Core, link: &Link, imports: Vec<Symbol>) -> Result<Vec<Symbol>> {
    let mut image = core.image();
    let mut missing = Vec::new();
    for symbol in imports {
        let declaration = &link.symbols()[symbol];
        let is_found = if declaration.flags.contains(SymbolFlags::THREAD_LOCAL) {
            image.thread_local(link, symbol, 0).is_ok()
        } else {
            is_placeholder(&declaration.name) || image.find_import(link, symbol)?.is_some()
        };
        missing.extend((!is_found).then_some(symbol));
    }
    Ok(missing)
}

/// Calls the resolver of each ifunc that has not been resolved. They may do anything.
pub(super) unsafe fn resolve_ifuncs(core: &Core, link: &Link) -> Result<()> {
    for (ifunc, resolver) in in_engine(|| unresolved_ifuncs(core, link))? {
        // SAFETY: the caller's promise. A resolver takes nothing.
        let chosen = unsafe { std::mem::transmute::<usize, extern "C" fn() -> usize>(resolver) }();
        in_engine(|| core.image().redirect(link, ifunc, chosen))?;
    }
    Ok(())
}

/// Each with the address of its resolver.
fn unresolved_ifuncs(core: &Core, link: &Link) -> Result<Vec<(Symbol, usize)>> {
    let mut image = core.image();
    let mut ifuncs = Vec::new();
    for symbol in link.symbols().symbols().filter(|&symbol| link.defines(symbol, SymbolKind::Ifunc)) {
        if let (None, Some(Definition::Ifunc(resolver))) = (image.target(symbol), link.definition(symbol)?) {
            ifuncs.push((symbol, image.address(link, resolver)?));
        }
    }
    Ok(ifuncs)
}
