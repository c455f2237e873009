//! What `--gc-sections` does for undefined symbols: one that only unreachable code needs is no error.

use rustc_hash::FxHashSet;
use samovar_ir::{Declaration, Definition, Linkage, Symbol};

use super::{Link, Phase};
use crate::Result;

impl Link {
    /// Makes weak each import that neither `main`, an initializer nor native code leads to. This reads all they lead to.
    pub fn weaken_unreachable_imports(&mut self) -> Result<()> {
        let named = self.wanted_by_libraries.iter().chain(&self.archives.required).map(String::as_str).chain(["main"]);
        let initializers = [Phase::Start, Phase::Exit].into_iter().flat_map(|phase| self.initializers(phase, 0));
        let mut pending: Vec<Symbol> = self.symbols.symbols().filter(|&symbol| self.is_exposed(symbol)).collect();
        pending.extend(named.filter_map(|name| self.routine(name)).chain(initializers.map(|it| it.symbol)));
        let mut reached = FxHashSet::default();
        while let Some(symbol) = pending.pop() {
            if reached.insert(symbol)
                && let Some(mut definition) = self.definition(symbol)?
            {
                if let Definition::Function(func) = &definition {
                    pending.extend(self.symbols.named_in_assembly_of(func));
                }
                definition.map_symbols(&mut |used| {
                    pending.push(used);
                    used
                });
            }
        }
        for symbol in self.symbols.symbols().filter(|symbol| !reached.contains(symbol)) {
            if self.symbols[symbol].linkage == Linkage::Import {
                let declaration = Declaration { linkage: Linkage::WeakImport, ..self.symbols[symbol].clone() };
                self.symbols.redeclare(symbol, declaration);
            }
        }
        Ok(())
    }
}
