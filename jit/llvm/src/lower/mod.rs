//! Lowering: from our IR to LLVM's, with only what its [`Purpose`] needs. The input must pass the verifier.

mod attributes;
mod build;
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

use inkwell::GlobalVisibility;
use inkwell::attributes::AttributeLoc;
use inkwell::basic_block::BasicBlock;
use inkwell::context::Context;
use inkwell::intrinsics::Intrinsic;
use inkwell::module::{FlagBehavior, Linkage, Module};
use inkwell::types::FunctionType;
use inkwell::values::{FunctionValue, GlobalValue, PointerValue, UnnamedAddress};
use rustc_hash::FxHashMap;
use samovar_ir::{Intern, Signature, Symbol, Type};
pub use target::BASELINE_CPU;

use self::build::Ty;
use crate::mapping::{ATTRIBUTES, MetadataKinds};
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

/// A context, and the types, attributes and metadata that have been lowered into it.
struct Lowerer<'c> {
    context: &'c Context,
    purpose: Purpose,
    cpu: &'c Cpu,
    keeps_type_paths: bool,
    kinds: MetadataKinds,
    types: FxHashMap<Type, Ty<'c>>,
    signatures: FxHashMap<Intern<Signature>, FunctionType<'c>>,
    attributes: attributes::Cache,
    metadata: metadata::Cache<'c>,
}

/// One module that is being filled.
pub struct Unit<'c> {
    /// Dropping this completes the debug information, so it goes before the module.
    lines: Option<lines::Lines<'c>>,
    lowerer: Lowerer<'c>,
    module: Module<'c>,
    symbols: &'c dyn Symbols,
    /// The functions that [`Symbols::defines`] counts in.
    pub defined: Vec<FunctionValue<'c>>,
    globals: FxHashMap<Symbol, GlobalValue<'c>>,
    /// The tables of computed gotos, by their entries.
    tables: FxHashMap<Vec<Option<BasicBlock<'c>>>, GlobalValue<'c>>,
}

impl<'c> Unit<'c> {
    pub fn new(
        context: &'c Context,
        module: Module<'c>,
        purpose: Purpose,
        cpu: &'c Cpu,
        symbols: &'c dyn Symbols,
    ) -> Unit<'c> {
        let (types, signatures, attributes, metadata, globals, tables) = Default::default();
        let kinds = MetadataKinds::new(context);
        let lowerer =
            Lowerer { context, purpose, cpu, keeps_type_paths: false, kinds, types, signatures, attributes, metadata };
        Unit { lines: None, lowerer, module, symbols, defined: Vec::new(), globals, tables }
    }

    /// Has alias tags say which structure an access is in. The backend would take two compilers' descriptions of one
    /// structure for different types, and gains next to nothing from them.
    pub fn keep_type_paths(&mut self) {
        self.lowerer.keeps_type_paths = true;
    }

    pub fn finish(self) -> Module<'c> {
        self.module
    }

    pub fn add_flag(&mut self, key: &str, behavior: FlagBehavior, value: u64) {
        self.module.add_basic_value_flag(key, behavior, self.lowerer.context.i32_type().const_int(value, false));
    }

    /// The function or variable of that name.
    pub fn named(&self, name: &str) -> Option<GlobalValue<'c>> {
        self.module.get_function(name).map(FunctionValue::as_global_value).or_else(|| self.module.get_global(name))
    }

    /// The address of `symbol`. If it is not declared yet, it is imported: as a function if there is a type for that.
    fn global(&mut self, symbol: Symbol, function_type: Option<FunctionType<'c>>) -> PointerValue<'c> {
        let known = self.globals.get(&symbol).copied();
        let global = known.unwrap_or_else(|| {
            self.import(&self.symbols.object_name(symbol), self.symbols.is_near(symbol), function_type)
        });
        self.globals.insert(symbol, global);
        global.as_pointer_value()
    }

    /// Imports `name` in a way that lets LLVM assume nothing about its size, or that its address is its own.
    ///
    /// An empty variable serves for code too, and costs the backend less than a function does.
    fn import(&self, name: &str, is_near: bool, function_type: Option<FunctionType<'c>>) -> GlobalValue<'c> {
        let context = self.lowerer.context;
        self.named(name).unwrap_or_else(|| {
            let global = match function_type {
                Some(ty) => {
                    let function = self.module.add_function(name, ty, None);
                    function.as_global_value().set_unnamed_address(UnnamedAddress::Global);
                    let through_got = context.create_enum_attribute(ATTRIBUTES.nonlazybind, 0);
                    function.add_attribute(AttributeLoc::Function, through_got);
                    function.as_global_value()
                }
                None => self.module.add_global(self.lowerer.bytes(0), None, name),
            };
            match is_near {
                true => global.set_visibility(GlobalVisibility::Hidden),
                false => global.set_linkage(Linkage::ExternalWeak),
            }
            global
        })
    }

    /// Imports a function of the runtime libraries, which must exist and can be anywhere.
    fn library_function(&self, name: &str, ty: FunctionType<'c>) -> PointerValue<'c> {
        let import = || {
            let function = self.import(name, false, Some(ty));
            function.set_linkage(Linkage::External);
            function
        };
        self.named(name).unwrap_or_else(import).as_pointer_value()
    }

    /// Declares the intrinsic that has this name after `llvm.`, in its form for these types.
    fn intrinsic(&self, name: &str, overloads: &[Ty<'c>]) -> FunctionValue<'c> {
        let intrinsic = Intrinsic::find(&format!("llvm.{name}"));
        intrinsic.and_then(|intrinsic| intrinsic.get_declaration(&self.module, overloads)).expect("LLVM has it")
    }
}
