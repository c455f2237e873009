//! Inputs that are already machine code: native objects, and the assembly that stands outside a module's functions.

use std::sync::Arc;

use samovar_ir::{Declaration, Linkage, Symbol, SymbolKind};

use super::initializers::classify_section;
use super::{Link, Origin};
use crate::Result;
use crate::elf::Relocatable;

/// A relocatable object, and what its symbols came to.
#[derive(Clone)]
pub(crate) struct NativeObject {
    pub name: Arc<str>,
    pub object: Arc<Relocatable>,
    /// The program's symbol for each global one of the object, by its index there.
    pub symbols: Vec<(usize, Symbol)>,
    /// The symbols that stand for whole sections.
    pub sections: Vec<Symbol>,
    /// The unit whose assembly this is.
    pub asm_of: Option<usize>,
}

impl Link {
    pub(super) fn add_object(&mut self, name: &str, bytes: Vec<u8>) -> Result<()> {
        self.add_relocatable(name, Relocatable::parse(name, bytes)?, None)
    }

    pub(super) fn add_relocatable(&mut self, name: &str, object: Relocatable, asm_of: Option<usize>) -> Result<()> {
        object.check_loadable()?;
        let (index, object) = (self.objects.len(), Arc::new(object));
        let (symbols, sections) = (Vec::new(), Vec::new());
        self.objects.push(NativeObject { name: name.into(), object: object.clone(), symbols, sections, asm_of });

        for (position, declaration) in object.declarations() {
            let is_defined = declaration.linkage.has_definition();
            let own = asm_of.filter(|_| !is_defined).and_then(|unit| self.own_symbol(unit, &declaration.name));
            let origin = match declaration.linkage {
                Linkage::Common => Origin::Common,
                _ if is_defined => Origin::Object(index),
                _ => Origin::Import,
            };
            let symbol = match own {
                Some(symbol) => symbol,
                None => self.resolve(declaration, origin)?,
            };
            self.exposed.insert(symbol);
            self.objects[index].symbols.push((position, symbol));
        }
        for (position, section, size) in object.sections().filter(|(_, name, _)| classify_section(name).is_some()) {
            let array = Declaration::new(format!("{name}:{section}"), SymbolKind::Variable, Linkage::Internal);
            let array = Declaration { size, section: Some(section.into()), ..array };
            let symbol = self.resolve(array, Origin::Section(index, position))?;
            self.objects[index].sections.push(symbol);
            self.note_initializer_array(symbol);
        }
        Ok(())
    }
}
