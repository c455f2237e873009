//! Undefined symbols that a native link lets pass: those that are only declared, or that only dead code needs.

use rustc_hash::FxHashSet;
use samovar_ir::{Declaration, Definition, Linkage, SecondaryMap, Symbol, is_routine};

use super::{Link, Origin, Phase};
use crate::Result;

impl Link {
    /// Makes weak each import that no definition uses, and says whether that changes anything. This reads them all.
    ///
    /// If the linker `collects_sections`, only those count that `main`, an initializer or native code leads to.
    pub fn weaken_unused_imports(&mut self, collects_sections: bool) -> Result<bool> {
        let named = self.wanted_by_libraries.iter().chain(&self.archives.required).map(String::as_str).chain(["main"]);
        let initializers = [Phase::Start, Phase::Exit].into_iter().flat_map(|phase| self.initializers(phase, 0));
        let is_root = |&symbol: &Symbol| !collects_sections || self.is_exposed(symbol);
        let mut pending: Vec<Symbol> = self.symbols.symbols().filter(is_root).collect();
        pending.extend(named.filter_map(|name| self.routine(name)).chain(initializers.map(|it| it.symbol)));
        let (mut reached, mut used) = (FxHashSet::default(), FxHashSet::from_iter(self.routine("main")));
        while let Some(symbol) = pending.pop() {
            if reached.insert(symbol) {
                let uses = self.uses_of(symbol)?;
                used.extend(&uses);
                pending.extend(uses);
            }
        }
        let mut has_changed = false;
        for symbol in self.symbols.symbols().filter(|symbol| !used.contains(symbol)) {
            let declaration = &self.symbols[symbol];
            if declaration.linkage == Linkage::Import && !is_routine(&declaration.name) {
                self.symbols.redeclare(symbol, Declaration { linkage: Linkage::WeakImport, ..declaration.clone() });
                has_changed = true;
            } else if matches!(self.origins[symbol], Origin::Object(_)) && !is_routine(&declaration.name) {
                has_changed |= self.unused_natives.insert(symbol) && collects_sections;
            }
        }
        Ok(has_changed)
    }

    /// What the definition of `symbol` refers to, but for branches that are never taken.
    fn uses_of(&self, symbol: Symbol) -> Result<Vec<Symbol>> {
        let mut uses = Vec::new();
        let mut note = |used| {
            uses.push(used);
            used
        };
        match self.definition(symbol)? {
            Some(Definition::Function(func)) => {
                let mut func = samovar_opt::canonical_editor(func).compacted();
                func.map_symbols(&mut note);
                uses.extend(self.symbols.named_in_assembly_of(&func));
            }
            other => other.into_iter().for_each(|mut definition| definition.map_symbols(&mut note)),
        }
        Ok(uses)
    }

    /// The symbols that compiled code may need an address for. To name any other would keep it in the executable.
    pub(crate) fn within_reach_of_ir(&self) -> SecondaryMap<Symbol, bool> {
        let declared = self.units.iter().flat_map(|unit| unit.symbols.values().copied());
        // Inline assembly and the code generator can name what no input in IR declares.
        let is_defined = |symbol: &Symbol| self.origins[*symbol] != Origin::Import;
        let all = declared.chain(self.symbols.symbols().filter(is_defined));
        all.map(|symbol| (symbol, !self.unused_natives.contains(&symbol))).collect()
    }
}
