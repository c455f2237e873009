//! Linking the object of compiled functions.

use std::ffi::CStr;
use std::ops::Range;

use object::elf::{R_X86_64_DTPOFF64, R_X86_64_PC32, R_X86_64_PLT32, R_X86_64_TPOFF32};
use rustc_hash::FxHashMap;
use samovar_ir::Symbol;

use super::{Image, needed_by};
use crate::elf::Relocatable;
use crate::link::Link;
use crate::{Error, Result};

/// The names by which the functions in one object know their tables of counters.
pub(crate) const COUNTERS: [&str; 8] = [
    "samovar.counters.0",
    "samovar.counters.1",
    "samovar.counters.2",
    "samovar.counters.3",
    "samovar.counters.4",
    "samovar.counters.5",
    "samovar.counters.6",
    "samovar.counters.7",
];

/// The name by which code knows the table of its outlined regions.
pub(crate) const REGIONS: &str = "samovar.regions";

/// Whether `name` stands for a different table in each object.
pub(crate) fn is_table(name: &str) -> bool {
    name == REGIONS || COUNTERS.contains(&name)
}

/// An object that the code generator made.
pub(crate) struct Code<'a> {
    /// The function that each piece of code belongs to.
    pub owners: &'a [Symbol],
    /// The names of the pieces of code that the object defines.
    pub names: &'a [String],
    /// Whether each piece is all of its function, and so goes by the function's name in a debugger.
    pub is_whole: bool,
    pub object: Vec<u8>,
    /// What the first of [`COUNTERS`] stand for.
    pub counters: &'a [usize],
    /// What [`REGIONS`] stands for.
    pub regions: usize,
}

impl Image {
    /// Links `code`, and gives where each piece lies. Nothing calls it yet.
    pub fn link_code(&mut self, link: &Link, code: Code) -> Result<Vec<Range<usize>>> {
        self.or_forget_new_variables(|image| image.try_link_code(link, code))
    }

    fn try_link_code(&mut self, link: &Link, code: Code) -> Result<Vec<Range<usize>>> {
        let name_of = |owner: &Symbol| &link.symbols()[*owner].name;
        let (owner, wholes) = (name_of(&code.owners[0]), if code.is_whole { code.owners } else { &[] });
        let mut object = Relocatable::parse(owner, code.object)?;
        object.check_loadable()?;
        if object.references().any(|it| (R_X86_64_DTPOFF64..=R_X86_64_TPOFF32).contains(&it.kind)) {
            return Err(Error::input(
                owner,
                "its inline assembly names a thread-local variable, which is not supported",
            ));
        }
        let (mut callees, mut extents) = (FxHashMap::default(), FxHashMap::default());
        let globals: Vec<_> =
            object.globals().map(|(index, name, defined)| (index, name.into_owned(), defined)).collect();
        for (index, name, is_defined) in globals {
            if is_defined {
                if let Some((whole, _)) = wholes.iter().zip(code.names).find(|(_, piece)| **piece == name) {
                    object.rename(index, name_of(whole));
                }
                extents.insert(name, object.extent(index));
                object.localize(index);
                continue;
            }
            if wholes.iter().any(|whole| *name_of(whole) == name) {
                // ORC tells even local symbols apart by name.
                object.rename(index, &link.unused_name(format!("{name}.stub")));
            }
            let address = match link.symbols().lookup_object_name(&name) {
                _ if let Some(table) = COUNTERS.iter().position(|&table| table == name) => Ok(code.counters[table]),
                _ if name == REGIONS => Ok(code.regions),
                Some(symbol) => self.place(link, symbol),
                // The backend calls support routines of its own accord, and inline assembly can name anything.
                None => self.libraries.find_support(&name).ok_or(Error::Undefined { name, user: None }),
            };
            let address = address.map_err(needed_by(owner))?;
            callees.extend(self.stubs.symbol_at(address).map(|callee| (index, callee)));
            object.bind(index, address);
        }
        self.write_variables(link)?;

        let extents: Option<Vec<_>> = code.names.iter().map(|name| extents.remove(name)).collect();
        let extents = extents.filter(|extents| extents.iter().all(|(section, _)| *section == extents[0].0));
        let extents =
            extents.ok_or_else(|| Error::Internal(format!("the code for {owner} is not where it should be")))?;
        let section = extents[0].0;
        let calls =
            object.references().filter(|it| it.kind == R_X86_64_PLT32 && it.section == section && it.addend == -4);
        let calls: Vec<(Symbol, usize)> = calls.filter_map(|it| Some((*callees.get(&it.symbol)?, it.offset))).collect();
        let mark = object.mark_section(section, self.objects_linked);
        self.add_object(object)?;
        let base = self.linked_address(owner, &mark)?;
        for (callee, offset) in calls {
            // SAFETY: this relocation is what a compiler gives a direct call or jump, and it was bound to the stub.
            unsafe { self.stubs.bypass(callee, base + offset) };
        }
        let pieces: Vec<Range<usize>> = extents.iter().map(|(_, bytes)| base + bytes.start..base + bytes.end).collect();
        self.code.extend(pieces.iter().zip(code.owners).map(|(piece, &owner)| (piece.start, (piece.end, owner))));
        Ok(pieces)
    }

    /// Hands ORC an object whose imports are bound, once everything that it addresses directly is within reach.
    pub(super) fn add_object(&mut self, mut object: Relocatable) -> Result<()> {
        let is_far = |object: &Relocatable, symbol| object.bound_address(symbol).filter(|&at| !self.slab.reaches(at));
        if let Some(far) =
            object.references().find(|it| it.kind == R_X86_64_PC32 && is_far(&object, it.symbol).is_some())
        {
            let cause =
                format!("`{}` is too far away for this code; compile it with -fPIC", object.symbol_name(far.symbol));
            return Err(Error::input(object.name(), cause));
        }
        // RuntimeDyld would send each of these calls through a jump of its own.
        object.rewrite_references(|object, call| match is_far(object, call.symbol) {
            _ if call.kind != R_X86_64_PLT32 => Ok(None),
            Some(address) => Ok(Some((R_X86_64_PC32, object.add_bound(self.stubs.within_reach(address)?)))),
            None => Ok(Some((R_X86_64_PC32, call.symbol))),
        })?;
        // ORC cannot recover from a failed allocation. The margin covers its padding and tables.
        self.slab.check_room(object.sections().fold(1 << 20, |sum: u64, (_, _, size)| sum.saturating_add(size)))?;
        self.objects_linked += 1;
        let name = object.name().to_string();
        self.linker.add(&object.finish()).map_err(|cause| Error::input(&name, cause))
    }

    pub(super) fn linked_address(&mut self, owner: &str, name: &CStr) -> Result<usize> {
        self.linker.address(name).map_err(|cause| Error::input(owner, cause))
    }
}
