//! Linking native objects. They may refer to one another in cycles, so all that are new go to ORC together.

use std::ffi::CString;

use samovar_ir::SymbolFlags;

use super::{Image, needed_by};
use crate::Result;
use crate::link::{Link, Origin};

impl Image {
    /// Links the native objects that have been added since the last time.
    pub fn link_natives(&mut self, link: &Link) -> Result<()> {
        let first = std::mem::replace(&mut self.natives_linked, link.objects().len());
        let mut definitions = Vec::new();
        let new = first..link.objects().len();
        link.objects()[first..].iter().try_for_each(|native| native.object.check_loadable())?;
        let sections: Vec<_> =
            new.clone().map(|index| self.place_native_thread_locals(link, index)).collect::<Result<_>>()?;
        for (index, sections) in new.zip(sections) {
            let native = &link.objects()[index];
            let mut object = (*native.object).clone();
            self.bind_native_thread_locals(link, native, &sections, &mut object)?;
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
