//! Instruction combining: rewrites each instruction, with those that feed it, into a cheaper or a canonical form.
//!
//! Definitions are visited before their uses, and what a rule builds is visited at once, so one sweep is enough.
//! In the canonical form constants stand on the right, a constant is added and never subtracted, a multiplication by
//! a power of two is a shift, a comparison with a constant is strict, and a constant `offset` counts bytes.

mod addresses;
mod aggregates;
mod arithmetic;
mod bitwise;
mod branches;
mod casts;
mod compares;
mod library;
mod memory;
mod selects;
mod site;

use samovar_ir::{Detail, Editor, Inst, InstData, Opcode, Shape, Value};

pub(super) use self::aggregates::unchecked_form;
pub(super) use self::arithmetic::unsigned_form;
pub(super) use self::selects::winning_cond;
use self::site::{Findings, Site};
use super::{remove_if_unused, simplify};
use crate::{Changed, Context};

/// How many instructions may be visited on account of one, which bounds the pass whatever its rules do.
const VISITS: usize = 64;

pub(crate) fn combine(func: &mut Editor, cx: &mut Context) -> Changed {
    let mut findings = Findings::new(cx.program, cx.facts);
    let mut rewrites = 0;
    let mut insts = Vec::new();
    for &block in func.order().blocks() {
        findings.bits.learn_params(func, block);
        insts.extend(func.insts(block));
        for inst in insts.drain(..) {
            findings.pending.push(inst);
            rewrites += settle(func, &mut findings);
        }
    }
    if rewrites > 0 {
        cx.applied(func, func.entry(), format_args!("made {rewrites} rewrites"));
    }
    (rewrites > 0).into()
}

/// Visits the pending instructions and those that this brings up. Gives the number of rewrites.
fn settle(func: &mut Editor, findings: &mut Findings) -> usize {
    let mut rewrites = 0;
    for _ in 0..VISITS {
        let Some(inst) = findings.pending.pop() else { break };
        rewrites += usize::from(func.has_inst(inst) && visit(func, findings, inst));
    }
    findings.pending.clear();
    rewrites
}

fn visit(func: &mut Editor, findings: &mut Findings, inst: Inst) -> bool {
    let result = func.result(inst);
    if remove_if_unused(func, result) {
        return true;
    }
    let (block, previous, next) = (func.block_of(inst), func.prev_inst(inst), func.next_inst(inst));
    let data = func[inst].clone();
    let replacement = simplify(func, inst)
        .or_else(|| by_known_bits(func, findings, inst))
        .or_else(|| rewrite(&mut Site::new(func, inst, findings), &data));
    let Some(replacement) = replacement else { return false };
    if replacement != result {
        func.replace(inst, replacement);
    }
    let last = next.map_or(func.try_terminator(block), |next| func.prev_inst(next));
    let built = std::iter::successors(last, |&inst| func.prev_inst(inst));
    findings.pending.extend(built.take_while(|&inst| Some(inst) != previous));
    for &operand in &data.args {
        remove_if_unused(func, operand);
    }
    true
}

fn by_known_bits(func: &mut Editor, findings: &mut Findings, inst: Inst) -> Option<Value> {
    let value = findings.bits.learn(func, inst)?.as_constant()?;
    func.effects(inst).is_removable().then(|| func.int(func[inst].ty, value.into()))
}

/// Applies the first rule that fits, and gives the value that replaces the instruction: its own if it was changed in
/// place. A rule that gives `None` has changed nothing.
fn rewrite(at: &mut Site, data: &InstData) -> Option<Value> {
    use Opcode::*;
    let by_opcode = put_constant_last(at, data).or_else(|| match data.opcode {
        Add | Sub | Mul | UDiv | SDiv | URem | SRem | UMin | UMax | SMin | SMax => arithmetic::combine(at, data),
        And | Or | Xor | Shl | LShr | AShr => bitwise::combine(at, data),
        ICmp => compares::combine(at),
        Select => selects::combine(at, data),
        Offset => addresses::combine(at, data),
        Extract => aggregates::extract(at, data),
        Insert => aggregates::reassemble(at, data),
        Load | Store | MemCopy | MemMove | MemSet => memory::combine(at, data),
        Call => library::combine(at, data),
        Branch | Switch | Assume => branches::combine(at, data),
        opcode if opcode.shape() == Shape::Cast => casts::combine(at, data),
        _ => None,
    });
    by_opcode.or_else(|| selects::fold_into_arms(at, data)).or_else(|| aggregates::fold_into_edges(at, data))
}

fn put_constant_last(at: &mut Site, data: &InstData) -> Option<Value> {
    let &[left, right] = &data.args[..] else { return None };
    let can_turn = data.opcode.is_commutative() && !data.ty.lane().is_float() || data.opcode == Opcode::ICmp;
    (can_turn && at.as_constant(left).is_some() && at.as_constant(right).is_none()).then_some(())?;
    at.change(|data| {
        data.args.swap(0, 1);
        if let Detail::IntCond(cond) = &mut data.detail {
            *cond = cond.swapped();
        }
    })
}
