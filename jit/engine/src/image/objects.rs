//! Linking the objects that LLVM makes, through ORC.

use std::ffi::CStr;
use std::ops::Range;

use object::elf::{R_X86_64_DTPOFF64, R_X86_64_PC32, R_X86_64_PLT32, R_X86_64_TPOFF32};
use rustc_hash::FxHashMap;
use samovar_ir::Symbol;
use samovar_llvm::Linker;

use super::{Image, Object, Placement, needed_by};
use crate::elf::Relocatable;
use crate::link::{COUNTERS, Link, REGIONS};
use crate::process::with_llvm;
use crate::{Error, Result};

impl Image {
    /// Links `code`, and gives where each of its functions lies.
    pub(super) fn load_object(&mut self, link: &Link, code: &Object, at: Placement) -> Result<Vec<Range<usize>>> {
        let owner = &link.symbols()[at.owner].name;
        let mut object = Relocatable::parse(owner, code.bytes.clone())?;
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
                if at.is_whole && name == code.names[0] {
                    object.rename(index, owner);
                }
                extents.insert(name, object.extent(index));
                object.localize(index);
                continue;
            }
            if at.is_whole && name == *owner {
                // ORC tells even local symbols apart by name.
                object.rename(index, &link.unused_name(format!("{name}.stub")));
            }
            let address = match link.symbols().lookup_object_name(&name) {
                _ if name == COUNTERS => Ok(at.table),
                _ if name == REGIONS => Ok(at.regions),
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
            unsafe { self.stubs.bypass(callee, base + offset) }?;
        }
        Ok(extents.iter().map(|(_, bytes)| base + bytes.start..base + bytes.end).collect())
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
        let file = self.orc_sections.number(object.finish());
        with_llvm(|| self.linker()?.add(&file).map_err(|cause| Error::input(&name, cause)))
    }

    pub(super) fn linked_address(&mut self, owner: &str, name: &CStr) -> Result<usize> {
        let address = with_llvm(|| self.linker()?.address(name).map_err(|cause| Error::input(owner, cause)));
        let listed = self.orc_sections.show_linked();
        address.and_then(|address| listed.map(|listed| self.listed.extend(listed)).map(|()| address))
    }

    fn linker(&mut self) -> Result<&mut Linker> {
        let linker = self.linker.take().map_or_else(|| Linker::new(self.orc_sections.clone()), Ok);
        Ok(self.linker.insert(linker.map_err(|cause| Error::Internal(cause.to_string()))?))
    }
}
