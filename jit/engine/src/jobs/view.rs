//! The program as the optimiser sees it during one job.

use std::cell::RefCell;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use samovar_ir::{Callee, Data, Definition, Editor, Function, Inst, Linkage, Module, Symbol, SymbolKind};
use samovar_opt::Program;

use super::{Core, bodies, profiles};
use crate::Result;
use crate::link::{Link, Origin};
use crate::process::Loaded;

/// The targets that have intrinsics of their own, as in `llvm.x86.sse2.pause`.
const TARGETS: [&str; 17] = [
    "x86",
    "aarch64",
    "amdgcn",
    "arm",
    "bpf",
    "dx",
    "hexagon",
    "loongarch",
    "mips",
    "nvvm",
    "ppc",
    "r600",
    "riscv",
    "s390",
    "spv",
    "ve",
    "wasm",
];

/// Each function's counts are read once, when it is first asked for.
pub(super) struct View<'a> {
    core: &'a Core,
    link: &'a Link,
    /// Whether bodies carry the integers and paths that were seen.
    shows_values: bool,
    bodies: RefCell<FxHashMap<Symbol, Arc<Function>>>,
    data: RefCell<FxHashMap<Symbol, Option<Arc<Data>>>>,
    unprobed: RefCell<FxHashSet<Symbol>>,
}

impl<'a> View<'a> {
    pub fn new(core: &'a Core, link: &'a Link, shows_values: bool) -> View<'a> {
        let (bodies, data, unprobed) = Default::default();
        View { core, link, shows_values, bodies, data, unprobed }
    }

    /// The canonical body with the counts so far, and with its probes if the whole run is to be counted.
    pub fn profiled(&self, symbol: Symbol) -> Result<Arc<Function>> {
        if let Some(func) = self.bodies.borrow().get(&symbol) {
            return Ok(func.clone());
        }
        let canonical = bodies::canonical(self.core, self.link, symbol)?;
        // Of this run's counts and a profile that was given, those that saw more.
        let known = [profiles::imported(self.core, self.link, symbol, &canonical), self.counted(symbol, &canonical)?];
        let most = known.into_iter().flatten().max_by(|first, second| first.work().total_cmp(&second.work()));
        let mut func = most.map_or(canonical, Arc::new);
        if self.core.options.keeps_profile && !self.core.options.only_samples() {
            let (counters, mut counting) =
                (bodies::planned(self.core, self.link, symbol)?, Editor::new(Arc::unwrap_or_clone(func)));
            let table = counters.table_for_optimized_code().expect("the whole run is counted");
            counters.plan().probes.instrument_for_optimizer(&mut counting, table as u64);
            func = Arc::new(counting.finish_as_counted());
        }
        self.bodies.borrow_mut().insert(symbol, func.clone());
        Ok(func)
    }

    /// Whether `symbol` was shown with the counts of earlier runs, before its probes had seen any value in this one.
    pub fn lacked_values(&self, symbol: Symbol) -> bool {
        self.unprobed.borrow().contains(&symbol)
    }

    fn has_run(&self, symbol: Symbol) -> Result<bool> {
        Ok(bodies::known_counters(self.core, self.link, symbol)?.is_some_and(|counters| counters.calls() > 0))
    }

    fn counted(&self, symbol: Symbol, canonical: &Function) -> Result<Option<Function>> {
        if !self.has_run(symbol)? {
            return Ok(None);
        }
        let counters = bodies::planned(self.core, self.link, symbol)?;
        let (profile, values) = counters.profile(canonical);
        if counters.earlier_calls() > 0 && counters.layout.has_value_probes() && !values.has_data() {
            self.unprobed.borrow_mut().insert(symbol);
        }
        let values = if self.shows_values { values } else { values.only_callees() };
        Ok(Some(profile.annotate(canonical, &values, |address| profiles::callee_at(self.core, self.link, address))))
    }

    fn is_final(&self, symbol: Symbol, kind: SymbolKind) -> bool {
        let declaration = &self.link.symbols()[symbol];
        let may_be_replaced =
            matches!(declaration.linkage, Linkage::Weak | Linkage::Common) && !self.core.options.sealed;
        declaration.kind == kind && matches!(self.link.origin(symbol), Origin::Unit(..)) && !may_be_replaced
    }
}

/// Whether `func` has an operation that the code generator may refuse.
fn is_target_specific(func: &Function) -> bool {
    let is_specific = |inst: Inst| match func[inst].call().map(|call| call.callee) {
        Some(Callee::Intrinsic(name)) => name.split('.').nth(1).is_some_and(|target| TARGETS.contains(&target)),
        callee => matches!(callee, Some(Callee::Asm(_))),
    };
    func.all_insts().any(is_specific)
}

impl Program for View<'_> {
    fn symbols(&self) -> &Module {
        self.link.symbols()
    }

    /// A body that cannot be read or compiled is an error only if it is called, so it must not get into its callers.
    fn body(&self, symbol: Symbol) -> Option<Arc<Function>> {
        let func = self.is_final(symbol, SymbolKind::Function).then(|| self.profiled(symbol).ok())??;
        let has_code = || self.core.functions().state(symbol).code().is_some();
        (self.has_run(symbol).ok()? || has_code() || !is_target_specific(&func)).then_some(func)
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
        let is_exported = || match self.core.image().resident {
            Some(_) => Loaded::of_program().is_exported(&declaration.name),
            None => self.link.is_exportable(symbol) && self.link.may_be_looked_up(symbol),
        };
        let is_closed = || self.core.options.sealed && declaration.name != "main" && !is_exported();
        (declaration.linkage == Linkage::Internal || is_closed())
            && self.link.defines(symbol, declaration.kind)
            && !self.link.is_exposed(symbol)
    }
}
