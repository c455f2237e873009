//! Lowering a whole module: its symbols with their linkage, its data, and its lists.

use inkwell::llvm_sys::{LLVMLinkage, LLVMUnnamedAddr, LLVMVisibility};
use samovar_ir::{
    Data, Declaration, Definition, EntitySet, Hook, Linkage, Module, Relocation, Symbol, SymbolFlags, SymbolKind, Type,
};

use super::Unit;
use super::function::set_alignment;
use crate::mapping::lower_visibility;
use crate::sys::{Ty, Val};

/// A stretch of a variable.
enum Piece<'a> {
    Zeroes(u64),
    Bytes(&'a [u8]),
    Address(Relocation),
}

impl Unit<'_> {
    pub fn define_module(&mut self, module: &Module) -> Result<(), String> {
        self.module.set_asm(&module.asm);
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
        let used: Vec<Val> = used.map(|symbol| self.globals[&symbol]).collect();
        self.add_list("llvm.used", &used).inspect(|list| list.set_section("llvm.metadata"));
        Ok(())
    }

    fn declare(&mut self, declaration: &Declaration, definition: Option<&Definition>) -> Val {
        let (name, null) = (&*declaration.object_name(), self.lowerer.ty(Type::PTR).zero());
        let (code, bytes) =
            (self.lowerer.ty(Type::Void).function(&[], true), self.lowerer.ty(Type::I8).array(declaration.size));
        let is_data = declaration.size > 0 || declaration.flags.contains(SymbolFlags::THREAD_LOCAL);
        match definition {
            Some(Definition::Function(func)) => self.declare_function(name, func),
            Some(Definition::Variable(data)) => {
                let fields: Vec<Ty> =
                    pieces(data, declaration.size).iter().map(|piece| self.piece_type(piece)).collect();
                let ty = if let [only] = fields[..] { only } else { self.lowerer.context.structure(&fields, true) };
                self.module.add_variable(name, ty)
            }
            Some(Definition::Alias(..)) => self.module.add_alias(name, if is_data { bytes } else { code }, null),
            Some(Definition::Ifunc(_)) => self.module.add_ifunc(name, code, null),
            None if is_data || declaration.kind == SymbolKind::Variable => self.module.add_variable(name, bytes),
            None => self.module.add_function(name, code),
        }
    }

    fn describe(&self, global: Val, declaration: &Declaration, definition: Option<&Definition>, may_be_dropped: bool) {
        let has = |flag| declaration.flags.contains(flag);
        let linkage = match declaration.linkage {
            Linkage::WeakImport => LLVMLinkage::LLVMExternalWeakLinkage,
            _ if definition.is_none() => LLVMLinkage::LLVMExternalLinkage,
            Linkage::Import | Linkage::Strong => LLVMLinkage::LLVMExternalLinkage,
            Linkage::Available => LLVMLinkage::LLVMAvailableExternallyLinkage,
            Linkage::Weak => LLVMLinkage::LLVMWeakAnyLinkage,
            Linkage::Once => LLVMLinkage::LLVMWeakODRLinkage,
            Linkage::Common => LLVMLinkage::LLVMCommonLinkage,
            Linkage::Internal => LLVMLinkage::LLVMInternalLinkage,
        };
        global.set_linkage(linkage);
        if linkage != LLVMLinkage::LLVMInternalLinkage {
            if definition.is_some() && declaration.linkage != Linkage::Available {
                // The C API's only way to say `dso_local`, which stays when the visibility changes again.
                global.set_visibility(LLVMVisibility::LLVMHiddenVisibility);
            }
            global.set_visibility(lower_visibility(declaration.visibility));
        }
        if has(SymbolFlags::UNNAMED_ADDR) {
            global.set_unnamed_addr(LLVMUnnamedAddr::LLVMGlobalUnnamedAddr);
        }
        if has(SymbolFlags::THREAD_LOCAL) {
            global.set_thread_local(true);
        }
        if matches!(definition, Some(Definition::Alias(..) | Definition::Ifunc(_))) {
            return;
        }
        if !global.is_function() {
            global.set_read_only(has(SymbolFlags::CONSTANT));
        }
        if !global.is_function() || declaration.align.bytes() > 1 {
            set_alignment(global, declaration.align);
        }
        if let Some(section) = &declaration.section {
            global.set_section(section);
        } else if matches!(declaration.linkage, Linkage::Once | Linkage::Weak) && definition.is_some() && may_be_dropped
        {
            self.module.set_comdat(global, &declaration.name);
        }
    }

    fn define(&mut self, module: &Module, symbol: Symbol) -> Result<(), &'static str> {
        let global = self.globals[&symbol];
        match module.definition(symbol) {
            Some(Definition::Function(func)) => self.define_function(global, func)?,
            Some(Definition::Variable(data)) => {
                let fields: Vec<Val> =
                    pieces(data, module[symbol].size).iter().map(|piece| self.piece(piece)).collect();
                global.set_initializer(if let [only] = fields[..] {
                    only
                } else {
                    global.value_type().aggregate(&fields)
                });
            }
            Some(&Definition::Alias(target, offset)) => global.set_aliasee(self.address(target, offset)),
            Some(&Definition::Ifunc(resolver)) => global.set_resolver(self.address(resolver, 0)),
            None => {}
        }
        Ok(())
    }

    fn piece_type(&mut self, piece: &Piece) -> Ty {
        match *piece {
            Piece::Zeroes(len) => self.lowerer.ty(Type::I8).array(len),
            Piece::Bytes(bytes) => self.lowerer.ty(Type::I8).array(bytes.len() as u64),
            Piece::Address(Relocation { size: 8, minus: None, .. }) => self.lowerer.ty(Type::PTR),
            Piece::Address(Relocation { size, .. }) => self.lowerer.ty(Type::Int(u32::from(size) * 8)),
        }
    }

    fn piece(&mut self, piece: &Piece) -> Val {
        let ty = self.piece_type(piece);
        match *piece {
            Piece::Zeroes(_) => ty.zero(),
            Piece::Bytes(bytes) => self.lowerer.context.byte_array(bytes),
            Piece::Address(Relocation { size: 8, minus: None, target, addend, .. }) => self.address(target, addend),
            Piece::Address(Relocation { target, addend, minus, .. }) => {
                let word = self.lowerer.ty(Type::I64);
                let address = self.address(target, addend).const_to_int(word);
                minus
                    .map_or(address, |minus| address.const_sub(self.address(minus, 0).const_to_int(word)))
                    .const_resize(ty)
            }
        }
    }

    fn add_hooks(&mut self, name: &str, hooks: &[Hook]) {
        let (ty, null) =
            (Type::structure(vec![Type::I32, Type::PTR, Type::PTR], false), self.lowerer.ty(Type::PTR).zero());
        let entry = |hook: &Hook| {
            let fields = [self.lowerer.bits(Type::I32, hook.priority.into()), self.address(hook.function, 0), null];
            self.lowerer.ty(ty).aggregate(&fields)
        };
        let entries: Vec<Val> = hooks.iter().map(entry).collect();
        self.add_list(name, &entries);
    }

    /// Adds one of LLVM's special arrays, unless it is empty.
    fn add_list(&self, name: &str, entries: &[Val]) -> Option<Val> {
        let ty = entries.first()?.ty().array(entries.len() as u64);
        let list = self.module.add_variable(name, ty);
        list.set_initializer(ty.aggregate(entries));
        list.set_linkage(LLVMLinkage::LLVMAppendingLinkage);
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
