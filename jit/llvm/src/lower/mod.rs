//! Lowering: from our IR to LLVM's, with only what its [`Purpose`] needs. The input must pass the verifier.

mod attributes;
mod calls;
mod constants;
mod control;
mod fast;
mod function;
mod globals;
mod instructions;
mod lines;
mod metadata;
mod target;

use inkwell::llvm_sys::{LLVMLinkage, LLVMModuleFlagBehavior, LLVMUnnamedAddr, LLVMVisibility};
use rustc_hash::FxHashMap;
use samovar_ir::{Intern, Opcode, Signature, Symbol, Type};
pub use target::BASELINE_CPU;

use crate::mapping::{ATTRIBUTES, MetadataKinds};
use crate::sys::{Bb, Context, FUNCTION_INDEX, Module, Ty, Val, intrinsic_id};
use crate::{Cpu, Symbols};

/// What lowered code is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// LLVM's fast instruction selector, which reads no hints.
    Fast,
    /// LLVM's optimising backend.
    Full,
    /// Other tools, which get everything that the IR knows.
    AheadOfTime,
}

/// A context, and what has been lowered into it that any module can use.
pub struct Lowerer {
    pub context: Context,
    /// Whether alias tags say which structure an access is in. The backend would take two compilers' descriptions of
    /// one structure for different types, and gains next to nothing from them.
    pub keeps_type_paths: bool,
    purpose: Purpose,
    cpu: Cpu,
    kinds: MetadataKinds,
    types: FxHashMap<Type, Ty>,
    signatures: FxHashMap<Intern<Signature>, Ty>,
    attributes: attributes::Cache,
    metadata: metadata::Cache,
}

impl Lowerer {
    pub fn new(purpose: Purpose, cpu: &Cpu) -> Lowerer {
        let context = Context::new();
        context.discard_names(true);
        Lowerer {
            kinds: MetadataKinds::new(&context),
            context,
            keeps_type_paths: false,
            purpose,
            cpu: cpu.clone(),
            types: FxHashMap::default(),
            signatures: FxHashMap::default(),
            attributes: attributes::Cache::default(),
            metadata: metadata::Cache::default(),
        }
    }
}

/// One module that is being filled.
pub struct Unit<'a> {
    lowerer: &'a mut Lowerer,
    module: &'a Module,
    symbols: &'a dyn Symbols,
    /// The functions that [`Symbols::defines`] counts in.
    pub defined: Vec<Val>,
    globals: FxHashMap<Symbol, Val>,
    intrinsics: FxHashMap<(Opcode, Ty, Option<Ty>), Val>,
    /// The tables of computed gotos, by their entries.
    tables: FxHashMap<Vec<Option<Bb>>, Val>,
    lines: Option<lines::Lines>,
}

impl<'a> Unit<'a> {
    pub fn new(lowerer: &'a mut Lowerer, module: &'a Module, symbols: &'a dyn Symbols) -> Unit<'a> {
        let (globals, intrinsics, tables) = Default::default();
        Unit { lowerer, module, symbols, defined: Vec::new(), globals, intrinsics, tables, lines: None }
    }

    pub fn add_flag(&mut self, key: &str, behavior: LLVMModuleFlagBehavior, value: u64) {
        self.module.add_flag(key, behavior, self.lowerer.number(Type::I32, value));
    }

    /// The address of `symbol`. If it is not declared yet, it is imported: as a function if there is a type for that.
    fn global(&mut self, symbol: Symbol, function_type: Option<Ty>) -> Val {
        if let Some(&known) = self.globals.get(&symbol) {
            return known;
        }
        let global = self.import(&self.symbols.object_name(symbol), self.symbols.is_near(symbol), function_type);
        self.globals.insert(symbol, global);
        global
    }

    /// Imports `name` in a way that lets LLVM assume nothing about its size, or that its address is its own.
    ///
    /// An empty variable serves for code too, and costs the backend less than a function does.
    fn import(&mut self, name: &str, is_near: bool, function_type: Option<Ty>) -> Val {
        self.module.global(name).unwrap_or_else(|| {
            let global = match function_type {
                Some(ty) => {
                    let function = self.module.add_function(name, ty);
                    function.set_unnamed_addr(LLVMUnnamedAddr::LLVMGlobalUnnamedAddr);
                    let through_got = self.lowerer.context.enum_attribute(ATTRIBUTES.nonlazybind, 0);
                    function.add_attribute(FUNCTION_INDEX, through_got);
                    function
                }
                None => self.module.add_variable(name, self.lowerer.ty(Type::I8).array(0)),
            };
            match is_near {
                true => global.set_visibility(LLVMVisibility::LLVMHiddenVisibility),
                false => global.set_linkage(LLVMLinkage::LLVMExternalWeakLinkage),
            }
            global
        })
    }

    /// Imports a function of the runtime libraries, which must exist and can be anywhere.
    fn library_function(&mut self, name: &str, ty: Ty) -> Val {
        self.module.global(name).unwrap_or_else(|| {
            let function = self.import(name, false, Some(ty));
            function.set_linkage(LLVMLinkage::LLVMExternalLinkage);
            function
        })
    }

    /// Declares the intrinsic that stands for `opcode`, in its form for these types.
    fn intrinsic(&mut self, opcode: Opcode, overloads: &[Ty]) -> Val {
        let key =
            (opcode, overloads.first().copied().unwrap_or(self.lowerer.context.void()), overloads.get(1).copied());
        *self.intrinsics.entry(key).or_insert_with(|| {
            let (_, name) =
                Opcode::INTRINSICS.iter().find(|&&(known, _)| known == opcode).expect("it is no instruction of LLVM's");
            self.module.intrinsic(intrinsic_id(&format!("llvm.{name}")), overloads)
        })
    }
}
