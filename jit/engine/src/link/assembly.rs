//! Assembly text, which names symbols as its own file knows them.
//!
//! A file's statics and local labels may go by other names in the program. Each unit records those, and its assembly
//! is read through that record.

use std::sync::Arc;

use samovar_ir::{Asm, Callee, Declaration, Editor, Function, Inst, Intern, Linkage, Module, Symbol, assembly};
use samovar_llvm::{Compiler, Cpu, Effort};

use super::{Link, Origin};
use crate::elf::Relocatable;
use crate::{Error, Result};

/// The assembly that stands outside a unit's functions, as an object in which its local labels are global.
pub(super) struct Assembled {
    object: Relocatable,
    /// The name in the text and the name in the object of each label for which they differ.
    labels: Vec<(String, String)>,
}

/// The object for the assembly of the input `name`, unless that comes to no bytes and no definitions.
pub(super) fn assemble_text(name: &str, text: &str) -> Result<Option<Relocatable>> {
    if text.trim().is_empty() {
        return Ok(None);
    }
    let bytes = Compiler::new(Effort::Fast, &Cpu::default())?.assemble(text);
    let object = Relocatable::parse(name, bytes.map_err(|cause| Error::input(name, cause))?)?;
    let has_contents = object.sections().any(|(_, _, size)| size > 0) || object.has_definitions();
    Ok((has_contents || object.needs_executable_stack()).then_some(object))
}

impl Link {
    /// Assembles the text of `unit`, and makes `interface` import that text's local labels by their new names.
    pub(super) fn assemble(&self, unit: usize, interface: &mut Module) -> Result<Option<Assembled>> {
        let Some(mut object) = assemble_text(&self.units[unit].name, &self.units[unit].asm)? else { return Ok(None) };
        let mut labels = Vec::new();
        for index in object.promote_labels() {
            let label = object.symbol_name(index).into_owned();
            let import = interface.lookup(&label).filter(|&local| !interface[local].linkage.has_definition());
            // The name of a callee is part of its caller's hash, so it stays if it can.
            if import.is_some() && self.routine(&label).is_none_or(|symbol| self.is_import(symbol)) {
                continue;
            }
            let mut unique = self.unused_name(format!("{label}.asm{unit}"));
            while interface.lookup(&unique).is_some() {
                unique = self.unused_name(unique + "_");
            }
            object.rename(index, &unique);
            if let Some(local) = import {
                interface.redeclare(local, Declaration { name: unique.clone(), ..interface[local].clone() });
            }
            labels.push((label, unique));
        }
        Ok(Some(Assembled { object, labels }))
    }

    pub(super) fn add_assembled(&mut self, unit: usize, Assembled { object, labels }: Assembled) -> Result<()> {
        self.add_relocatable(&self.units[unit].name.clone(), object, Some(unit))?;
        for (label, unique) in labels {
            let symbol = self.symbols.lookup(&unique).expect("the object defines its labels");
            // Like a static, a label keeps its name until something else needs that.
            let name = if self.symbols.lookup(&label).is_none() { label.clone() } else { unique };
            let declaration = Declaration { name, linkage: Linkage::Internal, ..self.symbols[symbol].clone() };
            self.symbols.redeclare(symbol, declaration);
            Arc::make_mut(&mut self.units[unit].renamed).insert(label, symbol);
        }
        Ok(())
    }

    /// Records that the file of `symbol`, a static, knows it as `name`, which objects do not.
    pub(super) fn note_own_name(&mut self, symbol: Symbol, name: &str) {
        // Such names as `.str` are the compiler's, and clash in every file.
        if let Origin::Unit(unit, _) = self.origins[symbol]
            && !name.starts_with('.')
        {
            Arc::make_mut(&mut self.units[unit].renamed).entry(name.into()).or_insert(symbol);
        }
    }

    /// The symbol that `unit` defines and knows as `name`.
    pub(super) fn own_symbol(&self, unit: usize, name: &str) -> Option<Symbol> {
        let is_own = |&symbol: &Symbol| matches!(self.origins[symbol], Origin::Unit(home, _) if home == unit);
        self.units[unit].renamed.get(name).copied().or_else(|| self.symbols.lookup(name).filter(is_own))
    }

    /// `text`, which is from `unit`, with the names that objects know its symbols by.
    pub(super) fn in_program_names(&self, unit: usize, text: &str) -> String {
        let renamed = &self.units[unit].renamed;
        assembly::rename(text, |name| Some(self.symbols[*renamed.get(name)?].object_name().into()))
    }

    /// `func`, which is from `unit`, with its inline assembly [in the program's names](Self::in_program_names).
    pub(super) fn with_program_names(&self, unit: usize, func: Function) -> Function {
        if self.units[unit].renamed.is_empty() {
            return func;
        }
        let renamed = |inst: Inst| {
            let Callee::Asm(asm) = func[inst].call()?.callee else { return None };
            let text = Some(self.in_program_names(unit, &asm.text)).filter(|text| *text != asm.text)?;
            Some((inst, Callee::Asm(Intern::new(Asm { text, ..Asm::clone(&asm) }))))
        };
        let changes: Vec<(Inst, Callee)> = func.all_insts().filter_map(renamed).collect();
        if changes.is_empty() {
            return func;
        }
        let mut func = Editor::new(func);
        changes.into_iter().for_each(|(inst, callee)| func.update_call(inst, |call| call.callee = callee));
        func.finish_as_counted()
    }
}
