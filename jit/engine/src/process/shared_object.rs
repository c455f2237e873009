//! Tiny shared libraries without code, through which the engine tells the dynamic loader about the program.

use object::write::elf::{FileHeader, ProgramHeader, Sym, Writer};
use object::{Endianness, elf};

use super::Library;
use super::mapping::PAGE;
use crate::Result;

/// Thread-local storage for the loader to give each thread.
pub(super) struct TlsBlock<'a> {
    pub contents: &'a [u8],
    pub size: usize,
    pub align: usize,
}

/// Loads a library that is `size` bytes of room, and gives where that starts. Unwinders look for an index there.
pub(crate) fn reserve_in_library(size: usize) -> Result<(Library, usize)> {
    let library = Library::from_bytes(&write(&[], None, size))?;
    // The headers take less than a page.
    let start = library.link_map().base + PAGE;
    Ok((library, start))
}

/// A library that defines `symbols` at their absolute addresses, and has `block` as its thread-local storage.
pub(super) fn build(symbols: &[(&str, usize)], block: Option<TlsBlock>) -> Vec<u8> {
    write(symbols, block, 0)
}

fn write(symbols: &[(&str, usize)], block: Option<TlsBlock>, room: usize) -> Vec<u8> {
    let block = block.unwrap_or(TlsBlock { contents: &[], size: 0, align: 1 });
    let (mut bytes, entries) = (Vec::new(), symbols.len() as u32 + 1);
    let mut writer = Writer::new(Endianness::Little, true, &mut bytes);

    writer.reserve_file_header();
    writer.reserve_program_headers(if room == 0 { 4 } else { 6 });
    writer.reserve_null_dynamic_symbol_index();
    let mut names = Vec::new();
    for (name, _) in symbols {
        names.push(writer.add_dynamic_string(name.as_bytes()));
        writer.reserve_dynamic_symbol_index();
    }
    writer.require_dynstr();
    let (hash, table, strings) =
        (writer.reserve_hash(entries, entries), writer.reserve_dynsym(), writer.reserve_dynstr());
    let tags = [(elf::DT_HASH, hash), (elf::DT_SYMTAB, table), (elf::DT_STRTAB, strings), (elf::DT_NULL, 0)];
    let dynamic = writer.reserve_dynamic(tags.len());
    let dynamic_size = writer.reserved_len() - dynamic;
    let contents = writer.reserve(block.contents.len(), block.align);
    let size = writer.reserved_len().max(contents);

    let (e_type, e_machine) = (elf::ET_DYN, elf::EM_X86_64);
    let header = FileHeader { os_abi: 0, abi_version: 0, e_type, e_machine, e_entry: 0, e_flags: 0 };
    writer.write_file_header(&header).expect("memory can be written");
    let segments = [
        (elf::PT_LOAD, 0, size, size, PAGE),
        (elf::PT_DYNAMIC, dynamic, dynamic_size, dynamic_size, 8),
        (elf::PT_TLS, contents, block.contents.len(), block.size, block.align),
        // Without this the loader would make every stack executable.
        (elf::PT_GNU_STACK, 0, 0, 0, 16),
    ];
    // The room is not marked writable, or collectors would scan it.
    let of_room = [(elf::PT_LOAD, PAGE, 0, room, PAGE), (elf::PT_GNU_EH_FRAME, PAGE, 0, room, 4)];
    let of_room = of_room.into_iter().filter(|_| room > 0).map(|segment| (segment, elf::PF_R));
    let segments = segments.into_iter().map(|segment| (segment, elf::PF_R | elf::PF_W)).chain(of_room);
    for ((p_type, start, in_file, in_memory, align), p_flags) in segments {
        let [at, p_filesz, p_memsz, p_align] = [start, in_file, in_memory, align].map(|number| number as u64);
        let (p_offset, p_vaddr, p_paddr) = (at, at, at);
        writer.write_program_header(&ProgramHeader {
            p_type,
            p_flags,
            p_offset,
            p_vaddr,
            p_paddr,
            p_filesz,
            p_memsz,
            p_align,
        });
    }
    writer.write_hash(entries, entries, |index| Some(elf::hash(symbols[index.checked_sub(1)? as usize].0.as_bytes())));
    writer.write_null_dynamic_symbol();
    for (name, &(_, address)) in names.into_iter().zip(symbols) {
        let (name, st_info, st_shndx, st_value) = (Some(name), elf::STB_GLOBAL << 4, elf::SHN_ABS, address as u64);
        writer.write_dynamic_symbol(&Sym { name, section: None, st_info, st_other: 0, st_shndx, st_value, st_size: 0 });
    }
    writer.write_dynstr();
    writer.write_align_dynamic();
    tags.into_iter().for_each(|(tag, value)| writer.write_dynamic(tag, value as u64));
    writer.pad_until(contents);
    writer.write(block.contents);
    bytes
}
