//! Where the operand of a `switch` comes from.

use crate::{Flags, Function, Inst, Opcode, Value};

/// How many instructions may lie between a load and what is decoded from it.
const DECODING_STEPS: usize = 4;

/// The load from which the operand of `switch` is decoded. For a computed goto, that is the one before its table's.
pub fn fetch_of(func: &Function, switch: Inst) -> Option<Inst> {
    let load = load_behind(func, func[switch].args[0])?;
    let entry = func.as_inst(func[load].args[0]).filter(|&address| func[address].opcode == Opcode::Offset);
    let entry = entry.filter(|&entry| {
        func[switch].flags.contains(Flags::COMPUTED) && func.as_constant(func[entry].args[0]).is_some()
    });
    entry.and_then(|entry| load_behind(func, func[entry].args[1])).or(Some(load))
}

fn load_behind(func: &Function, value: Value) -> Option<Inst> {
    let source = |&inst: &Inst| func.as_inst(*func[inst].args.first().filter(|_| func.effects(inst).is_pure())?);
    let steps = std::iter::successors(func.as_inst(value), source);
    steps.take(DECODING_STEPS + 1).find(|&inst| func[inst].opcode == Opcode::Load)
}
