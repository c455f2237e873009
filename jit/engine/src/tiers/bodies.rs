//! Canonical bodies, and the view of the program that the optimiser gets.

use std::cell::RefCell;
use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;
use samovar_ir::{Data, Definition, Editor, Function, Linkage, Module, Symbol, SymbolKind};
use samovar_opt::Program;

use super::Baseline;
use crate::link::Origin;
use crate::runtime::Runtime;
use crate::{Link, Result, Tier, lock, settle};

/// What the engine holds of one function.
#[derive(Clone, Default)]
pub(crate) struct Body {
    /// Lifted on demand and never changed: counters, loop entries and profiles all refer to its handles.
    canonical: Option<Arc<Function>>,
    pub baseline: Option<Arc<Baseline>>,
    /// Held by whoever is making the first version.
    claim: Option<Arc<Mutex<()>>>,
    /// A copy of the canonical body that was made for a first version, and not used yet.
    unused: Option<Box<Function>>,
    pub has_stale_profile: bool,
}

impl Runtime {
    pub fn canonical(&self, link: &Link, symbol: Symbol) -> Result<Arc<Function>> {
        if let Some(func) = self.lifted(symbol) {
            return Ok(func);
        }
        let func = Arc::new(self.with_homes(symbol, samovar_opt::canonicalize(link.function(symbol)?)));
        Ok(lock(&self.bodies)[symbol].canonical.get_or_insert(func).clone())
    }

    /// The canonical body, if it has been lifted.
    pub fn lifted(&self, symbol: Symbol) -> Option<Arc<Function>> {
        lock(&self.bodies)[symbol].canonical.clone()
    }

    /// As [`editable`](Self::editable), for a body's first use. Most are never needed again, and take much memory.
    ///
    /// Lifting again gives the same handles. Only an engine that can still be changed has to know what was lifted.
    pub fn first_editable(&self, link: &Link, symbol: Symbol) -> Result<Editor> {
        if let Some(func) = lock(&self.bodies)[symbol].unused.take() {
            return Ok(Editor::new(*func));
        }
        let is_needed_again = self.options.tier == Tier::Optimized || self.options.only_samples();
        if !self.options.sealed || is_needed_again || self.lifted(symbol).is_some() {
            return self.editable(link, symbol);
        }
        Ok(Editor::new(samovar_opt::canonicalize(link.function(symbol)?)))
    }

    /// Keeps what [`first_editable`](Self::first_editable) gave, unchanged, for its next call.
    pub(super) fn put_aside(&self, symbol: Symbol, func: Editor) {
        lock(&self.bodies)[symbol].unused = Some(Box::new(func.finish_as_counted()));
    }

    /// The lock that is held while the first version of `symbol` is made.
    pub(super) fn claim(&self, symbol: Symbol) -> Arc<Mutex<()>> {
        lock(&self.bodies)[symbol].claim.get_or_insert_default().clone()
    }

    /// A copy of the canonical body, with the same handles.
    pub fn editable(&self, link: &Link, symbol: Symbol) -> Result<Editor> {
        Ok(Editor::new(Function::clone(&*self.canonical(link, symbol)?)))
    }
}

/// The program during one optimising job. Each function's counts are read once, when it is first asked for.
pub(super) struct View<'a> {
    runtime: &'a Runtime,
    link: &'a Link,
    bodies: RefCell<FxHashMap<Symbol, Arc<Function>>>,
    data: RefCell<FxHashMap<Symbol, Option<Arc<Data>>>>,
}

impl<'a> View<'a> {
    pub fn new(runtime: &'a Runtime, link: &'a Link) -> View<'a> {
        View { runtime, link, bodies: RefCell::default(), data: RefCell::default() }
    }

    /// The canonical body with the counts so far.
    pub fn profiled(&self, symbol: Symbol) -> Result<Arc<Function>> {
        if let Some(func) = self.bodies.borrow().get(&symbol) {
            return Ok(func.clone());
        }
        let canonical = self.runtime.canonical(self.link, symbol)?;
        let baseline = self.runtime.planned(self.link, symbol)?.filter(|baseline| baseline.calls() > 0);
        let counted = baseline.map(|baseline| {
            let (profile, values) = baseline.profile(&canonical);
            profile.annotate(&canonical, &values, |address| self.runtime.callee_at(self.link, address))
        });
        // Of this run's counts and a profile that was given, those that saw more.
        let known = [self.runtime.imported(self.link, symbol, &canonical), counted].into_iter().flatten();
        let func = known.max_by(|first, second| first.work().total_cmp(&second.work())).map_or(canonical, Arc::new);
        self.bodies.borrow_mut().insert(symbol, func.clone());
        Ok(func)
    }

    fn is_final(&self, symbol: Symbol, kind: SymbolKind) -> bool {
        let declaration = &self.link.symbols()[symbol];
        let may_be_replaced =
            matches!(declaration.linkage, Linkage::Weak | Linkage::Common) && !self.runtime.options.sealed;
        declaration.kind == kind && matches!(self.link.origin(symbol), Origin::Unit(..)) && !may_be_replaced
    }
}

impl Program for View<'_> {
    fn symbols(&self) -> &Module {
        self.link.symbols()
    }

    fn body(&self, symbol: Symbol) -> Option<Arc<Function>> {
        // A body that cannot be read is an error only if it is called.
        self.is_final(symbol, SymbolKind::Function).then(|| self.profiled(symbol).ok())?
    }

    fn data(&self, symbol: Symbol) -> Option<Arc<Data>> {
        let read = || match self.is_final(symbol, SymbolKind::Variable).then(|| self.link.definition(symbol)) {
            Some(Ok(Some(Definition::Variable(data)))) => Some(Arc::new(data)),
            _ => None,
        };
        self.data.borrow_mut().entry(symbol).or_insert_with(read).clone()
    }

    fn visit_definitions(&self, visit: &mut dyn FnMut(Symbol, &Definition)) -> bool {
        self.link.symbols().symbols().all(|symbol| {
            let definition = self.link.definition(symbol).map(|definition| match definition {
                Some(Definition::Function(func)) => Some(Definition::Function(samovar_opt::canonicalize(func))),
                other => other,
            });
            definition.map(|definition| definition.inspect(|definition| visit(symbol, definition))).is_ok()
        })
    }

    fn is_private(&self, symbol: Symbol) -> bool {
        let declaration = &self.link.symbols()[symbol];
        let is_closed =
            || self.runtime.options.sealed && declaration.name != "main" && !settle::may_be_exported(self.link, symbol);
        let is_unnamed_elsewhere = declaration.linkage == Linkage::Internal || is_closed();
        let is_used_by_libraries = lock(&self.runtime.overriding).contains(&symbol);
        is_unnamed_elsewhere
            && !is_used_by_libraries
            && self.link.defines(symbol, declaration.kind)
            && !self.link.is_exposed(symbol)
    }
}
