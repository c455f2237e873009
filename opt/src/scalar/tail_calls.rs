//! Calls whose result is returned at once: recursive ones become a loop, and others may reuse the frame.

use rustc_hash::FxHashSet;
use samovar_ir::{
    Block, Callee, Editor, Flags, FnFlags, Function, Inst, InstData, Opcode, Pointee, Signature, Tail, Target, Type,
    User, Value,
};

use super::cfg::value_along;
use crate::analysis::{captures, follow_pointer};
use crate::entry::continuation_signature;
use crate::{Changed, Context};

/// The share of its calls that a function is taken to keep, however many seem to be its own.
const LEAST_ENTRIES: f64 = 1e-6;

/// A call at the end of a path through the function.
struct TailCall {
    call: Inst,
    /// An associative and commutative operation that joins the call's result with another value to give the function's.
    pending: Option<Inst>,
}

/// Lets the code generator turn calls in tail position into jumps. No pass that adds slots may come after it.
pub(crate) fn mark_tail_calls(func: &mut Editor, cx: &mut Context) -> Changed {
    let is_unmarked =
        |tail: &TailCall| tail.pending.is_none() && func[tail.call].call().is_some_and(|call| call.tail == Tail::No);
    let calls = frameless_tail_calls(func, is_unmarked);
    for tail in &calls {
        func.update_call(tail.call, |call| call.tail = Tail::May);
        cx.applied(func, func.block_of(tail.call), format_args!("the call may reuse the frame"));
    }
    (!calls.is_empty()).into()
}

pub(crate) fn eliminate_tail_recursion(func: &mut Editor, cx: &mut Context) -> Changed {
    let mut calls = frameless_tail_calls(func, |tail| is_recursive(func, tail.call, cx));
    if calls.is_empty() || !is_whole_body(func, cx) {
        return Changed::No;
    }
    if calls.iter().any(|tail| tail.pending.is_some()) && func.all_insts().any(|inst| must_reuse_frame(&func[inst])) {
        cx.declined(func, func.entry(), format_args!("nothing can be added to the result of a mandatory tail call"));
        return Changed::No;
    }
    let joining = calls.iter().find_map(|tail| Some(func[tail.pending?].opcode));
    calls.retain(|tail| tail.pending.is_none_or(|inst| Some(func[inst].opcode) == joining));
    let repeats: f64 = calls.iter().map(|tail| func.count(func.block_of(tail.call)).value).sum();
    func.declare_open_scopes();
    let (header, total) = open_loop(func, joining);
    calls.iter().for_each(|tail| jump_back(func, tail, header, total));
    if let Some((opcode, total)) = joining.zip(total) {
        join_into_returns(func, opcode, total);
    }
    let entries = func.count(func.entry());
    func.set_entry_count(entries.adjusted((entries.value - repeats).max(entries.value * LEAST_ENTRIES)));
    cx.applied(func, header, format_args!("turned {} recursive calls into a loop", calls.len()));
    Changed::Yes
}

fn must_reuse_frame(data: &InstData) -> bool {
    data.call().is_some_and(|call| call.tail == Tail::Must)
}

fn is_recursive(func: &Function, inst: Inst, cx: &Context) -> bool {
    let abi = |signature: &Signature| {
        let params: Vec<_> = signature.params.iter().map(|param| param.abi()).collect();
        (params, signature.result.abi(), signature.variadic, signature.convention)
    };
    func.direct_callee(inst) == Some(cx.symbol)
        && func.signature.variadic.is_none()
        && func.signature.params.iter().all(|param| !matches!(param.pointee, Some(Pointee::ByVal(_))))
        && func[inst].call().is_some_and(|call| abi(&call.signature) == abi(&func.signature))
}

/// Whether a call of the function's symbol is sure to start this very code, which is then no continuation.
fn is_whole_body(func: &Function, cx: &Context) -> bool {
    func.signature != continuation_signature(func) && cx.program.body(cx.symbol).is_some()
}

/// The wanted calls in tail position that can reach nothing in the function's frame.
fn frameless_tail_calls(func: &Editor, is_wanted: impl Fn(&TailCall) -> bool) -> Vec<TailCall> {
    let mut calls: Vec<TailCall> = func.blocks().filter_map(|block| tail_call(func, block)).filter(is_wanted).collect();
    if !calls.is_empty() {
        let users = frame_users(func);
        calls.retain(|tail| users.as_ref().is_some_and(|users| !users.contains(&tail.call)));
    }
    calls
}

/// The instructions that are given a pointer into the frame, unless others may come by one too.
fn frame_users(func: &Editor) -> Option<FxHashSet<Inst>> {
    func.all_insts().all(|inst| !exposes_frame(&func[inst])).then_some(())?;
    let params = func.params(func.entry()).iter().zip(&func.signature.params);
    let copied = params.filter(|(_, param)| matches!(param.pointee, Some(Pointee::ByVal(_)))).map(|(&value, _)| value);
    let mut users = FxHashSet::default();
    let mut roots = func.slots().map(|slot| func.slot_address(slot)).chain(copied);
    let stays_inside = roots.all(|root| {
        follow_pointer(func, root, |user, pointer| match user {
            User::Inst(inst) => {
                users.insert(inst);
                !captures(&func[inst], pointer)
            }
            User::Edge(_) => true,
        })
    });
    stays_inside.then_some(users)
}

fn exposes_frame(data: &InstData) -> bool {
    matches!(data.opcode, Opcode::Alloca | Opcode::VaStart)
        || data.call().is_some_and(|call| {
            let reads_frame = matches!(call.callee, Callee::Intrinsic(name) if name.contains("address"));
            reads_frame || call.attrs.flags.contains(FnFlags::RETURNS_TWICE)
        })
}

/// The instructions of `block` from last to first, but for its terminator and the ends of slots' lives.
fn body_backwards(func: &Function, block: Block) -> impl Iterator<Item = Inst> {
    func.insts_rev(block).skip(1).filter(|&inst| func[inst].opcode != Opcode::LifetimeEnd)
}

/// What the function returns, if anything, when it does so straight after `block`.
fn returned_after(func: &Function, block: Block) -> Option<Option<Value>> {
    let returned = |block| {
        Some(&func[func.terminator(block)])
            .filter(|data| data.opcode == Opcode::Return)
            .map(|data| data.args.first().copied())
    };
    match *func.succs(block) {
        [edge] if func[func.terminator(block)].opcode == Opcode::Jump => {
            let value =
                returned(func.target(edge)).filter(|_| body_backwards(func, func.target(edge)).next().is_none())?;
            Some(value.map(|value| value_along(func, edge, value)))
        }
        _ => returned(block),
    }
}

fn tail_call(func: &Function, block: Block) -> Option<TailCall> {
    let returned = returned_after(func, block)?;
    let mut body = body_backwards(func, block);
    let last = body.next().filter(|&last| returned.is_none_or(|value| value == func.result(last)))?;
    let is_call =
        |&inst: &Inst| func[inst].callee().is_some() && func[inst].call().is_some_and(|call| call.tail != Tail::Never);
    if is_call(&last) {
        return Some(TailCall { call: last, pending: None });
    }
    let call = body.next().filter(is_call)?;
    let (data, result) = (&func[last], func.result(call));
    identity(data.opcode).filter(|_| returned.is_some() && data.ty.is_int() && data.ty != Type::BOOL)?;
    let other = data.args[1 - data.args.iter().position(|&arg| arg == result)?];
    (other != result).then_some(TailCall { call, pending: Some(last) })
}

/// The value that an associative and commutative operation leaves any other unchanged with.
fn identity(opcode: Opcode) -> Option<i128> {
    match opcode {
        Opcode::Add | Opcode::Or | Opcode::Xor => Some(0),
        Opcode::Mul => Some(1),
        Opcode::And => Some(-1),
        _ => None,
    }
}

/// Moves the body into a block that takes the function's parameters and, for `joining`, the running total.
fn open_loop(func: &mut Editor, joining: Option<Opcode>) -> (Block, Option<Value>) {
    let entry = func.entry();
    let first = func.insts(entry).next().expect("the entry has a terminator");
    let header = func.split_block(first);
    let edge = func.succs(entry)[0];
    for original in func.params(entry).to_vec() {
        let param = func.add_param(header, func.ty(original));
        func.replace_uses(original, param);
        func.push_edge_arg(edge, original);
    }
    let total = joining.and_then(identity).map(|identity| {
        let ty = func.signature.result.ty;
        let start = func.int(ty, identity);
        func.push_edge_arg(edge, start);
        func.add_param(header, ty)
    });
    (header, total)
}

fn jump_back(func: &mut Editor, tail: &TailCall, header: Block, mut total: Option<Value>) {
    let block = func.block_of(tail.call);
    if let Some(inst) = tail.pending {
        let result = func.result(tail.call);
        func.replace_operand(User::Inst(inst), result, total.expect("the loop keeps a total"));
        func.update(inst, |data| data.flags = Flags::empty());
        total = Some(func.result(inst));
    }
    let args: Vec<Value> = func[tail.call].call_args().iter().copied().chain(total).collect();
    func.at_end(block).jump(Target::new(header, &args));
    func.remove(tail.call);
}

fn join_into_returns(func: &mut Editor, opcode: Opcode, total: Value) {
    let returns: Vec<Inst> =
        func.blocks().map(|block| func.terminator(block)).filter(|&inst| func[inst].opcode == Opcode::Return).collect();
    for inst in returns {
        let value = func[inst].args[0];
        let joined = func.before(inst).op(opcode, &[total, value]);
        func.set_operand(User::Inst(inst), 0, joined);
    }
}
