//! Removes slots and heap allocations that are never read, with all that writes and frees them.

use samovar_ir::{Constant, Detail, Editor, Effects, Inst, IntCond, Opcode, User, Value};

use crate::analysis::follow_pointer;
use crate::ipo::library::{Role, role};
use crate::{Changed, Context};

/// An allocation of at most this many bytes is taken to succeed.
const SURE_BYTES: u128 = 1 << 20;

pub fn remove_unread_objects(func: &mut Editor, cx: &mut Context) -> Changed {
    let allocations =
        func.all_insts().filter(|&inst| role(func, inst, cx) == Some(Role::Allocates) && is_sure(func, inst));
    let roots: Vec<Value> = func.used_slots().chain(allocations.map(|call| func.result(call))).collect();
    let mut changed = Changed::No;
    for root in roots {
        let Some(uses) = idle_uses(func, root, cx) else { continue };
        cx.applied(
            func,
            func.def_block(root).unwrap_or(func.entry()),
            format_args!("removed memory that is never read"),
        );
        for inst in uses.into_iter().chain(func.as_inst(root)) {
            if let Detail::IntCond(cond) = func[inst].detail {
                let answer = func.constant(Constant::bool(cond == IntCond::Ne));
                func.replace(inst, answer);
            } else {
                func.remove(inst);
            }
        }
        changed = Changed::Yes;
    }
    changed
}

fn is_sure(func: &Editor, allocation: Inst) -> bool {
    let sizes = func[allocation].call_args().iter().map(|&size| func.as_constant(size)?.unsigned());
    sizes.into_iter().try_fold(1u128, |bytes, size| bytes.checked_mul(size?)).is_some_and(|bytes| bytes <= SURE_BYTES)
}

/// Every use of the object at `root`, if they only write it, free it or compare it with null.
fn idle_uses(func: &Editor, root: Value, cx: &Context) -> Option<Vec<Inst>> {
    let mut uses = Vec::new();
    let is_idle = follow_pointer(func, root, |user, pointer| {
        let User::Inst(inst) = user else { return false };
        let data = &func[inst];
        uses.push(inst);
        let is_target = data.args[0] == pointer && !data.args[1..].contains(&pointer);
        is_target
            && match data.opcode {
                Opcode::Offset | Opcode::LifetimeStart | Opcode::LifetimeEnd => true,
                Opcode::Store | Opcode::MemSet | Opcode::MemCopy | Opcode::MemMove => {
                    !func.effects(inst).contains(Effects::ORDERED)
                }
                Opcode::ICmp => {
                    let is_equality = matches!(data.detail, Detail::IntCond(IntCond::Eq | IntCond::Ne));
                    is_equality && pointer == root && func.as_constant(data.args[1]).is_some_and(Constant::is_zero)
                }
                _ => role(func, inst, cx) == Some(Role::Frees),
            }
    });
    is_idle.then_some(uses)
}
