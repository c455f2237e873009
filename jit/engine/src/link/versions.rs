//! `.symver` directives, which give a unit's symbols names with versions.
//!
//! They stand in assembly, but speak of the IR's symbols, so no assembler can carry them out. An import takes the name
//! `NAME@VERSION`, which linkers understand, and a definition gets an alias.

use samovar_ir::{Declaration, Linkage, Module, Symbol, SymbolKind, Visibility};

use super::{Link, Origin};
use crate::Result;

/// A further name for one of a unit's definitions.
pub(super) struct VersionedName {
    local: Symbol,
    pub alias: Declaration,
}

/// Takes the directives for the symbols of `interface` out of its assembly, and renames its imports as they say.
pub(super) fn take_versions(interface: &mut Module) -> Vec<VersionedName> {
    if !interface.asm.contains(".symver") {
        return Vec::new();
    }
    let (text, mut names) = (std::mem::take(&mut interface.asm), Vec::new());
    for statement in text.split_inclusive(['\n', ';']) {
        let directive = operands(statement).filter(|(name, _)| !text.contains(&format!("{name}:")));
        let Some((local, versioned)) = directive.and_then(|(name, new)| Some((interface.lookup(name)?, new))) else {
            interface.asm.push_str(statement);
            continue;
        };
        let (own, (name, version)) = (interface[local].clone(), versioned);
        let exact = format!("{name}@{}", version.trim_start_matches('@'));
        if matches!(own.linkage, Linkage::Import | Linkage::WeakImport | Linkage::Available) {
            if interface.lookup(&exact).is_none() {
                interface.redeclare(local, Declaration { name: exact, ..own });
            }
        } else if own.linkage != Linkage::Internal {
            let alias = Declaration { kind: SymbolKind::Alias, section: None, ..own.clone() };
            // Two signs mark the version that an import without one gets. Only the program's own code asks for another.
            match version.starts_with('@') {
                true if name == own.name => {}
                true => names.push(VersionedName { local, alias: Declaration { name: name.into(), ..alias } }),
                false => {
                    let alias = Declaration { name: exact, visibility: Visibility::Hidden, ..alias };
                    names.push(VersionedName { local, alias });
                }
            }
        }
    }
    names
}

/// The symbol of a `.symver` directive, its new name, and all that follows the first `@`.
fn operands(statement: &str) -> Option<(&str, (&str, &str))> {
    let operands = statement.trim().trim_end_matches(';').strip_prefix(".symver")?;
    let mut operands = operands.split(',').map(|operand| operand.trim().trim_matches('"'));
    Some((operands.next()?, operands.next()?.split_once('@')?))
}

impl Link {
    pub(super) fn add_versioned_names(&mut self, unit: usize, names: Vec<VersionedName>) -> Result<()> {
        for VersionedName { local, alias } in names {
            let symbol = self.units[unit].symbols[local];
            let (target, offset) =
                if let Origin::Alias(to, offset) = self.origins[symbol] { (to, offset) } else { (symbol, 0) };
            self.resolve(alias, Origin::Alias(target, offset))?;
            self.has_aliases = true;
        }
        Ok(())
    }
}
