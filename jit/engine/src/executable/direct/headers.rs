//! The file's headers, and the names that debuggers and backtraces read.

use object::elf::*;
use object::{LittleEndian as LE, U16, U32, U64, pod};

use super::dynamic::ENTRY_BYTES;
use super::layout::{Class, Extent, Layout};
use super::symbols::{Strings, Values};
use crate::executable::debuggers::make_way_for_code;
use crate::executable::object::{Name, Object, Section};
use crate::executable::program::{REGION, START};

const FILE_HEADER: u64 = size_of::<FileHeader64<LE>>() as u64;
const SEGMENT_HEADER: u64 = size_of::<ProgramHeader64<LE>>() as u64;
/// The room at the start of the file: for the loadable segments, and eight others.
pub(super) const SIZE: u64 = FILE_HEADER + SEGMENT_HEADER * (Class::COUNT as u64 + 8);

/// What goes before the sections in the file, and what goes after them.
pub(super) fn build(object: &Object, layout: &Layout) -> (Vec<u8>, Vec<u8>) {
    let (segments, (end, section_count)) = (segments(object, layout), section_headers(object, layout));
    let start = object.names.iter().rfind(|name| name.text == START).and_then(|name| name.place);
    let half = |number: usize| U16::new(LE, number as u16);
    let (magic, class, data, version) = (ELFMAG, ELFCLASS64, ELFDATA2LSB, EV_CURRENT);
    let header = FileHeader64 {
        e_ident: Ident { magic, class, data, version, os_abi: ELFOSABI_NONE, abi_version: 0, padding: [0; 7] },
        e_type: U16::new(LE, ET_DYN),
        e_machine: U16::new(LE, EM_X86_64),
        e_version: U32::new(LE, EV_CURRENT.into()),
        e_entry: U64::new(LE, layout.address(start.expect("a program object has an entry point"))),
        e_phoff: U64::new(LE, FILE_HEADER),
        e_shoff: U64::new(LE, layout.file_size),
        e_flags: U32::default(),
        e_ehsize: half(FILE_HEADER as usize),
        e_phentsize: half(SEGMENT_HEADER as usize),
        e_phnum: half(segments.len()),
        e_shentsize: half(size_of::<SectionHeader64<LE>>()),
        e_shnum: half(section_count),
        e_shstrndx: half(section_count - 1),
    };
    ([pod::bytes_of(&header), pod::bytes_of_slice(&segments)].concat(), end)
}

fn segments(object: &Object, layout: &Layout) -> Vec<ProgramHeader64<LE>> {
    let named = |wanted: &str| layout.extent(object, |name, _| name == wanted);
    let relocated =
        layout.segments.iter().find(|(class, _)| *class == Class::Relocated).map(|(_, extent)| extent.clone());
    let stack = PF_R | PF_W | if object.needs_executable_stack { PF_X } else { 0 };
    let loads = layout.segments.iter().map(|(class, extent)| (PT_LOAD, class.permissions(), Some(extent.clone())));
    let others = [
        (PT_DYNAMIC, PF_R | PF_W, named(".dynamic")),
        (PT_TLS, PF_R, layout.thread_locals(object)),
        (PT_NOTE, PF_R, layout.extent(object, |_, section| section.kind == SHT_NOTE && !section.has(SHF_WRITE))),
        (PT_GNU_RELRO, PF_R, relocated),
        (PT_GNU_EH_FRAME, PF_R, named(REGION)),
        (PT_GNU_STACK, stack, Some(Extent::default())),
    ];
    let listed = [(PT_INTERP, PF_R, named(".interp"))].into_iter().chain(loads).chain(others);
    let listed: Vec<_> = listed.filter_map(|(kind, flags, extent)| Some((kind, flags, extent?))).collect();
    let own = FILE_HEADER..FILE_HEADER + SEGMENT_HEADER * (listed.len() as u64 + 1);
    let own = (PT_PHDR, PF_R, Extent { addresses: own.clone(), offsets: own, align: 8 });
    let header = |(kind, flags, Extent { addresses, offsets, align }): (u32, u32, Extent)| {
        let [p_offset, p_vaddr, p_filesz, p_memsz, p_align] =
            [offsets.start, addresses.start, offsets.end - offsets.start, addresses.end - addresses.start, align]
                .map(|number| U64::new(LE, number));
        let [p_type, p_flags] = [kind, flags].map(|number| U32::new(LE, number));
        ProgramHeader64 { p_type, p_flags, p_offset, p_vaddr, p_paddr: p_vaddr, p_filesz, p_memsz, p_align }
    };
    [own].into_iter().chain(listed).map(header).collect()
}

/// The section headers, followed by the symbol table and its strings; and the number of those headers.
fn section_headers(object: &Object, layout: &Layout) -> (Vec<u8>, usize) {
    let (mut strings, values) = (Strings::new(), Values::new(object, layout));
    // Such names as `.str` are the compiler's, and outnumber the others.
    let named = || object.names.iter().filter(|name| name.place.is_some() && !name.text.starts_with('.'));
    let is_local = |name: &&Name| name.binding == STB_LOCAL;
    let in_order = named().filter(is_local).chain(named().filter(|name| !is_local(name)));
    let mut symbols = vec![Sym64::default()];
    symbols.extend(in_order.map(|name| values.entry(name, strings.add(&name.text))));

    let count = object.sections.len() + 3;
    let index_of = |name: &str| object.sections.get_index_of(name).map_or(0, |index| index as u32 + 1);
    let mut header = |name: &str, section: &Section, address: u64, offset: u64| {
        let (link, info, entry_bytes) = match section.kind {
            SHT_SYMTAB => (count as u32 - 1, named().filter(is_local).count() as u32 + 1, ENTRY_BYTES),
            SHT_DYNSYM => (index_of(".dynstr"), 1, ENTRY_BYTES),
            SHT_DYNAMIC => (index_of(".dynstr"), 0, 16),
            SHT_GNU_VERNEED => (index_of(".dynstr"), 0, 0),
            SHT_RELA => (index_of(".dynsym"), 0, ENTRY_BYTES),
            SHT_GNU_VERSYM => (index_of(".dynsym"), 0, 2),
            SHT_GNU_HASH => (index_of(".dynsym"), 0, 0),
            _ => (0, 0, 0),
        };
        let [sh_name, sh_type, sh_link, sh_info] =
            [strings.add(name), section.kind, link, info].map(|it| U32::new(LE, it));
        let [sh_flags, sh_addr, sh_offset, sh_size, sh_addralign, sh_entsize] =
            [section.flags.into(), address, offset, section.size, section.align, entry_bytes]
                .map(|it| U64::new(LE, it));
        SectionHeader64 {
            sh_name,
            sh_type,
            sh_flags,
            sh_addr,
            sh_offset,
            sh_size,
            sh_link,
            sh_info,
            sh_addralign,
            sh_entsize,
        }
    };
    let mut headers = vec![header("", &Section::default(), 0, 0)];
    let loaded = object.sections.iter().enumerate();
    headers.extend(loaded.map(|(index, (name, it))| header(name, it, layout.addresses[index], layout.offsets[index])));
    object.sections.keys().zip(&mut headers[1..]).for_each(|(name, it)| make_way_for_code(name.as_bytes(), it));
    let (offset, size) =
        (layout.file_size + (count * size_of::<SectionHeader64<LE>>()) as u64, ENTRY_BYTES * symbols.len() as u64);
    headers.push(header(".symtab", &Section { kind: SHT_SYMTAB, align: 8, size, ..Section::default() }, 0, offset));
    headers.push(header(".strtab", &Section { kind: SHT_STRTAB, align: 1, ..Section::default() }, 0, offset + size));
    headers[count - 1].sh_size.set(LE, strings.0.len() as u64);
    ([pod::bytes_of_slice(&headers), pod::bytes_of_slice(&symbols), &strings.0].concat(), count)
}
