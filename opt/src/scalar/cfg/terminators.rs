//! Terminators that have fewer real choices than edges.

use std::sync::Arc;

use samovar_ir::{
    Block, CallInfo, Constant, Detail, Edge, Editor, Flags, FnFlags, Function, Handlers, InstData, IntCond, Opcode,
    Value,
};

use crate::analysis::Patterns;
use crate::scalar::remove_if_unused;

/// Gives `block` the simplest terminator that does the same. Says whether that is another.
pub(super) fn simplify(func: &mut Editor, block: Block) -> bool {
    match func[func.terminator(block)].opcode {
        Opcode::Branch => fold_if_decided(func, block),
        Opcode::Switch => {
            fold_if_decided(func, block) || drop_needless_cases(func, block) | branch_if_two_way(func, block)
        }
        Opcode::Invoke => call_if_nothing_to_handle(func, block),
        Opcode::Jump if is_dead_end(func, func.target(func.succs(block)[0])) => {
            func.at_end(block).unreachable();
            true
        }
        _ => false,
    }
}

/// Whether `block` holds nothing but `unreachable`.
pub(crate) fn is_dead_end(func: &Function, block: Block) -> bool {
    func.succs(block).is_empty() && func.insts(block).all(|inst| func[inst].opcode == Opcode::Unreachable)
}

/// Whether two edges enter the same block with the same arguments.
pub(crate) fn is_same_way(func: &Function, first: Edge, second: Edge) -> bool {
    func.target(first) == func.target(second) && func.edge_args(first) == func.edge_args(second)
}

/// The edge that the `branch` or `switch` at the end of `block` takes when its operand is `constant`.
pub(crate) fn taken_edge(func: &Function, block: Block, constant: &Constant) -> Option<Edge> {
    let (succs, value) = (func.succs(block), constant.unsigned()?);
    match func[func.terminator(block)].opcode {
        Opcode::Branch => Some(succs[usize::from(value == 0)]),
        Opcode::Switch => Some(succs[1..].iter().copied().find(|&edge| func.case(edge) == value).unwrap_or(succs[0])),
        _ => None,
    }
}

fn fold_if_decided(func: &mut Editor, block: Block) -> bool {
    let (operand, succs) = (func[func.terminator(block)].args[0], func.succs(block));
    let mut open = succs.iter().copied().filter(|&edge| !is_dead_end(func, func.target(edge)));
    let first = open.next().unwrap_or(succs[0]);
    let edge = if func.is_undefined(operand) || open.all(|edge| is_same_way(func, first, edge)) {
        Some(first)
    } else {
        func.as_constant(operand).and_then(|constant| taken_edge(func, block, constant))
    };
    let Some(edge) = edge else { return false };
    func.fold_branch(edge);
    remove_if_unused(func, operand);
    true
}

/// Leaves to the default the cases that do the same as it, or that cannot happen.
fn drop_needless_cases(func: &mut Editor, block: Block) -> bool {
    let default = func.succs(block)[0];
    let is_needless = |edge| is_same_way(func, edge, default) || is_dead_end(func, func.target(edge));
    let cases = || func.succs(block)[1..].iter().copied();
    if func[func.terminator(block)].flags.contains(Flags::COMPUTED) || !cases().any(is_needless) {
        return false;
    }
    let joined = func.succs(block).iter().filter(|&&edge| is_same_way(func, edge, default));
    let default = func.edge_target(default).with_weight(joined.map(|&edge| func.probability(edge)).sum());
    let kept: Vec<_> = cases().filter(|&edge| !is_needless(edge)).map(|edge| func.edge_target(edge)).collect();
    func.terminate(block, func[func.terminator(block)].clone(), [default].into_iter().chain(kept));
    true
}

fn branch_if_two_way(func: &mut Editor, block: Block) -> bool {
    let (case, otherwise) = match *func.succs(block) {
        [default, case] => (case, default),
        [default, first, second] if is_dead_end(func, func.target(default)) => (second, first),
        _ => return false,
    };
    let (yes, no) = (func.edge_target(case), func.edge_target(otherwise));
    let switch = func.terminator(block);
    let operand = func[switch].args[0];
    let constant = func.constant(Constant::Bits(func.ty(operand), yes.case));
    let mut builder = func.before(switch);
    let is_case = builder.icmp(IntCond::Eq, operand, constant);
    builder.branch(is_case, yes.with_case(0), no.with_case(0));
    true
}

fn call_if_nothing_to_handle(func: &mut Editor, block: Block) -> bool {
    let (invoke, normal, unwind) = (func.terminator(block), func.succs(block)[0], func.succs(block)[1]);
    let Some(call) = func[invoke].call() else { return false };
    let only_resumes = call.handlers.clauses.is_empty() && resumes_at_once(func, unwind);
    if !call.attrs.flags.contains(FnFlags::NOUNWIND) && !only_resumes {
        return false;
    }
    let detail = Detail::Call(Arc::new(CallInfo { handlers: Handlers::default(), ..call.clone() }));
    let data = InstData { opcode: Opcode::Call, detail, ..func[invoke].clone() };
    let onward = func.edge_target(normal);
    let mut builder = func.before(invoke);
    let result = builder.add(data);
    builder.jump(onward.with_outcome(result));
    true
}

/// Whether the exception that takes `unwind` is thrown on with nothing done.
fn resumes_at_once(func: &Function, unwind: Edge) -> bool {
    let first = func.insts(func.target(unwind)).find(|&inst| func[inst].opcode != Opcode::LifetimeEnd);
    first.is_some_and(|inst| {
        func[inst].opcode == Opcode::Resume && super::value_along(func, unwind, func[inst].args[0]) == Value::OUTCOME
    })
}
