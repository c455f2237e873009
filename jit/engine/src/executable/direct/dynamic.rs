//! What the loader reads: needed libraries, imports with their versions, exports, and relocations.

use indexmap::{IndexMap, IndexSet};
use object::elf::{self, *};
use object::{LittleEndian as LE, pod};
use rustc_hash::FxBuildHasher;
use samovar_ir::{EntityRef, Symbol};

use super::layout::Layout;
use super::symbols::{Strings, Values, bucket_count, hash_table};
use crate::executable::imports::Imports;
use crate::executable::object::{Object, Place, Relocation, Target};
use crate::process::hooks;

const INTERPRETER: &[u8] = b"/lib64/ld-linux-x86-64.so.2\0";
/// The size of a symbol and of a relocation.
pub(super) const ENTRY_BYTES: u64 = 24;
/// More than the entries of the dynamic section, besides those for libraries.
const MOST_TAGS: usize = 24;

/// The loader's tables, which have their places but lack what depends on addresses.
pub(super) struct Dynamic {
    /// The position among the object's names, and the offset of the text, of each symbol but the null one.
    symbols: IndexMap<usize, u32, FxBuildHasher>,
    libraries: Vec<u32>,
    versioned_libraries: usize,
    /// The tables whose addresses the dynamic section gives.
    tables: Vec<(u32, Place)>,
    symbol_table: Place,
    relocations: Place,
    tags: Place,
}

pub(super) fn is_for_loader(relocation: &Relocation) -> bool {
    matches!(relocation.kind, R_X86_64_64 | R_X86_64_TPOFF64)
}

impl Dynamic {
    pub fn reserve(object: &mut Object, imports: &Imports) -> Dynamic {
        let relocations =
            || object.sections.values().flat_map(|section| &section.relocations).filter(|it| is_for_loader(it));
        let undefined = relocations().filter_map(|relocation| match relocation.target {
            Target::Name(name) => object.names[name].place.is_none().then_some(name),
            Target::Place(_) => None,
        });
        let (undefined, relocation_count): (IndexSet<usize, FxBuildHasher>, _) =
            (undefined.collect(), relocations().count());
        let (exports, hashes): (Vec<usize>, Vec<u32>) = exports(object, imports).into_iter().unzip();

        let mut strings = Strings::new();
        let libraries = imports.needed.iter().map(|library| strings.add(library)).collect();
        let text = |name: usize| &*object.names[name].text;
        let (mut versions, needs) = version_needs(undefined.iter().map(|&name| text(name)), imports, &mut strings);
        versions.extend(exports.iter().flat_map(|_| VER_NDX_GLOBAL.to_le_bytes()));
        let unversioned = |name| text(name).split('@').next().unwrap_or_default();
        let symbols: IndexMap<_, _, _> =
            undefined.iter().chain(&exports).map(|&name| (name, strings.add(unversioned(name)))).collect();

        let mut add = |name: &'static str, kind, bytes: Vec<u8>| {
            let section = object.section(name, kind, 0);
            object.append(section, bytes, 8)
        };
        add(".interp", SHT_PROGBITS, INTERPRETER.into());
        let tables = vec![
            (DT_GNU_HASH, add(".gnu.hash", SHT_GNU_HASH, hash_table(undefined.len() as u32 + 1, &hashes))),
            (DT_STRTAB, add(".dynstr", SHT_STRTAB, strings.0)),
            (DT_VERSYM, add(".gnu.version", SHT_GNU_VERSYM, versions)),
            (DT_VERNEED, add(".gnu.version_r", SHT_GNU_VERNEED, needs.concat())),
        ];
        let mut reserve = |name: &'static str, kind, flags, size: u64| {
            let section = object.section(name, kind, flags);
            object.reserve(section, size, 8)
        };
        Dynamic {
            symbol_table: reserve(".dynsym", SHT_DYNSYM, 0, ENTRY_BYTES * (symbols.len() as u64 + 1)),
            relocations: reserve(".rela.dyn", SHT_RELA, 0, ENTRY_BYTES * relocation_count as u64),
            tags: reserve(".dynamic", SHT_DYNAMIC, SHF_WRITE, 16 * (MOST_TAGS + imports.needed.len()) as u64),
            versioned_libraries: needs.len(),
            symbols,
            libraries,
            tables,
        }
    }

    pub fn fill(self, object: &mut Object, layout: &Layout) {
        let values = Values::new(object, layout);
        let entries: Vec<_> =
            self.symbols.iter().map(|(&name, &text)| values.entry(&object.names[name], text)).collect();
        object.write(self.symbol_table.plus(ENTRY_BYTES), pod::bytes_of_slice(&entries));

        let (relocations, relative) = self.relocations(object, layout, &values);
        let mut tags: Vec<(u32, u64)> = self.libraries.iter().map(|&name| (DT_NEEDED, name.into())).collect();
        tags.extend(self.tables.iter().map(|&(tag, table)| (tag, layout.address(table))));
        for (kind, start, size) in [
            (SHT_PREINIT_ARRAY, DT_PREINIT_ARRAY, DT_PREINIT_ARRAYSZ),
            (SHT_INIT_ARRAY, DT_INIT_ARRAY, DT_INIT_ARRAYSZ),
            (SHT_FINI_ARRAY, DT_FINI_ARRAY, DT_FINI_ARRAYSZ),
            (SHT_RELA, DT_RELA, DT_RELASZ),
        ] {
            let addresses = layout.extent(object, |_, section| section.kind == kind).map(|extent| extent.addresses);
            tags.extend(addresses.into_iter().flat_map(|it| [(start, it.start), (size, it.end - it.start)]));
        }
        tags.extend([
            (DT_SYMTAB, layout.address(self.symbol_table)),
            (DT_SYMENT, ENTRY_BYTES),
            (DT_STRSZ, object.sections[".dynstr"].size),
            (DT_RELAENT, ENTRY_BYTES),
            (DT_RELACOUNT, relative as u64),
            (DT_VERNEEDNUM, self.versioned_libraries as u64),
            (DT_FLAGS_1, DF_1_PIE.into()),
            (DT_DEBUG, 0),
        ]);
        let tags: Vec<u64> = tags.into_iter().flat_map(|(tag, value)| [tag.into(), value]).collect();
        object.write(self.tags, pod::bytes_of_slice(&tags));
        object.sections[self.relocations.section].pieces.push((0, relocations.into()));
    }

    /// The table of relocations, and how many at its start only add the executable's address.
    fn relocations(&self, object: &Object, layout: &Layout, values: &Values) -> (Vec<u8>, usize) {
        let (mut relative, mut symbolic) =
            (Vec::with_capacity(object.sections[self.relocations.section].size as usize), Vec::new());
        for (section, contents) in object.sections.values().enumerate() {
            for &Relocation { offset, kind, target, addend } in
                contents.relocations.iter().filter(|it| is_for_loader(it))
            {
                let (table, symbol, kind, value) = match (target, object.place_of(target)) {
                    (_, Some(place)) if kind == R_X86_64_64 => {
                        (&mut relative, 0, R_X86_64_RELATIVE, layout.address(place))
                    }
                    (Target::Name(name), _) => {
                        let symbol = self.symbols.get_index_of(&name).filter(|_| object.names[name].place.is_none());
                        (
                            &mut symbolic,
                            symbol.map_or(0, |index| index as u32 + 1),
                            kind,
                            values.of(&object.names[name]),
                        )
                    }
                    (Target::Place(_), _) => unreachable!("a thread-local variable has a name"),
                };
                let info = Rela64::r_info(LE, false, symbol, kind).get(LE);
                let entry = [layout.address(Place { section, offset }), info, value.wrapping_add_signed(addend)];
                table.extend_from_slice(pod::bytes_of_slice(&entry));
            }
        }
        let count = relative.len() / ENTRY_BYTES as usize;
        relative.append(&mut symbolic);
        (relative, count)
    }
}

/// The names that the loader is to find in the executable, each with its hash, in the order of their buckets.
fn exports(object: &Object, imports: &Imports) -> Vec<(usize, u32)> {
    let visible = object.names.iter().enumerate().filter(|(_, name)| name.place.is_some() && name.binding != STB_LOCAL);
    let chosen = visible.filter(|&(index, name)| {
        name.visibility != STV_HIDDEN
            && (imports.exports.contains(&Symbol::new(index)) || hooks::NAMES.contains(&&*name.text))
    });
    let mut exports: Vec<_> = chosen.map(|(index, name)| (index, gnu_hash(name.text.as_bytes()))).collect();
    let buckets = bucket_count(exports.len());
    exports.sort_by_key(|&(_, hash)| hash % buckets);
    exports
}

/// The version indices of the null symbol and of the imports `names`, and each library's record of those versions.
fn version_needs<'a>(
    names: impl Iterator<Item = &'a str>,
    imports: &Imports,
    strings: &mut Strings,
) -> (Vec<u8>, Vec<Vec<u8>>) {
    const RECORD_BYTES: u32 = 16;
    let (mut libraries, mut count) = (IndexMap::<&str, IndexMap<&str, u16>>::new(), VER_NDX_GLOBAL);
    let indices = names.map(|name| {
        imports.versions.get(name).map_or(VER_NDX_GLOBAL, |(library, version)| {
            *libraries.entry(library).or_default().entry(version).or_insert_with(|| {
                count += 1;
                count
            })
        })
    });
    let indices = [VER_NDX_LOCAL].into_iter().chain(indices).flat_map(u16::to_le_bytes).collect();
    let record = |(position, (library, versions)): (usize, (&&str, &IndexMap<&str, u16>))| {
        let next = if position + 1 == libraries.len() { 0 } else { RECORD_BYTES * (versions.len() as u32 + 1) };
        let mut words =
            vec![u32::from(VER_NEED_CURRENT) | (versions.len() as u32) << 16, strings.add(library), RECORD_BYTES, next];
        for (position, (version, &index)) in versions.iter().enumerate() {
            let next = if position + 1 == versions.len() { 0 } else { RECORD_BYTES };
            words.extend([elf::hash(version.as_bytes()), u32::from(index) << 16, strings.add(version), next]);
        }
        pod::bytes_of_slice(&words).to_vec()
    };
    (indices, libraries.iter().enumerate().map(record).collect())
}
