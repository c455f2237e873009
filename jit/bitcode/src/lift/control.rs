//! Lifting terminators. The edges get the arguments for phis and landing pads later.

use rustc_hash::FxHashSet;
use samovar_ir::{Align, Flags, InstData, IntCond, Opcode, SlotData, Target, Type, Value};
use smallvec::SmallVec;

use super::function::Body;
use super::opcodes::int_cond;
use crate::Lifted;
use crate::error::unsupported;
use crate::format::ValueId;
use crate::format::code::Instruction;
use crate::format::operations::{Op, Site};

type Targets = SmallVec<[Target; 2]>;

impl Body<'_> {
    pub fn terminator(&mut self, inst: &Instruction) -> Lifted<()> {
        let (successors, operands) = (self.reader.code.indices(inst), self.reader.code.operands(inst));
        if matches!(inst.op, Op::Branch)
            && self.expectations.is_empty()
            && self.reader.code.attachments(inst).is_empty()
        {
            return self.plain_branch(operands.first().copied(), successors);
        }
        let mut targets = Targets::new();
        successors.iter().for_each(|&to| targets.push(self.blocks[to as usize].block.into()));
        let mut data = match inst.op {
            Op::Return => self.ending(Opcode::Return, operands)?,
            Op::Resume => self.ending(Opcode::Resume, operands)?,
            Op::Branch if operands.is_empty() => self.ending(Opcode::Jump, &[])?,
            Op::Branch => {
                self.expect_branch(operands[0], &mut targets);
                self.ending(Opcode::Branch, operands)?
            }
            Op::Switch => {
                self.switch_cases(operands, &mut targets)?;
                self.ending(Opcode::Switch, &operands[..1])?
            }
            Op::ComputedGoto => {
                let label = self.computed_goto(operands[0], successors, &mut targets)?;
                InstData::new(Opcode::Switch, Type::Void, &[label]).with_flags(Flags::COMPUTED)
            }
            Op::Invoke(site) => self.invoke(inst, site, &mut targets[0])?,
            Op::AsmGoto(site) => self.asm_goto(inst, site, &mut targets)?,
            _ => self.ending(Opcode::Unreachable, &[])?,
        };
        if targets.len() > 1
            && let Some(weights) = self.read_attachments(inst, &mut data)
        {
            // The weights of a computed goto leave out its default.
            let weighed = &mut targets[usize::from(matches!(inst.op, Op::ComputedGoto))..];
            if weights.len() == weighed.len() && weights.iter().any(|&weight| weight > 0.0) {
                weighed.iter_mut().zip(weights).for_each(|(target, weight)| target.weight = weight);
            }
        }
        data.location = self.location;
        self.func.terminate(self.block, data, targets);
        Ok(())
    }

    /// Ends the block with a jump, or with a branch about which there are no hints.
    #[inline]
    fn plain_branch(&mut self, condition: Option<ValueId>, successors: &[u32]) -> Lifted<()> {
        let (mut data, is_sound) = match condition.map(|condition| self.value(condition)).transpose()? {
            Some(condition) => {
                (InstData::new(Opcode::Branch, Type::Void, &[condition]), self.func.ty(condition) == Type::BOOL)
            }
            None => (InstData::new(Opcode::Jump, Type::Void, &[]), true),
        };
        data.location = self.location;
        let inst =
            self.func.terminate(self.block, data, successors.iter().map(|&to| self.blocks[to as usize].block.into()));
        if is_sound {
            self.sound.insert(inst);
        }
        Ok(())
    }

    #[inline]
    fn ending(&mut self, opcode: Opcode, operands: &[ValueId]) -> Lifted<InstData> {
        let mut data = InstData::new(opcode, Type::Void, &[]);
        self.push_values(&mut data, operands).map(|()| data)
    }

    fn switch_cases(&mut self, operands: &[ValueId], targets: &mut Targets) -> Lifted<()> {
        for (target, &case) in targets.iter_mut().zip(operands).skip(1) {
            let case = self.reader.constant(case)?.and_then(|case| case.unsigned());
            target.case = case.ok_or_else(|| unsupported("switch on more than 128 bits"))?;
        }
        if let Some(&(expected, probability)) = self.expectations.get(&operands[0]) {
            let likely = (1..targets.len()).find(|&index| targets[index].case == expected.into());
            favour(targets, likely.unwrap_or(0), probability);
        }
        Ok(())
    }

    /// Weighs a branch on the result of `llvm.expect`, or on whether that equals a constant.
    fn expect_branch(&self, condition: ValueId, targets: &mut Targets) {
        if self.expectations.is_empty() {
            return;
        }
        let compared = || {
            let compare = self.reader.code.definition(condition)?;
            let (Op::Compare { predicate, .. }, &[left, right]) = (compare.op, self.reader.code.operands(compare))
            else {
                return None;
            };
            let &(expected, probability) = self.expectations.get(&left)?;
            let is_equal = expected == self.reader.unsigned(right)?;
            match int_cond(predicate)? {
                IntCond::Eq => Some((is_equal.into(), probability)),
                IntCond::Ne => Some(((!is_equal).into(), probability)),
                _ => None,
            }
        };
        if let Some((expected, probability)) = self.expectations.get(&condition).copied().or_else(compared) {
            favour(targets, usize::from(expected == 0), probability);
        }
    }

    /// Turns the destinations of an `indirectbr` into the cases of a switch, and gives the label number to switch on.
    fn computed_goto(&mut self, address: ValueId, destinations: &[u32], targets: &mut Targets) -> Lifted<Value> {
        for (target, &destination) in targets.iter_mut().zip(destinations) {
            target.case = self.reader.label(self.source, destination)?.into();
        }
        let mut seen = FxHashSet::default();
        targets.retain(|target| seen.insert(target.block));
        let never = self.func.add_block();
        self.func.at_end(never).unreachable();
        targets.insert(0, Target::new(never, &[]).with_weight(0.0));
        let address = self.value(address)?;
        Ok(self.build().cast(Opcode::PtrToInt, address, Type::I64))
    }

    /// Whether anything in the source uses the result of `inst`, even if that is not lifted.
    fn has_uses(&mut self, inst: &Instruction) -> bool {
        let code = self.reader.code;
        let position = |value: ValueId| value.wrapping_sub(code.first_constant) as usize;
        if self.used.is_empty() {
            self.used = vec![false; position(code.value_limit)];
            code.operands.iter().for_each(|&value| self.used.get_mut(position(value)).map_or((), |it| *it = true));
        }
        inst.has_result && self.used[position(inst.result)]
    }

    fn invoke(&mut self, inst: &Instruction, site: Site, normal: &mut Target) -> Lifted<InstData> {
        let data = self.call_data(inst, site, Opcode::Invoke)?;
        if self.has_uses(inst) {
            let result = if self.blocks[self.reader.code.indices(inst)[0] as usize].predecessors == 1 {
                normal.args.push(Value::OUTCOME);
                self.func.add_param(normal.block, data.ty)
            } else {
                self.receive_outcome(normal, data.ty)
            };
            self.values.set(inst.result, result, normal.block);
        }
        Ok(data)
    }

    fn asm_goto(&mut self, inst: &Instruction, site: Site, targets: &mut Targets) -> Lifted<InstData> {
        let data = self.call_data(inst, site, Opcode::CallBr)?;
        if self.has_uses(inst) {
            let slot = self.func.add_slot(SlotData { size: data.ty.size(), align: data.ty.align() });
            self.spilled.insert(inst.result, (slot, data.ty));
            for target in targets {
                let result = self.receive_outcome(target, data.ty);
                self.func.at_end(target.block).store(slot, result, Align::BYTE);
            }
        }
        Ok(data)
    }

    /// Sends `target` through a new block that takes the terminator's result, and gives that block's parameter.
    fn receive_outcome(&mut self, target: &mut Target, ty: Type) -> Value {
        let block = self.func.add_block_after(self.block);
        self.origins[block] = Some(self.block);
        let onward = std::mem::replace(target, Target::new(block, &[Value::OUTCOME]));
        self.func.at_end(block).jump(onward);
        self.func.add_param(block, ty)
    }
}

/// Gives one target that probability, and shares the rest among the others.
fn favour(targets: &mut Targets, likely: usize, probability: f64) {
    let share = (1.0 - probability) / targets.len().saturating_sub(1).max(1) as f64;
    targets.iter_mut().for_each(|target| target.weight = share);
    targets[likely].weight = probability;
}
