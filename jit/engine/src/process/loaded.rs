//! Looking symbols up in the hash tables of the objects that were loaded with the program.
//!
//! `dlsym` would take the loader's lock, and when it fails would allocate with the program's `malloc`.

use std::ffi::{CStr, c_char, c_int};
use std::sync::OnceLock;

use object::LittleEndian as LE;
use object::elf::{self, Dyn64, Sym64};

use super::libraries::for_each_library;
use super::mapping::PAGE;

/// The public start of the loader's description of an object.
#[repr(C)]
struct LinkMap {
    base: usize,
    name: *const c_char,
    dynamic: *const Dyn64<LE>,
    next: *const LinkMap,
}

#[repr(C)]
struct Rendezvous {
    version: c_int,
    executable: *const LinkMap,
}

unsafe extern "C" {
    static _r_debug: Rendezvous;
}

/// The objects that were there at the start, none of which is ever unloaded.
pub(crate) struct Loaded {
    /// In the order of search, which begins with the executable.
    program: Vec<Object>,
    /// The engine itself, and then its libraries.
    engine: Vec<Object>,
}

impl Loaded {
    /// What was loaded when this was first called, which a guest does before any of the program has run.
    pub fn of_program() -> &'static Loaded {
        static LOADED: OnceLock<Loaded> = OnceLock::new();
        // SAFETY: the loader's lists describe loaded objects, and no other thread can change them yet.
        LOADED.get_or_init(|| unsafe {
            let (program, mut engine) = (searched_objects().collect(), Vec::new());
            for_each_library(|library, headers| {
                let dynamic = headers.iter().filter(|header| header.p_type == libc::PT_DYNAMIC);
                let base = library.dlpi_addr;
                engine.extend(dynamic.map(|header| Object::new(base as usize, (base + header.p_vaddr) as *const _)));
            });
            Loaded { program, engine }
        })
    }

    /// The program's definition of `name`, or else the engine's copy if it is a routine of the code generator.
    ///
    /// The engine's C library and allocator are never given, as their state is not the program's.
    pub fn find(&self, name: &str) -> Option<usize> {
        let spare = || {
            let (own, libraries) = self.engine.split_first()?;
            let stateless = libraries.iter().filter(|library| library.symbol("malloc").is_none());
            let holders = name.starts_with("__atomic_").then_some(own).into_iter().chain(stateless);
            first_definition(holders, name)
        };
        self.find_in_program(name).or_else(spare)
    }

    /// The definition in a library that the program has opened since. Only a last resort, as this takes no lock.
    pub fn find_in_newcomers(&self, name: &str) -> Option<usize> {
        // SAFETY: a program that calls a library's function does not close that library meanwhile.
        let objects: Vec<Object> = unsafe { searched_objects() }.skip(self.program.len()).collect();
        first_definition(objects.iter(), name)
    }

    /// The definition that the loader would bind the program's import of `name` to.
    pub fn find_in_program(&self, name: &str) -> Option<usize> {
        first_definition(self.program.iter(), name)
    }

    /// The same without the executable's own, as `RTLD_NEXT` gives it.
    pub fn find_next(&self, name: &str) -> Option<usize> {
        first_definition(self.program.iter().skip(1), name)
    }

    /// The definition in the engine's own libraries.
    pub(super) fn find_in_engine(&self, name: &str) -> Option<usize> {
        first_definition(self.engine.iter(), name)
    }

    /// Whether libraries can see a definition of `name` in the executable.
    pub fn is_exported(&self, name: &str) -> bool {
        self.program[0].symbol(name).is_some()
    }

    /// The names of all that the executable exports and imports, in a row.
    pub fn dynamic_names(&self) -> &'static [u8] {
        // SAFETY: this is the string table of an object that stays loaded.
        self.program
            .first()
            .map_or(&[], |it| unsafe { std::slice::from_raw_parts(it.names as *const u8, it.names_len) })
    }
}

/// The program's objects, in the order of search. None may be unloaded while the result is in use.
unsafe fn searched_objects() -> impl Iterator<Item = Object> {
    // SAFETY: the loader's list describes loaded objects, and the rest is the caller's promise.
    unsafe {
        let maps = std::iter::successors(_r_debug.executable.as_ref(), |map| map.next.as_ref());
        // The kernel's object is listed, but is not searched.
        let vdso = libc::getauxval(libc::AT_SYSINFO_EHDR) as usize;
        maps.filter(move |map| (map.dynamic as usize).wrapping_sub(vdso) >= PAGE)
            .map(|map| Object::new(map.base, map.dynamic))
    }
}

fn first_definition<'a>(mut objects: impl Iterator<Item = &'a Object>, name: &str) -> Option<usize> {
    objects.find_map(|object| object.address(object.symbol(name)?))
}

/// The addresses of one loaded object's tables.
struct Object {
    base: usize,
    symbols: usize,
    names: usize,
    names_len: usize,
    versions: Option<usize>,
    gnu_hash: Option<usize>,
    hash: Option<usize>,
}

impl Object {
    /// `dynamic` must be the dynamic section of the object at `base`, which must stay loaded.
    unsafe fn new(base: usize, dynamic: *const Dyn64<LE>) -> Object {
        let value = |tag: u32| {
            // SAFETY: the caller's promise, and the section ends with a null tag.
            let entries = (0..).map(|index| unsafe { &*dynamic.add(index) });
            let entry = entries.take_while(|it| it.d_tag.get(LE) != 0).find(|it| it.d_tag.get(LE) == u64::from(tag))?;
            Some(entry.d_val.get(LE) as usize)
        };
        // The loader makes these addresses absolute unless the section is read-only.
        let table = |tag| value(tag).map(|address| if address < base { base + address } else { address });
        let [symbols, names] = [elf::DT_SYMTAB, elf::DT_STRTAB].map(|tag| table(tag).unwrap_or(0));
        let [versions, gnu_hash, hash] = [elf::DT_VERSYM, elf::DT_GNU_HASH, elf::DT_HASH].map(table);
        Object { base, symbols, names, names_len: value(elf::DT_STRSZ).unwrap_or(0), versions, gnu_hash, hash }
    }

    /// The default version of what the object defines as `name`.
    fn symbol(&self, name: &str) -> Option<&'static Sym64<LE>> {
        // SAFETY: the indices follow the format of the tables, which the loader has used too.
        let word = |table: usize, index: usize| unsafe { *(table as *const u32).add(index) } as usize;
        let Some(table) = self.gnu_hash else {
            let table = self.hash?;
            let buckets = word(table, 0);
            let first = word(table, 2 + (elf::hash(name.as_bytes()) as usize).checked_rem(buckets)?);
            let chain = std::iter::successors(Some(first), |&index| Some(word(table, 2 + buckets + index)));
            return chain.take_while(|&index| index != 0).find_map(|index| self.definition(index, name));
        };
        let (buckets, skipped, first_bucket) = (word(table, 0), word(table, 1), 4 + 2 * word(table, 2));
        let hash = elf::gnu_hash(name.as_bytes()) as usize;
        let first = Some(word(table, first_bucket + hash.checked_rem(buckets)?)).filter(|&index| index != 0);
        // The lowest bit of a symbol's hash marks the end of its chain.
        let hash_at = |index: usize| word(table, first_bucket + buckets + index - skipped);
        let chain = std::iter::successors(first, |&index| (hash_at(index) & 1 == 0).then_some(index + 1));
        chain.filter(|&index| hash_at(index) | 1 == hash | 1).find_map(|index| self.definition(index, name))
    }

    fn definition(&self, index: usize, name: &str) -> Option<&'static Sym64<LE>> {
        // SAFETY: the index is from the object's hash table, and the symbol's name is in its string table.
        unsafe {
            let symbol = &*(self.symbols as *const Sym64<LE>).add(index);
            let version = self.versions.map_or(0, |versions| *(versions as *const u16).add(index));
            let own_name = CStr::from_ptr((self.names + symbol.st_name.get(LE) as usize) as *const _);
            let is_defined = symbol.st_shndx.get(LE) != elf::SHN_UNDEF && symbol.st_bind() != elf::STB_LOCAL;
            (is_defined && version & elf::VERSYM_HIDDEN == 0 && own_name.to_bytes() == name.as_bytes())
                .then_some(symbol)
        }
    }

    /// A thread-local variable has none.
    fn address(&self, symbol: &Sym64<LE>) -> Option<usize> {
        let base = if symbol.st_shndx.get(LE) == elf::SHN_ABS { 0 } else { self.base };
        let address = base.wrapping_add(symbol.st_value.get(LE) as usize);
        match symbol.st_type() {
            elf::STT_TLS => None,
            // SAFETY: such a symbol is a resolver, which takes nothing, and its object has been relocated.
            elf::STT_GNU_IFUNC => Some(unsafe { std::mem::transmute::<usize, extern "C" fn() -> usize>(address) }()),
            _ => Some(address),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_the_loader() {
        // A plain function, an ifunc, two with older versions, one that the kernel's object has too, and a missing one.
        for name in [c"puts", c"strlen", c"realpath", c"memcpy", c"clock_gettime", c"no_such_symbol"] {
            // SAFETY: the name is a C string.
            let expected = unsafe { libc::dlsym(libc::RTLD_NEXT, name.as_ptr()) } as usize;
            let name = name.to_str().unwrap();
            assert_eq!(Loaded::of_program().find_next(name).unwrap_or(0), expected, "{name}");
            assert!(!Loaded::of_program().is_exported(name));
        }
    }
}
