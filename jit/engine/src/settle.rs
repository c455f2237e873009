//! Making new inputs ready to run: the part of the dynamic loader's work that cannot wait for a first call.
//!
//! Imports are all looked up here, because asking the dynamic loader later would disturb the program's own use of it.

use std::path::Path;
use std::sync::Arc;

use samovar_ir::{Definition, Linkage, Symbol, SymbolFlags, SymbolKind, Visibility};

use crate::image::{COUNTERS, REGIONS, is_table};
use crate::link::Origin;
use crate::process::{self, Library, in_engine};
use crate::runtime::Runtime;
use crate::tiers::{ONWARD, SUCCESSOR, TLS_GET_ADDR};
use crate::{Link, Result, Tier, lock};

/// The libraries that are opened, in this order, for as long as imports are missing.
const IMPLIED_LIBRARIES: [&str; 3] = ["libm.so.6", "libstdc++.so.6", "libatomic.so.1"];
/// How the names of C++'s replaceable `operator new` and `operator delete` start.
const REPLACEABLE_OPERATORS: [&str; 4] = ["_Znwm", "_Znam", "_ZdlPv", "_ZdaPv"];
/// The functions through which a program sees or tunes what the allocator does with freed blocks.
const HEAP_INSPECTORS: [&str; 7] =
    ["mallinfo", "mallinfo2", "malloc_info", "malloc_stats", "malloc_trim", "mallopt", "mtrace"];

/// Makes `link`, which extends the runtime's present one, the runtime's. After a failure none of its inputs is.
pub(crate) fn settle(runtime: &Runtime, mut link: Link) -> Result<()> {
    let previous = in_engine(|| runtime.link());
    in_engine(|| keep_bindings(runtime, &mut link, &previous))?;
    link.add_support()?;
    if has_own_allocator(&link) && link.symbols().lookup(TLS_GET_ADDR).is_none_or(|it| link.is_import(it)) {
        link.define_host_symbol(TLS_GET_ADDR, SymbolKind::Function, process::tls_get_addr as *const () as usize)?;
    }
    for name in COUNTERS.into_iter().chain([REGIONS]) {
        link.import(name, SymbolKind::Variable);
    }
    for name in [TLS_GET_ADDR, SUCCESSOR, ONWARD] {
        link.import(name, SymbolKind::Function);
    }
    let link = Arc::new(link);
    load(runtime, &link, &previous).or_else(|error| unload(runtime, &link, &previous).and(Err(error)))
}

fn load(runtime: &Runtime, link: &Arc<Link>, previous: &Link) -> Result<()> {
    make_up_for_monitor(runtime, link);
    in_engine(|| {
        *lock(&runtime.facts) = None;
        runtime.recall(link);
    });
    publish(runtime, link.clone())?;

    let is_operator =
        |&symbol: &Symbol| REPLACEABLE_OPERATORS.iter().any(|it| link.symbols()[symbol].name.starts_with(it));
    let wanted = link.wanted_by_libraries().iter().filter_map(|name| link.symbols().lookup(name));
    in_engine(|| export(runtime, link, wanted.chain(link.symbols().symbols().filter(is_operator))))?;
    for path in &link.libraries()[previous.libraries().len()..] {
        open_library(runtime, link, path)?;
    }
    let mut missing: Vec<Symbol> = link.symbols().symbols().filter(|&symbol| link.is_import(symbol)).collect();
    for implied in IMPLIED_LIBRARIES {
        missing = in_engine(|| still_missing(runtime, link, missing))?;
        let is_needed = |&symbol: &Symbol| link.symbols()[symbol].linkage != Linkage::WeakImport;
        if !missing.iter().any(is_needed) {
            break;
        }
        // A system without the library can still run whatever does not call into it.
        let _ = open_library(runtime, link, Path::new(implied));
    }

    in_engine(|| {
        still_missing(runtime, link, missing)?;
        let mut image = runtime.image();
        image.libraries.prepare_support();
        image.place_thread_locals(link)?;
        image.link_natives(link)?;
        image.write_variables(link)
    })?;
    in_engine(|| route_allocator(runtime, link).and_then(|()| override_libraries(runtime, link)))
}

/// Goes back from `refused` to `previous`. The libraries that were opened stay open.
fn unload(runtime: &Runtime, refused: &Link, previous: &Link) -> Result<()> {
    let mut link = previous.clone();
    link.reserve_handles(refused);
    let link = Arc::new(link);
    publish(runtime, link.clone())?;
    let changed = refused.symbols().symbols().filter(|&symbol| refused.origin(symbol) != link.origin(symbol));
    in_engine(|| {
        *lock(&runtime.facts) = None;
        runtime.image().forget(&link, changed)
    })
}

/// Makes `link` the runtime's, and at the same moment makes the stubs of replaceable functions agree with it.
pub(crate) fn publish(runtime: &Runtime, link: Arc<Link>) -> Result<()> {
    in_engine(|| {
        let mut image = runtime.image();
        let previous = std::mem::replace(&mut *lock(&runtime.link), link.clone());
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
fn keep_bindings(runtime: &Runtime, link: &mut Link, previous: &Link) -> Result<()> {
    link.keep_bindings(previous, |symbol, kind| {
        // The stub of a function that nothing defined is still free to lead anywhere.
        let is_awaited = previous.is_import(symbol) && kind != SymbolKind::Variable;
        runtime.lifted(symbol).is_some() || runtime.image().is_bound(symbol, is_awaited)
    })
}

/// Lets shared libraries and `dlsym` find those of `symbols` that the program defines and does not hide.
pub(crate) fn export(runtime: &Runtime, link: &Link, symbols: impl Iterator<Item = Symbol>) -> Result<()> {
    let mut image = runtime.image();
    let mut exports = Vec::new();
    for symbol in symbols.filter(|&symbol| is_exportable(link, symbol)) {
        // Data in a native object that is not linked yet has no address to give.
        exports.extend(image.place(link, symbol).ok().map(|address| (link.symbols()[symbol].name.as_str(), address)));
    }
    // Contents that refer to a library which is not open yet are written once it is.
    let _ = image.write_variables(link);
    image.libraries.export(&exports)
}

pub(crate) fn is_exportable(link: &Link, symbol: Symbol) -> bool {
    let declaration = &link.symbols()[symbol];
    let is_hidden = declaration.linkage == Linkage::Internal || declaration.visibility == Visibility::Hidden;
    !is_hidden && !link.is_import(symbol) && !declaration.flags.contains(SymbolFlags::THREAD_LOCAL)
}

/// Whether shared libraries or `dlsym` may come to know `symbol`.
pub(crate) fn may_be_exported(link: &Link, symbol: Symbol) -> bool {
    let name = link.symbols()[symbol].name.as_str();
    let uses_loader = ["dlsym", "dlopen"].iter().any(|name| link.symbols().lookup(name).is_some());
    let is_interposed = process::host().is_some_and(|host| host.interposed().contains(&name));
    let is_operator = REPLACEABLE_OPERATORS.iter().any(|prefix| name.starts_with(prefix));
    is_exportable(link, symbol) && (uses_loader || is_interposed || is_operator || !link.libraries().is_empty())
}

/// A library's constructors are the program's code and may call into it, so no lock is held while they run.
fn open_library(runtime: &Runtime, link: &Link, path: &Path) -> Result<()> {
    // What the loader allocates now it may free later, when the program's own allocator would not know the block.
    let library = process::with_private_heap(has_own_allocator(link), || Library::open(path))?;
    in_engine(|| runtime.image().libraries.add(library));
    Ok(())
}

/// This comes before imports are looked up, so that the program calls the host's routes directly.
fn make_up_for_monitor(runtime: &Runtime, link: &Link) {
    let Some(host) = process::host().filter(|_| runtime.options.sealed && runtime.options.tier == Tier::Adaptive)
    else {
        return;
    };
    let is_own = |name: &&str| link.symbols().lookup(name).is_some_and(|symbol| !link.is_import(symbol));
    let is_inspected = HEAP_INSPECTORS.iter().any(|name| link.symbols().lookup(name).is_some());
    // A library may bring an allocator too.
    if !is_inspected && !host.interposed().iter().any(is_own) && link.libraries().is_empty() {
        host.make_up_for_monitor();
    }
}

fn has_own_allocator(link: &Link) -> bool {
    link.symbols().lookup("free").is_some_and(|free| !link.is_import(free))
}

/// Makes the loaded libraries use the program's definitions in place of their own. This changes the whole process.
pub(crate) fn override_libraries(runtime: &Runtime, link: &Link) -> Result<()> {
    let Some(host) = process::host() else { return Ok(()) };
    // Any copy of an inline function or template will do, and the allocator is routed.
    let overrides = |&symbol: &Symbol| {
        let declaration = &link.symbols()[symbol];
        is_exportable(link, symbol) && declaration.linkage != Linkage::Once && declaration.name != TLS_GET_ADDR
    };
    let own = |name: &str| link.symbols().lookup(name).filter(overrides).filter(|_| !host.interposed().contains(&name));
    for binding in process::library_bindings(own) {
        lock(&runtime.overriding).insert(binding.symbol);
        binding.rebind(runtime.image().address(link, binding.symbol)?);
    }
    Ok(())
}

fn still_missing(runtime: &Runtime, link: &Link, imports: Vec<Symbol>) -> Result<Vec<Symbol>> {
    let mut image = runtime.image();
    let mut missing = Vec::new();
    for symbol in imports {
        let declaration = &link.symbols()[symbol];
        let is_found = if declaration.flags.contains(SymbolFlags::THREAD_LOCAL) {
            image.thread_local(link, symbol, 0).is_ok()
        } else {
            is_table(&declaration.name)
                || [SUCCESSOR, ONWARD].contains(&declaration.name.as_str())
                || image.find_import(link, symbol)?.is_some()
        };
        missing.extend((!is_found).then_some(symbol));
    }
    Ok(missing)
}

/// Makes the libraries use the allocator that the program uses.
fn route_allocator(runtime: &Runtime, link: &Link) -> Result<()> {
    let Some(host) = process::host() else { return Ok(()) };
    let mut image = runtime.image();
    for name in host.interposed() {
        match link.symbols().lookup(name).filter(|&symbol| is_exportable(link, symbol)) {
            Some(own) => host.route(name, image.address(link, own)?),
            None => image.libraries.find_in_named(name).into_iter().for_each(|address| host.route(name, address)),
        }
    }
    Ok(())
}

/// The ifuncs that have not been resolved, each with the address of its resolver.
pub(crate) fn unresolved_ifuncs(runtime: &Runtime, link: &Link) -> Result<Vec<(Symbol, usize)>> {
    let mut image = runtime.image();
    let mut ifuncs = Vec::new();
    for symbol in link.symbols().symbols().filter(|&symbol| link.defines(symbol, SymbolKind::Ifunc)) {
        if let (None, Some(Definition::Ifunc(resolver))) = (image.target(symbol), link.definition(symbol)?) {
            ifuncs.push((symbol, image.address(link, resolver)?));
        }
    }
    Ok(ifuncs)
}
