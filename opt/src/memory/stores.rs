//! Dead store elimination: removes writes that nothing can read, and writes of what is already there.

use samovar_ir::analysis::Order;
use samovar_ir::{Block, Editor, Effects, Inst, Opcode};

use crate::analysis::{Aliases, Object, Place};
use crate::{Changed, Context};

pub fn remove_dead_stores(func: &mut Editor, cx: &mut Context) -> Changed {
    let (aliases, order) = (Aliases::new(func, cx), func.order());
    let is_plain_write = |&inst: &Inst| {
        matches!(func[inst].opcode, Opcode::Store | Opcode::MemSet | Opcode::MemCopy | Opcode::MemMove)
            && !func.effects(inst).contains(Effects::ORDERED)
    };
    let mut changed = Changed::No;
    for write in func.all_insts().filter(is_plain_write).collect::<Vec<_>>() {
        let (block, place) = (func.block_of(write), aliases.place(func, write).expect("a write has a place"));
        let steps = if func.count(block).value > 0.0 { cx.limits.memory_search } else { cx.limits.memory_search / 8 };
        if changes_nothing(func, &aliases, write, &place, steps)
            || is_never_read(func, &aliases, &order, write, place, steps)
        {
            func.remove(write);
            cx.applied(func, block, format_args!("removed a write that makes no difference"));
            changed = Changed::Yes;
        }
    }
    changed
}

/// Whether `write` stores back what its block has loaded from the same place.
fn changes_nothing(func: &Editor, aliases: &Aliases, write: Inst, place: &Place, steps: usize) -> bool {
    let value = func[write].args[1];
    if func[write].opcode != Opcode::Store {
        return false;
    }
    let load = func.as_inst(value).filter(|&inst| func[inst].opcode == Opcode::Load);
    let Some(load) = load.filter(|&load| aliases.place(func, load).is_some_and(|from| from.address == place.address))
    else {
        return false;
    };
    // Another type may have been stored there meanwhile, so this store's own promises must not be used.
    let bytes = Place { tbaa: None, scopes: None, ..place.clone() };
    let mut earlier = std::iter::successors(func.prev_inst(write), |&inst| func.prev_inst(inst)).take(steps);
    earlier.find(|&inst| inst == load || aliases.may_write(func, inst, &bytes)) == Some(load)
}

/// Whether every path from `write` overwrites `place`, or ends its life, before anything may read it.
///
/// The search does not follow cycles, in which the address may be another the next time round.
fn is_never_read(
    func: &Editor,
    aliases: &Aliases,
    order: &Order,
    write: Inst,
    mut place: Place,
    mut steps: usize,
) -> bool {
    let is_in_frame = matches!(place.object, Object::Slot(_));
    let (mut seen, mut pending): (Vec<Block>, Vec<Inst>) = (Vec::new(), func.next_inst(write).into_iter().collect());
    while let Some(inst) = pending.pop() {
        let Some(left) = steps.checked_sub(1) else { return false };
        steps = left;
        place.cross_declaration(func, inst);
        let (opcode, effects) = (func[inst].opcode, func.effects(inst));
        let leaves = opcode == Opcode::Return || !effects.always_continues();
        if leaves && !is_in_frame || effects.contains(Effects::UNIQUE) || aliases.may_read(func, inst, &place) {
            return false;
        }
        if effects.contains(Effects::WRITES)
            && aliases.place(func, inst).is_some_and(|later| ends(opcode, &later, &place))
        {
            continue;
        }
        pending.extend(func.next_inst(inst));
        let edges = if opcode.is_terminator() { func.succs(func.block_of(inst)) } else { &[] };
        if edges.len() > steps || edges.iter().any(|&edge| order.is_retreating(func, edge)) {
            return false;
        }
        for target in edges.iter().map(|&edge| func.target(edge)) {
            if !seen.contains(&target) {
                seen.push(target);
                pending.extend(func.insts(target).next());
            }
        }
    }
    // A block that was seen once was judged with the scopes that held then.
    seen.is_empty() || place.scopes.is_some() == func[write].access().is_some_and(|access| access.scopes.is_some())
}

fn ends(opcode: Opcode, later: &Place, place: &Place) -> bool {
    match opcode {
        Opcode::LifetimeStart | Opcode::LifetimeEnd => later.object == place.object,
        Opcode::Store | Opcode::MemSet | Opcode::MemCopy | Opcode::MemMove => later.offset_of(place).is_some(),
        _ => false,
    }
}
