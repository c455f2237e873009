//! Relocatable ELF objects, and the edits that prepare one for ORC.
//!
//! The engine resolves symbols itself and writes their addresses into the object as absolute symbols. Each object
//! thus has a namespace of its own, which is what lets many versions of a function, and of any labels in its inline
//! assembly, live side by side.

use std::borrow::Cow;
use std::ffi::CString;
use std::mem::size_of;
use std::ops::Range;

use object::elf::{self, FileHeader64, Rela64, SectionHeader64, Sym64};
use object::read::elf::{FileHeader, SectionHeader, Sym};
use object::{LittleEndian as LE, U16, U32, U64, pod};
use samovar_ir::{Align, Declaration, Linkage, SymbolFlags, SymbolKind};

use crate::{Error, Result};

/// An x86-64 object file whose symbols and relocations can be changed.
#[derive(Clone)]
pub(crate) struct Relocatable {
    name: String,
    bytes: Vec<u8>,
    sections: Vec<SectionHeader64<LE>>,
    section_names: Vec<String>,
    symbols: Vec<Sym64<LE>>,
    strings: Vec<u8>,
    symbol_section: usize,
}

/// A place in a loaded section that refers to a symbol.
pub(crate) struct Reference {
    pub kind: u32,
    pub section: usize,
    pub offset: usize,
    pub symbol: usize,
    pub addend: i64,
}

impl Relocatable {
    pub fn parse(name: &str, bytes: Vec<u8>) -> Result<Relocatable> {
        let damaged = |cause| Error::input(name, format!("the object file is damaged, or not for x86-64: {cause}"));
        let header = FileHeader64::<LE>::parse(&*bytes).map_err(damaged)?;
        if header.e_machine(LE) != elf::EM_X86_64 || header.e_type(LE) != elf::ET_REL {
            return Err(Error::input(name, "this is not a relocatable object or shared library for x86-64"));
        }
        let table = header.sections(LE, &*bytes).map_err(damaged)?;
        let symbols = table.symbols(LE, &*bytes, elf::SHT_SYMTAB).map_err(damaged)?;
        let mut section_names = Vec::new();
        for section in table.iter() {
            section.data(LE, &*bytes).map_err(damaged)?;
            section.rela(LE, &*bytes).map_err(damaged)?;
            section_names.push(String::from_utf8_lossy(table.section_name(LE, section).map_err(damaged)?).into());
        }
        symbols.iter().try_for_each(|symbol| symbols.symbol_name(LE, symbol).map(drop)).map_err(damaged)?;
        let strings = table.section(symbols.string_section()).and_then(|section| section.data(LE, &*bytes));
        let (sections, strings) = (table.iter().copied().collect(), strings.unwrap_or_default().to_vec());
        let (symbol_section, symbols) = (symbols.section().0, symbols.symbols().to_vec());
        Ok(Relocatable { name: name.into(), bytes, sections, section_names, symbols, strings, symbol_section })
    }

    /// Refuses what RuntimeDyld would abort on, or silently get wrong.
    pub fn check_loadable(&self) -> Result<()> {
        let refuse = |cause: &str| Err(Error::input(&self.name, cause));
        if self.sections.len() >= elf::SHN_LORESERVE.into() {
            return refuse("the object has more than 65,279 sections");
        }
        for Reference { kind, section, offset, symbol, .. } in self.references() {
            let width = match kind {
                elf::R_X86_64_NONE => 0,
                elf::R_X86_64_PC32 | elf::R_X86_64_PLT32 | elf::R_X86_64_GOTPC32 => 4,
                elf::R_X86_64_GOTPCREL | elf::R_X86_64_GOTPCRELX | elf::R_X86_64_REX_GOTPCRELX => 4,
                elf::R_X86_64_64 | elf::R_X86_64_PC64 | elf::R_X86_64_GOT64 => 8,
                elf::R_X86_64_GOTOFF64 | elf::R_X86_64_GOTPC64 => 8,
                elf::R_X86_64_32 | elf::R_X86_64_32S => {
                    return refuse("the code has absolute addresses; compile it with -fPIC");
                }
                elf::R_X86_64_DTPOFF64 | elf::R_X86_64_TPOFF64 => 8,
                elf::R_X86_64_TLSGD..=elf::R_X86_64_TPOFF32 => 4,
                _ => return refuse(&format!("the object has relocations of type {kind}, which are not supported")),
            };
            let fits = offset.saturating_add(width) as u64 <= self.sections[section].sh_size(LE);
            if !fits || symbol >= self.symbols.len() {
                return refuse("the object file is damaged: a relocation is out of bounds");
            }
        }
        Ok(())
    }

    /// The bitcode of a fat LTO object, if that still stands for all of the machine code.
    pub fn fat_bitcode(&self) -> Option<&[u8]> {
        // `ld -r` and `objcopy` change the machine code and keep the bitcode. Unlike LLVM, they write two string tables.
        let is_untouched = self.sections.iter().filter(|section| section.sh_type(LE) == elf::SHT_STRTAB).count() == 1;
        self.section_named(".llvm.lto").filter(|_| is_untouched)?.data(LE, &*self.bytes).ok()
    }

    pub fn needs_executable_stack(&self) -> bool {
        self.section_named(".note.GNU-stack").is_some_and(|note| note.sh_flags(LE) & u64::from(elf::SHF_EXECINSTR) != 0)
    }

    fn section_named(&self, name: &str) -> Option<&SectionHeader64<LE>> {
        self.section_names.iter().position(|own| own == name).map(|index| &self.sections[index])
    }

    /// Whether it has any label, local or not.
    pub fn has_definitions(&self) -> bool {
        let is_label = |symbol: &Sym64<LE>| !matches!(symbol.st_type(), elf::STT_FILE | elf::STT_SECTION);
        self.symbols.iter().any(|symbol| is_label(symbol) && !symbol.is_undefined(LE))
    }

    pub fn digest(&self) -> blake3::Hash {
        blake3::hash(&self.bytes)
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// The index, name and size of each section that is loaded.
    pub fn sections(&self) -> impl Iterator<Item = (usize, &str, u64)> {
        let loaded = (0..self.sections.len()).filter(|&index| self.is_loaded(index));
        loaded.map(|index| (index, self.section_names[index].as_str(), self.sections[index].sh_size(LE)))
    }

    /// The bytes and alignment of a section and whether it is writable, unless the file does not hold its bytes.
    pub fn contents(&self, section: usize) -> Option<(&[u8], usize, bool)> {
        let header = Some(&self.sections[section]).filter(|it| it.sh_type(LE) != elf::SHT_NOBITS)?;
        let is_writable = header.sh_flags(LE) & u64::from(elf::SHF_WRITE) != 0;
        Some((header.data(LE, &*self.bytes).ok()?, header.sh_addralign(LE) as usize, is_writable))
    }

    fn is_loaded(&self, section: usize) -> bool {
        self.sections.get(section).is_some_and(|section| section.sh_flags(LE) & u64::from(elf::SHF_ALLOC) != 0)
    }

    /// The index and name of each symbol that is not local, and whether the object defines it.
    pub fn globals(&self) -> impl Iterator<Item = (usize, Cow<'_, str>, bool)> {
        let globals = self.symbols.iter().enumerate().filter(|(_, symbol)| !symbol.is_local());
        let named = globals.map(|(index, symbol)| (index, self.symbol_name(index), !symbol.is_undefined(LE)));
        // The linker itself provides this one.
        named.filter(|(_, name, _)| name != "_GLOBAL_OFFSET_TABLE_")
    }

    /// What each of the [`globals`](Self::globals) declares.
    pub fn declarations(&self) -> impl Iterator<Item = (usize, Declaration)> {
        self.globals().map(|(index, name, is_defined)| {
            let symbol = &self.symbols[index];
            let linkage = match (is_defined, symbol.st_bind() == elf::STB_GLOBAL) {
                _ if symbol.is_common(LE) => Linkage::Common,
                (true, true) => Linkage::Strong,
                (true, false) => Linkage::Weak,
                (false, true) => Linkage::Import,
                (false, false) => Linkage::WeakImport,
            };
            // Imports without a version get the default one, which two signs mark.
            let name = name.split_once("@@").map_or(&*name, |(name, _)| name);
            let is_data = matches!(symbol.st_type(), elf::STT_OBJECT | elf::STT_COMMON | elf::STT_TLS);
            let mut declaration =
                Declaration::new(name, if is_data { SymbolKind::Variable } else { SymbolKind::Function }, linkage);
            declaration.flags.set(SymbolFlags::THREAD_LOCAL, symbol.st_type() == elf::STT_TLS);
            if symbol.is_common(LE) {
                (declaration.size, declaration.align) = (symbol.st_size(LE), Align::new(symbol.st_value(LE)));
            }
            (index, declaration)
        })
    }

    pub fn symbol_name(&self, index: usize) -> Cow<'_, str> {
        let tail = &self.strings[self.symbols[index].st_name(LE) as usize..];
        String::from_utf8_lossy(tail.split(|&byte| byte == 0).next().unwrap_or_default())
    }

    /// The section, and the bytes within it, of a symbol that the object defines.
    pub fn extent(&self, index: usize) -> (usize, Range<usize>) {
        let symbol = &self.symbols[index];
        let start = symbol.st_value(LE) as usize;
        (symbol.st_shndx(LE).into(), start..start + symbol.st_size(LE) as usize)
    }

    /// The address that a symbol has been [bound](Self::bind) to.
    pub fn bound_address(&self, index: usize) -> Option<usize> {
        let symbol = &self.symbols[index];
        symbol.is_absolute(LE).then(|| symbol.st_value(LE) as usize)
    }

    /// Makes the local labels of code and data visible, and gives their indices.
    pub fn promote_labels(&mut self) -> Vec<usize> {
        let is_label = |&index: &usize| {
            let symbol = &self.symbols[index];
            let is_place = matches!(symbol.st_type(), elf::STT_NOTYPE | elf::STT_FUNC | elf::STT_OBJECT | elf::STT_TLS);
            symbol.is_local() && is_place && self.is_loaded(symbol.st_shndx(LE).into())
        };
        let labels: Vec<usize> = (1..self.symbols.len()).filter(is_label).collect();
        labels.iter().for_each(|&index| self.set_binding(index, elf::STB_GLOBAL));
        labels
    }

    /// Hides a definition from other objects.
    pub fn localize(&mut self, index: usize) {
        self.set_binding(index, elf::STB_LOCAL);
    }

    /// Keeps a symbol out of the dynamic symbol table.
    pub fn hide(&mut self, index: usize) {
        self.symbols[index].st_other = elf::STV_HIDDEN;
    }

    /// Restores the order of symbols that linkers insist on, which changing their bindings upsets.
    pub fn put_locals_first(&mut self) {
        let mut order: Vec<usize> = (0..self.symbols.len()).collect();
        order.sort_by_key(|&index| !self.symbols[index].is_local());
        let mut new_index = vec![0; order.len()];
        order.iter().zip(0..).for_each(|(&old, new)| new_index[old] = new);
        let renumber = |old: u32| new_index.get(old as usize).copied().unwrap_or(old);
        for section in &mut self.sections {
            match section.sh_type(LE) {
                elf::SHT_RELA => {
                    let table = &mut self.bytes[section.sh_offset(LE) as usize..][..section.sh_size(LE) as usize];
                    for entry in pod::slice_from_all_bytes_mut::<Rela64<LE>>(table).expect("checked when parsed") {
                        entry.set_r_info(LE, false, renumber(entry.r_sym(LE, false)), entry.r_type(LE, false));
                    }
                }
                elf::SHT_GROUP => section.sh_info.set(LE, renumber(section.sh_info(LE))),
                elf::SHT_SYMTAB => {
                    section.sh_info.set(LE, self.symbols.iter().filter(|it| it.is_local()).count() as u32)
                }
                _ => {}
            }
        }
        self.symbols = order.into_iter().map(|old| self.symbols[old]).collect();
    }

    fn set_binding(&mut self, index: usize, binding: u8) {
        let kind = self.symbols[index].st_type();
        self.symbols[index].set_st_info(binding, kind);
    }

    /// Makes a symbol, defined here or not, stand for `address`.
    pub fn bind(&mut self, index: usize, address: usize) {
        self.symbols[index] = symbol(self.symbols[index].st_name(LE), elf::STB_LOCAL, elf::SHN_ABS, address);
    }

    /// Makes a symbol, defined here or not, stand for another object's definition.
    pub fn undefine(&mut self, index: usize) {
        self.symbols[index] = symbol(self.symbols[index].st_name(LE), elf::STB_GLOBAL, elf::SHN_UNDEF, 0);
    }

    /// Adds a global symbol at the start of `section`, by which to find where that was loaded.
    pub fn mark_section(&mut self, section: usize, object_number: usize) -> CString {
        let name = format!("samovar.section.{object_number}.{section}");
        self.add_symbol(&name, elf::STB_GLOBAL, section as u16, 0);
        CString::new(name).expect("the name has no NUL")
    }

    /// Adds a symbol that stands for `address`, and gives its index.
    pub fn add_bound(&mut self, address: usize) -> usize {
        self.add_symbol(&format!("samovar.at.{address:x}"), elf::STB_LOCAL, elf::SHN_ABS, address)
    }

    fn add_symbol(&mut self, name: &str, binding: u8, section: u16, value: usize) -> usize {
        self.symbols.push(symbol(0, binding, section, value));
        self.rename(self.symbols.len() - 1, name);
        self.symbols.len() - 1
    }

    pub fn rename(&mut self, index: usize, name: &str) {
        self.symbols[index].st_name.set(LE, self.strings.len() as u32);
        self.strings.extend(name.bytes().chain([0]));
    }

    /// The loaded sections that have relocations, and where in the file each of those lies.
    fn relocation_places(&self) -> impl Iterator<Item = (usize, usize)> {
        let tables = self.sections.iter().filter(|table| table.sh_type(LE) == elf::SHT_RELA);
        tables.filter(|table| self.is_loaded(table.sh_info(LE) as usize)).flat_map(|table| {
            let start = table.sh_offset(LE) as usize;
            let places = (start..start + table.sh_size(LE) as usize).step_by(size_of::<Rela64<LE>>());
            places.map(|place| (table.sh_info(LE) as usize, place))
        })
    }

    pub fn references(&self) -> impl Iterator<Item = Reference> {
        self.relocation_places().map(|(section, place)| {
            let (entry, _) = pod::from_bytes::<Rela64<LE>>(&self.bytes[place..]).expect("checked when parsed");
            let (kind, symbol) = (entry.r_type(LE, false), entry.r_sym(LE, false) as usize);
            Reference { kind, section, offset: entry.r_offset.get(LE) as usize, symbol, addend: entry.r_addend.get(LE) }
        })
    }

    /// Gives each reference the kind and symbol that `rewrite` gives for it, if it gives any.
    pub fn rewrite_references(
        &mut self,
        mut rewrite: impl FnMut(&mut Relocatable, Reference) -> Result<Option<(u32, usize)>>,
    ) -> Result<()> {
        for ((_, place), reference) in self.relocation_places().zip(self.references()).collect::<Vec<_>>() {
            if let Some((kind, symbol)) = rewrite(self, reference)? {
                let (entry, _) =
                    pod::from_bytes_mut::<Rela64<LE>>(&mut self.bytes[place..]).expect("checked when parsed");
                entry.set_r_info(LE, false, symbol as u32, kind);
            }
        }
        Ok(())
    }

    pub fn has_thread_local_sections(&self) -> bool {
        self.sections.iter().any(|section| section.sh_flags(LE) & u64::from(elf::SHF_TLS) != 0)
    }

    /// The file, with its symbol and string tables replaced by new ones at the end.
    pub fn finish(mut self) -> Vec<u8> {
        let string_section = self.sections[self.symbol_section].sh_link(LE) as usize;
        let stored = |section: usize| self.sections[section].data(LE, &*self.bytes).unwrap_or_default();
        if stored(self.symbol_section) == pod::bytes_of_slice(&self.symbols) && stored(string_section) == self.strings {
            return self.bytes;
        }
        let tables = [(self.symbol_section, pod::bytes_of_slice(&self.symbols)), (string_section, &self.strings)];
        for (section, contents) in tables.into_iter().filter(|&(section, _)| section != 0) {
            self.bytes.resize(self.bytes.len().next_multiple_of(8), 0);
            self.sections[section].sh_offset.set(LE, self.bytes.len() as u64);
            self.sections[section].sh_size.set(LE, contents.len() as u64);
            self.bytes.extend_from_slice(contents);
        }
        let start = FileHeader64::<LE>::parse(&*self.bytes).expect("parsed before").e_shoff(LE) as usize;
        let headers = pod::bytes_of_slice(&self.sections);
        self.bytes[start..start + headers.len()].copy_from_slice(headers);
        self.bytes
    }
}

/// A symbol without a type, whose name starts at `name` in the string table.
pub(crate) fn symbol(name: u32, binding: u8, section: u16, value: usize) -> Sym64<LE> {
    Sym64 {
        st_name: U32::new(LE, name),
        st_info: binding << 4,
        st_other: 0,
        st_shndx: U16::new(LE, section),
        st_value: U64::new(LE, value as u64),
        st_size: U64::new(LE, 0),
    }
}
