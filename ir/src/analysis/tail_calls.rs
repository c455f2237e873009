//! Which calls are the last thing that their function does.
//!
//! Native code turns such a call into a jump, and a program may rely on that to run in bounded stack space.

use smallvec::{SmallVec, smallvec};

use crate::{Block, Callee, Constant, Edge, EntitySet, Function, Inst, InstData, Opcode, ParamFlags, Tail, Value};

/// The most jumps that are followed from a call towards a return.
const MAX_JUMPS: usize = 16;

/// The way from a call in tail position to its `return`. Nothing on it has an effect.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TailPosition {
    /// The edges of the jumps on the way, in order. Whatever counts them or their targets must do so before the call.
    pub edges: SmallVec<[Edge; 2]>,
    /// Whether the call's result, or its low bits, is returned. If not, the function returns nothing or `undef`.
    pub returns_result: bool,
}

impl TailPosition {
    /// The blocks that make a tail call, and those on the way from one to its `return`.
    pub fn blocks(func: &Function) -> EntitySet<Block> {
        let mut blocks = EntitySet::new();
        for (call, position) in func.all_insts().filter_map(|call| Some((call, TailPosition::of(func, call)?))) {
            blocks.insert(func.block_of(call));
            blocks.extend(position.edges.iter().map(|&edge| func.target(edge)));
        }
        blocks
    }

    /// The way on from `call`, if that may reuse the frame and is in tail position.
    ///
    /// Whether its arguments fit the frame is for a code generator to say.
    pub fn of(func: &Function, call: Inst) -> Option<TailPosition> {
        let data = &func[call];
        let info = data.call().filter(|info| data.opcode == Opcode::Call && info.callee == Callee::Value)?;
        // What follows most calls rules them out at once.
        let next = func[func.next_inst(call)?].opcode;
        let may_be_last = !matches!(next, Opcode::Load | Opcode::Store | Opcode::Branch);
        let is_allowed = || func.attrs.setting("disable-tail-calls") != Some("true");
        if !(info.tail == Tail::Must || info.tail == Tail::May && may_be_last && is_allowed()) {
            return None;
        }
        let mut results: SmallVec<[Value; 4]> = smallvec![func.result(call)];
        let is_returned = |&(index, _): &(usize, _)| info.signature.params[index].flags.contains(ParamFlags::RETURNED);
        results.extend(data.call_args().iter().copied().enumerate().filter(is_returned).map(|(_, arg)| arg));
        results.retain(|&mut value| func.ty(value) == data.ty);

        let (mut edges, mut inst) = (SmallVec::new(), func.next_inst(call)?);
        while func[inst].opcode != Opcode::Return {
            if func[inst].opcode == Opcode::Jump && edges.len() < MAX_JUMPS {
                let edge = func.succs(func.block_of(inst))[0];
                let passed = func.params(func.target(edge)).iter().zip(func.edge_args(edge));
                let copies: SmallVec<[Value; 4]> =
                    passed.filter(|(_, arg)| results.contains(arg)).map(|(&param, _)| param).collect();
                results.extend(copies);
                edges.push(edge);
                inst = func.insts(func.target(edge)).next()?;
                continue;
            }
            let is_hint = matches!(func[inst].opcode, Opcode::LifetimeEnd | Opcode::Assume | Opcode::DeclareScope);
            if !is_hint && !func.effects(inst).is_speculatable() {
                return None;
            }
            if keeps_register(func, &func[inst]) && results.contains(&func[inst].args[0]) {
                results.push(func.result(inst));
            }
            inst = func.next_inst(inst)?;
        }

        let is_undefined = |value| matches!(func.as_constant(value), Some(Constant::Undef(_) | Constant::Poison(_)));
        let Some(&value) = func[inst].args.first().filter(|&&value| !is_undefined(value)) else {
            return Some(TailPosition { edges, returns_result: false });
        };
        let extension = func.signature.result.flags & (ParamFlags::ZEROEXT | ParamFlags::SIGNEXT);
        let is_extended =
            extension.is_empty() || info.signature.result.flags.contains(extension) && func.ty(value) == data.ty;
        (is_extended && results.contains(&value)).then_some(TailPosition { edges, returns_result: true })
    }
}

/// Whether the result is the low bits of the operand, in the same register.
fn keeps_register(func: &Function, data: &InstData) -> bool {
    let from = || func.ty(data.args[0]);
    match data.opcode {
        Opcode::Bitcast | Opcode::Freeze => from() == data.ty,
        Opcode::Trunc | Opcode::PtrToInt | Opcode::IntToPtr => {
            data.ty.lanes().is_none() && (data.ty.bits()..=64).contains(&from().bits())
        }
        _ => false,
    }
}
