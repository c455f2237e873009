//! The rules for values: sound types and constants, and definitions that reach their uses.

use cranelift_entity::SecondaryMap;

use super::{Check, ensure};
use crate::analysis::{Dominators, Order};
use crate::{Constant, Def, Function, Inst, Opcode, Type, Value};

/// Checks that a register can hold `ty`.
pub fn check_value_type(ty: Type) -> Check {
    let is_scalar = |ty| matches!(ty, Type::Int(1..) | Type::Float(_) | Type::Ptr(_));
    ensure!(ty.is_aggregate() || is_scalar(ty.lane()) && ty.lanes() != Some(0), "no value can have type {ty}");
    Ok(())
}

pub fn check_constants(func: &Function) -> Check {
    let mut pending: Vec<&Constant> = func.constants.keys().collect();
    while let Some(constant) = pending.pop() {
        ensure!(is_well_formed(constant), "a constant does not match its type {}", constant.ty());
        if let Constant::Members(_, members) = constant {
            pending.extend(members.iter());
        }
    }
    Ok(())
}

fn is_well_formed(constant: &Constant) -> bool {
    match *constant {
        Constant::Bits(ty, bits) => {
            matches!(ty, Type::Int(1..=128) | Type::Float(_) | Type::Ptr(_))
                && bits.unbounded_shr(ty.bits() as u32) == 0
        }
        Constant::Wide(ty, ref value) => matches!(ty, Type::Int(129..)) && value.bits() <= ty.bits(),
        Constant::Zero(ty) => ty.is_aggregate(),
        Constant::Members(ty, ref members) => {
            let fits = |(member, index): (&Constant, u64)| ty.member(index).is_some_and(|(ty, _)| ty == member.ty());
            ty.member_count() == members.len() as u64 && members.iter().zip(0..).all(fits)
        }
        Constant::Address(..) | Constant::Undef(_) | Constant::Poison(_) | Constant::Metadata(..) => true,
    }
}

/// Where each value of a function is available.
pub struct Definitions<'a> {
    func: &'a Function,
    order: Order,
    dominators: Dominators,
    positions: SecondaryMap<Inst, u32>,
}

impl<'a> Definitions<'a> {
    pub fn new(func: &'a Function) -> Self {
        let order = Order::new(func);
        let dominators = Dominators::new(func, &order);
        Definitions { func, order, dominators, positions: func.all_insts().zip(0..).collect() }
    }

    /// Checks the operands of `inst` and, for a terminator, the arguments of its edges.
    pub fn check_uses(&self, inst: Inst) -> Check {
        let (func, data) = (self.func, &self.func[inst]);
        for (index, &value) in data.args.iter().enumerate() {
            self.check_use(value, inst).map_err(|message| format!("operand {index} {message}"))?;
        }
        let has_outcome = matches!(data.opcode, Opcode::Invoke | Opcode::CallBr);
        let edges = if data.opcode.is_terminator() { func.succs(func.block_of(inst)) } else { &[] };
        for (edge_index, &edge) in edges.iter().enumerate() {
            for (index, &value) in func.edge_args(edge).iter().enumerate() {
                if !(has_outcome && value == Value::OUTCOME) {
                    self.check_use(value, inst)
                        .map_err(|message| format!("edge {edge_index}: argument {index} {message}"))?;
                }
            }
        }
        Ok(())
    }

    fn check_use(&self, value: Value, user: Inst) -> Check {
        let func = self.func;
        ensure!(func.values.is_valid(value), "belongs to another function");
        let (home, is_earlier) = match func.def(value) {
            Def::Constant(_) | Def::Slot(_) => return Ok(()),
            Def::Outcome => return Err("is an outcome, which only the edges of invoke and callbr carry".into()),
            Def::Param(block, index) => {
                ensure!(func.has_block(block) && func.params(block).get(index) == Some(&value), "was removed");
                (block, true)
            }
            Def::Inst(inst) => {
                ensure!(func.has_inst(inst), "was removed");
                ensure!(func[inst].ty != Type::Void && !func[inst].opcode.is_terminator(), "is not a value");
                (func.block_of(inst), self.positions[inst] < self.positions[user])
            }
        };
        let block = func.block_of(user);
        let dominates = if home == block { is_earlier } else { self.dominators.dominates(home, block) };
        ensure!(dominates || !self.order.is_reachable(block), "is not defined on every path to here");
        Ok(())
    }
}
