//! What the system's linker, and the user, are to know of the inputs that are machine code.

use rustc_hash::FxHashSet;
use samovar_ir::{Linkage, Symbol};

use super::{Link, NativeObject};

impl Link {
    /// The file of `native`, in which a label or static of its unit has the name that it has in the program.
    pub(crate) fn for_system_linker(&self, native: &NativeObject) -> Vec<u8> {
        let mut object = (*native.object).clone();
        if native.asm_of.is_none() {
            return object.finish();
        }
        for &(position, symbol) in &native.symbols {
            if self.symbols[symbol].linkage == Linkage::Internal {
                object.rename(position, &self.symbols[symbol].object_name());
                object.hide(position);
            }
        }
        object.put_locals_first();
        object.finish()
    }

    /// Whether a native object, or the assembly outside a unit's functions, may name `symbol`.
    pub(crate) fn is_named_by_native_code(&self, symbol: Symbol) -> bool {
        self.exposed.contains(&symbol)
    }

    /// Notes that the system's linker has inputs which this link has not seen, and which may use any visible symbol.
    pub fn expect_unseen_inputs(&mut self) {
        self.exposed.extend(self.symbols.symbols().filter(|&symbol| self.symbols[symbol].linkage != Linkage::Internal));
    }

    /// Whether the assembly outside functions reads other files.
    pub(crate) fn includes_other_files(&self) -> bool {
        self.units.iter().any(|unit| [".incbin", ".include"].iter().any(|directive| unit.asm.contains(directive)))
    }

    /// The names of the objects and shared libraries. An archive's name stands for its members, which may be hundreds.
    pub(crate) fn native_parts(&self) -> Vec<String> {
        let name = |native: &NativeObject| match native.name.strip_suffix(')').and_then(|it| it.rsplit_once('(')) {
            _ if native.asm_of.is_some() => format!("the assembly in {}", native.name),
            Some((archive, _)) => format!("the machine code in {archive}"),
            None => native.name.to_string(),
        };
        let names = self.objects.iter().map(name).chain(self.libraries.iter().map(|path| path.display().to_string()));
        let mut seen = FxHashSet::default();
        names.filter(|name| seen.insert(name.clone())).collect()
    }
}
