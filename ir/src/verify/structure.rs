//! The rules for a function's interface, its blocks and the edges between them.

use rustc_hash::FxHashSet;

use super::values::check_value_type;
use super::{Check, ensure};
use crate::{Block, Constant, Edge, Function, Inst, Opcode, Tail, Type, Value};

pub fn check_interface(func: &Function) -> Check {
    let signature = func.signature;
    let entry_types = func.params(func.entry()).iter().map(|&param| func.ty(param));
    ensure!(
        entry_types.eq(signature.params.iter().map(|param| param.ty)),
        "the entry's parameters differ from the signature's"
    );
    ensure!(
        signature.variadic.is_none_or(|fixed| fixed as usize == signature.params.len()),
        "a definition's parameters must all be fixed"
    );
    if signature.result.ty == Type::Void { Ok(()) } else { check_value_type(signature.result.ty) }
}

pub fn check_block(func: &Function, block: Block) -> Check {
    let count = func.count(block).value;
    ensure!(count.is_finite() && count >= 0.0, "the count {count} is not a finite number of at least zero");
    ensure!(block != func.entry() || func.preds(block).is_empty(), "an edge enters the entry");
    func.params(block).iter().try_for_each(|&param| check_value_type(func.ty(param)))?;
    ensure!(func.try_terminator(block).is_some(), "the block does not end with a terminator");
    ensure!(
        func.insts_rev(block).skip(1).all(|inst| !func[inst].opcode.is_terminator()),
        "a terminator stands before the end of the block"
    );
    ensure!(
        func.succs(block).iter().all(|&edge| func.has_block(func.target(edge))),
        "an edge leads to a removed block"
    );
    Ok(())
}

/// The rules for an instruction that leaves its block or its frame.
pub fn check_control(func: &Function, inst: Inst) -> Check {
    let opcode = func[inst].opcode;
    if func[inst].call().is_some_and(|call| call.tail == Tail::Must) {
        ensure!(is_returned_at_once(func, inst), "a musttail call must be followed by a return of its result");
    }
    if matches!(opcode, Opcode::Invoke | Opcode::Resume) {
        ensure!(func.personality.is_some(), "the function needs a personality");
    }
    if !opcode.is_terminator() {
        return Ok(());
    }
    let edges = func.succs(func.block_of(inst));
    check_edge_count(opcode, edges.len())?;
    for (index, &edge) in edges.iter().enumerate() {
        check_edge(func, edge).map_err(|message| format!("edge {index}: {message}"))?;
    }
    if opcode == Opcode::Switch { check_cases(func, func.ty(func[inst].args[0]), &edges[1..]) } else { Ok(()) }
}

fn is_returned_at_once(func: &Function, call: Inst) -> bool {
    let is_result = |&value: &Value| {
        value == func.result(call)
            || func.values.is_valid(value)
                && matches!(func.as_constant(value), Some(Constant::Undef(_) | Constant::Poison(_)))
    };
    let next = func.next_inst(call).map(|next| &func[next]);
    next.is_some_and(|next| next.opcode == Opcode::Return && next.args.iter().all(is_result))
}

fn check_edge_count(opcode: Opcode, found: usize) -> Check {
    let (is_right, wanted) = match opcode {
        Opcode::Jump => (found == 1, "one edge"),
        Opcode::Branch | Opcode::Invoke => (found == 2, "two edges"),
        Opcode::Switch | Opcode::CallBr => (found >= 1, "at least one edge"),
        _ => (found == 0, "no edges"),
    };
    ensure!(is_right, "expected {wanted}, found {found}");
    Ok(())
}

fn check_edge(func: &Function, edge: Edge) -> Check {
    let probability = func.probability(edge);
    ensure!((0.0..=1.0 + 1e-9).contains(&probability), "the probability {probability} is not between 0 and 1");
    let (args, params) = (func.edge_args(edge), func.params(func.target(edge)));
    ensure!(args.len() == params.len(), "expected {} arguments, found {}", params.len(), args.len());
    for (index, (&arg, &param)) in args.iter().zip(params).enumerate() {
        let found = if arg == Value::OUTCOME { func.outcome_type(edge) } else { func.ty(arg) };
        ensure!(found == func.ty(param), "argument {index} has type {found}, expected {}", func.ty(param));
    }
    Ok(())
}

fn check_cases(func: &Function, ty: Type, edges: &[Edge]) -> Check {
    let mut seen = FxHashSet::default();
    for case in edges.iter().map(|&edge| func.case(edge)) {
        ensure!(case.unbounded_shr(ty.bits() as u32) == 0, "the case {case} does not fit {ty}");
        ensure!(seen.insert(case), "the case {case} appears twice");
    }
    Ok(())
}
