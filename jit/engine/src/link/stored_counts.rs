//! Applying a stored profile, also to a body that had fewer handlers when the profile was made.
//!
//! In a profile of format 1, a function may lack the handlers that [`Link::as_linked`] keeps alive. Both forms come
//! from one body, so their instructions and edges have the same handles.

use rustc_hash::FxHashMap;
use samovar_ir::{Definition, Edge, Editor, Function, Inst, InstData, Module, Observed, Opcode, Symbol};
use samovar_profile::{Mismatch, ProfileFile};

use super::Link;

impl Link {
    /// Writes the counts of `profile` onto `module`, which [`to_module`](Self::to_module) gave.
    ///
    /// Gives the functions that have changed since they were profiled.
    pub fn annotate_module(&self, profile: &ProfileFile, module: &mut Module) -> Vec<Symbol> {
        let mut changed = profile.annotate_module(module);
        changed.retain(|&symbol| {
            let migrated = module.function(symbol).and_then(|func| self.migrated(profile, symbol, func));
            migrated.map(|func| module.define(symbol, Definition::Function(func))).is_none()
        });
        changed
    }

    /// `canonical`, the body of `symbol`, with its counts in `profile`.
    pub(crate) fn annotate(
        &self,
        profile: &ProfileFile,
        symbol: Symbol,
        canonical: &Function,
    ) -> Result<Function, Mismatch> {
        match profile.annotate(&self.symbols, (symbol, canonical)) {
            Err(Mismatch::Changed) => self.migrated(profile, symbol, canonical).ok_or(Mismatch::Changed),
            outcome => outcome,
        }
    }

    fn migrated(&self, profile: &ProfileFile, symbol: Symbol, canonical: &Function) -> Option<Function> {
        let Ok(Some(Definition::Function(func))) = self.definition_in_file(symbol) else { return None };
        let counted = profile.annotate(&self.symbols, (symbol, &samovar_opt::canonicalize(func))).ok()?;
        Some(with_profile_of(&counted, canonical))
    }
}

/// `func` with the profile of `counted`, which is the same but for some handlers. Those are taken not to have run.
fn with_profile_of(counted: &Function, func: &Function) -> Function {
    let choices = counted.blocks().filter(|&block| counted.succs(block).len() > 1);
    let chances: FxHashMap<Edge, f64> =
        choices.flat_map(|block| counted.succs(block)).map(|&edge| (edge, counted.probability(edge))).collect();
    let seen = counted.all_insts().map(|inst| (inst, &counted[inst])).filter(|(_, data)| data.observed.is_some());
    let (notes, seen): (FxHashMap<Inst, &InstData>, FxHashMap<_, _>) = seen.partition(|(_, data)| data.is_note());

    let mut func = Editor::new(func.clone());
    for block in func.blocks().collect::<Vec<_>>() {
        let known: Option<Vec<f64>> = func.succs(block).iter().map(|edge| chances.get(edge).copied()).collect();
        let returns = (func[func.terminator(block)].opcode == Opcode::Invoke).then(|| vec![1.0, 0.0]);
        known.or(returns).inspect(|weights| func.set_weights(block, weights));
    }
    for inst in func.all_insts().collect::<Vec<_>>() {
        if let Some(old) = seen.get(&inst).filter(|old| old.opcode == func[inst].opcode) {
            func.update(inst, |data| data.observed = old.observed.clone());
        }
    }
    let noted: FxHashMap<_, _> = notes.values().map(|note| (note.args[0], note)).collect();
    for value in func.blocks().flat_map(|block| func.defined_in(block)).collect::<Vec<_>>() {
        let note = noted.get(&value).filter(|note| note.ty == func.ty(value) && counted.def(value) == func.def(value));
        if let Some(Observed::Values(values)) = note.and_then(|note| note.observed.as_deref()) {
            func.add_note(value, values.clone());
        }
    }
    let entries = counted.count(counted.entry());
    func.blocks().collect::<Vec<_>>().into_iter().for_each(|block| func.set_count(block, entries));
    func.set_entry_count(entries);
    func.finish()
}
