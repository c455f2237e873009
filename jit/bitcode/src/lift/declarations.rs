//! Lifting a file's table of symbols, and the lists that LLVM keeps in variables of special names.

use std::borrow::Cow;

use samovar_ir::{Align, Declaration, Hook, Linkage, Module, Symbol, SymbolFlags, SymbolKind};

use super::intrinsics::Treatment;
use super::{Cache, Origin, Part, Program, Reader, Role};
use crate::format::code::Code;
use crate::format::constants::{Form, Operands};
use crate::format::globals::{Contents, Global};
use crate::format::{Unit, ValueId};
use crate::{Cause, Lifted};

impl Program {
    /// Links the modules of a file, and gives their declarations.
    pub fn new(units: Vec<Unit>) -> Lifted<(Program, Module)> {
        let (mut program, mut module) = (Program::default(), Module::default());
        module.reserve(units.iter().map(|unit| unit.globals.len()).sum());
        let (has_several, mut nameless, mut unnamed_count) = (units.len() > 1, Vec::new(), 0);
        for (unit, index) in units.into_iter().zip(0..) {
            let mut roles = Vec::with_capacity(unit.globals.len());
            for (global, id) in unit.globals.iter().zip(0..) {
                if let Some(name) = unit.name(global).strip_prefix(b"llvm.") {
                    let is_function = global.kind == SymbolKind::Function;
                    roles.push(if is_function { Role::Intrinsic(Treatment::of(name)) } else { Role::Reserved });
                    continue;
                }
                let mut declaration = declaration(&unit, global)?;
                if declaration.name.is_empty() {
                    declaration.name = format!("anon.{unnamed_count}");
                    unnamed_count += 1;
                    if declaration.linkage.has_definition() {
                        declaration.linkage = Linkage::Internal;
                    }
                } else if !(has_several && declaration.linkage == Linkage::Internal) {
                    roles.push(Role::Symbol(program.declare(&mut module, declaration, Origin::Global(index, id))?));
                    continue;
                }
                nameless.push((index, id, declaration));
                roles.push(Role::Reserved);
            }
            module.asm.push_str(&unit.asm);
            let counts_frames = ["llvm.returnaddress", "llvm.frameaddress.p0"].iter().any(|it| unit.find(it).is_some());
            program.parts.push(Part { unit, roles, counts_frames, frame_maps: Default::default() });
        }
        // These come last, so that their names cannot take one that means something.
        for (index, id, declaration) in nameless {
            program.parts[index as usize].roles[id as usize] = Role::Symbol(module.declare_unique(declaration));
            program.origins.push(Origin::Global(index, id));
        }
        program.declare_shadow_stack(&mut module)?;
        for part in &program.parts {
            program.reader(part, &Code::default(), &mut Cache::default()).read_lists(&mut module)?;
        }
        Ok((program, module))
    }

    /// Adds a symbol, or joins it with the one of its name.
    ///
    /// That is another module's, or one whose name differs only by the mark that forbids mangling.
    pub(super) fn declare(&mut self, module: &mut Module, declaration: Declaration, origin: Origin) -> Lifted<Symbol> {
        let Some(taken) = module.lookup(&declaration.name) else {
            module.declare(declaration).expect("the name is free");
            return Ok(self.origins.push(origin));
        };
        let [old, new] = [module[taken].linkage, declaration.linkage].map(|linkage| match linkage {
            Linkage::Import | Linkage::WeakImport => 0,
            Linkage::Available => 1,
            Linkage::Weak | Linkage::Once | Linkage::Common => 2,
            Linkage::Strong | Linkage::Internal => 3,
        });
        if old == 3 && new == 3 {
            return Err(Cause::refusal(format!("`{}` is defined twice", declaration.name)));
        } else if new > old {
            module.redeclare(taken, declaration);
            self.origins[taken] = origin;
        }
        Ok(taken)
    }
}

fn declaration(unit: &Unit, global: &Global) -> Lifted<Declaration> {
    let name = unit.name(global);
    let name = name.strip_prefix(b"\x01").unwrap_or(name);
    // The strict check is several times as quick.
    let name = str::from_utf8(name).map_or_else(|_| String::from_utf8_lossy(name), Cow::Borrowed);
    let is_deduplicated = global.comdat.is_some_and(|comdat| unit.comdats.get(comdat as usize) == Some(&true));
    let linkage = if global.linkage == Linkage::Strong && is_deduplicated { Linkage::Weak } else { global.linkage };
    let mut declaration = Declaration::new(name, global.kind, linkage);
    (declaration.visibility, declaration.flags) = (global.visibility, global.flags);
    declaration.align = global.align.unwrap_or_default();
    if let Some(section) = global.section {
        let section = unit.sections.get(section as usize).ok_or("a section is not defined")?;
        declaration.section = Some(section.clone()).filter(|section| !section.is_empty());
    }
    if global.kind == SymbolKind::Function {
        unit.types.function(global.ty)?;
    } else if global.kind == SymbolKind::Variable || !unit.types.is_function(global.ty) {
        let ty = unit.types.get(global.ty).map_err(|cause| cause.within(&declaration.name))?;
        declaration.size = ty.size();
        if global.kind == SymbolKind::Variable && global.align.is_none() {
            let is_padded = ty.size() > 16 && declaration.section.is_none() && linkage.has_definition();
            declaration.align = ty.align().max(Align::new(if is_padded { 16 } else { 1 }));
        }
    }
    Ok(declaration)
}

impl Reader<'_> {
    fn read_lists(&mut self, module: &mut Module) -> Lifted<()> {
        let [constructors, destructors] = ["llvm.global_ctors", "llvm.global_dtors"].map(|list| self.hooks(list));
        module.constructors.extend(constructors?);
        module.destructors.extend(destructors?);
        for list in ["llvm.used", "llvm.compiler.used"] {
            for entry in self.list(list)? {
                let symbol = self.named_symbol(entry)?;
                let declaration = module[symbol].clone();
                module.redeclare(symbol, Declaration { flags: declaration.flags | SymbolFlags::USED, ..declaration });
            }
        }
        Ok(())
    }

    fn hooks(&mut self, list: &str) -> Lifted<Vec<Hook>> {
        let (mut hooks, malformed) = (Vec::new(), || Cause::from(format!("{list} is malformed")));
        for entry in self.list(list)? {
            let (_, Form::Members(fields)) = self.form(entry)? else { return Err(malformed()) };
            let &[priority, function, ..] = &fields[..] else { return Err(malformed()) };
            if self.is_blank(function) {
                break;
            }
            let (priority, function) = (self.unsigned(priority).ok_or_else(malformed)?, self.named_symbol(function)?);
            if self.program.global(function).is_none_or(|(_, global)| global.kind == SymbolKind::Variable) {
                return Err(malformed());
            }
            hooks.push(Hook { priority: priority as u32, function });
        }
        Ok(hooks)
    }

    /// The elements of the array that initialises a special variable, up to the first that is blank.
    fn list(&mut self, name: &str) -> Lifted<Operands> {
        let Some(&Global { contents: Contents::Value(array), .. }) = self.unit.find(name) else {
            return Ok(Operands::new());
        };
        let (_, Form::Members(entries)) = self.form(array)? else { return Ok(Operands::new()) };
        Ok(entries.into_iter().take_while(|&entry| !self.is_blank(entry)).collect())
    }

    /// Whether `value` is all zero, or undefined.
    #[inline]
    pub(super) fn is_blank(&self, value: ValueId) -> bool {
        self.entry(value).is_some_and(|(_, entry)| entry.is_blank())
    }
}
