//! Range propagation: uses what definitions and dominating conditions show about values.
//!
//! It decides comparisons, bounds checks among them, drops cases and operations that cannot matter, turns signed
//! operations into unsigned ones, and marks those that cannot wrap.

use samovar_ir::Opcode::*;
use samovar_ir::{Block, Constant, Editor, Flags, Inst, InstData, IntCond, Opcode, Target, Value};

use super::cfg::is_dead_end;
use super::combine::{unchecked_form, unsigned_form, winning_cond};
use super::remove_if_unused;
use crate::analysis::{Comparison, Knowledge, Patterns, Range, limits, low_mask};
use crate::{Changed, Context};

pub(crate) fn propagate_ranges(func: &mut Editor, cx: &mut Context) -> Changed {
    let (dominators, entry) = (func.dominators(), func.entry());
    let mut known = Knowledge::new(cx.program.symbols());
    let (mut improved, mut switches) = (0, Vec::new());
    let mut replaced = Vec::new();
    for &block in dominators.subtree(entry) {
        known.enter(func, &dominators, block);
        let mut next = func.insts(block).next();
        while let Some(inst) = next {
            next = func.next_inst(inst);
            improved += usize::from(strengthen(func, &known, inst));
            let range = known.pass(func, inst);
            if let Some(value) = replacement(func, &known, inst, range) {
                func.replace_uses(func.result(inst), value);
                replaced.push(func.result(inst));
            }
        }
        known.leave(func, block);
        switches.extend(operand_range(func, &known, block).map(|range| (block, range)));
    }
    // The walk needs the graph as it was, and the values that its facts name.
    improved += replaced.len() + switches.into_iter().filter(|&(block, range)| prune_edges(func, block, range)).count();
    for value in replaced {
        remove_if_unused(func, value);
    }
    if improved > 0 {
        cx.applied(func, entry, format_args!("improved {improved} instructions"));
    }
    (improved > 0).into()
}

/// A constant or an earlier value that the result of `inst` always equals.
fn replacement(func: &mut Editor, known: &Knowledge, inst: Inst, range: Option<Range>) -> Option<Value> {
    let data = Some(&func[inst]).filter(|_| func.use_count(func.result(inst)) > 0)?;
    if let Some(value) = range.and_then(Range::as_single).filter(|_| data.ty.is_int()) {
        return Some(func.constant(Constant::Bits(data.ty, value.into())));
    }
    let holds = |cond| known.decide(func, Comparison { cond, left: data.args[0], right: data.args[1] });
    let first = || known.range(func, data.args[0]);
    match data.opcode {
        Select => first()?.as_single().map(|truth| data.args[2 - truth as usize]),
        UMin | UMax | SMin | SMax => {
            let cond = winning_cond(data.opcode)?;
            let winner = [cond, cond.swapped()].into_iter().position(|cond| holds(cond) == Some(true))?;
            Some(data.args[winner])
        }
        URem => holds(IntCond::Ult)?.then_some(data.args[0]),
        Abs => first()?.is_non_negative().then_some(data.args[0]),
        And => {
            let kept = low_mask(func.unsigned(data.args[1])?.trailing_ones().min(64));
            (first()?.bounds(false).1 <= kept.into()).then_some(data.args[0])
        }
        opcode => {
            let (plain, is_signed) = unchecked_form(opcode)?;
            never_wraps(func, known, plain, data, is_signed)?.then(|| drop_overflow_check(func, inst, plain, is_signed))
        }
    }
}

fn drop_overflow_check(func: &mut Editor, inst: Inst, plain: Opcode, is_signed: bool) -> Value {
    let InstData { ty, args, .. } = func[inst].clone();
    let mut at = func.before(inst);
    let result = at.add(InstData::new(plain, at.ty(args[0]), &args).with_flags(Flags::no_wrap(is_signed)));
    let no_overflow = at.constant(Constant::zero(ty));
    at.insert_member(no_overflow, 0, result)
}

fn never_wraps(func: &Editor, known: &Knowledge, opcode: Opcode, data: &InstData, is_signed: bool) -> Option<bool> {
    let (left, right) = (data.args[0], data.args[1]);
    let is_ordered =
        || opcode == Sub && !is_signed && known.relation(func, left, right).decides(IntCond::Uge) == Some(true);
    Some(known.range(func, left)?.never_wraps(opcode, known.range(func, right)?, is_signed) || is_ordered())
}

/// Gives `inst` the promises, and the unsigned opcode, that its operands allow.
fn strengthen(func: &mut Editor, known: &Knowledge, inst: Inst) -> bool {
    let data = &func[inst];
    let Some(width) = data.ty.int_bits().filter(|width| (2..=64).contains(width)) else { return false };
    let range = |index: usize| known.range(func, data.args[index]);
    let is_non_negative = |index| range(index).is_some_and(Range::is_non_negative);
    let promises = |holds: &dyn Fn(bool) -> Option<bool>| {
        let is_new =
            |&is_signed: &bool| !data.flags.contains(Flags::no_wrap(is_signed)) && holds(is_signed) == Some(true);
        [false, true].into_iter().filter(is_new).map(Flags::no_wrap).collect()
    };
    let (opcode, flags) = match data.opcode {
        Add | Sub | Mul | Shl => {
            (data.opcode, promises(&|is_signed| never_wraps(func, known, data.opcode, data, is_signed)))
        }
        Trunc => {
            let fits = |(low, high), (least, greatest)| least <= low && high <= greatest;
            (Trunc, promises(&|is_signed| Some(fits(range(0)?.bounds(is_signed), limits(width, is_signed)))))
        }
        SExt | ZExt if is_non_negative(0) => (ZExt, Flags::NNEG),
        AShr if is_non_negative(0) => (LShr, Flags::empty()),
        SDiv | SRem if is_non_negative(0) && is_non_negative(1) => (unsigned_form(data.opcode), Flags::empty()),
        Ctlz | Cttz if range(0).is_some_and(|range| !range.contains(0)) => (data.opcode, Flags::NONZERO),
        _ => return false,
    };
    let is_stronger = opcode != data.opcode || !data.flags.contains(flags);
    if is_stronger {
        func.update(inst, |data| (data.opcode, data.flags) = (opcode, data.flags | flags));
    }
    is_stronger
}

/// The range of the operand of the `branch` or `switch` that ends `block`, if it says anything.
fn operand_range(func: &Editor, known: &Knowledge, block: Block) -> Option<Range> {
    let data = &func[func.terminator(block)];
    let is_choice = matches!(data.opcode, Branch | Switch) && !data.flags.contains(Flags::COMPUTED);
    known.range(func, *data.args.first().filter(|_| is_choice)?).filter(|range| !range.is_full())
}

/// Removes the edges out of `block` that no operand in `range` takes.
fn prune_edges(func: &mut Editor, block: Block, range: Range) -> bool {
    let (terminator, succs) = (func[func.terminator(block)].clone(), func.succs(block));
    if terminator.opcode == Branch {
        func.fold_branch(succs[usize::from(range.contains(0))]);
        return true;
    }
    let cases = succs[1..].iter().filter(|&&edge| range.contains(func.case(edge) as u64));
    let mut targets: Vec<Target> = succs[..1].iter().chain(cases).map(|&edge| func.edge_target(edge)).collect();
    let is_covered = targets.len() as u64 - 1 > range.start_and_span().1;
    if is_covered && !is_dead_end(func, targets[0].block) {
        targets[0] = Target::new(dead_end(func), &[]).with_weight(0.0);
    } else if targets.len() == succs.len() {
        return false;
    }
    func.terminate(block, terminator, targets);
    true
}

fn dead_end(func: &mut Editor) -> Block {
    let block = func.add_block();
    func.at_end(block).unreachable();
    block
}
