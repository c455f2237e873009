//! A finished link as an executable carries it: every symbol's resolution, and the inputs in IR.
//!
//! Restoring one opens none of those inputs. Each is opened when a definition is first asked of it.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use samovar_bitcode::Bitcode;
use samovar_ir::{Align, Declaration, Hook, Linkage, Symbol, SymbolFlags, SymbolKind, Visibility};
use serde::{Deserialize, Serialize};

use super::unit::{Reader, Unit};
use super::{Link, Origin};
use crate::{Error, Result};

const KINDS: [SymbolKind; 4] = [SymbolKind::Function, SymbolKind::Variable, SymbolKind::Alias, SymbolKind::Ifunc];
const VISIBILITIES: [Visibility; 3] = [Visibility::Default, Visibility::Protected, Visibility::Hidden];
const LINKAGES: [Linkage; 8] = {
    use Linkage::*;
    [Import, WeakImport, Available, Strong, Weak, Once, Common, Internal]
};

#[derive(Serialize, Deserialize)]
struct StoredLink<'a> {
    #[serde(borrow)]
    symbols: Vec<StoredSymbol<'a>>,
    units: Vec<StoredUnit<'a>>,
    /// The priority and function of each constructor, and of each destructor.
    hooks: [Vec<(u32, u32)>; 2],
    has_aliases: bool,
}

#[derive(Serialize, Deserialize)]
struct StoredSymbol<'a> {
    name: &'a str,
    /// The positions of its kind, linkage and visibility in the lists above, and its flags.
    properties: [u8; 4],
    size: u64,
    align: u64,
    section: Option<&'a str>,
    origin: StoredOrigin,
    is_exposed: bool,
}

#[derive(Serialize, Deserialize)]
enum StoredOrigin {
    Import,
    Unit(usize, u32),
    Object(usize),
    Common,
    Alias(u32, i64),
    Nowhere,
}

#[derive(Serialize, Deserialize)]
struct StoredUnit<'a> {
    name: &'a str,
    symbols: Vec<u32>,
    keeps_handles: bool,
    is_implied: bool,
    bytes: usize,
    renamed: Vec<(&'a str, u32)>,
    source: Source,
}

/// Where a unit lies among the files of a stored link.
#[derive(Clone, Serialize, Deserialize)]
enum Source {
    /// Each module's file, and its position in that.
    Bitcode(Vec<(Range<usize>, usize)>),
    Text(Range<usize>),
}

/// A unit of a restored link.
pub(super) struct Unopened {
    files: &'static [u8],
    source: Source,
    reader: OnceLock<Reader>,
}

impl Unopened {
    pub fn is_bitcode(&self) -> bool {
        matches!(self.source, Source::Bitcode(_))
    }

    /// Two threads may both open it, so that neither ever waits.
    pub fn open(&self, name: &str) -> Result<&Reader> {
        if let Some(reader) = self.reader.get() {
            return Ok(reader);
        }
        let reader = match &self.source {
            Source::Bitcode(modules) => {
                let modules = modules.iter().map(|(file, position)| (&self.files[file.clone()], *position));
                Reader::Bitcode(Box::new(Bitcode::reopen(name, modules)?))
            }
            Source::Text(file) => {
                let text = String::from_utf8_lossy(&self.files[file.clone()]);
                Reader::Memory(samovar_ir::text::parse(&text).map_err(|cause| Error::input(name, cause))?)
            }
        };
        Ok(self.reader.get_or_init(|| reader))
    }
}

/// The files that a stored link refers to, which are to lie in a row.
#[derive(Default)]
pub(crate) struct Files<'a> {
    pub contents: Vec<Cow<'a, [u8]>>,
    last: Range<usize>,
}

impl<'a> Files<'a> {
    /// The modules of one file follow one another, and share its copy.
    fn add(&mut self, file: Cow<'a, [u8]>) -> Range<usize> {
        if self.contents.last().is_none_or(|last| !std::ptr::eq(&**last, &*file)) {
            self.last = self.last.end..self.last.end + file.len();
            self.contents.push(file);
        }
        self.last.clone()
    }
}

impl Link {
    /// What [`restore`](Self::restore) needs.
    pub(crate) fn store(&self) -> (Vec<u8>, Files<'_>) {
        let mut files = Files::default();
        let hooks = [&self.symbols.constructors, &self.symbols.destructors];
        let stored = StoredLink {
            symbols: self.symbols.symbols().map(|symbol| self.store_symbol(symbol)).collect(),
            units: self.units.iter().map(|unit| store_unit(unit, &mut files)).collect(),
            hooks: hooks.map(|hooks| hooks.iter().map(|hook| (hook.priority, hook.function.as_u32())).collect()),
            has_aliases: self.has_aliases,
        };
        (postcard::to_stdvec(&stored).expect("plain data can be serialised"), files)
    }

    fn store_symbol(&self, symbol: Symbol) -> StoredSymbol<'_> {
        fn position<T: PartialEq>(list: &[T], item: &T) -> u8 {
            list.iter().position(|listed| listed == item).expect("the list is complete") as u8
        }
        let Declaration { name, kind, linkage, visibility, flags, size, align, section } = &self.symbols[symbol];
        let origin = match self.origins[symbol] {
            Origin::Import => StoredOrigin::Import,
            Origin::Unit(unit, local) => StoredOrigin::Unit(unit, local.as_u32()),
            Origin::Object(object) => StoredOrigin::Object(object),
            Origin::Common => StoredOrigin::Common,
            Origin::Alias(target, offset) => StoredOrigin::Alias(target.as_u32(), offset),
            Origin::Section(..) | Origin::Host(_) | Origin::Replaceable(_) | Origin::Removed => StoredOrigin::Nowhere,
        };
        let properties =
            [position(&KINDS, kind), position(&LINKAGES, linkage), position(&VISIBILITIES, visibility), flags.bits()];
        let (section, is_exposed) = (section.as_deref(), self.exposed.contains(&symbol));
        StoredSymbol { name, properties, size: *size, align: align.bytes(), section, origin, is_exposed }
    }

    /// The link that [`store`](Self::store) gave `stored` and `files` for. Its native inputs are the loader's business.
    pub(crate) fn restore(stored: &[u8], files: &'static [u8]) -> Result<Link> {
        let stored: StoredLink = postcard::from_bytes(stored).map_err(|cause| Error::input("the executable", cause))?;
        let mut link = Link { has_aliases: stored.has_aliases, ..Link::default() };
        link.symbols.reserve(stored.symbols.len());
        stored.symbols.into_iter().for_each(|symbol| link.restore_symbol(symbol));
        link.units = stored.units.into_iter().map(|unit| restore_unit(unit, files)).collect();
        let hook = |(priority, function)| Hook { priority, function: Symbol::from_u32(function) };
        [link.symbols.constructors, link.symbols.destructors] =
            stored.hooks.map(|hooks| hooks.into_iter().map(hook).collect());
        Ok(link)
    }

    fn restore_symbol(&mut self, stored: StoredSymbol) {
        let [kind, linkage, visibility, flags] = stored.properties.map(usize::from);
        let symbol = self.symbols.declare_unique(Declaration {
            visibility: VISIBILITIES[visibility],
            flags: SymbolFlags::from_bits_retain(flags as u8),
            size: stored.size,
            align: Align::new(stored.align),
            section: stored.section.map(String::from),
            ..Declaration::new(stored.name, KINDS[kind], LINKAGES[linkage])
        });
        self.origins[symbol] = match stored.origin {
            StoredOrigin::Import => Origin::Import,
            StoredOrigin::Unit(unit, local) => Origin::Unit(unit, Symbol::from_u32(local)),
            StoredOrigin::Object(object) => Origin::Object(object),
            StoredOrigin::Common => Origin::Common,
            StoredOrigin::Alias(target, offset) => Origin::Alias(Symbol::from_u32(target), offset),
            StoredOrigin::Nowhere => Origin::Removed,
        };
        self.exposed.extend(stored.is_exposed.then_some(symbol));
    }
}

fn store_unit<'a>(unit: &'a Unit, files: &mut Files<'a>) -> StoredUnit<'a> {
    let source = match &*unit.reader {
        Reader::Bitcode(bitcode) => {
            Source::Bitcode(bitcode.modules().map(|(file, position)| (files.add(file.into()), position)).collect())
        }
        Reader::Memory(module) => Source::Text(files.add(samovar_ir::text::print(module).into_bytes().into())),
        Reader::Stored(_) => unreachable!("only an engine has a restored link, and it keeps that"),
    };
    StoredUnit {
        name: &unit.name,
        symbols: unit.symbols.values().map(|symbol| symbol.as_u32()).collect(),
        keeps_handles: unit.keeps_handles,
        is_implied: unit.is_implied,
        bytes: unit.bytes,
        renamed: unit.renamed.iter().map(|(name, symbol)| (name.as_str(), symbol.as_u32())).collect(),
        source,
    }
}

fn restore_unit(stored: StoredUnit, files: &'static [u8]) -> Unit {
    let StoredUnit { name, symbols, keeps_handles, is_implied, bytes, renamed, source } = stored;
    Unit {
        name: name.into(),
        symbols: Arc::new(symbols.into_iter().map(Symbol::from_u32).collect()),
        keeps_handles,
        is_implied,
        bytes,
        asm: Arc::default(),
        renamed: Arc::new(renamed.into_iter().map(|(name, symbol)| (name.into(), Symbol::from_u32(symbol))).collect()),
        calls: Arc::default(),
        reader: Arc::new(Reader::Stored(Box::new(Unopened { files, source, reader: OnceLock::new() }))),
    }
}
