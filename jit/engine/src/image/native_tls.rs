//! Thread-local storage in native objects, which RuntimeDyld knows nothing about.
//!
//! Their thread-local sections go into the host's arena, and each relocation for them becomes an ordinary one.

use std::arch::naked_asm;

use object::elf::*;
use rustc_hash::FxHashMap;

use super::{Image, ThreadLocal};
use crate::elf::Relocatable;
use crate::link::{Link, NativeObject, Origin, TLS_GET_ADDR};
use crate::process::{self, __tls_get_addr, TlsIndex};
use crate::{Error, Result};

/// The module number that stands for the thread pointer itself. The loader's start from one.
const FIXED: usize = 0;

/// The distance from the thread pointer of each thread-local section of one object.
pub(super) type Sections = FxHashMap<usize, i64>;

/// As `__tls_get_addr`, which also knows the module [`FIXED`].
#[unsafe(naked)]
unsafe extern "C" fn find_copy(index: *const TlsIndex) -> usize {
    naked_asm!("cmp qword ptr [rdi], 0", "jne {}@PLT", "mov rax, fs:0", "add rax, [rdi + 8]", "ret", sym __tls_get_addr)
}

impl Image {
    /// Places the thread-local sections of the object at `index`, and the variables in them.
    pub(super) fn place_native_thread_locals(&mut self, link: &Link, index: usize) -> Result<Sections> {
        let NativeObject { object, symbols, name, .. } = &link.objects()[index];
        let mut sections = Sections::default();
        for (section, contents, size, align) in object.thread_local_sections() {
            let is_plain = object.references().all(|reference| reference.section != section);
            let offset =
                process::host().filter(|_| is_plain).and_then(|host| host.place_thread_local(contents, size, align));
            let cause =
                "this object's thread-local storage cannot be placed; give it as bitcode or as a shared library";
            sections.insert(section, offset.ok_or_else(|| Error::input(name, cause))?);
        }
        for &(position, symbol) in symbols.iter().filter(|(_, symbol)| link.origin(*symbol) == Origin::Object(index)) {
            self.thread_locals.extend(own_place(object, &sections, position).map(|place| (symbol, place)));
        }
        Ok(sections)
    }

    /// Rewrites what `object`, a copy of the one in `native`, says about thread-local variables.
    pub(super) fn bind_native_thread_locals(
        &mut self,
        link: &Link,
        native: &NativeObject,
        sections: &Sections,
        object: &mut Relocatable,
    ) -> Result<()> {
        let globals: FxHashMap<_, _> = native.symbols.iter().copied().collect();
        object.forget_thread_local_sections();
        object.rewrite_references(|object, reference| {
            if reference.kind == R_X86_64_PLT32 && object.symbol_name(reference.symbol) == TLS_GET_ADDR {
                return Ok(Some((R_X86_64_PLT32, object.add_bound(find_copy as *const () as usize))));
            }
            if !(R_X86_64_DTPOFF64..=R_X86_64_TPOFF32).contains(&reference.kind) {
                return Ok(None);
            }
            let place = match globals.get(&reference.symbol) {
                Some(&symbol) => Some(self.thread_local(link, symbol, 0)?),
                None => own_place(&native.object, sections, reference.symbol),
            };
            let index = |offset: i64| self.new_index(TlsIndex { module: FIXED, offset: offset as usize });
            let (kind, value) = match (reference.kind, place) {
                (R_X86_64_TLSLD, _) => (R_X86_64_PC32, index(0)?),
                (R_X86_64_TLSGD, Some(ThreadLocal::Fixed(offset))) => (R_X86_64_PC32, index(offset)?),
                (R_X86_64_TLSGD, Some(ThreadLocal::Dynamic(symbol, 0))) => (R_X86_64_PC32, self.place(link, symbol)?),
                (R_X86_64_GOTTPOFF, Some(ThreadLocal::Fixed(offset))) => (R_X86_64_GOTPCREL, offset as usize),
                (R_X86_64_TPOFF32 | R_X86_64_DTPOFF32, Some(ThreadLocal::Fixed(offset))) => {
                    (R_X86_64_32S, offset as usize)
                }
                (R_X86_64_TPOFF64 | R_X86_64_DTPOFF64, Some(ThreadLocal::Fixed(offset))) => {
                    (R_X86_64_64, offset as usize)
                }
                _ => {
                    let name = object.symbol_name(reference.symbol);
                    return Err(Error::input(
                        &native.name,
                        format!("`{name}` is out of this code's reach; compile it with -fPIC"),
                    ));
                }
            };
            Ok(Some((kind, object.add_bound(value))))
        })
    }
}

fn own_place(object: &Relocatable, sections: &Sections, symbol: usize) -> Option<ThreadLocal> {
    let (section, bytes) = object.extent(symbol);
    sections.get(&section).map(|start| ThreadLocal::Fixed(start.wrapping_add(bytes.start as i64)))
}
