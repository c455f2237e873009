//! Which values are sure to be neither `undef` nor poison.

use samovar_ir::{Def, Flags, Function, InstData, Opcode, ParamFlags, Shape, Value};

use super::Patterns;

/// How many definitions deep the search goes.
const DEPTH: u32 = 4;

/// Whether no part of `value` can be `undef` or poison.
pub fn is_well_defined(func: &Function, value: Value) -> bool {
    is_defined_within(func, value, DEPTH)
}

fn is_defined_within(func: &Function, value: Value, depth: u32) -> bool {
    let data = match func.def(value) {
        Def::Constant(constant) => return constant.is_well_defined(),
        Def::Slot(_) => return true,
        Def::Param(block, index) if block == func.entry() => {
            return func.signature.params[index].flags.contains(ParamFlags::NOUNDEF);
        }
        Def::Param(..) | Def::Outcome => return false,
        Def::Inst(inst) => &func[inst],
    };
    match data.opcode {
        Opcode::Freeze => true,
        Opcode::Load => data.flags.contains(Flags::NOUNDEF),
        Opcode::Call => data.call().is_some_and(|call| call.signature.result.flags.contains(ParamFlags::NOUNDEF)),
        _ if depth == 0 || may_create_poison(func, data) => false,
        _ => data.args.iter().all(|&arg| is_defined_within(func, arg, depth - 1)),
    }
}

/// Whether the result can be `undef` or poison although no operand is.
fn may_create_poison(func: &Function, data: &InstData) -> bool {
    use Opcode::*;
    data.flags.intersects(Flags::POISON)
        || match data.opcode {
            Shl | LShr | AShr => func.unsigned(data.args[1]).is_none_or(|by| by >= data.ty.bits().into()),
            FpToUi | FpToSi => true,
            ICmp | FCmp | Select | Offset | Extract | Insert => false,
            opcode => opcode.shape() == Shape::Special,
        }
}
