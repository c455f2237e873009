//! Inputs in IR: bitcode that is lifted on demand, and modules that are already in memory.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use samovar_bitcode::Bitcode;
use samovar_ir::{Declaration, Definition, Hook, Intern, Linkage, Module, PrimaryMap, Signature, Symbol, SymbolKind};
use xxhash_rust::xxh3::xxh3_128;

use super::signatures::{Call, outward_calls};
use super::stored::Unopened;
use super::{Link, Origin, Phase};
use crate::{Error, Result};

/// The longest chain of aliases; a longer one is taken to be a cycle.
const LONGEST_ALIAS_CHAIN: usize = 64;

/// One module of IR.
#[derive(Clone)]
pub(super) struct Unit {
    pub name: Arc<str>,
    /// The program's handle for each of the unit's own.
    pub symbols: Arc<PrimaryMap<Symbol, Symbol>>,
    /// Whether those handles are the same.
    pub keeps_handles: bool,
    /// Whether the engine added it, and not the user.
    pub is_implied: bool,
    pub bytes: usize,
    /// The assembly that stands outside its functions.
    pub asm: Arc<str>,
    /// Its statics and labels that objects know by another name, by the name that its assembly uses.
    pub renamed: Arc<FxHashMap<String, Symbol>>,
    /// The calls that must match their callees' definitions.
    pub calls: Arc<[Call]>,
    pub reader: Arc<Reader>,
}

/// Where a unit's definitions come from.
pub(super) enum Reader {
    Bitcode(Box<Bitcode>),
    Memory(Module),
    Stored(Box<Unopened>),
}

impl Unit {
    /// A hash of the contents. It need not withstand forgery, as an input runs with the user's rights anyway.
    pub fn digest(&self) -> u128 {
        match &*self.reader {
            Reader::Bitcode(bitcode) => {
                xxh3_128(&bitcode.modules().flat_map(|(file, _)| xxh3_128(file).to_le_bytes()).collect::<Vec<_>>())
            }
            Reader::Memory(module) => xxh3_128(samovar_ir::text::print(module).as_bytes()),
            Reader::Stored(_) => unreachable!("an executable holds the digest of its link"),
        }
    }

    pub fn is_bitcode(&self) -> bool {
        matches!(*self.reader, Reader::Bitcode(..)) || matches!(&*self.reader, Reader::Stored(it) if it.is_bitcode())
    }

    /// Whether its code writes trampolines, as for nested functions.
    pub fn has_trampolines(&self) -> bool {
        matches!(&*self.reader, Reader::Bitcode(bitcode) if bitcode.uses_intrinsic("llvm.init.trampoline"))
    }

    /// The signature of a function that a user's module in memory defines.
    pub fn signature(&self, local: Symbol) -> Option<Intern<Signature>> {
        let Reader::Memory(module) = &*self.reader else { return None };
        module.function(local).filter(|_| !self.is_implied).map(|func| func.signature)
    }

    pub fn definition(&self, local: Symbol) -> Result<Definition> {
        self.read(&self.reader, local)
    }

    fn read(&self, reader: &Reader, local: Symbol) -> Result<Definition> {
        match reader {
            Reader::Bitcode(bitcode) => Ok(bitcode.definition(local)?),
            Reader::Stored(unopened) => self.read(unopened.open(&self.name)?, local),
            Reader::Memory(module) => module.definition(local).cloned().ok_or_else(|| {
                Error::input(&self.name, format!("`{}` is declared as defined here, but is not", module[local].name))
            }),
        }
    }
}

/// Opens bitcode or LLVM's text form. LLVM itself is used only for text and for the bitcode of other versions.
pub(super) fn open_bitcode(name: &str, bytes: Vec<u8>) -> Result<(Bitcode, Module)> {
    Ok(Bitcode::open_any(name, bytes, |input| samovar_llvm::rewrite(name, input))?)
}

impl Link {
    /// Adds a module, once it has been verified.
    ///
    /// A direct call between it and another module that is not bitcode must have the signature of the definition.
    pub fn add_module(&mut self, name: &str, module: Module) -> Result<()> {
        let (index, calls) = (self.units.len(), outward_calls(&module));
        self.add_unchecked_module(name, module)?;
        self.units[index].calls = calls.into();
        self.check_calls(index)
    }

    pub(super) fn add_unchecked_module(&mut self, name: &str, module: Module) -> Result<()> {
        samovar_ir::verify_module(&module).map_err(|cause| Error::input(name, cause))?;
        let mut interface = module.clone();
        module.symbols().for_each(|symbol| drop(interface.take_definition(symbol)));
        let bytes = module.functions().map(|(_, func)| func.size()).sum();
        self.add_unit(name, interface, Reader::Memory(module), bytes)?;
        self.finish_adding()
    }

    pub(super) fn add_bitcode(&mut self, name: &str, bytes: Vec<u8>) -> Result<()> {
        let size = bytes.len();
        let (bitcode, interface) = open_bitcode(name, bytes)?;
        if self.reads_whole_files {
            bitcode.check()?;
        }
        self.add_unit(name, interface, Reader::Bitcode(Box::new(bitcode)), size)
    }

    fn add_unit(&mut self, name: &str, mut interface: Module, reader: Reader, bytes: usize) -> Result<()> {
        let index = self.units.len();
        let keeps_handles = self.symbols.symbols().len() == 0 && self.settings.wrapped.is_empty();
        let versioned = super::versions::take_versions(&mut interface);
        let reader = Arc::new(reader);
        self.units.push(Unit {
            name: name.into(),
            symbols: Arc::default(),
            keeps_handles,
            is_implied: false,
            bytes,
            asm: std::mem::take(&mut interface.asm).into(),
            renamed: Arc::default(),
            calls: Arc::default(),
            reader,
        });
        let hooks = [&mut interface.constructors, &mut interface.destructors].map(std::mem::take);
        let assembled = self.assemble(index, &mut interface)?;
        let origin = |local, declaration: &Declaration| {
            if declaration.linkage.has_definition() { Origin::Unit(index, local) } else { Origin::Import }
        };

        // Most programs are one module, whose table can be taken over as it is.
        let symbols: PrimaryMap<Symbol, Symbol> = if keeps_handles {
            interface.symbols().for_each(|local| self.origins[local] = origin(local, &interface[local]));
            self.symbols = std::mem::take(&mut interface);
            self.symbols.symbols().collect()
        } else {
            let resolve =
                |local| self.resolve(self.as_wrapped(interface[local].clone()), origin(local, &interface[local]));
            interface.symbols().map(resolve).collect::<Result<_>>()?
        };
        let symbols = Arc::new(symbols);
        self.units[index].symbols = symbols.clone();

        for (local, &symbol) in symbols.iter() {
            if self.origins[symbol] == Origin::Unit(index, local) {
                self.note_initializer_array(symbol);
                let own = if keeps_handles { &self.symbols[symbol] } else { &interface[local] };
                if own.linkage == Linkage::Internal && own.name != self.symbols[symbol].object_name() {
                    self.note_own_name(symbol, &own.name.clone());
                }
                if self.symbols[symbol].kind == SymbolKind::Alias {
                    self.origins[symbol] = self.follow_alias(index, local, &interface)?;
                    self.has_aliases = true;
                }
            }
        }
        for (phase, hooks) in [Phase::Start, Phase::Exit].into_iter().zip(hooks) {
            hooks.into_iter().for_each(|hook| self.add_hook(phase, Hook { function: symbols[hook.function], ..hook }));
        }
        self.add_versioned_names(index, versioned)?;
        assembled.map_or(Ok(()), |assembled| self.add_assembled(index, assembled))
    }

    /// `interface` is the unit's own table, or empty if the program took that over.
    fn follow_alias(&mut self, index: usize, alias: Symbol, interface: &Module) -> Result<Origin> {
        let unit = self.units[index].clone();
        let table = if unit.keeps_handles { &self.symbols } else { interface };
        let (mut local, mut offset) = (alias, 0i64);
        for _ in 0..LONGEST_ALIAS_CHAIN {
            if table[local].kind == SymbolKind::Alias {
                let Definition::Alias(target, step) = unit.definition(local)? else { break };
                (local, offset) = (target, offset.wrapping_add(step));
                continue;
            }
            // An alias stays with its own unit's definition, even if another input replaces that under its name.
            let mut target = unit.symbols[local];
            if table[local].linkage == Linkage::Weak && self.origins[target] != Origin::Unit(index, local) {
                let own = Declaration { linkage: Linkage::Internal, ..table[local].clone() };
                target = self.resolve(own, Origin::Unit(index, local))?;
            }
            return Ok(Origin::Alias(target, offset));
        }
        Err(Error::input(&unit.name, format!("the alias `{}` leads to no definition", table[alias].name)))
    }
}
