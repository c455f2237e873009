//! The state of one run, and how it is set up and inspected.

use rustc_hash::FxHashMap;

use super::calls::Frame;
use super::objects::{Kind, Objects};
use super::permissions::Permissions;
use super::{Byte, Cause, Choice, Counts, Datum, Fault, Pointer};
use crate::fold::{Choices, bytes, is_within};
use crate::{
    Constant, Definition, EntitySet, Linkage, Module, PrimaryMap, Relocation, SecondaryMap, Slot, Symbol, SymbolFlags,
    SymbolKind, Type,
};

/// The most bytes, and the most parts, that one value may have.
const VALUE_LIMIT: u64 = 1 << 20;

/// The limits and modes of a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Options {
    /// How many instructions may run. By default, any number.
    pub fuel: Option<u64>,
    /// How many calls may be running at once. By default, 200,000.
    pub max_depth: usize,
    /// How many bytes all objects together may have; each takes eight of the interpreter's. By default, 256 MiB.
    pub max_memory: u64,
    /// Decides each [`Choice`]. With the default, zero, frozen bits are clear and NaNs are those of x86-64.
    pub seed: u64,
    /// Whether to record [`Counts`]. By default, not.
    pub count: bool,
}

impl Default for Options {
    fn default() -> Options {
        Options { fuel: None, max_depth: 200_000, max_memory: 256 << 20, seed: 0, count: false }
    }
}

/// One run of a module: its memory, and the calls in progress. Memory and counts outlast a call, however it ends.
pub struct Machine<'m> {
    pub(super) module: &'m Module,
    pub(super) options: Options,
    pub(super) steps: u64,
    pub(super) choices: Choices,
    pub(super) counts: Counts,
    pub(super) objects: Objects,
    pub(super) permissions: Permissions,
    addresses: PrimaryMap<Symbol, Pointer>,
    pub(super) frames: Vec<Frame<'m>>,
    /// The values of every frame. A new frame does not clear its part, as each value is defined before it is used.
    pub(super) registers: Vec<Datum>,
    /// The slots of every frame; null until first used.
    pub(super) slots: Vec<Pointer>,
    /// The objects that last until their frame ends.
    pub(super) frame_objects: Vec<Pointer>,
    /// The objects that `alloca` made.
    pub(super) allocas: Vec<Pointer>,
    pub(super) functions: SecondaryMap<Symbol, FunctionState>,
    /// The type info of each exception that has taken an unwind edge, by address.
    pub(super) caught: FxHashMap<u64, Option<Symbol>>,
    /// How many calls of [`Machine::call`] are running.
    pub(super) nesting: usize,
}

#[derive(Clone, Default)]
pub(super) struct FunctionState {
    pub running: u32,
    /// The slots that have a `lifetime.start`, and so begin outside their lifetime.
    pub marked_slots: Option<EntitySet<Slot>>,
}

impl<'m> Machine<'m> {
    /// Lays out and initialises the variables of `module`. Its constructors are not run.
    pub fn new(module: &'m Module, options: Options) -> Result<Machine<'m>, Fault> {
        let mut machine = Machine {
            module,
            options,
            steps: 0,
            choices: Choices::new(options.seed),
            counts: Counts::default(),
            objects: Objects::new(options.max_memory, options.seed),
            permissions: Permissions::default(),
            addresses: PrimaryMap::new(),
            frames: Vec::new(),
            registers: Vec::new(),
            slots: Vec::new(),
            frame_objects: Vec::new(),
            allocas: Vec::new(),
            functions: SecondaryMap::new(),
            caught: FxHashMap::default(),
            nesting: 0,
        };
        machine.place_symbols()?;
        machine.resolve_aliases()?;
        machine.initialise_variables();
        Ok(machine)
    }

    fn place_symbols(&mut self) -> Result<(), Cause> {
        for symbol in self.module.symbols() {
            let declaration = &self.module[symbol];
            let (kind, size) = match self.module.definition(symbol) {
                None if declaration.linkage == Linkage::WeakImport => {
                    self.addresses.push(Pointer::NULL);
                    continue;
                }
                _ if declaration.kind != SymbolKind::Variable => (Kind::Code(symbol), 0),
                None => (Kind::Missing(symbol), declaration.size),
                _ if declaration.flags.contains(SymbolFlags::CONSTANT) => (Kind::Constant(symbol), declaration.size),
                _ => (Kind::Variable(symbol), declaration.size),
            };
            self.addresses.push(self.objects.allocate(kind, size, declaration.align)?);
        }
        Ok(())
    }

    fn resolve_aliases(&mut self) -> Result<(), Cause> {
        for alias in self.module.symbols() {
            let (mut target, mut offset, mut hops) = (alias, 0u64, 0);
            while let Some(&Definition::Alias(next, further)) = self.module.definition(target) {
                (target, offset, hops) = (next, offset.wrapping_add_signed(further), hops + 1);
                if hops > 256 {
                    return Err(Cause::Limit(format!("@{} goes through over 256 aliases", self.module[alias].name)));
                }
            }
            self.addresses[alias] = self.addresses[target].plus(offset);
        }
        Ok(())
    }

    fn initialise_variables(&mut self) {
        let resolve = |relocation: &Relocation| {
            let target = self.addresses[relocation.target].plus(relocation.addend as u64);
            let difference = |minus| Datum::word(target.address.wrapping_sub(self.addresses[minus].address));
            Some(relocation.minus.map_or(target.into(), difference))
        };
        for (symbol, &address) in &self.addresses {
            if let Some(Definition::Variable(data)) = self.module.definition(symbol)
                && let Some(object) = self.objects.get_mut(address)
            {
                let size = std::mem::take(&mut object.bytes).len() as u64;
                object.bytes = bytes::read_data(data, 0, size, resolve).unwrap_or_default();
            }
        }
    }

    /// Gives the variable `symbol`, which the module only declares, its contents.
    pub fn provide(&mut self, symbol: Symbol, ty: Type, value: &Datum) {
        if let Some(object) = self.objects.get_mut(self.addresses[symbol])
            && object.kind == Kind::Missing(symbol)
            && let Some(image) = object.bytes.get_mut(..ty.store_size() as usize)
        {
            bytes::encode(value, ty, image);
            object.kind = Kind::Variable(symbol);
        }
    }

    /// The module that is run.
    pub fn module(&self) -> &'m Module {
        self.module
    }

    /// The address of `symbol`. It depends only on the seed and on the declarations up to that one.
    pub fn address(&self, symbol: Symbol) -> Pointer {
        self.addresses[symbol]
    }

    /// The symbol that `pointer` points into, and how far.
    pub fn symbol_at(&self, pointer: Pointer) -> Option<(Symbol, i64)> {
        let object = self.objects.get(pointer)?;
        Some((object.kind.symbol()?, pointer.address.wrapping_sub(object.base) as i64))
    }

    /// The run-time value of `constant`.
    #[inline]
    pub fn value(&self, constant: &Constant) -> Result<Datum, Cause> {
        if !matches!(constant, Constant::Bits(..) | Constant::Address(..)) {
            check_size(constant.ty())?;
        }
        Ok(Datum::of(constant, &|symbol, offset| self.addresses[symbol].plus(offset as u64).into()))
    }

    /// A constant of type `ty` that refines `value`. A pointer into no symbol becomes a number.
    pub fn constant(&self, value: &Datum, ty: Type) -> Constant {
        value.to_constant(ty, &|origin, address| match self.symbol_at(Pointer { address, origin }) {
            Some((symbol, offset)) => Constant::Address(symbol, offset),
            None => Constant::Bits(Type::PTR, address.into()),
        })
    }

    /// The present contents of the variable `symbol`; nothing for any other symbol.
    pub fn contents(&self, symbol: Symbol) -> &[Byte] {
        let object = self.objects.get(self.addresses[symbol]).filter(|object| object.kind.symbol() == Some(symbol));
        object.map_or(&[], |object| &object.bytes)
    }

    /// The kinds of choice made so far. If there are none, every run has this behaviour.
    pub fn choices(&self) -> Choice {
        self.choices.made
    }

    /// The counts so far; all zero unless [`Options::count`] is set.
    pub fn counts(&self) -> &Counts {
        &self.counts
    }

    /// How many instructions have run.
    pub fn steps(&self) -> u64 {
        self.steps
    }
}

pub(super) fn check_size(ty: Type) -> Result<(), Cause> {
    if is_within(ty, VALUE_LIMIT) {
        Ok(())
    } else {
        Err(Cause::Limit(format!("a value has over {VALUE_LIMIT} bytes or parts")))
    }
}
