//! What the values of the source have been lifted to, and the constants that instructions must compute.

use samovar_ir::{Align, Block, Constant, Detail, EntityRef, InstData, Opcode, Type, Value};

use super::constants::undefined;
use super::function::Body;
use crate::Lifted;
use crate::error::deeper;
use crate::format::ValueId;
use crate::format::constants::Form;
use crate::format::operations::{METADATA_OPERAND, Op};

/// The table outlives a function, as most of it is the module's.
#[derive(Default)]
pub(super) struct Values {
    /// Each value with the block from which on it is at hand. [`Value::OUTCOME`] stands for none.
    lifted: Vec<(Value, Block)>,
    /// The module's values that are set.
    shared: Vec<ValueId>,
    shared_limit: ValueId,
    /// For each use of another block's value: that block, and the user's.
    pub distant_uses: Vec<(Block, Block)>,
}

impl Values {
    pub fn reset(&mut self, shared_limit: ValueId, limit: ValueId) {
        let none = (Value::OUTCOME, Block::new(0));
        self.shared.drain(..).for_each(|id| self.lifted[id as usize] = none);
        self.lifted.truncate(self.shared_limit as usize);
        self.lifted.resize(limit as usize, none);
        self.shared_limit = shared_limit;
        self.distant_uses.clear();
    }

    #[inline(always)]
    pub fn get(&self, id: ValueId) -> Option<(Value, Block)> {
        self.lifted.get(id as usize).copied().filter(|&(value, _)| value != Value::OUTCOME)
    }

    #[inline(always)]
    pub fn set(&mut self, id: ValueId, value: Value, home: Block) {
        self.lifted[id as usize] = (value, home);
        if id < self.shared_limit {
            self.shared.push(id);
        }
    }
}

impl Body<'_> {
    /// Lifts an operand of the current block.
    #[inline(always)]
    pub fn value(&mut self, value: ValueId) -> Lifted<Value> {
        let Some((lifted, home)) = self.values.get(value) else { return self.new_value(value) };
        if home != self.block && home != self.func.entry() {
            self.values.distant_uses.push((home, self.block));
        }
        Ok(lifted)
    }

    #[inline]
    pub fn push_values(&mut self, data: &mut InstData, values: &[ValueId]) -> Lifted<()> {
        for &value in values {
            data.args.push(self.value(value)?);
        }
        Ok(())
    }

    /// The type of `value`, without adding what computes it.
    #[inline]
    pub fn type_of(&self, value: ValueId) -> Lifted<Type> {
        match self.values.get(value) {
            Some((lifted, _)) => Ok(self.func.ty(lifted)),
            None => self.spilled.get(&value).map_or_else(|| self.reader.constant_type(value), |&(_, ty)| Ok(ty)),
        }
    }

    #[inline(never)]
    fn new_value(&mut self, value: ValueId) -> Lifted<Value> {
        if value & METADATA_OPERAND != 0 {
            let constant = self.reader.metadata_operand(value ^ METADATA_OPERAND)?;
            return Ok(self.func.constant(constant));
        } else if let Some(&(slot, ty)) = self.spilled.get(&value) {
            return Ok(self.build().load(ty, slot, Align::BYTE));
        } else if let Some(&(_, known)) = self.computed.get(&value).filter(|&&(block, _)| block == self.block) {
            return Ok(known);
        } else if let Some(constant) = self.reader.constant(value)? {
            let lifted = self.func.constant(constant);
            self.values.set(value, lifted, self.func.entry());
            return Ok(lifted);
        }
        self.depth = deeper(self.depth)?;
        let lifted = self.compute_constant(value)?;
        self.depth -= 1;
        self.computed.insert(value, (self.block, lifted));
        Ok(lifted)
    }

    /// Adds the instructions for a constant that the IR has no form for.
    fn compute_constant(&mut self, value: ValueId) -> Lifted<Value> {
        if let Some(global) = self.reader.unit.globals.get(value as usize) {
            let symbol = self.reader.symbol(value).ok_or("the address of an intrinsic or a special list is taken")?;
            let mut address = self.func.constant(Constant::Address(symbol, 0));
            if self.reader.is_thread_local(symbol) {
                address = self.add(InstData::new(Opcode::ThreadLocal, Type::PTR, &[address]));
            }
            return Ok(self.build().cast(Opcode::SpaceCast, address, Type::Ptr(global.address_space)));
        }
        match self.reader.form(value)? {
            (ty, Form::Members(members)) => {
                let mut whole = self.func.constant(Constant::Poison(ty));
                for (member, index) in members.into_iter().zip(0u32..) {
                    let member = self.value(member)?;
                    let data = if ty.is_aggregate() {
                        InstData::new(Opcode::Insert, ty, &[whole, member]).with_detail(Detail::Member(index))
                    } else {
                        InstData::new(Opcode::InsertLane, ty, &[whole, member, self.func.int(Type::I64, index.into())])
                    };
                    whole = self.add(data);
                }
                Ok(whole)
            }
            (ty, Form::Expression(Op::Cast { code, .. }, operands)) => self.cast(code, 0, &operands, ty),
            (_, Form::Expression(op, operands)) => self.expression(op, &operands),
            _ => Err(undefined()),
        }
    }
}
