//! Loading the first tier's code: copying it, filling in its addresses, and showing it to the unwinder.

use std::ops::Range;

use samovar_ir::Symbol;

use super::debugger::Listed;
use super::slab::Area;
use super::unwind_index::frames_in;
use super::{Image, Machine, Placement, Relocation, RelocationKind, Target, needed_by};
use crate::link::Link;
use crate::{Error, Result};

pub(super) const CODE_ALIGN: usize = 16;

impl Image {
    pub(super) fn load_machine(&mut self, link: &Link, code: &Machine, at: Placement) -> Result<Range<usize>> {
        let helpers = match &code.helpers {
            Some(object) => self.load_object(link, object, Placement { is_whole: false, ..at })?,
            None => Vec::new(),
        };
        let addresses = code.relocations.iter().map(|relocation| self.resolve(link, relocation, at, &helpers));
        let addresses: Vec<usize> =
            addresses.collect::<Result<_>>().map_err(needed_by(&link.symbols()[at.owner].name))?;
        self.write_variables(link)?;

        let start = self.slab.allocate_unsealed(Area::Code, code.bytes.len(), CODE_ALIGN)?;
        // SAFETY: the allocation is new, writable and of this size.
        let bytes = unsafe { std::slice::from_raw_parts_mut(start as *mut u8, code.bytes.len()) };
        bytes.copy_from_slice(&code.bytes);
        for (relocation, &address) in code.relocations.iter().zip(&addresses) {
            let (place, field) = (start + relocation.offset as usize, &mut bytes[relocation.offset as usize..]);
            let distance = |from: usize| (address.wrapping_sub(from) as u32).to_le_bytes();
            match relocation.kind {
                RelocationKind::Call => field[..4].copy_from_slice(&distance(place + 4)),
                RelocationKind::Relative => field[..4].copy_from_slice(&distance(place)),
                RelocationKind::Absolute => field[..8].copy_from_slice(&address.to_le_bytes()),
            }
        }
        for (relocation, &address) in code.relocations.iter().zip(&addresses) {
            if let (RelocationKind::Call, Some(callee)) = (relocation.kind, self.stubs.symbol_at(address)) {
                // SAFETY: this is the displacement of a call or jump that has just been bound to that stub.
                unsafe { self.stubs.bypass(callee, start + relocation.offset as usize) }?;
            }
        }
        let (table_address, unwind_table) = (start + code.eh_frame as usize, &bytes[code.eh_frame as usize..]);
        self.slab.add_frames(frames_in(unwind_table, table_address)?)?;
        let (loaded, name) = (start..start + code.code_len as usize, &link.symbols()[at.owner].name);
        self.listed.push(Listed::new(loaded.clone(), [(&**name, loaded.clone())], (table_address, unwind_table)));
        Ok(loaded)
    }

    /// The address that `relocation` stands for, with its addend.
    fn resolve(
        &mut self,
        link: &Link,
        relocation: &Relocation,
        at: Placement,
        helpers: &[Range<usize>],
    ) -> Result<usize> {
        let address = match relocation.target {
            Target::Symbol(number) => self.place(link, Symbol::from_u32(number))?,
            Target::Table => at.table,
            Target::Regions => at.regions,
            Target::Routine(ref name) => self.routine(link, name)?,
            Target::Helper(index) => helpers[index as usize].start,
        };
        let address = address.wrapping_add_signed(relocation.addend as isize);
        if matches!(relocation.kind, RelocationKind::Call) { self.stubs.within_reach(address) } else { Ok(address) }
    }

    fn routine(&mut self, link: &Link, name: &str) -> Result<usize> {
        match link.routine(name) {
            Some(symbol) => self.place(link, symbol),
            None => self.libraries.find_support(name).ok_or_else(|| Error::Undefined { name: name.into(), user: None }),
        }
    }
}
