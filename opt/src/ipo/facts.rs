//! What the module passes learn about the whole program.

use samovar_ir::{Constant, EntitySet, Module, SecondaryMap, Symbol, SymbolFlags};

/// Facts about the whole program. The default knows nothing, which is always right.
#[derive(Clone, Debug, Default)]
pub struct Facts {
    pub(super) never_written: EntitySet<Symbol>,
    pub(super) never_pointed_to: EntitySet<Symbol>,
    pub(super) used_once: EntitySet<Symbol>,
    /// The constant, if there is one, that every call gives each parameter.
    pub(super) arguments: SecondaryMap<Symbol, Vec<Option<Constant>>>,
}

impl Facts {
    /// Whether the whole program refers to the function in one place only.
    pub fn is_used_once(&self, symbol: Symbol) -> bool {
        self.used_once.contains(symbol)
    }

    /// Whether the variable keeps its first contents for ever: `symbols` declares it constant, or nothing writes it.
    pub fn never_changes(&self, symbols: &Module, symbol: Symbol) -> bool {
        symbols[symbol].flags.contains(SymbolFlags::CONSTANT) || self.never_written.contains(symbol)
    }

    /// Whether the variable's address is never stored, passed or returned, so that code reaches it only by name.
    pub fn is_never_pointed_to(&self, symbol: Symbol) -> bool {
        self.never_pointed_to.contains(symbol)
    }
}
