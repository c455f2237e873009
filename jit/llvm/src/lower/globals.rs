//! Lowering a whole module: its symbols with their linkage, its data, and its lists.

use inkwell::GlobalVisibility;
use inkwell::module::Linkage as LlvmLinkage;
use inkwell::types::AnyType;
use inkwell::values::{AnyValue, GlobalValue, UnnamedAddress};
use samovar_ir::{
    Data, Declaration, Definition, EntitySet, Hook, Linkage, Module, Relocation, Symbol, SymbolFlags, SymbolKind, Type,
};

use super::Unit;
use super::build::{Ty, Val};
use super::constants::aggregate;
use super::function::alignment;
use crate::mapping::lower_visibility;
use crate::sys;

/// A stretch of a variable.
enum Piece<'a> {
    Zeroes(u64),
    Bytes(&'a [u8]),
    Address(Relocation),
}

impl<'c> Unit<'c> {
    pub fn define_module(&mut self, module: &Module) -> Result<(), String> {
        self.module.set_inline_assembly(&module.asm);
        let mut aliased = EntitySet::new();
        for symbol in module.symbols() {
            if let Some(&Definition::Alias(target, _)) = module.definition(symbol) {
                aliased.insert(target);
            }
        }
        for symbol in module.symbols() {
            let global = self.declare(&module[symbol], module.definition(symbol));
            // An alias would be left dangling if the linker dropped its target's section.
            self.describe(global, &module[symbol], module.definition(symbol), !aliased.contains(symbol));
            self.globals.insert(symbol, global);
        }
        for symbol in module.symbols() {
            self.define(module, symbol).map_err(|cause| format!("`{}`: {cause}", module[symbol].name))?;
        }
        self.add_hooks("llvm.global_ctors", &module.constructors);
        self.add_hooks("llvm.global_dtors", &module.destructors);
        let used = module.symbols().filter(|&symbol| module[symbol].flags.contains(SymbolFlags::USED));
        let used: Vec<Val<'c>> = used.map(|symbol| self.globals[&symbol].as_pointer_value().into()).collect();
        self.add_list("llvm.used", &used).inspect(|list| list.set_section(Some("llvm.metadata")));
        Ok(())
    }

    fn declare(&mut self, declaration: &Declaration, definition: Option<&Definition>) -> GlobalValue<'c> {
        let (name, null) = (&*declaration.object_name(), self.lowerer.ty(Type::PTR).into_pointer_type().const_null());
        let (code, bytes) = (self.lowerer.context.void_type().fn_type(&[], true), self.lowerer.bytes(declaration.size));
        let is_data = declaration.size > 0 || declaration.flags.contains(SymbolFlags::THREAD_LOCAL);
        match definition {
            Some(Definition::Function(func)) => self.declare_function(name, func).as_global_value(),
            Some(Definition::Variable(data)) => {
                let fields: Vec<Ty<'c>> =
                    pieces(data, declaration.size).iter().map(|piece| self.piece_type(piece)).collect();
                let ty =
                    if let [only] = fields[..] { only } else { self.lowerer.context.struct_type(&fields, true).into() };
                self.module.add_global(ty, None, name)
            }
            Some(Definition::Alias(..)) => {
                let ty = if is_data { bytes.as_any_type_enum() } else { code.into() };
                sys::add_indirect(&self.module, name, ty, null, false)
            }
            Some(Definition::Ifunc(_)) => sys::add_indirect(&self.module, name, code.into(), null, true),
            None if is_data || declaration.kind == SymbolKind::Variable => self.module.add_global(bytes, None, name),
            None => self.module.add_function(name, code, None).as_global_value(),
        }
    }

    fn describe(
        &self,
        global: GlobalValue<'c>,
        declaration: &Declaration,
        definition: Option<&Definition>,
        may_be_dropped: bool,
    ) {
        let has = |flag| declaration.flags.contains(flag);
        let linkage = match declaration.linkage {
            Linkage::WeakImport => LlvmLinkage::ExternalWeak,
            _ if definition.is_none() => LlvmLinkage::External,
            Linkage::Import | Linkage::Strong => LlvmLinkage::External,
            Linkage::Available => LlvmLinkage::AvailableExternally,
            Linkage::Weak => LlvmLinkage::WeakAny,
            Linkage::Once => LlvmLinkage::WeakODR,
            Linkage::Common => LlvmLinkage::Common,
            Linkage::Internal => LlvmLinkage::Internal,
        };
        global.set_linkage(linkage);
        if linkage != LlvmLinkage::Internal {
            if definition.is_some() && declaration.linkage != Linkage::Available {
                // The C API's only way to say `dso_local`, which stays when the visibility changes again.
                global.set_visibility(GlobalVisibility::Hidden);
            }
            global.set_visibility(lower_visibility(declaration.visibility));
        }
        if has(SymbolFlags::UNNAMED_ADDR) {
            global.set_unnamed_address(UnnamedAddress::Global);
        }
        if has(SymbolFlags::THREAD_LOCAL) {
            global.set_thread_local(true);
        }
        if matches!(definition, Some(Definition::Alias(..) | Definition::Ifunc(_))) {
            return;
        }
        let is_function = global.as_any_value_enum().is_function_value();
        if !is_function {
            global.set_constant(has(SymbolFlags::CONSTANT));
        }
        if !is_function || declaration.align.bytes() > 1 {
            global.set_alignment(alignment(declaration.align));
        }
        if let Some(section) = &declaration.section {
            global.set_section(Some(section));
        } else if matches!(declaration.linkage, Linkage::Once | Linkage::Weak) && definition.is_some() && may_be_dropped
        {
            global.set_comdat(self.module.get_or_insert_comdat(&declaration.name));
        }
    }

    fn define(&mut self, module: &Module, symbol: Symbol) -> Result<(), &'static str> {
        let global = self.globals[&symbol];
        match module.definition(symbol) {
            Some(Definition::Function(func)) => {
                self.define_function(global.as_any_value_enum().into_function_value(), func)?
            }
            Some(Definition::Variable(data)) => {
                let fields: Vec<Val<'c>> =
                    pieces(data, module[symbol].size).iter().map(|piece| self.piece(piece)).collect();
                global.set_initializer(&if let [only] = fields[..] {
                    only
                } else {
                    self.lowerer.context.const_struct(&fields, true).into()
                });
            }
            Some(&Definition::Alias(target, offset)) => sys::set_target(global, self.address(target, offset)),
            Some(&Definition::Ifunc(resolver)) => sys::set_target(global, self.address(resolver, 0)),
            None => {}
        }
        Ok(())
    }

    fn piece_type(&mut self, piece: &Piece) -> Ty<'c> {
        match *piece {
            Piece::Zeroes(len) => self.lowerer.bytes(len),
            Piece::Bytes(bytes) => self.lowerer.bytes(bytes.len() as u64),
            Piece::Address(Relocation { size: 8, minus: None, .. }) => self.lowerer.ty(Type::PTR),
            Piece::Address(Relocation { size, .. }) => self.lowerer.ty(Type::Int(u32::from(size) * 8)),
        }
    }

    fn piece(&mut self, piece: &Piece) -> Val<'c> {
        let ty = self.piece_type(piece);
        match *piece {
            Piece::Zeroes(_) => ty.const_zero(),
            Piece::Bytes(bytes) => self.lowerer.context.const_string(bytes, false).into(),
            Piece::Address(Relocation { size: 8, minus: None, target, addend, .. }) => {
                self.address(target, addend).into()
            }
            Piece::Address(Relocation { target, addend, minus, .. }) => {
                let word = self.lowerer.context.i64_type();
                let address = self.address(target, addend).const_to_int(word);
                minus
                    .map_or(address, |minus| address.const_sub(self.address(minus, 0).const_to_int(word)))
                    .const_truncate_or_bit_cast(ty.into_int_type())
                    .into()
            }
        }
    }

    fn add_hooks(&mut self, name: &str, hooks: &[Hook]) {
        let (ty, null) =
            (Type::structure(vec![Type::I32, Type::PTR, Type::PTR], false), self.lowerer.ty(Type::PTR).const_zero());
        let entry = |hook: &Hook| {
            let fields =
                [self.lowerer.bits(Type::I32, hook.priority.into()), self.address(hook.function, 0).into(), null];
            aggregate(self.lowerer.ty(ty), &fields)
        };
        let entries: Vec<Val<'c>> = hooks.iter().map(entry).collect();
        self.add_list(name, &entries);
    }

    /// Adds one of LLVM's special arrays, unless it is empty.
    fn add_list(&self, name: &str, entries: &[Val<'c>]) -> Option<GlobalValue<'c>> {
        let entries = sys::const_array(entries.first()?.get_type(), entries);
        let list = self.module.add_global(entries.get_type(), None, name);
        list.set_initializer(&entries);
        list.set_linkage(LlvmLinkage::Appending);
        Some(list)
    }
}

/// Cuts a variable of `size` bytes into pieces that follow one another. An address hides the bytes under it.
fn pieces(data: &Data, size: u64) -> Vec<Piece<'_>> {
    let (mut runs, mut relocations) = (data.runs.iter().peekable(), data.relocations.iter().peekable());
    let (mut pieces, mut at) = (Vec::new(), 0);
    loop {
        while runs.next_if(|(start, bytes)| start + bytes.len() as u64 <= at).is_some() {}
        let next_address = relocations.peek().map_or(size, |relocation| relocation.offset);
        if let Some(&relocation) = relocations.next_if(|relocation| relocation.offset <= at) {
            pieces.push(Piece::Address(relocation));
            at += u64::from(relocation.size);
        } else if at >= size {
            return pieces;
        } else if let Some((start, bytes)) = runs.peek().copied().filter(|(start, _)| *start <= at) {
            let end = next_address.min(start + bytes.len() as u64);
            pieces.push(Piece::Bytes(&bytes[(at - start) as usize..(end - start) as usize]));
            at = end;
        } else {
            let end = runs.peek().map_or(next_address, |(start, _)| next_address.min(*start));
            pieces.push(Piece::Zeroes(end - at));
            at = end;
        }
    }
}
