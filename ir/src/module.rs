//! Modules: a table of symbols, and the definitions of those that are at hand.

use std::borrow::Borrow;
use std::hash::{Hash, Hasher};
use std::ops::Index;

use cranelift_entity::{EntityRef, SecondaryMap};
use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use crate::{Align, Function, Symbol};

/// Functions and global variables that refer to one another by [`Symbol`].
#[derive(Clone, Debug, Default)]
pub struct Module {
    declarations: IndexSet<ByName, FxBuildHasher>,
    definitions: SecondaryMap<Symbol, Option<Box<Definition>>>,
    /// Assembly that stands outside any function.
    pub asm: String,
    /// What runs before `main`, in order of definition.
    pub constructors: Vec<Hook>,
    /// What runs at exit, in order of definition.
    pub destructors: Vec<Hook>,
}

/// A declaration that is found by its name.
#[derive(Clone, Debug, Eq)]
struct ByName(Declaration);

impl PartialEq for ByName {
    fn eq(&self, other: &ByName) -> bool {
        self.0.name == other.0.name
    }
}

impl Hash for ByName {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.name.hash(state);
    }
}

impl Borrow<str> for ByName {
    fn borrow(&self) -> &str {
        &self.0.name
    }
}

/// A constructor or destructor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hook {
    /// Constructors run by rising priority and destructors by falling; the default is 65535.
    pub priority: u32,
    /// The function to call.
    pub function: Symbol,
}

/// What a linker needs to know about a symbol.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Declaration {
    /// The name, unique in its module.
    pub name: String,
    /// What the symbol names.
    pub kind: SymbolKind,
    /// How it meets symbols of the same name.
    pub linkage: Linkage,
    /// Whether other shared objects see it.
    pub visibility: Visibility,
    /// Its properties.
    pub flags: SymbolFlags,
    /// The size of a variable in bytes; zero if unknown.
    pub size: u64,
    /// The alignment of its address.
    pub align: Align,
    /// The section that the source placed it in.
    pub section: Option<String>,
}

impl Declaration {
    /// A symbol with default visibility and no other properties.
    pub fn new(name: impl Into<String>, kind: SymbolKind, linkage: Linkage) -> Declaration {
        let (name, visibility, flags) = (name.into(), Visibility::Default, SymbolFlags::empty());
        Declaration { name, kind, linkage, visibility, flags, size: 0, align: Align::BYTE, section: None }
    }
}

/// What a symbol names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SymbolKind {
    /// Code.
    Function,
    /// Data.
    Variable,
    /// A place in another symbol, whose address it may therefore share.
    Alias,
    /// Code that a resolver function chooses at load time.
    Ifunc,
}

/// How a symbol meets others of the same name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Linkage {
    /// Defined elsewhere.
    Import,
    /// Defined elsewhere, or else null.
    WeakImport,
    /// Defined elsewhere; the definition here is equivalent and may be inlined.
    Available,
    /// Defined here, and nowhere else.
    Strong,
    /// Defined here, unless a strong definition or an earlier weak one exists.
    Weak,
    /// As `Weak`, where every definition is equivalent.
    Once,
    /// Zeroed data, merged with others of its name at the largest size.
    Common,
    /// Defined here, and invisible to other modules.
    Internal,
}

impl Linkage {
    /// Whether the module holds a definition, if only an equivalent one.
    pub fn has_definition(self) -> bool {
        !matches!(self, Linkage::Import | Linkage::WeakImport)
    }
}

/// Whether other shared objects see a symbol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Visibility {
    /// They see it and may replace it.
    Default,
    /// They see it.
    Protected,
    /// They do not see it.
    Hidden,
}

bitflags::bitflags! {
    /// Properties of a symbol.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct SymbolFlags: u8 {
        /// The variable never changes.
        const CONSTANT = 1;
        /// Each thread has its own copy, which `threadlocal` finds.
        const THREAD_LOCAL = 2;
        /// Something that the IR does not show refers to it.
        const USED = 4;
        /// Its address need not differ from that of an equal constant.
        const UNNAMED_ADDR = 8;
        /// The import is not the system's function of that name: the program's own library or assembly supplies it.
        const NOBUILTIN = 16;
    }
}

/// What a symbol is defined as.
#[derive(Clone, Debug)]
pub enum Definition {
    /// A function's body.
    Function(Function),
    /// A variable's first contents.
    Variable(Data),
    /// That many bytes into another symbol.
    Alias(Symbol, i64),
    /// Whatever this resolver returns.
    Ifunc(Symbol),
}

impl Definition {
    /// Replaces each symbol that the definition refers to; also the way to list them.
    pub fn map_symbols(&mut self, map: &mut dyn FnMut(Symbol) -> Symbol) {
        match self {
            Definition::Function(function) => function.map_symbols(map),
            Definition::Variable(data) => {
                for relocation in &mut data.relocations {
                    relocation.target = map(relocation.target);
                    relocation.minus = relocation.minus.map(&mut *map);
                }
            }
            Definition::Alias(symbol, _) | Definition::Ifunc(symbol) => *symbol = map(*symbol),
        }
    }
}

/// The first contents of a variable: zeroes, overlaid with runs of bytes and with addresses.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Data {
    /// The offset and bytes of each run, by rising offset, without overlap.
    pub runs: Vec<(u64, Vec<u8>)>,
    /// The addresses, by rising offset.
    pub relocations: Vec<Relocation>,
}

/// An address in a variable: the low `size` bytes of `target + addend - minus`, stored at `offset`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Relocation {
    /// Where it is stored.
    pub offset: u64,
    /// How many bytes it takes, at most eight.
    pub size: u8,
    /// The symbol whose address is added.
    pub target: Symbol,
    /// The constant that is added.
    pub addend: i64,
    /// The symbol whose address is subtracted.
    pub minus: Option<Symbol>,
}

impl Module {
    /// Makes room for that many more symbols.
    pub fn reserve(&mut self, symbols: usize) {
        self.declarations.reserve(symbols);
    }

    /// Adds a symbol. If its name is taken, gives the symbol that has it as the error.
    pub fn declare(&mut self, declaration: Declaration) -> Result<Symbol, Symbol> {
        let (index, is_new) = self.declarations.insert_full(ByName(declaration));
        if is_new { Ok(Symbol::new(index)) } else { Err(Symbol::new(index)) }
    }

    /// Adds a symbol, with a number after its name if that is taken.
    pub fn declare_unique(&mut self, mut declaration: Declaration) -> Symbol {
        while self.lookup(&declaration.name).is_some() {
            declaration.name = format!("{}.{}", declaration.name, self.declarations.len());
        }
        self.declare(declaration).expect("the name is free")
    }

    /// Adds an internal constant that holds `bytes`, such as a string.
    pub fn add_constant(&mut self, name: &str, bytes: Vec<u8>) -> Symbol {
        let declaration = Declaration::new(name, SymbolKind::Variable, Linkage::Internal);
        let symbol =
            self.declare_unique(Declaration { size: bytes.len() as u64, flags: SymbolFlags::CONSTANT, ..declaration });
        self.define(symbol, Definition::Variable(Data { runs: vec![(0, bytes)], relocations: Vec::new() }));
        symbol
    }

    /// Replaces what is declared about `symbol`. A new name must be free.
    pub fn redeclare(&mut self, symbol: Symbol, declaration: Declaration) {
        if let Err((_, ByName(declaration))) = self.declarations.replace_index(symbol.index(), ByName(declaration)) {
            panic!("the name {} is taken", declaration.name);
        }
    }

    /// Sets or replaces the definition of `symbol`.
    pub fn define(&mut self, symbol: Symbol, definition: Definition) {
        self.definitions[symbol] = Some(Box::new(definition));
    }

    /// Removes and gives the definition of `symbol`.
    pub fn take_definition(&mut self, symbol: Symbol) -> Option<Definition> {
        self.definitions[symbol].take().map(|definition| *definition)
    }

    /// The symbol of that name.
    pub fn lookup(&self, name: &str) -> Option<Symbol> {
        self.declarations.get_index_of(name).map(Symbol::new)
    }

    /// Every symbol, in order of declaration.
    pub fn symbols(&self) -> impl ExactSizeIterator<Item = Symbol> + use<> {
        (0..self.declarations.len()).map(Symbol::new)
    }

    /// The definition of `symbol`, if it is at hand.
    pub fn definition(&self, symbol: Symbol) -> Option<&Definition> {
        self.definitions[symbol].as_deref()
    }

    /// The body of `symbol`, if it is a function and at hand.
    pub fn function(&self, symbol: Symbol) -> Option<&Function> {
        if let Definition::Function(function) = self.definition(symbol)? { Some(function) } else { None }
    }

    /// Every function whose body is at hand.
    pub fn functions(&self) -> impl Iterator<Item = (Symbol, &Function)> {
        self.symbols().filter_map(|symbol| Some((symbol, self.function(symbol)?)))
    }

    /// Replaces every body that is at hand by what `map` makes of it.
    pub(crate) fn map_functions(&mut self, mut map: impl FnMut(Symbol, Function) -> Function) {
        for symbol in self.symbols() {
            if self.function(symbol).is_some()
                && let Some(Definition::Function(func)) = self.take_definition(symbol)
            {
                self.define(symbol, Definition::Function(map(symbol, func)));
            }
        }
    }
}

impl Index<Symbol> for Module {
    type Output = Declaration;

    fn index(&self, symbol: Symbol) -> &Declaration {
        &self.declarations[symbol.index()].0
    }
}
