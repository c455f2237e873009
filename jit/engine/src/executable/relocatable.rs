//! To the system's linker, and back.

use std::mem::offset_of;

use object::elf::{self, FileHeader64, ProgramHeader64};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader};
use object::write::{self, SymbolSection};
use object::{Architecture, BinaryFormat, Endianness, LittleEndian as LE, RelocationFlags, SectionFlags, SectionKind};
use object::{SymbolFlags, SymbolKind, SymbolScope, pod};

use super::debuggers::make_way_for_code;
use super::object::{Name, Object, Section, Target};
use super::program::{HEADER, REGION};
use crate::image::Header;
use crate::{Error, Result};

/// `object` as a relocatable file.
pub(super) fn write(object: &Object) -> Result<Vec<u8>> {
    let mut file = write::Object::new(BinaryFormat::Elf, Architecture::X86_64, Endianness::Little);
    let sections: Vec<_> =
        object.sections.iter().map(|(name, section)| add_section(&mut file, name, section)).collect();
    let stack = file.add_section(Vec::new(), b".note.GNU-stack".into(), SectionKind::Other);
    let sh_flags = if object.needs_executable_stack { elf::SHF_EXECINSTR.into() } else { 0 };
    file.section_mut(stack).flags = SectionFlags::Elf { sh_flags };

    let symbol = |name: &Name| write::Symbol {
        name: name.text.as_bytes().into(),
        value: name.place.map_or(0, |place| place.offset),
        size: name.place.map_or(0, |_| name.size),
        kind: SymbolKind::Unknown,
        scope: if name.binding == elf::STB_LOCAL { SymbolScope::Compilation } else { SymbolScope::Dynamic },
        weak: name.binding == elf::STB_WEAK,
        section: name.place.map_or(SymbolSection::Undefined, |place| SymbolSection::Section(sections[place.section])),
        flags: SymbolFlags::Elf { st_info: name.binding << 4 | name.kind, st_other: name.visibility },
    };
    // An import that nothing refers to is left out, and so are the compiler's names for constants.
    let is_listed =
        |name: &Name| name.place.is_some() && (name.binding != elf::STB_LOCAL || !name.text.starts_with('.'));
    let mut symbols: Vec<_> =
        object.names.iter().map(|it| is_listed(it).then(|| file.add_symbol(symbol(it)))).collect();
    for (section, &id) in object.sections.values().zip(&sections) {
        for relocation in &section.relocations {
            let (symbol, offset) = match (relocation.target, object.place_of(relocation.target)) {
                (Target::Name(name), place) if place.is_none() || symbols[name].is_some() => {
                    (*symbols[name].get_or_insert_with(|| file.add_symbol(symbol(&object.names[name]))), 0)
                }
                (_, place) => {
                    place.map(|it| (file.section_symbol(sections[it.section]), it.offset)).expect("it has one")
                }
            };
            let (addend, flags) =
                (relocation.addend.wrapping_add(offset as i64), RelocationFlags::Elf { r_type: relocation.kind });
            file.add_relocation(id, write::Relocation { offset: relocation.offset, symbol, addend, flags })
                .map_err(internal)?;
        }
    }
    file.write().map_err(internal)
}

fn add_section(file: &mut write::Object, name: &str, section: &Section) -> write::SectionId {
    let is_empty = section.kind == elf::SHT_NOBITS;
    let kind = if is_empty { SectionKind::UninitializedData } else { SectionKind::Elf(section.kind) };
    let id = file.add_section(Vec::new(), name.into(), kind);
    let added = file.section_mut(id);
    added.flags = SectionFlags::Elf { sh_flags: section.flags.into() };
    if is_empty {
        added.append_bss(section.size, section.align);
    } else {
        let mut bytes = vec![0; section.size as usize];
        section.pieces.iter().for_each(|(start, piece)| bytes[*start as usize..][..piece.len()].copy_from_slice(piece));
        added.set_data(bytes, section.align);
    }
    id
}

fn internal(cause: write::Error) -> Error {
    Error::Internal(cause.to_string())
}

/// Makes `PT_GNU_EH_FRAME` cover the region, and tells the engine where it pointed.
pub(super) fn retarget_unwind_index(linked: &mut [u8]) -> Result<(), Box<dyn std::error::Error>> {
    let file = *FileHeader64::<LE>::parse(&*linked)?;
    let sections = file.sections(LE, &*linked)?;
    let [region, header] = [REGION, HEADER].map(|name| sections.section_by_name(LE, name.as_bytes()).map(|it| *it.1));
    let (region, header) = region.zip(header).ok_or("the engine's sections are missing")?;
    let names: Vec<Vec<u8>> =
        sections.iter().map(|it| sections.section_name(LE, it).unwrap_or_default().into()).collect();
    let (headers, _) = pod::slice_from_bytes_mut(&mut linked[file.e_shoff(LE) as usize..], names.len())
        .map_err(|()| "the section headers are cut short")?;
    names.iter().zip(headers).for_each(|(name, header)| make_way_for_code(name, header));

    let count = file.program_headers(LE, &*linked)?.len();
    let (segments, _) =
        pod::slice_from_bytes_mut::<ProgramHeader64<LE>>(&mut linked[file.e_phoff(LE) as usize..], count)
            .map_err(|()| "the program headers are cut short")?;
    let index = segments.iter_mut().find(|segment| segment.p_type(LE) == elf::PT_GNU_EH_FRAME);
    let index = index.ok_or("it has no index of unwind tables; link with --eh-frame-hdr")?;
    let distance = index.p_vaddr(LE).wrapping_sub(region.sh_addr(LE));
    (index.p_vaddr, index.p_paddr, index.p_offset) = (region.sh_addr, region.sh_addr, region.sh_offset);
    (index.p_filesz, index.p_memsz) = (Default::default(), region.sh_size);

    let field = header.sh_offset(LE) as usize + offset_of!(Header, native_unwind_index);
    linked.get_mut(field..field + 8).ok_or("the file is cut short")?.copy_from_slice(&distance.to_le_bytes());
    Ok(())
}
