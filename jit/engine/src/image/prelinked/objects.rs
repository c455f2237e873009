//! Prelinking the objects that LLVM makes, so that a run which only reuses them needs no ORC.

use std::ops::Range;

use object::elf;
use rustc_hash::FxHashMap;

use super::linker::{Address, Binding, Prelinker};
use crate::elf::Relocatable;
use crate::image::sections::is_relocated_constant;
use crate::image::{Object, RelocationKind};
use crate::link::{COUNTERS, REGIONS};
use crate::process::PAGE;

impl Prelinker<'_> {
    /// Gives the places of the object's functions. One that has variables of its own, from inline assembly, is refused.
    pub(super) fn add_object(&mut self, code: &Object, binding: Binding) -> Option<Vec<Range<usize>>> {
        let object = Relocatable::parse("", code.bytes.clone()).ok()?;
        object.check_loadable().ok()?;
        let mut starts = FxHashMap::default();
        for (index, name, _) in object.sections() {
            let (contents, align, is_writable) = object.contents(index)?;
            let is_constant = !is_writable || is_relocated_constant(name) || is_for_unwinding(&object, index);
            starts.insert(index, (is_constant && align <= PAGE).then(|| self.append(contents, align))?);
        }
        let places = |symbol| {
            let (section, bytes) = object.extent(symbol);
            starts.get(&section).map(|start| start + bytes.start..start + bytes.end)
        };
        let (mut imports, mut functions) = (FxHashMap::default(), FxHashMap::default());
        for (symbol, name, is_defined) in object.globals() {
            match &*name {
                _ if is_defined => drop(functions.insert(name, symbol)),
                COUNTERS => drop(imports.insert(symbol, self.table(binding.table))),
                REGIONS => drop(imports.insert(symbol, self.table(binding.regions))),
                name => drop(imports.insert(symbol, self.routine(name, self.link.symbols().lookup_object_name(name))?)),
            }
        }
        for reference in object.references() {
            let own = || places(reference.symbol).map(|places| Address::Near(places.start as isize));
            let (address, addend) = (imports.get(&reference.symbol).cloned().or_else(own)?, reference.addend as isize);
            let (kind, address, addend) = match reference.kind {
                elf::R_X86_64_PLT32 if addend == -4 => (RelocationKind::Call, address, 0),
                elf::R_X86_64_PLT32 | elf::R_X86_64_PC32 => (RelocationKind::Relative, address, addend),
                elf::R_X86_64_64 => (RelocationKind::Absolute, address, addend),
                elf::R_X86_64_GOTPCREL | elf::R_X86_64_GOTPCRELX | elf::R_X86_64_REX_GOTPCRELX => {
                    (RelocationKind::Relative, self.word_with(address), addend)
                }
                _ => return None,
            };
            self.relocate(starts[&reference.section] + reference.offset, kind, address, addend)?;
        }
        for (index, _, size) in object.sections().filter(|&(_, name, _)| name == ".eh_frame") {
            self.add_frames(starts[&index]..starts[&index] + size as usize)?;
        }
        code.names.iter().map(|name| places(*functions.get(name.as_str())?)).collect()
    }
}

/// Whether only unwind tables refer to `section`. LLVM puts the addresses of the types to catch among the variables.
fn is_for_unwinding(object: &Relocatable, section: usize) -> bool {
    let is_table = |name: &str| name == ".eh_frame" || name.starts_with(".gcc_except_table");
    let tables: Vec<usize> =
        object.sections().filter(|&(_, name, _)| is_table(name)).map(|(index, ..)| index).collect();
    object.references().all(|it| object.extent(it.symbol).0 != section || tables.contains(&it.section))
}
