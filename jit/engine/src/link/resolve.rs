//! Deciding which of several symbols of one name counts.

use samovar_ir::{Declaration, Linkage, Symbol, SymbolFlags};

use super::{Link, Origin};
use crate::{Error, Result};

/// Of two symbols of one name, the one of higher rank counts, and of equal ranks the earlier.
fn rank(linkage: Linkage) -> u8 {
    match linkage {
        Linkage::WeakImport => 0,
        Linkage::Import => 1,
        Linkage::Available => 2,
        Linkage::Weak | Linkage::Once => 3,
        Linkage::Common => 4,
        Linkage::Strong | Linkage::Internal => 5,
    }
}

impl Link {
    /// Adds one input's view of a symbol, and gives the program's handle for it.
    pub(super) fn resolve(&mut self, mut new: Declaration, origin: Origin) -> Result<Symbol> {
        let taken = self.symbols.lookup(&new.name).filter(|_| new.linkage != Linkage::Internal);
        let Some(symbol) = taken.filter(|&symbol| !self.step_aside_if_internal(symbol)) else {
            let symbol = self.symbols.declare_unique(new);
            self.origins[symbol] = origin;
            return Ok(symbol);
        };
        if self.take_as_replacement(symbol, &new, origin) {
            return Ok(symbol);
        }
        let mut old = self.symbols[symbol].clone();
        match (old.linkage, new.linkage) {
            (Linkage::Strong, Linkage::Strong) if !self.settings.allows_duplicates => {
                let [first, second] = [self.origins[symbol], origin].map(|origin| self.origin_name(origin).to_string());
                return Err(Error::Duplicate { name: new.name, first, second });
            }
            (Linkage::Common, Linkage::Common) => {
                (old.size, old.align) = (old.size.max(new.size), old.align.max(new.align))
            }
            (earlier, later) if rank(later) > rank(earlier) => {
                std::mem::swap(&mut old, &mut new);
                self.origins[symbol] = origin;
            }
            _ => {}
        }
        old.flags |= new.flags & SymbolFlags::USED;
        // That an import is `const` is the promise of the files that declare it so.
        if !old.linkage.has_definition() && !new.flags.contains(SymbolFlags::CONSTANT) {
            old.flags -= SymbolFlags::CONSTANT;
        }
        self.symbols.redeclare(symbol, old);
        Ok(symbol)
    }

    /// An internal symbol gives up its name to one that other inputs can see.
    pub(super) fn step_aside_if_internal(&mut self, symbol: Symbol) -> bool {
        let is_internal = self.symbols[symbol].linkage == Linkage::Internal;
        if is_internal {
            let mut renamed = self.symbols[symbol].clone();
            while self.symbols.lookup(&renamed.name).is_some() {
                renamed.name = format!("{}.{}", renamed.name, symbol.as_u32());
            }
            let name = self.symbols[symbol].name.clone();
            self.symbols.redeclare(symbol, renamed);
            self.note_own_name(symbol, &name);
        }
        is_internal
    }
}
