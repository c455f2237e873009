//! Inputs that are already machine code: native objects, and the assembly that stands outside a module's functions.

use std::borrow::Cow;
use std::sync::Arc;

use rustc_hash::FxHashSet;
use samovar_ir::{Declaration, Linkage, Symbol, SymbolKind};

use super::initializers::classify_section;
use super::unit::Unit;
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
        let object = Relocatable::parse(name, bytes)?;
        match object.fat_bitcode() {
            Some(bitcode) => self.add_bitcode(name, bitcode.to_vec()),
            None => self.add_relocatable(name, object, None),
        }
    }

    /// Whether any input that is linked is in IR.
    pub fn has_ir(&self) -> bool {
        !self.units.is_empty()
    }

    /// Whether the native build would have an executable stack.
    pub fn needs_executable_stack(&self) -> bool {
        self.units.iter().any(Unit::has_trampolines) || self.objects.iter().any(|it| it.object.needs_executable_stack())
    }

    pub(super) fn add_relocatable(&mut self, name: &str, mut object: Relocatable, asm_of: Option<usize>) -> Result<()> {
        let imports = object.globals().filter(|&(_, _, is_defined)| !is_defined);
        let wrapped = |(index, name, _): (usize, Cow<str>, bool)| {
            Some(self.wrapped_name(&name)).filter(|new| *new != name).map(|new| (index, new.into_owned()))
        };
        for (index, name) in imports.filter_map(wrapped).collect::<Vec<_>>() {
            object.rename(index, &name);
        }
        let (index, object) = (self.objects.len(), Arc::new(object));
        let (symbols, sections) = (Vec::new(), Vec::new());
        self.objects.push(NativeObject { name: name.into(), object: object.clone(), symbols, sections, asm_of });

        let used: FxHashSet<usize> = object.references().map(|reference| reference.symbol).collect();
        for (position, declaration) in object.declarations() {
            let is_defined = declaration.linkage.has_definition();
            // An import that no code or data uses brings in an archive's member, but need not be defined.
            if !is_defined && !used.contains(&position) {
                self.archives.required.extend((declaration.linkage == Linkage::Import).then_some(declaration.name));
                continue;
            }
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
