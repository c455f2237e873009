//! Exception selectors, which each piece of machine code numbers in its own way.
//!
//! A selector from one version of a function must not be compared with a `typeid` from another. So a continuation
//! computes its own `typeid`s, and no loop is entered while a selector waits for its comparison.

use rustc_hash::FxHashSet;
use samovar_ir::{Def, Editor, Function, Inst, Opcode, User, Value};

use super::slots::receivers;

/// The `typeid` instruction that defines `value`.
pub fn as_type_id(func: &Function, value: Value) -> Option<Inst> {
    func.as_inst(value).filter(|&inst| func[inst].opcode == Opcode::TypeId)
}

/// The values that cannot be handed to another version: selectors that are yet to be tested, and merged `typeid`s.
pub fn numbered_values(func: &Editor) -> FxHashSet<Value> {
    let type_ids = func.unordered_insts().filter(|(_, data)| data.opcode == Opcode::TypeId);
    let mut pending: Vec<Value> = type_ids.map(|(inst, _)| func.result(inst)).collect();
    let (mut numbered, mut compared) = (FxHashSet::default(), Vec::new());
    while let Some(type_id) = pending.pop() {
        for user in func.users(type_id) {
            let copies = match user {
                User::Edge(edge) => receivers(func, edge, type_id).collect(),
                User::Inst(inst) if func[inst].opcode == Opcode::ICmp => {
                    compared.extend(func[inst].args.iter().filter(|&&arg| arg != type_id));
                    continue;
                }
                User::Inst(inst) if func.effects(inst).is_pure() => vec![func.result(inst)],
                User::Inst(_) => continue,
            };
            pending.extend(copies.into_iter().filter(|&copy| numbered.insert(copy)));
        }
    }
    let mut selectors = FxHashSet::default();
    while let Some(value) = compared.pop() {
        if func.ty(value).is_ptr() || !selectors.insert(value) {
            continue;
        }
        match func.def(value) {
            Def::Param(block, index) => {
                compared.extend(func.incoming(block, index).filter(|&arg| arg != Value::OUTCOME))
            }
            Def::Inst(inst) if func[inst].opcode == Opcode::Select => compared.extend(&func[inst].args[1..]),
            Def::Inst(inst) if func.effects(inst).is_pure() => compared.extend(&func[inst].args),
            _ => {}
        }
    }
    numbered.extend(selectors);
    numbered
}
