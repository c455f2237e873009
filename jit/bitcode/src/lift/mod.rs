//! Lifting: from the tables of the file to the IR, one definition at a time.
//!
//! Whatever the IR cannot express is an error that names it. Only hints are dropped.

mod asm;
mod attributes;
mod calls;
mod constants;
mod control;
mod data;
mod declarations;
mod expansions;
mod function;
mod instructions;
mod intrinsics;
mod locations;
mod metadata;
mod opcodes;
mod shadow_stack;
mod soundness;
mod sums;
mod values;

use rustc_hash::FxHashMap;
use samovar_ir::{Data, Definition, PrimaryMap, Symbol, SymbolKind, Type};

use crate::format::code::Code;
use crate::format::globals::{BodyHeader, Contents, Global};
use crate::format::{TypeId, Unit, ValueId};
use crate::{Cause, Lifted};

/// The modules of a file, with one table of symbols.
#[derive(Default)]
pub struct Program {
    parts: Vec<Part>,
    origins: PrimaryMap<Symbol, Origin>,
    shadow_stack: Option<shadow_stack::Symbols>,
}

/// One module of a file.
struct Part {
    unit: Unit,
    /// What each global stands for.
    roles: Vec<Role>,
    /// Whether some function looks at the frames of its callers.
    counts_frames: bool,
    /// The frame map of each function that has roots on the shadow stack.
    frame_maps: FxHashMap<ValueId, Symbol>,
}

#[derive(Clone, Copy)]
enum Role {
    Symbol(Symbol),
    Intrinsic(intrinsics::Treatment),
    /// A variable whose name LLVM reserves, such as the list of constructors.
    Reserved,
}

/// Where the definition of a symbol comes from.
#[derive(Clone, Copy)]
enum Origin {
    /// That global of that part.
    Global(u32, ValueId),
    /// The roots of that function of that part.
    FrameMap(u32, ValueId),
    /// The head of the shadow stack.
    RootChain,
    /// It is an import that the file does not name.
    Implied,
}

/// The memory that one thread reads with, and what it has lifted that definitions share.
#[derive(Default)]
pub struct Workspace {
    code: Code,
    values: values::Values,
    /// One for each part.
    caches: Vec<Cache>,
}

#[derive(Default)]
struct Cache {
    calls: calls::Calls,
    interfaces: attributes::Interfaces,
    hints: metadata::Cache,
    sources: locations::Cache,
    /// For each function whose labels are used, the number of each block.
    labels: FxHashMap<ValueId, Vec<u32>>,
}

/// What is needed to lift one definition.
struct Reader<'a> {
    program: &'a Program,
    part: &'a Part,
    unit: &'a Unit,
    /// The body that is being lifted; empty for anything else.
    code: &'a Code,
    cache: &'a mut Cache,
    /// How many bytes of memory the members of constants have stood for.
    expansion: u64,
}

impl Program {
    pub fn declares(&self, name: &str) -> bool {
        self.parts.iter().any(|part| part.unit.find(name).is_some())
    }

    pub fn definition(&self, symbol: Symbol, workspace: &mut Workspace) -> Lifted<Definition> {
        let absent = || Cause::refusal("it has no definition here");
        let origin = *self.origins.get(symbol).ok_or_else(absent)?;
        let (index, id) = match origin {
            Origin::Global(index, id) | Origin::FrameMap(index, id) => (index as usize, id),
            Origin::RootChain => return Ok(Definition::Variable(Data::default())),
            Origin::Implied => return Err(absent()),
        };
        let (part, Workspace { code, values, caches }) = (&self.parts[index], workspace);
        let global = &part.unit.globals[id as usize];
        match &global.contents {
            Contents::Body(header) => part.read_body(global, header, code)?,
            _ => code.clear(),
        }
        caches.resize_with(self.parts.len(), Cache::default);
        let mut reader = self.reader(part, code, &mut caches[index]);
        Ok(match (global.contents, global.kind) {
            _ if matches!(origin, Origin::FrameMap(..)) => Definition::Variable(reader.frame_map()?),
            (Contents::Elsewhere, _) => return Err(absent()),
            (Contents::Body(header), _) => Definition::Function(function::lift(reader, values, id, &header)?),
            (Contents::Value(value), SymbolKind::Ifunc) => Definition::Ifunc(reader.named_symbol(value)?),
            (Contents::Value(value), SymbolKind::Alias) => {
                let (target, offset) = reader.address(value)?;
                Definition::Alias(target, offset)
            }
            (Contents::Value(value), _) => Definition::Variable(reader.data(reader.ty(global.ty)?, value)?),
        })
    }

    fn reader<'a>(&'a self, part: &'a Part, code: &'a Code, cache: &'a mut Cache) -> Reader<'a> {
        Reader { program: self, part, unit: &part.unit, code, cache, expansion: 0 }
    }

    /// The global that `symbol` is, with its module.
    fn global(&self, symbol: Symbol) -> Option<(&Unit, &Global)> {
        let &Origin::Global(index, id) = self.origins.get(symbol)? else { return None };
        let unit = &self.parts[index as usize].unit;
        Some((unit, &unit.globals[id as usize]))
    }

    pub fn units(&self) -> impl Iterator<Item = &Unit> {
        self.parts.iter().map(|part| &part.unit)
    }

    pub fn defined_symbols(&self) -> impl Iterator<Item = Symbol> {
        let is_defined = |&symbol: &Symbol| self.global(symbol).is_some_and(|(_, it)| it.linkage.has_definition());
        self.origins.keys().filter(is_defined)
    }

    /// The name that the file gives `symbol`, or else its number.
    pub fn name(&self, symbol: Symbol) -> String {
        let name = self.global(symbol).map(|(unit, global)| unit.name(global)).filter(|name| !name.is_empty());
        name.map_or_else(|| symbol.to_string(), |name| String::from_utf8_lossy(name).into_owned())
    }
}

impl Part {
    fn read_body(&self, function: &Global, header: &BodyHeader, code: &mut Code) -> Lifted<()> {
        code.read(&self.unit, header, self.unit.types.function(function.ty)?.params.len())
    }

    /// Decodes the body of a function other than the one that is being lifted.
    fn body_of(&self, id: ValueId) -> Lifted<Code> {
        let Some(function @ Global { contents: Contents::Body(header), .. }) = self.unit.globals.get(id as usize)
        else {
            return Err("a label's function has no body".into());
        };
        let mut code = Code::default();
        self.read_body(function, header, &mut code).map(|()| code)
    }
}

impl Reader<'_> {
    #[inline]
    fn ty(&self, id: TypeId) -> Lifted<Type> {
        self.unit.types.get(id)
    }

    /// A type that a register or memory can hold.
    #[inline]
    fn value_type(&self, id: TypeId) -> Lifted<Type> {
        match self.ty(id)? {
            Type::Void | Type::Metadata => Err("a value has a type that none can have".into()),
            ty => Ok(ty),
        }
    }

    /// What `value` stands for, if it is a global.
    #[inline]
    fn role(&self, value: ValueId) -> Option<Role> {
        self.part.roles.get(value as usize).copied()
    }

    #[inline]
    fn symbol(&self, value: ValueId) -> Option<Symbol> {
        if let Role::Symbol(symbol) = self.role(value)? { Some(symbol) } else { None }
    }

    fn is_thread_local(&self, symbol: Symbol) -> bool {
        self.program.global(symbol).is_some_and(|(_, global)| global.is_thread_local())
    }
}

/// The operands of an operation that takes exactly that many.
#[inline]
fn exactly<const COUNT: usize>(operands: &[ValueId]) -> Lifted<[ValueId; COUNT]> {
    operands.try_into().map_err(|_| "an operation has the wrong number of operands".into())
}
