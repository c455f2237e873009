//! A loop's body as straight-line code: the parameters where its branches meet are read as selects.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};
use samovar_ir::{Block, Constant, Detail, Edge, Effects, Flags, Function, Inst, IntCond, Opcode, Type, Value};
use smallvec::SmallVec;

use crate::analysis::LoopShape;
use crate::loops::visit::require;

/// A value of the function, or a select that stands for a branch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    /// A value, other than a parameter where branches meet.
    Value(Value),
    /// What such a parameter comes to, given that control reaches the block.
    Choice(Value, Block),
}

/// How an operand is computed.
pub struct Operation {
    pub opcode: Opcode,
    pub detail: Detail,
    pub flags: Flags,
    pub ty: Type,
    pub args: SmallVec<[Operand; 3]>,
    /// A number that the result, read without a sign, never exceeds.
    ceiling: u64,
}

/// The operations of one iteration, each after those that it uses.
#[derive(Default)]
pub struct Body {
    pub operations: IndexMap<Operand, Operation, FxBuildHasher>,
    joins: FxHashMap<Value, Operand>,
}

impl Body {
    /// Reads `lp`, if all that it does, but for loads and stores, may run where it did not before.
    pub fn of(func: &Function, lp: &LoopShape) -> Result<Body, &'static str> {
        require(lp.is_acyclic(func), "the loop holds another cycle")?;
        let mut body = Body::default();
        for (position, &block) in lp.blocks().iter().enumerate() {
            for index in 0..if block == lp.header { 0 } else { func.params(block).len() } {
                body.add_join(func, &lp.blocks()[..position], block, index);
            }
            for inst in func.insts(block) {
                check(func, inst)?;
                let data = &func[inst];
                let args = data.args.iter().map(|&arg| body.operand(arg)).collect();
                let (opcode, detail) = (data.opcode, data.detail.clone());
                let operation = Operation { opcode, detail, flags: data.flags, ty: data.ty, args, ceiling: 0 };
                body.add(func, Operand::Value(func.result(inst)), operation);
            }
        }
        Ok(body)
    }

    /// What stands for `value`.
    pub fn operand(&self, value: Value) -> Operand {
        self.joins.get(&value).copied().unwrap_or(Operand::Value(value))
    }

    /// Works out a parameter of `join` from each of the `earlier` blocks in turn, back to the header.
    fn add_join(&mut self, func: &Function, earlier: &[Block], join: Block, index: usize) {
        let param = func.params(join)[index];
        let mut from_block: FxHashMap<Block, Operand> = FxHashMap::default();
        for &block in earlier.iter().rev() {
            let along = |&edge: &Edge| match func.target(edge) {
                target if target == join => Some(self.operand(func.edge_args(edge)[index])),
                target => from_block.get(&target).copied(),
            };
            let reached: SmallVec<[Operand; 2]> = func.succs(block).iter().filter_map(along).collect();
            match reached[..] {
                [if_true, if_false] if if_true != if_false => {
                    let args = [self.operand(func[func.terminator(block)].args[0]), if_true, if_false].into();
                    let (opcode, detail, flags) = (Opcode::Select, Detail::None, Flags::empty());
                    let select = Operation { opcode, detail, flags, ty: func.ty(param), args, ceiling: 0 };
                    self.add(func, Operand::Choice(param, block), select);
                    from_block.insert(block, Operand::Choice(param, block))
                }
                [only, ..] => from_block.insert(block, only),
                [] => None,
            };
        }
        self.joins.insert(param, from_block[&earlier[0]]);
    }

    fn add(&mut self, func: &Function, result: Operand, mut operation: Operation) {
        if let Some(opcode) = self.as_extreme(&operation) {
            operation.opcode = opcode;
            operation.args.remove(0);
        }
        operation.ceiling = self.derive_ceiling(func, &operation).unwrap_or(u64::MAX).min(greatest(operation.ty));
        self.operations.insert(result, operation);
    }

    /// The minimum or maximum that a select of one of two compared integers is.
    fn as_extreme(&self, select: &Operation) -> Option<Opcode> {
        let (Opcode::Select, &[condition, first, second]) = (select.opcode, &select.args[..]) else { return None };
        let test = self.operations.get(&condition).filter(|_| select.ty.lane().is_int())?;
        let cond = match test.detail {
            Detail::IntCond(cond) if test.args[..] == [first, second] => cond,
            Detail::IntCond(cond) if test.args[..] == [second, first] => cond.swapped(),
            _ => return None,
        };
        match cond {
            IntCond::Eq | IntCond::Ne => None,
            IntCond::Ult | IntCond::Ule => Some(Opcode::UMin),
            IntCond::Ugt | IntCond::Uge => Some(Opcode::UMax),
            IntCond::Slt | IntCond::Sle => Some(Opcode::SMin),
            IntCond::Sgt | IntCond::Sge => Some(Opcode::SMax),
        }
    }

    /// The type of `operand`.
    pub fn ty(&self, func: &Function, operand: Operand) -> Type {
        let (Operand::Value(value) | Operand::Choice(value, _)) = operand;
        func.ty(value)
    }

    /// A number that no lane of an integer of up to 64 bits exceeds, read without a sign.
    pub fn ceiling(&self, func: &Function, operand: Operand) -> u64 {
        let derived = self.operations.get(&operand).map(|operation| operation.ceiling);
        derived.or_else(|| constant(func, operand)).unwrap_or_else(|| greatest(self.ty(func, operand)))
    }

    fn derive_ceiling(&self, func: &Function, operation: &Operation) -> Option<u64> {
        let ceiling = |index: usize| self.ceiling(func, operation.args[index]);
        let amount = || constant(func, operation.args[1]);
        let is_positive = |index: usize| ceiling(index) <= greatest(self.ty(func, operation.args[index])) / 2;
        match operation.opcode {
            Opcode::ZExt | Opcode::Trunc => Some(ceiling(0)),
            Opcode::SExt if is_positive(0) => Some(ceiling(0)),
            Opcode::Add => ceiling(0).checked_add(ceiling(1)),
            Opcode::Mul => ceiling(0).checked_mul(ceiling(1)),
            Opcode::Shl => ceiling(0).checked_mul(1u64.checked_shl(amount()?.try_into().ok()?)?),
            Opcode::And | Opcode::UMin => Some(ceiling(0).min(ceiling(1))),
            Opcode::Or | Opcode::Xor => Some(u64::MAX.unbounded_shr((ceiling(0) | ceiling(1)).leading_zeros())),
            Opcode::UMax | Opcode::SMax | Opcode::SMin => Some(ceiling(0).max(ceiling(1))),
            Opcode::Select => Some(ceiling(1).max(ceiling(2))),
            Opcode::AShr | Opcode::SDiv if !is_positive(0) || !is_positive(1) => None,
            Opcode::LShr | Opcode::AShr => ceiling(0).checked_shr(amount()?.try_into().ok()?),
            Opcode::UDiv | Opcode::SDiv => ceiling(0).checked_div(amount()?),
            _ => None,
        }
    }
}

/// The number in every lane of `operand`, if that is one constant.
fn constant(func: &Function, operand: Operand) -> Option<u64> {
    let Operand::Value(value) = operand else { return None };
    let lane = match func.as_constant(value)? {
        Constant::Members(_, lanes) => lanes.first().filter(|&first| lanes.iter().all(|lane| lane == first))?,
        scalar => scalar,
    };
    lane.unsigned()?.try_into().ok()
}

fn greatest(ty: Type) -> u64 {
    if let Type::Int(bits @ ..64) = ty.lane() { (1 << bits) - 1 } else { u64::MAX }
}

fn check(func: &Function, inst: Inst) -> Result<(), &'static str> {
    let (data, effects) = (&func[inst], func.effects(inst));
    require(data.call().is_none(), "the loop makes a call")?;
    require(!matches!(data.ty.lane(), Type::Int(65..)), "the loop works on integers of more than 64 bits")?;
    match data.opcode {
        Opcode::Load | Opcode::Store => require(!effects.contains(Effects::ORDERED), "an access is volatile or atomic"),
        Opcode::Switch => Err("the loop holds a switch"),
        Opcode::Assume | Opcode::DeclareScope => Ok(()),
        _ => require(effects.is_speculatable(), "an instruction may trap, or has an effect"),
    }
}
