//! Putting inputs together as a linker would: one table of symbols, each resolved to the input that defines it.
//!
//! Only declarations are read here. A body or initialiser is lifted when [`Link::definition`] is asked for it.

mod archive;
mod assembly;
mod changes;
mod exports;
mod initializers;
mod inputs;
mod library;
mod native;
mod promises;
mod reach;
mod reserved;
mod resolve;
mod settings;
mod signatures;
mod source;
mod stored;
mod stored_counts;
mod support;
mod system;
mod unit;
mod versions;

use std::path::PathBuf;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use samovar_ir::{
    Data, Declaration, Definition, Function, Linkage, Module, SecondaryMap, Symbol, SymbolFlags, SymbolKind,
};

pub(crate) use initializers::Phase;
pub(crate) use library::{IMPLIED_LIBRARIES, find_shared_library};
pub(crate) use native::NativeObject;
pub(crate) use reserved::{COUNTERS, ONWARD, REGIONS, SUCCESSOR, TLS_GET_ADDR, is_placeholder};
pub use settings::LinkSettings;
pub(crate) use signatures::check_signature;
pub(crate) use support::DSO_HANDLE;
use unit::Unit;

use crate::{Error, Result};

/// A program's inputs, with their symbols resolved against one another.
#[derive(Clone, Default)]
pub struct Link {
    symbols: Module,
    origins: SecondaryMap<Symbol, Origin>,
    units: Vec<Unit>,
    objects: Vec<NativeObject>,
    libraries: Vec<PathBuf>,
    search_folders: Vec<PathBuf>,
    settings: LinkSettings,
    archives: archive::Archives,
    initializers: Vec<initializers::Initializer>,
    /// The symbols that native code or the embedder refers to.
    exposed: FxHashSet<Symbol>,
    /// What native objects define, and the IR is known not to use.
    unused_natives: FxHashSet<Symbol>,
    /// The symbols that shared libraries refer to.
    wanted_by_libraries: Vec<String>,
    /// The functions that shared libraries other than the system's define.
    defined_by_libraries: Arc<Vec<String>>,
    has_aliases: bool,
    replaceable: Vec<Symbol>,
    replacement: Option<changes::Replacement>,
    /// The name that each removed function had.
    removed: FxHashMap<Symbol, String>,
    /// Whether bitcode is read in full as it is added. A damaged body is then an error of adding it.
    pub(crate) reads_whole_files: bool,
}

/// Where a symbol's definition is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Origin {
    /// In a library, or nowhere.
    #[default]
    Import,
    /// In a module of IR, which knows it by its own handle.
    Unit(usize, Symbol),
    /// In a native object, by name.
    Object(usize),
    /// Zeroes, which a native object asked the linker for.
    Common,
    /// A whole section of a native object.
    Section(usize, usize),
    /// That far into another symbol, which is no alias.
    Alias(Symbol, i64),
    /// At an address that the embedder gave.
    Host(usize),
    /// Behind a stub that leads to this function's, for now.
    Replaceable(Symbol),
    /// Nowhere any more.
    Removed,
}

impl Link {
    /// Every symbol's declaration.
    pub(crate) fn symbols(&self) -> &Module {
        &self.symbols
    }

    /// Makes `name` stand for an address in this process.
    pub fn define_host_symbol(&mut self, name: &str, kind: SymbolKind, address: usize) -> Result<()> {
        self.resolve(Declaration::new(name, kind, Linkage::Strong), Origin::Host(address)).map(drop)
    }

    /// Lifts the definition of `symbol`, if an input in IR has it.
    pub(crate) fn definition(&self, symbol: Symbol) -> Result<Option<Definition>> {
        Ok(self.definition_in_file(symbol)?.map(|definition| match (definition, self.origins[symbol]) {
            (Definition::Function(func), Origin::Unit(unit, _)) => Definition::Function(self.as_linked(unit, func)),
            (other, _) => other,
        }))
    }

    /// The same with the program's handles, but otherwise as its file has it.
    fn definition_in_file(&self, symbol: Symbol) -> Result<Option<Definition>> {
        let (index, local) = match self.origins[symbol] {
            Origin::Unit(unit, local) => (unit, local),
            Origin::Alias(target, offset) => return Ok(Some(Definition::Alias(target, offset))),
            Origin::Common => return Ok(Some(Definition::Variable(Data::default()))),
            _ => return Ok(None),
        };
        let unit = &self.units[index];
        let mut definition = unit.definition(local)?;
        if self.has_aliases || !unit.keeps_handles {
            definition.map_symbols(&mut |local| self.unaliased(unit.symbols[local]));
        }
        Ok(Some(definition))
    }

    /// The program's symbol, if any, that a code generator's call of the support routine `name` binds to.
    pub(crate) fn routine(&self, name: &str) -> Option<Symbol> {
        self.symbols.routine(name)
    }

    /// Completes the link for the inputs so far.
    fn finish_adding(&mut self) -> Result<()> {
        self.pull_members()?;
        self.mark_supplied_imports();
        Ok(())
    }

    /// Lifts the body of `symbol`.
    pub(crate) fn function(&self, symbol: Symbol) -> Result<Function> {
        match self.definition(symbol)? {
            Some(Definition::Function(func)) => Ok(func),
            _ => Err(Error::input(&self.symbols[symbol].name, "the symbol is called, but is not a function")),
        }
    }

    /// Lifts everything into one module, with the functions from bitcode in canonical form. Native inputs cannot be part of it.
    pub fn to_module(&self) -> Result<Module> {
        if let Some(object) = self.objects.iter().find(|object| object.asm_of.is_none()) {
            return Err(Error::input(&object.name, "this is machine code, which can only be run; give its bitcode"));
        }
        let mut module = self.symbols.clone();
        for (index, unit) in self.units.iter().enumerate().filter(|(_, unit)| !unit.asm.trim().is_empty()) {
            module.asm.extend([&self.in_program_names(index, &unit.asm), "\n"]);
        }
        for symbol in self.symbols.symbols() {
            match self.definition(symbol)? {
                // Text in our own form stays as it was written, so that a reduced test case replays exactly.
                Some(Definition::Function(func)) if self.is_lifted(symbol) => {
                    module.define(symbol, Definition::Function(samovar_opt::canonicalize(func)));
                }
                Some(definition) => module.define(symbol, definition),
                // What assembly defines is an import as far as the IR is concerned.
                None if module[symbol].linkage.has_definition() => {
                    let import = Declaration::new(module[symbol].object_name(), module[symbol].kind, Linkage::Import);
                    let is_code = import.kind == SymbolKind::Function;
                    let flags = if is_code { SymbolFlags::NOBUILTIN } else { SymbolFlags::empty() };
                    module.redeclare(symbol, Declaration { flags, ..import });
                }
                None => {}
            }
        }
        Ok(module)
    }

    /// The names of the inputs that hold code, for messages.
    pub(crate) fn input_names(&self) -> String {
        let objects = self.objects.iter().filter(|object| object.asm_of.is_none()).map(|object| &*object.name);
        self.units
            .iter()
            .filter(|unit| !unit.is_implied)
            .map(|unit| &*unit.name)
            .chain(objects)
            .collect::<Vec<_>>()
            .join(", ")
    }

    fn is_lifted(&self, symbol: Symbol) -> bool {
        matches!(self.origins[symbol], Origin::Unit(unit, _) if self.units[unit].is_bitcode())
    }

    pub(crate) fn origin(&self, symbol: Symbol) -> Origin {
        self.origins[symbol]
    }

    /// The symbol that `symbol` is just another name for, or else itself.
    pub(crate) fn unaliased(&self, symbol: Symbol) -> Symbol {
        if let Origin::Alias(target, 0) = self.origins[symbol] { target } else { symbol }
    }

    /// The symbol that `symbol` lies in, which is itself unless it is an alias, and how far into that.
    pub(crate) fn alias_target(&self, symbol: Symbol) -> (Symbol, i64) {
        if let Origin::Alias(target, offset) = self.origins[symbol] { (target, offset) } else { (symbol, 0) }
    }

    /// Notes that something other than the IR refers to `symbol`.
    pub(crate) fn expose(&mut self, symbol: Symbol) {
        self.exposed.insert(symbol);
    }

    /// Whether an input in IR defines `symbol` as a `kind`, and not merely holds a copy of a library's definition.
    pub(crate) fn defines(&self, symbol: Symbol, kind: SymbolKind) -> bool {
        let declaration = &self.symbols[symbol];
        let is_own = matches!(self.origins[symbol], Origin::Unit(..)) && declaration.linkage != Linkage::Available;
        is_own && declaration.kind == kind
    }

    /// Whether `symbol` is to be found in a library.
    pub(crate) fn is_import(&self, symbol: Symbol) -> bool {
        self.origins[symbol] == Origin::Import || self.symbols[symbol].linkage == Linkage::Available
    }

    /// Whether something other than the IR may refer to `symbol`.
    pub(crate) fn is_exposed(&self, symbol: Symbol) -> bool {
        let declaration = &self.symbols[symbol];
        let is_kept = declaration.flags.contains(SymbolFlags::USED) || declaration.section.is_some();
        let is_routine = declaration.linkage != Linkage::Internal && samovar_ir::is_routine(&declaration.name);
        is_kept || is_routine || self.exposed.contains(&symbol)
    }

    /// `name`, made longer if need be until no symbol has it.
    pub(crate) fn unused_name(&self, mut name: String) -> String {
        while self.symbols.lookup(&name).is_some() {
            name.push('_');
        }
        name
    }

    /// The symbol `name`, which is declared as an import if it is new.
    pub(crate) fn import(&mut self, name: &str, kind: SymbolKind) -> Symbol {
        self.resolve(Declaration::new(name, kind, Linkage::Import), Origin::Import).expect("imports never clash")
    }

    /// A hash of all that decides what the program's handles and code are.
    pub(crate) fn digest(&self) -> blake3::Hasher {
        let mut hasher = blake3::Hasher::new();
        self.units.iter().for_each(|unit| _ = hasher.update(&unit.digest().to_le_bytes()));
        self.objects.iter().for_each(|native| _ = hasher.update(native.object.digest().as_bytes()));
        // The order of the inputs, and what the embedder defined, show in where each symbol comes from.
        for symbol in self.symbols.symbols() {
            let origin = match self.origins[symbol] {
                Origin::Unit(unit, local) => [unit as u32, local.as_u32()],
                other => {
                    [u32::MAX, u32::from(other == Origin::Import) + 2 * u32::from(matches!(other, Origin::Host(_)))]
                }
            };
            hasher.update(origin.map(u32::to_le_bytes).as_flattened());
        }
        hasher.update(format!("{:?}", self.libraries).as_bytes());
        hasher
    }

    pub(crate) fn objects(&self) -> &[NativeObject] {
        &self.objects
    }

    pub(crate) fn libraries(&self) -> &[PathBuf] {
        &self.libraries
    }

    /// The shared libraries, if nothing else has been added.
    pub(crate) fn only_shared_libraries(&self) -> Option<&[PathBuf]> {
        (self.units.is_empty() && self.objects.is_empty() && self.archives.is_empty()).then_some(&self.libraries)
    }

    pub(crate) fn wanted_by_libraries(&self) -> &[String] {
        &self.wanted_by_libraries
    }

    /// The total size of the inputs in IR, which says roughly what lifting all of them would cost.
    pub(crate) fn unit_bytes(&self) -> usize {
        self.units.iter().map(|unit| unit.bytes).sum()
    }

    fn origin_name(&self, origin: Origin) -> Arc<str> {
        match origin {
            Origin::Unit(unit, _) => self.units[unit].name.clone(),
            Origin::Object(object) | Origin::Section(object, _) => self.objects[object].name.clone(),
            Origin::Alias(target, _) | Origin::Replaceable(target) => self.origin_name(self.origins[target]),
            Origin::Import | Origin::Common | Origin::Host(_) | Origin::Removed => "the host".into(),
        }
    }
}
