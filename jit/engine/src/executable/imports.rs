//! Which shared library defines each import, and in which version.
//!
//! The loader would give a reference without a version the oldest definition, where a linker picks the default one.

use std::fs::File;
use std::path::{Path, PathBuf};

use memmap2::Mmap;
use object::LittleEndian as LE;
use object::elf::{self, FileHeader64};
use object::read::elf::{Dyn, FileHeader, GnuHashTable, Sym, SymbolTable, VersionTable};
use object::read::{self, SymbolIndex};
use rustc_hash::{FxHashMap, FxHashSet};
use samovar_ir::{Linkage, Symbol};

use super::program::BOOT_IMPORTS;
use crate::link::{IMPLIED_LIBRARIES, Link, find_shared_library, is_placeholder};
use crate::{Error, Result};

/// The symbols that the system's linker or the C library's start files define.
const FROM_LINKER: &str = "_end end _edata edata _etext etext __etext __bss_start __data_start data_start _start \
    __executable_start __ehdr_start _DYNAMIC _GLOBAL_OFFSET_TABLE_ __init_array_start __init_array_end \
    __fini_array_start __fini_array_end __preinit_array_start __preinit_array_end";

/// What the libraries have for a link.
#[derive(Default)]
pub(super) struct Imports {
    /// How the loader is to find each library that the program needs.
    pub needed: Vec<String>,
    /// The version of each import that has one, with the name that its library gives itself.
    pub versions: FxHashMap<String, (String, String)>,
    /// The program's symbols that libraries or `dlsym` are to see.
    pub exports: FxHashSet<Symbol>,
    pub needs_system_linker: bool,
    missing: FxHashSet<Symbol>,
}

impl Imports {
    pub fn find(link: &Link) -> Result<Imports> {
        let (mut imports, symbols) = (Imports::default(), link.symbols());
        let is_wanted = |&symbol: &Symbol| link.is_import(symbol) && !is_placeholder(&symbols[symbol].name);
        let mut wanted: Vec<_> = symbols.symbols().filter(is_wanted).map(|it| (&*symbols[it].name, Some(it))).collect();
        wanted.extend(BOOT_IMPORTS.map(|(name, _)| (name, None)));
        let exportable = || symbols.symbols().filter(|&symbol| link.is_exportable(symbol));
        imports.exports.extend(exportable().filter(|&symbol| link.may_be_looked_up(symbol)));

        let named = link.libraries().iter().map(|path| (path.clone(), true));
        for (path, is_named) in
            named.chain(IMPLIED_LIBRARIES.iter().filter_map(|name| Some((find_shared_library(name)?, false))))
        {
            let contents = map(&path)?;
            let library = Library::parse(&contents).map_err(|cause| Error::input(&path.to_string_lossy(), cause))?;
            let is_strong = |symbol: Option<Symbol>| symbol.is_none_or(|it| symbols[it].linkage != Linkage::WeakImport);
            if !is_named && !wanted.iter().any(|&(name, symbol)| is_strong(symbol) && library.find(name).is_some()) {
                continue;
            }
            let own_name = library.soname.map_or_else(|| path.to_string_lossy(), String::from_utf8_lossy).into_owned();
            wanted.retain(|&(name, _)| {
                let found = library.find(name);
                let version =
                    found.flatten().map(|version| (own_name.clone(), String::from_utf8_lossy(version).into()));
                imports.versions.extend(version.map(|version| (name.into(), version)));
                found.is_none()
            });
            imports.needed.push(if is_named { path.to_string_lossy().into() } else { own_name });
            imports.needs_system_linker |= library.undefined().any(is_from_linker);
            let used = library.undefined().filter_map(|name| link.routine(name)).filter(|&it| link.is_exportable(it));
            imports.exports.extend(used.chain(exportable().filter(|&it| library.find(&symbols[it].name).is_some())));
        }
        imports.needs_system_linker |= wanted.iter().any(|&(name, _)| is_from_linker(name));
        let missing = wanted.into_iter().filter(|&(name, _)| !is_from_linker(name) && !bounds_section(link, name));
        imports.missing = missing.filter_map(|(_, symbol)| symbol).collect();
        Ok(imports)
    }

    /// Whether `symbol` is an import that nothing is known to define.
    pub fn lacks(&self, symbol: Symbol) -> bool {
        self.missing.contains(&symbol)
    }
}

fn is_from_linker(name: &str) -> bool {
    FROM_LINKER.split(' ').any(|known| known == name)
}

/// The section that `name` is the start or, if that is true, the end of.
pub(super) fn section_bound(name: &str) -> Option<(&str, bool)> {
    name.strip_prefix("__start_").map(|it| (it, false)).or_else(|| name.strip_prefix("__stop_").map(|it| (it, true)))
}

fn bounds_section(link: &Link, name: &str) -> bool {
    let has_member =
        |section| link.symbols().symbols().any(|it| link.symbols()[it].section.as_deref() == Some(section));
    section_bound(name).is_some_and(|(section, _)| !link.objects().is_empty() || has_member(section))
}

fn map(path: &Path) -> Result<Mmap> {
    // SAFETY: the loader is about to map the library too, and relies as much on its staying as it is.
    File::open(path).and_then(|file| unsafe { Mmap::map(&file) }).map_err(Error::file(PathBuf::from(path)))
}

/// A shared library's dynamic symbols.
struct Library<'a> {
    soname: Option<&'a [u8]>,
    symbols: SymbolTable<'a, FileHeader64<LE>>,
    versions: VersionTable<'a, FileHeader64<LE>>,
    hash: Option<GnuHashTable<'a, FileHeader64<LE>>>,
}

impl<'a> Library<'a> {
    fn parse(bytes: &'a [u8]) -> read::Result<Library<'a>> {
        let sections = FileHeader64::<LE>::parse(bytes)?.sections(LE, bytes)?;
        let symbols = sections.symbols(LE, bytes, elf::SHT_DYNSYM)?;
        let mut entries = sections.dynamic(LE, bytes)?.into_iter().flat_map(|(entries, _)| entries);
        let soname = entries.find(|entry| entry.tag32(LE) == Some(elf::DT_SONAME));
        Ok(Library {
            soname: soname.map(|entry| entry.string(LE, symbols.strings())).transpose()?,
            versions: sections.versions(LE, bytes)?.unwrap_or_default(),
            hash: sections.gnu_hash(LE, bytes)?.map(|(table, _)| table),
            symbols,
        })
    }

    /// If the library defines `name`, the version that a reference to it gets. `NAME@VERSION` asks for one.
    fn find(&self, name: &str) -> Option<Option<&'a [u8]>> {
        let (name, wanted) =
            name.split_once('@').map_or((name, None), |(name, version)| (name, Some(version.as_bytes())));
        let version_of =
            |index| self.versions.version(self.versions.version_index(LE, index)).ok().flatten().map(|it| it.name());
        let fits = |index| match wanted {
            Some(_) => version_of(index) == wanted,
            None => !self.versions.version_index(LE, index).is_hidden(),
        };
        let index = match (&self.hash, wanted) {
            (Some(hash), None) => hash
                .find(LE, name.as_bytes(), elf::gnu_hash(name.as_bytes()), None, &self.symbols, &self.versions)
                .map(|it| it.0),
            _ => self.named(true).find(|&(index, own)| own == name && fits(index)).map(|(index, _)| index),
        };
        index.filter(|&index| self.symbols.symbol(index).is_ok_and(|symbol| !symbol.is_undefined(LE))).map(version_of)
    }

    fn undefined(&self) -> impl Iterator<Item = &'a str> {
        self.named(false).map(|(_, name)| name)
    }

    fn named(&self, is_defined: bool) -> impl Iterator<Item = (SymbolIndex, &'a str)> {
        let chosen = self.symbols.enumerate().filter(move |(_, symbol)| symbol.is_undefined(LE) != is_defined);
        chosen.filter_map(|(index, symbol)| {
            Some((index, str::from_utf8(self.symbols.symbol_name(LE, symbol).ok()?).ok()?))
        })
    }
}
