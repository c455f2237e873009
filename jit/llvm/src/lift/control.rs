//! Lifting terminators. The edges get the arguments for phis and landing pads later.

use inkwell::llvm_sys::LLVMIntPredicate;
use inkwell::llvm_sys::LLVMOpcode::{self, *};
use rustc_hash::FxHashSet;
use samovar_ir::{Align, Flags, InstData, Opcode, SlotData, Target, Type, Value};
use smallvec::SmallVec;

use super::function::Body;
use super::{Lifted, unsupported};
use crate::sys::Val;

type Targets = SmallVec<[Target; 2]>;

impl Body<'_> {
    pub fn terminator(&mut self, inst: Val, opcode: LLVMOpcode) -> Lifted<()> {
        let mut targets: Targets = inst.successors().map(|to| Target::new(self.blocks[&to].block, &[])).collect();
        let ending = |opcode, args: &[Value]| InstData::new(opcode, Type::Void, args);
        let mut data = match opcode {
            LLVMRet if inst.operand_count() == 0 => ending(Opcode::Return, &[]),
            LLVMRet => ending(Opcode::Return, &[self.operand(inst, 0)?]),
            LLVMResume => ending(Opcode::Resume, &[self.operand(inst, 0)?]),
            LLVMUnreachable => ending(Opcode::Unreachable, &[]),
            LLVMBr if targets.len() == 1 => ending(Opcode::Jump, &[]),
            LLVMBr => {
                self.expect_branch(inst.condition(), &mut targets);
                ending(Opcode::Branch, &[self.value(inst.condition())?])
            }
            LLVMSwitch => {
                self.switch_cases(inst, &mut targets)?;
                ending(Opcode::Switch, &[self.operand(inst, 0)?])
            }
            LLVMIndirectBr => {
                ending(Opcode::Switch, &[self.computed_goto(inst, &mut targets)?]).with_flags(Flags::COMPUTED)
            }
            LLVMInvoke => self.invoke(inst, &mut targets[0])?,
            LLVMCallBr => self.asm_goto(inst, &mut targets)?,
            _ => return Err(unsupported("instruction", &inst.describe())),
        };
        if targets.len() > 1
            && let Some(weights) = self.read_attachments(inst, &mut data)
        {
            // The weights of a computed goto leave out its default.
            let weighed = &mut targets[usize::from(opcode == LLVMIndirectBr)..];
            if weights.len() == weighed.len() && weights.iter().any(|&weight| weight > 0.0) {
                weighed.iter_mut().zip(weights).for_each(|(target, weight)| target.weight = weight);
            }
        }
        data.location = self.location;
        self.func.terminate(self.block, data, targets);
        Ok(())
    }

    fn switch_cases(&mut self, inst: Val, targets: &mut Targets) -> Lifted<()> {
        for (target, index) in targets.iter_mut().zip(0..).skip(1) {
            let case = self.reader.constant(inst.case(index))?.and_then(|case| case.unsigned());
            target.case = case.ok_or("unsupported: a switch on more than 128 bits")?;
        }
        if let Some(&(expected, probability)) = self.expectations.get(&inst.operand(0)) {
            let likely = (1..targets.len()).find(|&index| targets[index].case == expected.into());
            favour(targets, likely.unwrap_or(0), probability);
        }
        Ok(())
    }

    /// Weighs a branch on the result of `llvm.expect`, or on whether that equals a constant.
    fn expect_branch(&self, condition: Val, targets: &mut Targets) {
        if self.expectations.is_empty() {
            return;
        }
        let compared = || {
            let compare = Some(condition).filter(|value| value.is_instruction() && value.opcode() == LLVMICmp)?;
            let &(expected, probability) = self.expectations.get(&compare.operand(0))?;
            let is_equal = expected == compare.operand(1).as_small_int()?;
            match compare.int_predicate() {
                LLVMIntPredicate::LLVMIntEQ => Some((is_equal.into(), probability)),
                LLVMIntPredicate::LLVMIntNE => Some(((!is_equal).into(), probability)),
                _ => None,
            }
        };
        if let Some((expected, probability)) = self.expectations.get(&condition).copied().or_else(compared) {
            favour(targets, usize::from(expected == 0), probability);
        }
    }

    /// Turns the destinations of an `indirectbr` into the cases of a switch, and gives the label number to switch on.
    fn computed_goto(&mut self, inst: Val, targets: &mut Targets) -> Lifted<Value> {
        self.reader.number_labels(self.source);
        for (target, destination) in targets.iter_mut().zip(inst.successors()) {
            target.case = self.reader.labels.get(&destination).copied().unwrap_or_default().into();
        }
        let mut seen = FxHashSet::default();
        targets.retain(|target| seen.insert(target.block));
        let never = self.func.add_block();
        self.func.at_end(never).unreachable();
        targets.insert(0, Target::new(never, &[]).with_weight(0.0));
        let address = self.operand(inst, 0)?;
        Ok(self.build().cast(Opcode::PtrToInt, address, Type::I64))
    }

    fn invoke(&mut self, inst: Val, normal: &mut Target) -> Lifted<InstData> {
        let data = self.call_data(inst, Opcode::Invoke)?;
        if inst.has_uses() {
            let result = if self.blocks[&inst.successor(0)].predecessors == 1 {
                normal.args.push(Value::OUTCOME);
                self.func.add_param(normal.block, data.ty)
            } else {
                self.receive_outcome(normal, data.ty)
            };
            self.values.insert(inst, result);
        }
        Ok(data)
    }

    fn asm_goto(&mut self, inst: Val, targets: &mut Targets) -> Lifted<InstData> {
        let data = self.call_data(inst, Opcode::CallBr)?;
        if inst.has_uses() {
            let slot = self.func.add_slot(SlotData { size: data.ty.size(), align: data.ty.align() });
            self.spilled.insert(inst, slot);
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
