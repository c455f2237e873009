//! Linking native objects. They may refer to one another in cycles, so all that are new go to ORC together.

use std::ffi::CString;

use object::elf::{R_X86_64_DTPOFF64, R_X86_64_PC32, R_X86_64_TLSGD, R_X86_64_TPOFF32};
use samovar_ir::{Symbol, SymbolFlags};

use super::{Image, needed_by};
use crate::elf::Relocatable;
use crate::link::{Link, NativeObject, Origin};
use crate::{Error, Result};

impl Image {
    /// Links the native objects that have been added since the last time.
    pub fn link_natives(&mut self, link: &Link) -> Result<()> {
        let first = std::mem::replace(&mut self.natives_linked, link.objects().len());
        let mut definitions = Vec::new();
        let new = first..link.objects().len();
        link.objects()[first..].iter().try_for_each(|native| native.object.check_loadable())?;
        for index in new {
            let native = &link.objects()[index];
            let mut object = (*native.object).clone();
            bind_thread_locals(&mut object, native, |symbol| self.place(link, symbol))?;
            for &(position, symbol) in &native.symbols {
                match link.origin(symbol) {
                    _ if link.symbols()[symbol].flags.contains(SymbolFlags::THREAD_LOCAL) => object.bind(position, 0),
                    Origin::Object(home) if home == index => {
                        let name = CString::new(&*object.symbol_name(position)).expect("ELF names have no NUL");
                        definitions.push((symbol, name, &native.name));
                    }
                    Origin::Object(home) if home >= first => object.undefine(position),
                    _ => object.bind(position, self.place(link, symbol).map_err(needed_by(&native.name))?),
                }
            }
            for &symbol in &native.sections {
                if let Origin::Section(_, section) = link.origin(symbol) {
                    definitions.push((symbol, object.mark_section(section, self.objects_linked), &native.name));
                }
            }
            self.add_object(object)?;
        }
        for (symbol, name, owner) in definitions {
            let address = self.linked_address(owner, &name)?;
            // A function that was called for before it was defined already has a stub, which stays its address.
            self.addresses[symbol].get_or_insert(address);
            if let Some(stub) = self.addresses[symbol].filter(|&known| known != address) {
                self.stubs.symbol_at(stub).map_or(Ok(()), |_| self.stubs.redirect(symbol, stub, address))?;
            }
        }
        Ok(())
    }
}

/// RuntimeDyld knows nothing of thread-local storage, so each use of another input's variable gets its `index`.
fn bind_thread_locals(
    object: &mut Relocatable,
    native: &NativeObject,
    mut index: impl FnMut(Symbol) -> Result<usize>,
) -> Result<()> {
    let refusal = || {
        let cause = "this object's thread-local storage cannot be placed; give it as bitcode or as a shared library";
        Error::input(&native.name, cause)
    };
    if object.has_thread_local_sections() {
        return Err(refusal());
    }
    object.rewrite_references(|object, reference| match reference.kind {
        R_X86_64_TLSGD => {
            let variable = native.symbols.iter().find(|&&(position, _)| position == reference.symbol);
            Ok(Some((R_X86_64_PC32, object.add_bound(index(variable.ok_or_else(refusal)?.1)?))))
        }
        R_X86_64_DTPOFF64..=R_X86_64_TPOFF32 => Err(refusal()),
        _ => Ok(None),
    })
}
