//! Letting the program's definitions override those of libraries, as an executable's do.
//!
//! The loader prefers what was loaded first, and the C library was there before the program. So the places where
//! libraries hold the address of such a symbol, `optind` or `argp_program_version` for example, are written anew.

use std::ffi::{CStr, c_void};

use object::LittleEndian as LE;
use object::elf::{self, Dyn64, Rela64, Sym64};

use super::libraries::for_each_library;
use super::mapping::PAGE;

/// A word in a library that holds the address of a symbol, plus an addend.
pub(crate) struct Binding<T> {
    pub symbol: T,
    place: usize,
    addend: i64,
}

impl<T> Binding<T> {
    pub fn rebind(&self, address: usize) {
        // SAFETY: the place is a word that the loader wrote such an address to, in a library's data.
        unsafe {
            let (page, writable) = (self.place / PAGE * PAGE, libc::PROT_READ | libc::PROT_WRITE);
            if libc::mprotect(page as *mut c_void, self.place + size_of::<usize>() - page, writable) == 0 {
                (self.place as *mut usize).write_unaligned(address.wrapping_add_signed(self.addend as isize));
            }
        }
    }
}

/// The bindings, in every loaded library, of the names that `choose` gives something for.
pub(crate) fn library_bindings<T>(mut choose: impl FnMut(&str) -> Option<T>) -> Vec<Binding<T>> {
    let mut bindings = Vec::new();
    for_each_library(|library, headers| {
        // The executable has no name, and its own references are the engine's.
        // SAFETY: the name is a C string.
        let is_library = unsafe { *library.dlpi_name } != 0;
        for header in headers.iter().filter(|header| is_library && header.p_type == libc::PT_DYNAMIC) {
            let (base, start) = (library.dlpi_addr as usize, (library.dlpi_addr + header.p_vaddr) as *const Dyn64<LE>);
            // SAFETY: this is the dynamic section of a loaded library.
            unsafe {
                let entries = std::slice::from_raw_parts(start, header.p_memsz as usize / size_of::<Dyn64<LE>>());
                collect(base, entries, &mut choose, &mut bindings);
            }
        }
    });
    bindings
}

/// `entries` must be the dynamic section of the library that is loaded at `base`.
unsafe fn collect<T>(
    base: usize,
    entries: &[Dyn64<LE>],
    choose: &mut impl FnMut(&str) -> Option<T>,
    into: &mut Vec<Binding<T>>,
) {
    let value =
        |tag: u32| entries.iter().find(|it| it.d_tag.get(LE) == u64::from(tag)).map(|it| it.d_val.get(LE) as usize);
    // The loader makes these addresses absolute unless the section is read-only.
    let address = |tag| value(tag).map(|address| if address < base { base + address } else { address });
    let (Some(symbols), Some(names)) = (address(elf::DT_SYMTAB), address(elf::DT_STRTAB)) else { return };
    for (table, size) in [(elf::DT_RELA, elf::DT_RELASZ), (elf::DT_JMPREL, elf::DT_PLTRELSZ)] {
        let Some((table, size)) = address(table).zip(value(size)) else { continue };
        // SAFETY: the caller's promise: the loader has used this table, and the symbols and names that it refers to.
        for entry in unsafe { std::slice::from_raw_parts(table as *const Rela64<LE>, size / size_of::<Rela64<LE>>()) } {
            if matches!(entry.r_type(LE, false), elf::R_X86_64_GLOB_DAT | elf::R_X86_64_JUMP_SLOT | elf::R_X86_64_64) {
                // SAFETY: as above.
                let name = unsafe {
                    let symbol = &*(symbols as *const Sym64<LE>).add(entry.r_sym(LE, false) as usize);
                    CStr::from_ptr((names + symbol.st_name.get(LE) as usize) as *const _)
                };
                let (place, addend) = (base + entry.r_offset.get(LE) as usize, entry.r_addend.get(LE));
                into.extend(name.to_str().ok().and_then(&mut *choose).map(|symbol| Binding { symbol, place, addend }));
            }
        }
    }
}
