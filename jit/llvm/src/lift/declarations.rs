//! Lifting a module's symbol table, and the lists that LLVM keeps in variables of special names.

use std::iter::successors;

use inkwell::llvm_sys::{LLVMLinkage, LLVMTypeKind, LLVMUnnamedAddr, LLVMValueKind};
use samovar_ir::{Align, Declaration, Hook, Linkage, Module, SymbolFlags, SymbolKind};

use super::{Lifted, Reader, utf8};
use crate::mapping::lift_visibility;
use crate::sys::Val;

impl Reader {
    pub(super) fn declarations(&mut self) -> Lifted<Module> {
        let mut module = Module::default();
        module.asm = utf8(self.module.asm())?;
        let globals = successors(self.module.first_variable(), Val::next_variable)
            .chain(successors(self.module.first_function(), Val::next_function))
            .chain(successors(self.module.first_alias(), Val::next_alias))
            .chain(successors(self.module.first_ifunc(), Val::next_ifunc));
        let mut unnamed = Vec::new();
        for global in globals.filter(|global| !global.name().starts_with(b"llvm.")) {
            let declaration = self.declaration(global)?;
            match declaration.name.is_empty() {
                true => unnamed.push((global, declaration)),
                false => self.declare(&mut module, global, declaration)?,
            }
        }
        // These come last, so that their names cannot take one that means something.
        for (number, (global, declaration)) in unnamed.into_iter().enumerate() {
            let linkage = if declaration.linkage.has_definition() { Linkage::Internal } else { declaration.linkage };
            let symbol = module.declare_unique(Declaration { name: format!("anon.{number}"), linkage, ..declaration });
            self.globals.push(global);
            self.symbols.insert(global, symbol);
        }
        module.constructors = self.hooks("llvm.global_ctors")?;
        module.destructors = self.hooks("llvm.global_dtors")?;
        for entry in ["llvm.used", "llvm.compiler.used"].map(|list| self.list(list)).concat() {
            let symbol = self.named_symbol(entry)?;
            let declaration = module[symbol].clone();
            module.redeclare(symbol, Declaration { flags: declaration.flags | SymbolFlags::USED, ..declaration });
        }
        Ok(module)
    }

    /// Adds a symbol. Two globals are one symbol if their names differ only by the mark that forbids mangling.
    fn declare(&mut self, module: &mut Module, global: Val, declaration: Declaration) -> Lifted<()> {
        let symbol = match module.declare(declaration) {
            Ok(_) => self.globals.push(global),
            Err(taken) if global.is_declaration() => taken,
            Err(taken) if module[taken].linkage.has_definition() => {
                return Err(format!("`{}` is defined twice", module[taken].name));
            }
            Err(taken) => {
                module.redeclare(taken, self.declaration(global)?);
                self.globals[taken] = global;
                taken
            }
        };
        self.symbols.insert(global, symbol);
        Ok(())
    }

    fn declaration(&mut self, global: Val) -> Lifted<Declaration> {
        let kind = match global.kind() {
            LLVMValueKind::LLVMFunctionValueKind => SymbolKind::Function,
            LLVMValueKind::LLVMGlobalAliasValueKind => SymbolKind::Alias,
            LLVMValueKind::LLVMGlobalIFuncValueKind => SymbolKind::Ifunc,
            _ => SymbolKind::Variable,
        };
        let is_object = matches!(kind, SymbolKind::Function | SymbolKind::Variable);
        let name = global.name();
        let name = String::from_utf8_lossy(name.strip_prefix(b"\x01").unwrap_or(name));
        let mut declaration = Declaration::new(name, kind, linkage(global, is_object));
        declaration.visibility = lift_visibility(global.visibility());
        let flags = &mut declaration.flags;
        flags.set(SymbolFlags::UNNAMED_ADDR, global.unnamed_addr() == LLVMUnnamedAddr::LLVMGlobalUnnamedAddr);
        flags.set(SymbolFlags::THREAD_LOCAL, global.is_thread_local());
        flags.set(SymbolFlags::CONSTANT, kind == SymbolKind::Variable && global.is_read_only());
        if is_object {
            declaration.align = Align::new(global.alignment().into());
            declaration.section = Some(global.section()).filter(|section| !section.is_empty());
        }
        if global.value_type().kind() != LLVMTypeKind::LLVMFunctionTypeKind {
            let ty = self.ty(global.value_type()).map_err(|cause| format!("in `{}`: {cause}", declaration.name))?;
            declaration.size = ty.size();
            if kind == SymbolKind::Variable && global.alignment() == 0 {
                let is_padded = ty.size() > 16 && declaration.section.is_none() && !global.is_declaration();
                declaration.align = ty.align().max(Align::new(if is_padded { 16 } else { 1 }));
            }
        }
        Ok(declaration)
    }

    fn hooks(&mut self, list: &str) -> Lifted<Vec<Hook>> {
        let mut hooks = Vec::new();
        for entry in self.list(list) {
            let fields = entry.member(0).and_then(Val::as_small_int).zip(entry.member(1));
            let (priority, function) = fields.ok_or_else(|| format!("{list} is malformed"))?;
            if function.is_null() {
                break;
            }
            hooks.push(Hook { priority: priority as u32, function: self.named_symbol(function)? });
        }
        Ok(hooks)
    }

    /// The elements of the array that initialises a special variable, up to the first that is all zero.
    fn list(&self, name: &str) -> Vec<Val> {
        let variable = self.module.global(name).filter(|global| !global.is_function());
        let array = variable.and_then(|variable| variable.initializer());
        (0..).map_while(|index| array?.member(index).filter(|entry| !entry.is_null() && !entry.is_undef())).collect()
    }
}

fn linkage(global: Val, is_object: bool) -> Linkage {
    use LLVMLinkage::*;
    match global.linkage() {
        LLVMExternalWeakLinkage => Linkage::WeakImport,
        _ if global.is_declaration() => Linkage::Import,
        LLVMAvailableExternallyLinkage => Linkage::Available,
        LLVMInternalLinkage | LLVMPrivateLinkage => Linkage::Internal,
        LLVMLinkOnceODRLinkage | LLVMWeakODRLinkage => Linkage::Once,
        LLVMLinkOnceAnyLinkage | LLVMWeakAnyLinkage => Linkage::Weak,
        LLVMCommonLinkage => Linkage::Common,
        _ if is_object && global.is_deduplicated() => Linkage::Weak,
        _ => Linkage::Strong,
    }
}
