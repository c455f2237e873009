//! Dead code elimination: keeps only the values that an effect or a terminator needs.
//!
//! Everything is dead until shown to be needed, so unused cycles through block parameters go too.

use samovar_ir::{Def, Editor, EntitySet, Function, Inst, Value};
use smallvec::SmallVec;

use crate::{Changed, Context};

pub(crate) fn eliminate_dead_code(func: &mut Editor, cx: &mut Context) -> Changed {
    let needed = needed_values(func);
    let dead: Vec<Inst> = func.all_insts().filter(|&inst| !needed.contains(func.result(inst))).collect();
    dead.iter().for_each(|&inst| func.remove(inst));
    let mut removed = dead.len();
    for &block in &func.order().blocks()[1..] {
        removed += func.params(block).iter().filter(|&&param| !needed.contains(param)).count();
        func.retain_params(block, |param| needed.contains(param));
    }
    if removed > 0 {
        cx.applied(func, func.entry(), format_args!("removed {removed} unused values"));
    }
    (removed > 0).into()
}

fn needed_values(func: &Function) -> EntitySet<Value> {
    let mut needed = EntitySet::with_capacity(func.value_limit());
    let mut pending = Vec::new();
    for root in func.all_insts().filter(|&inst| !is_removable(func, inst)) {
        pending.push(func.result(root));
        while let Some(value) = pending.pop() {
            match func.def(value) {
                _ if !needed.insert(value) => {}
                Def::Inst(inst) => pending.extend_from_slice(&func[inst].args),
                Def::Param(block, index) => {
                    pending.extend(func.incoming(block, index));
                }
                _ => {}
            }
        }
    }
    needed
}

fn is_removable(func: &Function, inst: Inst) -> bool {
    !func[inst].opcode.is_terminator() && func.effects(inst).is_removable()
}

/// Removes the instruction that defines `value` if nothing needs it, and then its operands likewise.
pub(crate) fn remove_if_unused(func: &mut Editor, value: Value) -> bool {
    let is_unused = |func: &Editor, value| {
        func.as_inst(value)
            .filter(|&inst| func.use_count(value) == 0 && func.has_inst(inst) && is_removable(func, inst))
    };
    if is_unused(func, value).is_none() {
        return false;
    }
    let mut pending: SmallVec<[Value; 8]> = SmallVec::from_slice(&[value]);
    while let Some(value) = pending.pop() {
        if let Some(inst) = is_unused(func, value) {
            func.remove(inst);
            pending.extend_from_slice(&func[inst].args);
        }
    }
    true
}
