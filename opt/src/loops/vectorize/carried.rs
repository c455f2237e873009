//! What passes from one iteration to the next besides counters.
//!
//! A reduction only has more folded into it, so each lane can keep a part of its own. A lag is a value of the
//! iteration before, so it is that value's vector moved on by a lane.

use rustc_hash::FxHashSet;
use samovar_ir::{Constant, Def, Editor, Flags, Opcode, Type, Value};

use super::body::{Body, Operand, Operation};
use crate::analysis::{LoopShape, View};
use crate::loops::indvars::users_after;
use crate::loops::visit::require;

const NOT_A_REDUCTION: &str = "a value that is no counter or reduction passes from one iteration to the next";

/// One scalar reduction, or the vector ones of one kind.
pub struct Reduction {
    /// The operation that combines two parts.
    pub opcode: Opcode,
    /// The parameters of the header.
    pub params: Vec<Value>,
    /// What an iteration passes on for each.
    pub nexts: Vec<Value>,
}

impl Reduction {
    /// The `lane` that leaves any other unchanged.
    pub fn identity(&self, lane: Type) -> Constant {
        let float = |number: f32| {
            Constant::Bits(
                lane,
                if lane == Type::F32 { number.to_bits().into() } else { f64::from(number).to_bits().into() },
            )
        };
        match self.opcode {
            Opcode::FAdd => float(-0.0),
            Opcode::FMul => float(1.0),
            Opcode::Mul => Constant::int(lane, 1),
            Opcode::And | Opcode::UMin => Constant::int(lane, -1),
            Opcode::SMin => Constant::int(lane, *View::Signed.range(lane.bits()).end()),
            Opcode::SMax => Constant::int(lane, *View::Signed.range(lane.bits()).start()),
            _ => Constant::zero(lane),
        }
    }
}

/// A parameter of the header, and what is passed on for it, which does not depend on it.
#[derive(Clone, Copy)]
pub struct Lag {
    pub param: Value,
    pub next: Value,
}

/// The parameters of the header that are not counters.
#[derive(Default)]
pub struct Carried {
    pub reductions: Vec<Reduction>,
    pub lags: Vec<Lag>,
}

/// Classifies the parameters of the header in `values`, and leaves there only what else is used after the loop.
pub fn classify(func: &Editor, lp: &LoopShape, body: &Body, values: &mut Vec<Value>) -> Result<Carried, &'static str> {
    let passed_on = |&value: &Value| match func.def(value) {
        Def::Param(block, index) if block == lp.header => Some((value, func.edge_args(lp.back_edges[0])[index])),
        _ => None,
    };
    let carried: Vec<(Value, Value)> = values.iter().filter_map(passed_on).collect();
    let feeds_itself = |&(param, next): &_| dependents(body, Operand::Value(param)).contains(&body.operand(next));
    let (folded, lagging): (Vec<_>, Vec<_>) = carried.iter().copied().partition(feeds_itself);
    values.retain(|&value| {
        folded.iter().all(|&(param, next)| value != param && value != next) && !users_after(func, lp, value).is_empty()
    });
    let stores = body.operations.values().filter(|operation| operation.opcode == Opcode::Store);
    let outputs: Vec<Operand> =
        stores.map(|store| store.args[1]).chain(values.iter().map(|&value| body.operand(value))).collect();

    let mut reductions: Vec<Reduction> = Vec::new();
    for (param, next) in folded {
        let dependent = dependents(body, Operand::Value(param));
        let other_nexts = carried.iter().filter(|pair| pair.0 != param).map(|pair| body.operand(pair.1));
        let is_watched = outputs.iter().copied().chain(other_nexts).any(|output| dependent.contains(&output));
        require(!is_watched && users_after(func, lp, param).is_empty(), NOT_A_REDUCTION)?;
        let (opcode, ty) = (folding_opcode(body, &dependent, body.operand(next))?, func.ty(param));
        let is_alike = |other: &&mut Reduction| other.opcode == opcode && func.ty(other.params[0]) == ty;
        match reductions.iter_mut().find(is_alike).filter(|_| ty.lanes().is_some()) {
            Some(alike) => {
                alike.params.push(param);
                alike.nexts.push(next);
            }
            None => reductions.push(Reduction { opcode, params: vec![param], nexts: vec![next] }),
        }
    }
    require(lagging.iter().all(|&(param, _)| func.ty(param).lanes().is_none()), NOT_A_REDUCTION)?;
    Ok(Carried { reductions, lags: lagging.into_iter().map(|(param, next)| Lag { param, next }).collect() })
}

/// `param`, and all that is computed from it.
fn dependents(body: &Body, param: Operand) -> FxHashSet<Operand> {
    let mut dependent = FxHashSet::from_iter([param]);
    for (&result, operation) in &body.operations {
        if operation.args.iter().any(|arg| dependent.contains(arg)) {
            dependent.insert(result);
        }
    }
    dependent
}

/// The one operation by which `next` comes from the parameter, on every path.
fn folding_opcode(body: &Body, dependent: &FxHashSet<Operand>, next: Operand) -> Result<Opcode, &'static str> {
    let (mut chain, mut folding) = (FxHashSet::from_iter([next]), None);
    for (result, operation) in body.operations.iter().rev() {
        if chain.contains(result) {
            let pattern: Vec<bool> = operation.args.iter().map(|arg| dependent.contains(arg)).collect();
            if let Some(opcode) = link_opcode(operation, &pattern)? {
                require(*folding.get_or_insert(opcode) == opcode, NOT_A_REDUCTION)?;
            }
            chain.extend(operation.args.iter().filter(|arg| dependent.contains(arg)));
        }
    }
    folding.ok_or(NOT_A_REDUCTION)
}

/// How one link of a chain folds, given which of its operands are earlier links. A select only chooses among them.
fn link_opcode(operation: &Operation, pattern: &[bool]) -> Result<Option<Opcode>, &'static str> {
    use Opcode::*;
    let opcode = match (operation.opcode, pattern) {
        (Select, [false, true, true]) => return Ok(None),
        (Sub, [true, false]) => Add,
        (FSub, [true, false]) | (Fma, [false, false, true]) => FAdd,
        (Add | Mul | And | Or | Xor | UMin | UMax | SMin | SMax | FAdd | FMul, [left, right]) if left != right => {
            operation.opcode
        }
        _ => return Err(NOT_A_REDUCTION),
    };
    let may_regroup = !matches!(opcode, FAdd | FMul) || operation.flags.contains(Flags::REASSOC);
    require(may_regroup, "a floating-point reduction must keep its order")?;
    Ok(Some(opcode))
}
