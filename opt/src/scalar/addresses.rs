//! Folding addresses: keeps pointers that are a constant away from another out of registers.
//!
//! An access can add a constant for nothing, but the code generator does so only within a block. Hoisting and value
//! numbering leave such sums far from their uses, where each takes a register or a place on the stack.

use samovar_ir::{Block, Detail, Editor, Flags, Function, Inst, Opcode, Type, Value};

use super::remove_if_unused;
use crate::analysis::Patterns;
use crate::{Changed, Context};

/// How many constant steps are followed back from a pointer.
const STEPS: usize = 4;
/// The most pointer parameters of one block that are compared with each other.
const MOST_PARAMS: usize = 12;

pub(crate) fn fold_addresses(func: &mut Editor, cx: &mut Context) -> Changed {
    let order = func.order();
    let params: usize = order.blocks()[1..].iter().map(|&block| derive_params(func, block)).sum();
    let accesses: Vec<Inst> =
        func.all_insts().filter(|&it| matches!(func[it].opcode, Opcode::Load | Opcode::Store)).collect();
    let moved = accesses.into_iter().filter(|&access| add_at_access(func, access)).count();
    if params + moved > 0 {
        cx.applied(func, func.entry(), format_args!("folded {moved} addresses, and derived {params} parameters"));
    }
    (params + moved > 0).into()
}

/// The instruction that makes `pointer` by a constant step, and the step in bytes.
fn step(func: &Function, pointer: Value) -> Option<(Inst, i32)> {
    let inst = func.as_inst(pointer).filter(|&inst| func[inst].ty == Type::PTR)?;
    let Detail::Scale(scale) = func[inst].detail else { return None };
    Some((inst, func.signed(func[inst].args[1])?.checked_mul(scale.into())?.try_into().ok()?))
}

fn steps(func: &Function, pointer: Value) -> impl Iterator<Item = (Inst, i32)> {
    std::iter::successors(step(func, pointer), |&(inst, _)| step(func, func[inst].args[0])).take(STEPS)
}

/// `pointer` as a base and a distance from it.
fn split(func: &Function, pointer: Value) -> (Value, i64) {
    steps(func, pointer).fold((pointer, 0), |(_, sum), (inst, bytes)| (func[inst].args[0], sum + i64::from(bytes)))
}

fn add_at_access(func: &mut Editor, access: Inst) -> bool {
    let address = func[access].args[0];
    let is_foreign = |(inst, _)| func.block_of(inst) != func.block_of(access);
    if !steps(func, address).any(is_foreign) {
        return false;
    }
    let (base, bytes) = split(func, address);
    let near = func.before(access).offset_by(base, bytes);
    func.update(access, |data| data.args[0] = near);
    remove_if_unused(func, address);
    true
}

/// Replaces the parameters of `block` that are a constant away from another pointer, and gives their number.
fn derive_params(func: &mut Editor, block: Block) -> usize {
    let params = func.params(block).to_vec();
    let pointers = (0..params.len()).filter(|&index| func.ty(params[index]) == Type::PTR).take(MOST_PARAMS);
    let (mut kept, mut derived) = (Vec::new(), Vec::new());
    for index in pointers.collect::<Vec<_>>() {
        let beside = || kept.iter().find_map(|&other| Some((other, distance(func, block, other, index)?)));
        let (base, bytes) = match (common_source(func, block, index), beside()) {
            (Some(source), _) => source,
            (None, Some((other, bytes))) => {
                drop_promises(func, block, other);
                (params[other], bytes)
            }
            (None, None) => {
                kept.push(index);
                continue;
            }
        };
        derived.push((params[index], base, bytes));
    }
    for &(param, base, bytes) in &derived {
        let sum = func.at_start(block).offset_by(base, bytes);
        func.replace_uses(param, sum);
    }
    if !derived.is_empty() {
        func.retain_params(block, |param| derived.iter().all(|&(gone, ..)| gone != param));
    }
    derived.len()
}

/// The base from before `block`, and the distance, that every edge which changes the parameter gives it.
fn common_source(func: &Editor, block: Block, index: usize) -> Option<(Value, i64)> {
    let param = func.params(block)[index];
    let mut sources = func.incoming(block, index).filter(|&arg| arg != param).map(|arg| split(func, arg));
    let (base, bytes) = sources.next()?;
    let is_earlier = func.def_block(base).is_none_or(|home| home != block && func.dominators().dominates(home, block));
    (base != Value::OUTCOME && is_earlier && sources.all(|other| other == (base, bytes))).then_some((base, bytes))
}

/// How far the parameter `to` is from the parameter `from`, if every edge agrees and that is not zero.
fn distance(func: &Function, block: Block, from: usize, to: usize) -> Option<i64> {
    let params = (func.params(block)[from], func.params(block)[to]);
    let changed = func.incoming(block, from).zip(func.incoming(block, to)).filter(|&pair| pair != params);
    let mut distances = changed.map(|(from, to)| {
        let [(base, start), (other, end)] = [from, to].map(|pointer| split(func, pointer));
        (base == other && !func.is_undefined(base)).then_some(end - start)
    });
    let first = distances.next()??;
    (first != 0 && distances.all(|other| other == Some(first))).then_some(first)
}

/// A pointer that others are now derived from must not be poison where they were not.
fn drop_promises(func: &mut Editor, block: Block, index: usize) {
    let insts: Vec<Inst> = func.incoming(block, index).flat_map(|arg| steps(func, arg)).map(|(inst, _)| inst).collect();
    insts.into_iter().for_each(|inst| func.update(inst, |data| data.flags -= Flags::POISON));
}
