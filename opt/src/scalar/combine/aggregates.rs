//! Members of aggregates, and operations that are better done before control flow joins.

use samovar_ir::Opcode::*;
use samovar_ir::{Block, Def, Detail, Flags, InstData, IntCond, Opcode, Shape, Type, User, Value};

use super::Site;
use crate::analysis::Patterns;
use crate::scalar::simplify;

/// An aggregate with more members than this is not taken apart or put together.
const MOST_MEMBERS: u64 = 8;

pub(super) fn extract(at: &mut Site, data: &InstData) -> Option<Value> {
    let (aggregate, &Detail::Member(member)) = (data.args[0], &data.detail) else { return None };
    let Some(source) = at.producer(aggregate).cloned() else { return extract_from_param(at, data, member) };
    match source.opcode {
        Insert => at.change(|data| data.args[0] = source.args[0]),
        _ => checked_arithmetic(at, &source, aggregate, member),
    }
}

/// The plain operation behind one that also tells whether it overflowed, and whether that is about signed numbers.
pub(crate) fn unchecked_form(opcode: Opcode) -> Option<(Opcode, bool)> {
    Some(match opcode {
        UAddOverflow => (Add, false),
        SAddOverflow => (Add, true),
        USubOverflow => (Sub, false),
        SSubOverflow => (Sub, true),
        UMulOverflow => (Mul, false),
        SMulOverflow => (Mul, true),
        _ => return None,
    })
}

fn checked_arithmetic(at: &mut Site, source: &InstData, pair: Value, member: u32) -> Option<Value> {
    let (opcode, is_signed) = unchecked_form(source.opcode)?;
    let (left, right) = (source.args[0], source.args[1]);
    let never_wraps = at.bits(left)?.range().never_wraps(opcode, at.bits(right)?.range(), is_signed);
    match member {
        0 if never_wraps => Some(at.flagged(opcode, &source.args, Flags::no_wrap(is_signed))),
        _ if never_wraps => Some(at.int(Type::BOOL, 0)),
        _ if !at.is_single_use(pair) => None,
        0 => Some(at.op(opcode, &source.args)),
        _ => (source.opcode == USubOverflow).then(|| at.icmp(IntCond::Ult, left, right)),
    }
}

/// An aggregate put together from all the members of another is that other.
pub(super) fn reassemble(at: &mut Site, data: &InstData) -> Option<Value> {
    let original = at.unary(data.args[1], Extract).filter(|&original| at.ty(original) == data.ty)?;
    let mut insert = Some(data).filter(|_| data.ty.member_count() <= MOST_MEMBERS);
    for member in (0..data.ty.member_count() as u32).rev().map(Detail::Member) {
        let step = insert.filter(|insert| insert.detail == member)?;
        at.made_by(step.args[1], Extract).filter(|extract| extract.args[0] == original && extract.detail == member)?;
        insert = at.made_by(step.args[0], Insert);
    }
    Some(original)
}

/// Gives the member a block parameter of its own.
fn extract_from_param(at: &mut Site, data: &InstData, member: u32) -> Option<Value> {
    let aggregate = data.args[0];
    if let Some(&param) = at.findings.members.get(&(aggregate, member)) {
        return Some(param);
    }
    let (block, args) = arguments(at, aggregate).filter(|_| at.ty(aggregate).member_count() <= MOST_MEMBERS)?;
    let param = compute_on_edges(at, data, block, &args);
    at.findings.members.insert((aggregate, member), param);
    Some(param)
}

/// A conversion or test of a parameter moves onto the edges if it folds away on each of them.
pub(super) fn fold_into_edges(at: &mut Site, data: &InstData) -> Option<Value> {
    let is_test = data.opcode == ICmp && at.as_constant(data.args[1]).is_some();
    let is_resize = data.opcode.shape() == Shape::Cast && data.ty.is_int() && at.ty(data.args[0]).is_int();
    let param = *data.args.first().filter(|&&param| (is_test || is_resize) && at.is_single_use(param))?;
    let (block, args) = arguments(at, param)?;
    let folds = |&arg: &Value| {
        let from = at.unary(arg, ZExt).or(at.unary(arg, SExt));
        at.signed(arg).is_some() || at.is_undefined(arg) || from.is_some_and(|from| at.ty(from) == data.ty)
    };
    args.iter().all(folds).then(|| compute_on_edges(at, data, block, &args))
}

/// The block whose parameter `param` is, and what each edge gives it, if all that is known before the edges are taken.
fn arguments(at: &Site, param: Value) -> Option<(Block, Vec<Value>)> {
    let Def::Param(block, index) = at.def(param) else { return None };
    let args: Vec<Value> = at.incoming(block, index).collect();
    (block != at.entry() && !args.contains(&Value::OUTCOME)).then_some((block, args))
}

/// Gives `block` a parameter for the result of `data`, with the first operand taken from `args` for each edge.
fn compute_on_edges(at: &mut Site, data: &InstData, block: Block, args: &[Value]) -> Value {
    let (param, position) = (at.add_param(block, data.ty), at.params(block).len() - 1);
    for (index, &arg) in args.iter().enumerate() {
        let edge = at.preds(block)[index];
        let (source, mut copy) = (at.source(edge), data.clone());
        copy.args[0] = arg;
        let result = at.at_end(source).add(copy);
        at.push_edge_arg(edge, result);
        let inst = at.as_inst(result).expect("it was just built");
        match simplify(at, inst) {
            Some(simpler) => {
                at.set_operand(User::Edge(edge), position, simpler);
                at.remove(inst);
            }
            None => at.findings.pending.push(inst),
        }
    }
    param
}
