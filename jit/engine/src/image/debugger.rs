//! Showing compiled code to a debugger.
//!
//! gdb walks a list of ELF files in memory, which has LLVM's objects. Each function of the first tier gets a tiny
//! one with its name and unwind table, and prelinked code gets one for all of it.

use std::ops::Range;
use std::ptr::null_mut;
use std::sync::{Mutex, MutexGuard};

use object::elf::{self, FileHeader64, SectionHeader64, Sym64};
use object::{LittleEndian as LE, pod};

use crate::lock;

/// The section names, and where each starts.
const NAMES: &[u8] = b"\0.text\0.eh_frame\0.symtab\0.strtab\0";
const NAME_STARTS: [u32; 5] = [0, 1, 7, 17, 25];
const REGISTER: u32 = 1;
const UNREGISTER: u32 = 2;

#[repr(C)]
struct Descriptor {
    version: u32,
    action: u32,
    relevant: *mut Entry,
    first: *mut Entry,
}

#[repr(C)]
struct Entry {
    next: *mut Entry,
    previous: *mut Entry,
    file: *const u8,
    size: u64,
}

unsafe extern "C" {
    static mut __jit_debug_descriptor: Descriptor;
    /// Does nothing, but a debugger has a breakpoint in it.
    safe fn __jit_debug_register_code();
}

/// Must be held while the list changes.
fn lock_list() -> MutexGuard<'static, ()> {
    static LIST: Mutex<()> = Mutex::new(());
    lock(&LIST)
}

/// One file in the list. It leaves on drop.
pub(super) struct Listed {
    entry: *mut Entry,
    _file: Vec<u8>,
}

// SAFETY: the entry is this value's own, and others touch it only under the list's lock.
unsafe impl Send for Listed {}

impl Listed {
    /// Lists the `functions` in `code` by their names, with an unwind table that is meant for that address.
    pub fn new<'a>(
        code: Range<usize>,
        functions: impl IntoIterator<Item = (&'a str, Range<usize>)>,
        unwind_table: (usize, &[u8]),
    ) -> Listed {
        let (mut symbols, mut strings) = (vec![crate::elf::symbol(0, elf::STB_LOCAL, 0, 0)], NAMES.to_vec());
        for (name, extent) in functions {
            let mut function = crate::elf::symbol(strings.len() as u32, elf::STB_GLOBAL, 1, extent.start - code.start);
            function.set_st_info(elf::STB_GLOBAL, elf::STT_FUNC);
            function.st_size.set(LE, extent.len() as u64);
            symbols.push(function);
            strings.extend_from_slice(name.as_bytes());
            strings.push(0);
        }
        Listed::file(describe(code, &symbols, &strings, unwind_table))
    }

    /// Lists an object whose sections say where they have been loaded.
    pub fn file(file: Vec<u8>) -> Listed {
        let _list = lock_list();
        // SAFETY: the lock is held, and each entry of the list lives until it has been unlinked.
        unsafe {
            let next = __jit_debug_descriptor.first;
            let entry = Box::into_raw(Box::new(Entry {
                next,
                previous: null_mut(),
                file: file.as_ptr(),
                size: file.len() as u64,
            }));
            next.as_mut().into_iter().for_each(|next| next.previous = entry);
            __jit_debug_descriptor.first = entry;
            announce(entry, REGISTER);
            Listed { entry, _file: file }
        }
    }
}

impl Drop for Listed {
    fn drop(&mut self) {
        let _list = lock_list();
        // SAFETY: as in `file`, which made the entry as a box.
        unsafe {
            let Entry { next, previous, .. } = *self.entry;
            next.as_mut().into_iter().for_each(|next| next.previous = previous);
            match previous.as_mut() {
                Some(previous) => previous.next = next,
                None => __jit_debug_descriptor.first = next,
            }
            announce(self.entry, UNREGISTER);
            drop(Box::from_raw(self.entry));
        }
    }
}

/// The list's lock must be held.
unsafe fn announce(entry: *mut Entry, action: u32) {
    // SAFETY: the caller's promise.
    unsafe { (__jit_debug_descriptor.relevant, __jit_debug_descriptor.action) = (entry, action) };
    __jit_debug_register_code();
}

/// An object file whose sections say where they have been loaded.
fn describe(code: Range<usize>, symbols: &[Sym64<LE>], strings: &[u8], unwind_table: (usize, &[u8])) -> Vec<u8> {
    let sections = [
        (elf::SHT_NULL, 0, 0, &[][..]),
        (elf::SHT_NOBITS, elf::SHF_ALLOC | elf::SHF_EXECINSTR, code.start, &[]),
        (elf::SHT_PROGBITS, elf::SHF_ALLOC, unwind_table.0, unwind_table.1),
        (elf::SHT_SYMTAB, 0, 0, pod::bytes_of_slice(symbols)),
        (elf::SHT_STRTAB, 0, 0, strings),
    ];
    let (header_size, section_size) = (size_of::<FileHeader64<LE>>(), size_of::<SectionHeader64<LE>>());
    let mut file = vec![0; header_size + sections.len() * section_size];
    file.reserve_exact(sections.iter().map(|(.., contents)| contents.len()).sum());
    for (index, (kind, flags, address, contents)) in sections.into_iter().enumerate().skip(1) {
        let offset = file.len() as u64;
        file.extend(contents);
        let (section, _) = pod::from_bytes_mut::<SectionHeader64<LE>>(&mut file[header_size + index * section_size..])
            .expect("it fits");
        section.sh_name.set(LE, NAME_STARTS[index]);
        section.sh_type.set(LE, kind);
        section.sh_flags.set(LE, flags.into());
        section.sh_addr.set(LE, address as u64);
        section.sh_offset.set(LE, offset);
        section.sh_size.set(LE, if kind == elf::SHT_NOBITS { code.len() } else { contents.len() } as u64);
        if kind == elf::SHT_SYMTAB {
            section.sh_link.set(LE, index as u32 + 1);
            section.sh_info.set(LE, 1);
            section.sh_entsize.set(LE, size_of::<Sym64<LE>>() as u64);
        }
    }
    let (header, _) = pod::from_bytes_mut::<FileHeader64<LE>>(&mut file).expect("it fits");
    let ident = &mut header.e_ident;
    (ident.magic, ident.class, ident.data, ident.version) =
        (elf::ELFMAG, elf::ELFCLASS64, elf::ELFDATA2LSB, elf::EV_CURRENT);
    header.e_type.set(LE, elf::ET_REL);
    header.e_machine.set(LE, elf::EM_X86_64);
    header.e_version.set(LE, elf::EV_CURRENT.into());
    header.e_shoff.set(LE, header_size as u64);
    header.e_ehsize.set(LE, header_size as u16);
    header.e_shentsize.set(LE, section_size as u16);
    header.e_shnum.set(LE, sections.len() as u16);
    header.e_shstrndx.set(LE, sections.len() as u16 - 1);
    file
}
