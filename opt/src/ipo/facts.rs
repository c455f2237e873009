//! What the module passes learn about the whole program.

use samovar_ir::{EntitySet, Symbol};

/// Facts about the whole program. The default knows nothing, which is always right.
#[derive(Clone, Debug, Default)]
pub struct Facts {
    pub(super) never_written: EntitySet<Symbol>,
    pub(super) never_pointed_to: EntitySet<Symbol>,
}

impl Facts {
    /// Whether the variable keeps its first contents for ever.
    pub fn is_never_written(&self, symbol: Symbol) -> bool {
        self.never_written.contains(symbol)
    }

    /// Whether the variable's address is never stored, passed or returned, so that code reaches it only by name.
    pub fn is_never_pointed_to(&self, symbol: Symbol) -> bool {
        self.never_pointed_to.contains(symbol)
    }
}
