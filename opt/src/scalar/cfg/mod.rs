//! Control-flow simplification: folds decided branches, joins and skips blocks, and drops needless parameters.
//!
//! It copies nothing and looks at no other function, so it is also what tidies a freshly lifted body.

mod params;
mod terminators;

use samovar_ir::{Block, Def, Edge, Editor, Effects, EntitySet, FnFlags, Function, Inst, Opcode, Tail, Value};
use smallvec::SmallVec;

pub(crate) use terminators::{is_dead_end, is_same_way, taken_edge};

use crate::analysis::Patterns;
use crate::{Changed, Context};

/// Each round settles all that flows one way, so few are needed; a bound keeps the pass linear.
const ROUNDS: usize = 4;
/// How many more arguments each of several edges may have to carry for a block to be skipped.
const WIDENING: usize = 32;

pub(crate) fn simplify_cfg(func: &mut Editor, cx: &mut Context) -> Changed {
    let blocks = func.order().blocks().len();
    let mut changed = cut_after_dead_ends(func);
    for _ in 0..ROUNDS {
        if !(sweep_forwards(func) | sweep_backwards(func)) {
            break;
        }
        changed = true;
    }
    if changed {
        let left = func.order().blocks().len();
        cx.applied(func, func.entry(), format_args!("{left} of {blocks} blocks are left"));
    }
    changed.into()
}

/// Ends each block at the first instruction that control cannot pass.
fn cut_after_dead_ends(func: &mut Editor) -> bool {
    let mut changed = false;
    for &block in func.order().blocks() {
        let Some(last) = func.insts(block).find(|&inst| never_continues(func, inst)) else { continue };
        if let Some(next) = func.next_inst(last).filter(|&next| func[next].opcode != Opcode::Unreachable) {
            func.split_block(next);
            func.at_end(block).unreachable();
            changed = true;
        }
    }
    changed
}

fn never_continues(func: &Function, inst: Inst) -> bool {
    match func[inst].call() {
        Some(call) => call.attrs.flags.contains(FnFlags::NORETURN) && call.tail != Tail::Must,
        None => func[inst].opcode == Opcode::Assume && func.signed(func[inst].args[0]) == Some(0),
    }
}

/// Carries values and decisions from each block to those after it.
fn sweep_forwards(func: &mut Editor) -> bool {
    let mut changed = func.remove_unreachable_blocks();
    // Code that has just become unreachable may define a value by itself once simplified, so it is left alone.
    let mut reached = EntitySet::with_capacity(func.block_limit());
    reached.insert(func.entry());
    for &block in func.order().blocks() {
        if !reached.contains(block) {
            if func.has_block(block) && func.preds(block).is_empty() {
                func.remove_block(block);
            }
            continue;
        }
        changed |= params::replace_copies(func, block);
        changed |= terminators::simplify(func, block);
        while let Some(edge) = sole_way_on(func, block) {
            func.merge_blocks(edge);
            terminators::simplify(func, block);
            changed = true;
        }
        for &edge in func.succs(block) {
            reached.insert(func.target(edge));
        }
    }
    changed
}

/// The jump that ends `block`, if nothing else enters its target.
fn sole_way_on(func: &Function, block: Block) -> Option<Edge> {
    let &[edge] = func.succs(block) else { return None };
    (func[func.terminator(block)].opcode == Opcode::Jump && func.preds(func.target(edge)).len() == 1).then_some(edge)
}

/// Carries emptiness and dead ends from each block to those before it.
fn sweep_backwards(func: &mut Editor) -> bool {
    let mut changed = func.remove_unreachable_blocks();
    for &block in func.order().blocks().iter().rev() {
        changed |= terminators::simplify(func, block);
        changed |= strip_dead_end(func, block);
        if block != func.entry() {
            changed |= params::remove_unused(func, block);
            changed |= skip_if_empty(func, block);
        }
    }
    changed
}

/// Removes what is sure to run into an `unreachable`.
fn strip_dead_end(func: &mut Editor, block: Block) -> bool {
    let (end, size) = (func.terminator(block), func.size());
    while func[end].opcode == Opcode::Unreachable
        && let Some(inst) = func.prev_inst(end)
        && !func.effects(inst).intersects(Effects::UNWINDS | Effects::DIVERGES | Effects::ORDERED)
        && func[inst].call().is_none()
        && func.use_count(func.result(inst)) == 0
    {
        func.remove(inst);
    }
    func.size() != size
}

/// Leads the edges into a block that only jumps on straight to its target.
fn skip_if_empty(func: &mut Editor, block: Block) -> bool {
    let jump = func.terminator(block);
    if func[jump].opcode != Opcode::Jump || func.prev_inst(jump).is_some() {
        return false;
    }
    let onward = func.edge_target(func.succs(block)[0]);
    let passed_on = onward.args.iter().filter(|&&arg| func.def_block(arg) == Some(block)).count();
    let uses: usize = func.params(block).iter().map(|&param| func.use_count(param)).sum();
    let is_too_wide = func.preds(block).len() > 1 && onward.args.len() > func.params(block).len() + WIDENING;
    if onward.block == block || uses != passed_on || is_too_wide {
        return false;
    }
    while let Some(&edge) = func.preds(block).last() {
        let args: SmallVec<[Value; 8]> = onward.args.iter().map(|&arg| value_along(func, edge, arg)).collect();
        func.redirect(edge, onward.block, &args);
    }
    func.remove_block(block);
    true
}

/// What `value` is once `edge` is taken: the edge's argument, if it is a parameter of the edge's target.
pub(crate) fn value_along(func: &Function, edge: Edge, value: Value) -> Value {
    match func.def(value) {
        Def::Param(block, index) if block == func.target(edge) => func.edge_args(edge)[index],
        _ => value,
    }
}
