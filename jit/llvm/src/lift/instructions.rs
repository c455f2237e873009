//! Lifting the instructions that neither call nor end a block, and constant expressions of the same opcodes.

use inkwell::llvm_sys::LLVMOpcode::{self, *};
use samovar_ir::{Access, Align, Constant, Detail, Flags, FloatCond, InstData, IntCond, Opcode, SlotData, Type, Value};

use super::constants::Step;
use super::function::Body;
use super::{Lifted, unsupported};
use crate::mapping::{
    FAST_MATH, OFFSET_FLAGS, carried_flags, lift_atomic_op, lift_int_cond, lift_opcode, lift_ordering,
};
use crate::sys::Val;

impl Body<'_> {
    /// Lifts `inst`, and gives its result if it has one.
    pub fn instruction(&mut self, inst: Val, opcode: LLVMOpcode) -> Lifted<Option<Value>> {
        let ty = self.reader.ty(inst.ty())?;
        let result = match opcode {
            LLVMCall => self.call(inst, ty)?,
            LLVMGetElementPtr => Some(self.offset(inst, ty)?),
            LLVMAlloca => Some(self.alloca(inst)?),
            LLVMExtractValue => {
                let whole = self.operand(inst, 0)?;
                Some(inst.indices().iter().fold(whole, |aggregate, &index| self.build().extract(aggregate, index)))
            }
            LLVMInsertValue => Some(self.insert_value(inst)?),
            LLVMVAArg => Some(self.next_variadic_argument(inst, ty)?),
            LLVMPtrToAddr => Some(self.plain(inst, Opcode::PtrToInt, ty)?),
            LLVMBitCast if inst.operand(0).ty() == inst.ty() => Some(self.operand(inst, 0)?),
            _ => {
                let opcode = lift_opcode(opcode).ok_or_else(|| unsupported("instruction", &inst.describe()))?;
                Some(self.plain(inst, opcode, ty)?)
            }
        };
        Ok(result.filter(|_| ty != Type::Void))
    }

    /// Lifts an instruction that the IR has too.
    fn plain(&mut self, inst: Val, opcode: Opcode, ty: Type) -> Lifted<Value> {
        let mut data = InstData::new(opcode, ty, &[]).with_detail(detail(inst, opcode));
        for position in 0..inst.operand_count() as u32 {
            data.args.push(self.operand(inst, position)?);
        }
        if opcode == Opcode::Store {
            data.args.swap(0, 1);
        }
        if inst.is_instruction() {
            data.flags =
                carried_flags(opcode).iter().filter(|(_, has, _)| has(&inst)).map(|&(flag, ..)| flag).collect();
            data.flags |= fast_math(inst);
            if data.access().is_some() || opcode == Opcode::Select {
                self.read_attachments(inst, &mut data);
            }
        }
        Ok(self.add(data))
    }

    fn offset(&mut self, gep: Val, ty: Type) -> Lifted<Value> {
        let base = self.operand(gep, 0)?;
        // A number, such as a label's, points into no object whose bounds could be kept.
        let is_number = matches!(self.func.as_constant(base), Some(Constant::Bits(..)));
        let flags = if is_number { Flags::empty() } else { OFFSET_FLAGS.lift(gep.offset_flags()) };
        let mut address = self.in_shape_of(ty, base);
        for step in self.reader.steps(gep)? {
            let (index, scale) = match (step, self.func.as_constant(address)) {
                (Step::Bytes(bytes), Some(Constant::Address(..))) => {
                    address = self.build().offset_by(address, bytes);
                    continue;
                }
                (Step::Bytes(bytes), _) => (self.func.int(Type::I64, bytes.into()), 1),
                (Step::Index(index, scale), _) => {
                    let index = self.value(index)?;
                    let wide = self.func.ty(index).with_lane(Type::I64);
                    (self.build().resize(Opcode::SExt, index, wide), scale)
                }
            };
            let data = InstData::new(Opcode::Offset, ty, &[address, self.in_shape_of(ty, index)]);
            address = self.add(data.with_detail(Detail::Scale(scale)).with_flags(flags));
        }
        Ok(address)
    }

    /// `value`, repeated in each lane if it is a scalar and `shape` is a vector.
    fn in_shape_of(&mut self, shape: Type, value: Value) -> Value {
        match shape.lanes() {
            Some(lanes) if self.func.ty(value).lanes().is_none() => self.build().splat(value, lanes),
            _ => value,
        }
    }

    fn alloca(&mut self, inst: Val) -> Lifted<Value> {
        let (size, align) = (self.reader.ty(inst.allocated_type())?.size(), alignment(inst));
        if let Some(count) = inst.operand(0).as_small_int().filter(|_| self.block == self.func.entry()) {
            return Ok(self.func.add_slot(SlotData { size: size.saturating_mul(count), align }));
        }
        let count = self.operand(inst, 0)?;
        let count = self.build().resize(Opcode::ZExt, count, Type::I64);
        let bytes = if size == 1 { count } else { self.build().op_int(Opcode::Mul, count, size.into()) };
        let detail = Detail::Access(Access::aligned(align));
        Ok(self.add(InstData::new(Opcode::Alloca, Type::PTR, &[bytes]).with_detail(detail)))
    }

    /// Takes the aggregate apart down to the member that is replaced, and puts it together again.
    fn insert_value(&mut self, inst: Val) -> Lifted<Value> {
        let (mut aggregate, member) = (self.operand(inst, 0)?, self.operand(inst, 1)?);
        let (mut build, mut levels) = (self.build(), Vec::new());
        for &index in inst.indices() {
            if let Some(&(outer, outer_index)) = levels.last() {
                aggregate = build.extract(outer, outer_index);
            }
            levels.push((aggregate, index));
        }
        Ok(levels.into_iter().rfold(member, |member, (aggregate, index)| build.insert_member(aggregate, index, member)))
    }

    /// Expands `va_arg` as the System V ABI lays it down, for the types that take one register.
    fn next_variadic_argument(&mut self, inst: Val, ty: Type) -> Lifted<Value> {
        let (cursor_field, end_of_registers, register_size) = match ty {
            Type::Int(..=64) | Type::PTR => (0, 48, 8),
            Type::F32 | Type::F64 => (4, 176, 16),
            _ => return Err(unsupported("instruction", &inst.describe())),
        };
        let (list, align) = (self.operand(inst, 0)?, Align::new(4));
        let mut build = self.build();
        let [cursor_at, stack_at, registers_at] = [cursor_field, 8, 16].map(|field| build.offset_by(list, field));
        let cursor = build.load(Type::I32, cursor_at, align);
        let [stack, registers] = [stack_at, registers_at].map(|field| build.load(Type::PTR, field, align));
        let end = build.int(Type::I32, end_of_registers);
        let is_in_register = build.icmp(IntCond::Ult, cursor, end);

        let (next_cursor, next_stack) = (build.op_int(Opcode::Add, cursor, register_size), build.offset_by(stack, 8));
        for (field, if_in_register, otherwise) in [(cursor_at, next_cursor, cursor), (stack_at, stack, next_stack)] {
            let next = build.select(is_in_register, if_in_register, otherwise);
            build.store(field, next, align);
        }
        let index = build.cast(Opcode::ZExt, cursor, Type::I64);
        let register = build.offset(registers, index, 1, Flags::empty());
        let address = build.select(is_in_register, register, stack);
        Ok(build.load(ty, address, align))
    }
}

pub(super) fn fast_math(inst: Val) -> Flags {
    if inst.takes_fast_math() { FAST_MATH.lift(inst.fast_math()) } else { Flags::empty() }
}

fn alignment(inst: Val) -> Align {
    Align::new(inst.alignment().into())
}

fn detail(inst: Val, opcode: Opcode) -> Detail {
    let access = |ordering| Access { ordering: lift_ordering(ordering), ..Access::aligned(alignment(inst)) };
    match opcode {
        Opcode::ICmp => Detail::IntCond(lift_int_cond(inst.int_predicate())),
        Opcode::FCmp => Detail::FloatCond(FloatCond::from_bits_retain(inst.float_predicate() as u8)),
        Opcode::Shuffle => Detail::Mask((0..inst.mask_len()).map(|at| inst.mask_lane(at).try_into().ok()).collect()),
        Opcode::Load | Opcode::Store => Detail::Access(access(inst.ordering())),
        Opcode::AtomicRmw => Detail::Rmw(access(inst.ordering()), lift_atomic_op(inst.atomic_op())),
        Opcode::CmpXchg => Detail::Exchange(access(inst.success_ordering()), lift_ordering(inst.failure_ordering())),
        Opcode::Fence => Detail::Access(Access { ordering: lift_ordering(inst.ordering()), ..Access::default() }),
        _ => Detail::None,
    }
}
