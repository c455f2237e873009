//! Which of the program's symbols shared libraries can see.

use samovar_ir::{Linkage, Symbol, Visibility};

use super::Link;

/// How the names of C++'s replaceable `operator new` and `operator delete` start.
const REPLACEABLE_OPERATORS: [&str; 4] = ["_Znwm", "_Znam", "_ZdlPv", "_ZdaPv"];
/// The functions through which a program reads its own dynamic symbols.
const USES_OF_LOADER: [&str; 5] = ["dlsym", "dlopen", "dladdr", "backtrace_symbols", "backtrace_symbols_fd"];

impl Link {
    /// Whether the program defines `symbol`, and does not hide it.
    pub(crate) fn is_exportable(&self, symbol: Symbol) -> bool {
        let declaration = &self.symbols[symbol];
        let is_hidden = declaration.linkage == Linkage::Internal || declaration.visibility == Visibility::Hidden;
        !is_hidden && !self.is_import(symbol)
    }

    pub(crate) fn is_replaceable_operator(&self, symbol: Symbol) -> bool {
        REPLACEABLE_OPERATORS.iter().any(|prefix| self.symbols[symbol].name.starts_with(prefix))
    }

    /// Whether a library, `dlsym` or a backtrace may ask for `symbol`.
    pub(crate) fn may_be_looked_up(&self, symbol: Symbol) -> bool {
        let uses_loader = USES_OF_LOADER.iter().any(|name| self.symbols.lookup(name).is_some());
        uses_loader || self.is_replaceable_operator(symbol) || !self.libraries.is_empty()
    }
}
