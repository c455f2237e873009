//! What a native link adds to every program unasked: the static parts of the C library and of the compiler's support.

use samovar_ir::{
    CallInfo, Constant, Data, Declaration, Definition, Editor, Function, Intern, Linkage, Module, Signature, Symbol,
    SymbolKind, Type, Visibility,
};

use super::{Link, Origin};
use crate::Result;

/// The symbol whose address tells the C library which shared object a handler belongs to.
pub(crate) const DSO_HANDLE: &str = "__dso_handle";

/// Each function of `libc_nonshared.a`: its name, what it calls, how many pointers it passes on, and how many null
/// pointers go between those and the handle.
const FORWARDERS: [(&str, &str, usize, usize); 4] = [
    ("atexit", "__cxa_atexit", 1, 1),
    ("at_quick_exit", "__cxa_at_quick_exit", 1, 0),
    ("pthread_atfork", "__register_atfork", 3, 0),
    ("__stack_chk_fail_local", "__stack_chk_fail", 0, 0),
];

/// What `__builtin_cpu_supports` and function multiversioning use.
const CPU_MODEL: [&str; 3] = ["__cpu_model", "__cpu_features2", "__cpu_indicator_init"];

impl Link {
    /// Defines those of these symbols that are imported, and [`DSO_HANDLE`] in any case.
    pub(crate) fn add_support(&mut self) -> Result<()> {
        self.pull_routines()?;
        self.exposed.extend(self.archives.required.iter().filter_map(|name| self.symbols.routine(name)));
        self.add_d_start_file()?;
        if CPU_MODEL.iter().any(|name| self.imports(name)) {
            self.add_compiler_support()?;
        }
        let has_handle = self.symbols.lookup(DSO_HANDLE).is_some() && !self.imports(DSO_HANDLE);
        if has_handle && !FORWARDERS.iter().any(|(name, ..)| self.imports(name)) {
            return Ok(());
        }
        let mut module = Module::default();
        let hidden =
            |name, kind| Declaration { visibility: Visibility::Hidden, ..Declaration::new(name, kind, Linkage::Weak) };
        let handle = module.declare_unique(Declaration { size: 8, ..hidden(DSO_HANDLE, SymbolKind::Variable) });
        module.define(handle, Definition::Variable(Data::default()));
        for (name, target, passed, nulls) in FORWARDERS.into_iter().filter(|(name, ..)| self.imports(name)) {
            let target = module.declare_unique(Declaration::new(target, SymbolKind::Function, Linkage::Import));
            let signature = |pointers| Intern::new(Signature::new(&vec![Type::PTR; pointers], Type::I32));
            let mut func = Editor::new(Function::new(signature(passed)));
            let mut at = func.at_end(func.entry());
            let mut args = at.params(at.entry()).to_vec();
            let added = vec![Constant::zero(Type::PTR); nulls].into_iter().chain([Constant::Address(handle, 0)]);
            args.extend(added.map(|constant| at.constant(constant)));
            let target = at.constant(Constant::Address(target, 0));
            let result = at.call(CallInfo::new(signature(args.len())), target, &args);
            at.ret(Some(result));
            let symbol = module.declare_unique(hidden(name, SymbolKind::Function));
            module.define(symbol, Definition::Function(func.finish()));
        }
        let units = self.units.len();
        self.add_unchecked_module("the C library", module)?;
        self.units[units].is_implied = true;
        Ok(())
    }

    /// Whether `symbol` is a function that was added here. Native code gets the C library's own from the system's linker.
    pub(crate) fn is_forwarder(&self, symbol: Symbol) -> bool {
        matches!(self.origin(symbol), Origin::Unit(unit, _) if self.units[unit].is_implied)
            && FORWARDERS.iter().any(|&(name, ..)| self.symbols[symbol].name == name)
    }

    fn imports(&self, name: &str) -> bool {
        self.symbols.lookup(name).is_some_and(|symbol| self.is_import(symbol))
    }
}
