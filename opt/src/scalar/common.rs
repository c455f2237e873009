//! Common code: what both sides of a branch start with is hoisted, and a store that both end with is sunk.
//!
//! That often leaves arms short enough to become selects.

use samovar_ir::{Block, Editor, Effects, FnFlags, Function, Inst, Opcode, Tail};

use crate::{Changed, Context};

pub(crate) fn merge_common_code(func: &mut Editor, block: Block, cx: &mut Context) -> Changed {
    let mut merged = 0;
    while hoist_first(func, block).or_else(|| sink_last_store(func, block)).is_some() {
        merged += 1;
    }
    if merged > 0 {
        cx.applied(func, block, format_args!("merged {merged} pairs of instructions"));
    }
    (merged > 0).into()
}

/// Whether one instruction can stand for both, given the same operands.
fn are_alike(func: &Function, first: Inst, second: Inst) -> bool {
    let (one, other) = (&func[first], &func[second]);
    let is_apart =
        one.call().is_some_and(|call| call.attrs.flags.contains(FnFlags::NOMERGE) || call.tail == Tail::Must);
    let has_profile = one.observed.is_some() || other.observed.is_some();
    (one.opcode, one.ty, one.flags, &one.detail) == (other.opcode, other.ty, other.flags, &other.detail)
        && !(one.opcode.is_terminator() || is_apart || has_profile || func.effects(first).contains(Effects::UNIQUE))
}

fn hoist_first(func: &mut Editor, block: Block) -> Option<()> {
    let (&[yes, no], branch) = (func.succs(block), func.terminator(block)) else { return None };
    let first_of = |edge| func.insts(func.target(edge)).next().filter(|_| func.preds(func.target(edge)).len() == 1);
    let (kept, twin) = (first_of(yes)?, first_of(no)?);
    (func[branch].opcode == Opcode::Branch && func[kept].args == func[twin].args && are_alike(func, kept, twin))
        .then_some(())?;
    func.move_before(kept, branch);
    func.replace(twin, func.result(kept));
    Some(())
}

/// Moves stores to one address from the ends of the two blocks that jump to `block` to its start.
fn sink_last_store(func: &mut Editor, block: Block) -> Option<()> {
    let edges: [_; 2] = func.preds(block).try_into().ok()?;
    let last_of = |edge| {
        let jump = Some(func.terminator(func.source(edge))).filter(|&jump| func[jump].opcode == Opcode::Jump)?;
        func.prev_inst(jump).filter(|&last| func[last].opcode == Opcode::Store && func.source(edge) != block)
    };
    let (kept, twin) = (last_of(edges[0])?, last_of(edges[1])?);
    let (address, values) = (func[kept].args[0], [kept, twin].map(|store| func[store].args[1]));
    let is_match = address == func[twin].args[0] && func.ty(values[0]) == func.ty(values[1]);
    (is_match && are_alike(func, kept, twin)).then_some(())?;
    let param = func.add_param(block, func.ty(values[0]));
    edges.into_iter().zip(values).for_each(|(edge, value)| func.push_edge_arg(edge, value));
    let first = func.insts(block).next()?;
    func.move_before(kept, first);
    func.update(kept, |store| store.args[1] = param);
    func.remove(twin);
    Some(())
}
