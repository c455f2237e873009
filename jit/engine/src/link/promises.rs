//! What only the link knows about the reach of a file's promises, written into the IR for the optimiser to read.

use samovar_ir::{
    Attrs, Declaration, Editor, FnFlags, Function, Inst, Intern, Name, Opcode, SymbolFlags, SymbolKind, is_routine,
};

use super::{Link, Origin};

impl Link {
    /// `func`, as `unit` holds it but with the program's handles, made fit to stand beside the other files' code.
    pub(super) fn as_linked(&self, unit: usize, mut func: Function) -> Function {
        if unit > 0 {
            func.attrs = Intern::new(with_file(&func.attrs, unit));
        }
        if func.personality.is_some() && self.units[unit].is_bitcode() {
            func = self.with_live_handlers(func);
        }
        self.with_program_names(unit, func)
    }

    /// Takes `nounwind` from each `invoke` that has it only because `llvm-link` brought the callee in from a file that
    /// was compiled without exceptions. They pass through such a callee, so the handler must stay.
    fn with_live_handlers(&self, func: Function) -> Function {
        let ends = func.blocks().map(|block| func.terminator(block));
        let invokes: Vec<Inst> = ends.filter(|&inst| self.invokes_joined_callee(&func, inst)).collect();
        if invokes.is_empty() {
            return func;
        }
        let mut func = Editor::new(func);
        invokes.into_iter().for_each(|inst| func.update_call(inst, |call| call.set_flags(FnFlags::NOUNWIND, false)));
        func.finish_as_counted()
    }

    fn invokes_joined_callee(&self, func: &Function, inst: Inst) -> bool {
        let Some(call) = func[inst].call().filter(|_| func[inst].opcode == Opcode::Invoke) else { return false };
        let flags = call.attrs.flags;
        let callee = func.direct_callee(inst).filter(|_| flags.contains(FnFlags::NOUNWIND));
        let Some(callee) = callee.filter(|&callee| self.defines(callee, SymbolKind::Function)) else { return false };
        let is_mangled = ["_Z", "_R"].iter().any(|prefix| self.symbols[callee].name.starts_with(prefix));
        let is_c = !is_mangled && !flags.contains(FnFlags::MUSTPROGRESS);
        !flags.contains(FnFlags::WILLRETURN) && (is_c || !may_be_unoptimised(func, inst))
    }

    /// Marks the imports that a library of the user's defines, as they need not do what the C library's would.
    pub(super) fn mark_supplied_imports(&mut self) {
        for name in self.defined_by_libraries.clone().iter() {
            // The code generator and the C library call some functions that no input imports.
            let is_called_unseen = is_routine(name) || name == "malloc";
            let symbol =
                if is_called_unseen { Some(self.import(name, SymbolKind::Function)) } else { self.routine(name) };
            if let Some(symbol) = symbol.filter(|&symbol| self.origins[symbol] == Origin::Import) {
                let declaration = self.symbols[symbol].clone();
                let flags = declaration.flags | SymbolFlags::NOBUILTIN;
                self.symbols.redeclare(symbol, Declaration { flags, ..declaration });
            }
        }
    }
}

/// `attrs`, saying that the function comes from `unit`. The files of a module that was linked before stay apart.
fn with_file(attrs: &Attrs, unit: usize) -> Attrs {
    let file = attrs.setting(Attrs::FILE).map_or_else(|| unit.to_string(), |inner| format!("{unit}.{inner}"));
    let mut attrs = attrs.clone();
    attrs.settings.retain(|(key, _)| key.as_str() != Attrs::FILE);
    let position = attrs.settings.partition_point(|(key, _)| key.as_str() < Attrs::FILE);
    attrs.settings.insert(position, (Name::from_ref(Attrs::FILE), Name::new(file)));
    attrs
}

/// Whether the handler of `invoke` starts as a front end writes one: it puts the exception in a slot, or terminates.
///
/// A front end invokes a function that it only later finds not to throw. An optimiser leaves no such `invoke`.
fn may_be_unoptimised(func: &Function, invoke: Inst) -> bool {
    let handler = func.target(func.succs(func.block_of(invoke))[1]);
    let is_extracted = |value| func.as_inst(value).is_some_and(|inst| func[inst].opcode == Opcode::Extract);
    func.insts(handler).any(|inst| match (func[inst].opcode, &func[inst].args[..]) {
        (Opcode::Store, &[address, value]) => func.as_slot(address).is_some() && is_extracted(value),
        (opcode, _) => opcode == Opcode::Unreachable,
    })
}
