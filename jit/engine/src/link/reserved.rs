//! The symbols that every program has for the sake of generated code.

use samovar_ir::{Symbol, SymbolKind};

use super::Link;

/// The name by which a piece of code knows its own table of counters.
pub(crate) const COUNTERS: &str = "samovar.counters";
/// The name by which it knows the table of its outlined regions.
pub(crate) const REGIONS: &str = "samovar.regions";
/// The functions that a continuation's exits call while it is being optimised. No such call reaches machine code.
pub(crate) const SUCCESSOR: &str = "samovar.successor";
pub(crate) const ONWARD: &str = "samovar.onward";
/// The loader's function that finds a thread's copy of a variable in a shared library.
pub(crate) const TLS_GET_ADDR: &str = "__tls_get_addr";

/// Whether `name` has no one address, and so is never looked for in a library.
pub(crate) fn is_placeholder(name: &str) -> bool {
    [COUNTERS, REGIONS, SUCCESSOR, ONWARD].contains(&name)
}

impl Link {
    pub(crate) fn declare_reserved(&mut self) {
        for name in [COUNTERS, REGIONS] {
            self.import(name, SymbolKind::Variable);
        }
        for name in [TLS_GET_ADDR, SUCCESSOR, ONWARD] {
            self.import(name, SymbolKind::Function);
        }
    }

    /// The symbol for one of this module's names.
    pub(crate) fn reserved(&self, name: &str) -> Symbol {
        self.symbols.lookup(name).expect("every link that can run declares it")
    }
}
