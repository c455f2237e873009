//! Lifting the instructions that neither call nor end a block, and constant expressions of the same opcodes.
//!
//! The commonest instructions have their types checked here, and the others only as far as lifting depends on them.

use samovar_ir::{
    Access, Align, Constant, Detail, Flags, FloatCond, InstData, Opcode, Ordering, SlotData, Type, Value,
};

use super::exactly;
use super::function::Body;
use super::opcodes::{UNKNOWN, binary_opcode, cast_opcode, fast_math, flags_of, int_cond, optional_flags};
use super::sums::{Step, Steps};
use crate::Lifted;
use crate::format::code::Instruction;
use crate::format::operations::{Mode, Op};
use crate::format::{TypeId, ValueId};

impl Body<'_> {
    /// Lifts `inst`, and gives its result if it has one.
    #[inline]
    pub fn instruction(&mut self, inst: &Instruction) -> Lifted<Option<Value>> {
        let (operands, path) = (self.reader.code.operands(inst), self.reader.code.indices(inst));
        Ok(Some(match inst.op {
            Op::Call(site) => return self.call(inst, site),
            Op::Offset { indexed, flags } => self.offset(indexed, flags, operands)?,
            Op::Load(ty, mode) if mode.ordering == Ordering::NotAtomic => {
                let (address, ty) = (self.value(operands[0])?, self.reader.value_type(ty)?);
                self.plain_access(inst, InstData::new(Opcode::Load, ty, &[address]), mode, true)
            }
            Op::Store(mode) if mode.ordering == Ordering::NotAtomic => {
                let (value, address) = (self.value(operands[0])?, self.value(operands[1])?);
                let data = InstData::new(Opcode::Store, Type::Void, &[address, value]);
                self.plain_access(inst, data, mode, self.func.ty(value) != Type::Metadata)
            }
            Op::Cast { code, flags, to: Some(to) } => self.cast(code, flags, operands, self.reader.ty(to)?)?,
            Op::Alloca { ty, align } => self.alloca(ty, align, operands[0])?,
            Op::Extract => {
                let whole = self.value(operands[0])?;
                path.iter().try_fold(whole, |aggregate, &index| self.extract(aggregate, index))?
            }
            Op::Insert => self.insert_value(exactly(operands)?, path)?,
            Op::NextArgument(ty) => self.next_variadic_argument(operands[0], self.reader.ty(ty)?)?,
            Op::Select { flags } => {
                let mut data = self.operation(Opcode::Select, operands)?;
                (data.ty, data.flags) = (self.func.ty(data.args[1]), fast_math(flags));
                self.read_attachments(inst, &mut data);
                self.add(data)
            }
            Op::Load(_, mode) | Op::Store(mode) | Op::Update(_, mode) | Op::Exchange(_, mode) | Op::Fence(mode) => {
                self.atomic_access(inst, mode, operands)?
            }
            op => self.expression(op, operands)?,
        }))
    }

    /// An instruction with these operands, which gives the type of the first.
    #[inline]
    fn operation(&mut self, opcode: Opcode, operands: &[ValueId]) -> Lifted<InstData> {
        let mut data = InstData::new(opcode, Type::Void, &[]);
        self.push_values(&mut data, operands)?;
        data.ty = data.args.first().map_or(Type::Void, |&first| self.func.ty(first));
        Ok(data)
    }

    /// Lifts an operation that needs nothing but its operands.
    #[inline]
    pub fn expression(&mut self, op: Op, operands: &[ValueId]) -> Lifted<Value> {
        match op {
            Op::Offset { indexed, flags } => self.offset(indexed, flags, operands),
            Op::Binary { code, flags } => {
                let (args, ty, is_uniform) = self.pair(operands)?;
                let mut data = InstData::new(binary_opcode(code, ty)?, ty, &args);
                data.flags = optional_flags(data.opcode, flags);
                Ok(self.append(data, is_uniform && ty.is_int()))
            }
            Op::Compare { predicate, flags } => {
                let (args, ty, is_uniform) = self.pair(operands)?;
                let mut data = InstData::new(Opcode::ICmp, ty.with_lane(Type::BOOL), &args);
                (data.opcode, data.detail) = match int_cond(predicate) {
                    Some(cond) => (Opcode::ICmp, Detail::IntCond(cond)),
                    None => (Opcode::FCmp, Detail::FloatCond(FloatCond::from_bits(predicate).ok_or(UNKNOWN)?)),
                };
                data.flags = optional_flags(data.opcode, flags);
                let is_sound = is_uniform && data.opcode == Opcode::ICmp && (ty.is_int() || ty.is_ptr());
                Ok(self.append(data, is_sound))
            }
            _ => self.rare_expression(op, operands),
        }
    }

    /// Two operands, the type of the first, and whether the second has it too.
    #[inline(always)]
    fn pair(&mut self, operands: &[ValueId]) -> Lifted<([Value; 2], Type, bool)> {
        let [left, right] = exactly(operands)?;
        let (left, right) = (self.value(left)?, self.value(right)?);
        Ok(([left, right], self.func.ty(left), self.func.ty(left) == self.func.ty(right)))
    }

    fn rare_expression(&mut self, op: Op, operands: &[ValueId]) -> Lifted<Value> {
        // A shuffle's mask is a detail, and no operand.
        let mut data =
            self.operation(Opcode::Freeze, if matches!(op, Op::Shuffle) { &operands[..2] } else { operands })?;
        match op {
            Op::Negate { flags } => (data.opcode, data.flags) = (Opcode::FNeg, fast_math(flags)),
            Op::ExtractLane => (data.opcode, data.ty) = (Opcode::ExtractLane, data.ty.lane()),
            Op::InsertLane => data.opcode = Opcode::InsertLane,
            Op::Shuffle => {
                let mask = self.reader.constant(operands[2])?.filter(|mask| mask.ty().lane() == Type::I32);
                let (lanes, mask) =
                    mask.and_then(|mask| Some((mask.ty().lanes()?, mask))).ok_or("a mask is invalid")?;
                let lane = |index: u32| Some(mask.member(index.into())?.unsigned()? as u32);
                (data.opcode, data.ty) = (Opcode::Shuffle, Type::vector(data.ty.lane(), lanes));
                data.detail = Detail::Mask((0..lanes).map(lane).collect());
            }
            _ => {}
        }
        Ok(self.add(data))
    }

    pub fn cast(&mut self, code: u8, flags: u8, operands: &[ValueId], to: Type) -> Lifted<Value> {
        let (opcode, value) = (cast_opcode(code)?, self.value(operands[0])?);
        let is_sound = match (opcode, self.func.ty(value), to) {
            (Opcode::Bitcast, from, to) if from == to => return Ok(value),
            (Opcode::ZExt | Opcode::SExt, Type::Int(from), Type::Int(to)) => from < to,
            (Opcode::Trunc, Type::Int(from), Type::Int(to)) => from > to,
            _ => false,
        };
        let mut data = InstData::new(opcode, to, &[value]);
        data.flags = optional_flags(opcode, flags);
        Ok(self.append(data, is_sound))
    }

    /// Adds a load or store that is not atomic. It is sound if it moves a value and its address is a pointer.
    #[inline(always)]
    fn plain_access(&mut self, inst: &Instruction, mut data: InstData, mode: Mode, moves_value: bool) -> Value {
        (data.detail, data.flags) = (Detail::Access(Access::aligned(mode.align)), mode.flags);
        self.read_attachments(inst, &mut data);
        let is_sound = moves_value && self.func.ty(data.args[0]).is_ptr();
        self.append(data, is_sound)
    }

    fn atomic_access(&mut self, inst: &Instruction, mode: Mode, operands: &[ValueId]) -> Lifted<Value> {
        let access = Access { ordering: mode.ordering, ..Access::aligned(mode.align) };
        let mut data = self.operation(Opcode::Fence, operands)?;
        (data.opcode, data.ty, data.detail) = match inst.op {
            Op::Load(ty, _) => (Opcode::Load, self.reader.ty(ty)?, Detail::Access(access)),
            Op::Store(_) => {
                data.args.swap(0, 1);
                (Opcode::Store, Type::Void, Detail::Access(access))
            }
            Op::Update(op, _) => (Opcode::AtomicRmw, self.func.ty(data.args[1]), Detail::Rmw(access, op)),
            Op::Exchange(failure, _) => {
                let pair = Type::structure(vec![self.func.ty(data.args[1]), Type::BOOL], false);
                (Opcode::CmpXchg, pair, Detail::Exchange(access, failure))
            }
            _ => (Opcode::Fence, Type::Void, Detail::Access(access)),
        };
        if data.opcode != Opcode::Fence {
            let ty = data.args.get(1).map_or(data.ty, |&value| self.func.ty(value));
            if ty.is_aggregate() || ty.bits() < 8 || !ty.bits().is_power_of_two() {
                return Err(format!("an access to {ty} cannot be atomic").into());
            }
        }
        data.flags = mode.flags;
        self.read_attachments(inst, &mut data);
        Ok(self.add(data))
    }

    fn offset(&mut self, indexed: TypeId, flags: u8, operands: &[ValueId]) -> Lifted<Value> {
        let base = self.value(operands[0])?;
        let mut ty = self.func.ty(base);
        for &index in &operands[1..] {
            let index = self.type_of(index)?;
            if !index.lane().is_int() || !ty.lane().is_ptr() {
                return Err(format!("{ty} cannot be indexed by {index}").into());
            } else if let (None, Some(lanes)) = (ty.lanes(), index.lanes()) {
                ty = Type::vector(ty, lanes);
            }
        }
        // A number, such as a label's, points into no object whose bounds could be kept.
        let is_number = matches!(self.func.as_constant(base), Some(Constant::Bits(..)));
        let of_bits = [Flags::INBOUNDS | Flags::NSW, Flags::NSW, Flags::NUW];
        let flags = if is_number { Flags::empty() } else { flags_of(flags, &of_bits) };
        let (mut address, mut steps) = (self.in_shape_of(ty, base), Steps::new());
        self.reader.steps(indexed, &operands[1..], &mut steps)?;
        for &step in &steps {
            let (index, scale) = match (step, self.func.as_constant(address)) {
                (Step::Bytes(bytes), Some(Constant::Address(..))) => {
                    address = self.build().offset_by(address, bytes);
                    continue;
                }
                (Step::Bytes(bytes), _) => (self.func.constant(Constant::Bits(Type::I64, (bytes as u64).into())), 1),
                (Step::Index(index, scale), _) => {
                    let index = self.value(index)?;
                    let (narrow, wide) = (self.func.ty(index), self.func.ty(index).with_lane(Type::I64));
                    (if narrow == wide { index } else { self.build().resize(Opcode::SExt, index, wide) }, scale)
                }
            };
            let mut data = InstData::new(Opcode::Offset, ty, &[address, self.in_shape_of(ty, index)]);
            (data.detail, data.flags) = (Detail::Scale(scale), flags);
            address = self.append(data, ty.is_ptr());
        }
        Ok(address)
    }

    /// `value`, repeated in each lane if it is a scalar and `shape` is a vector.
    #[inline]
    fn in_shape_of(&mut self, shape: Type, value: Value) -> Value {
        match shape.lanes() {
            Some(lanes) if self.func.ty(value).lanes().is_none() => self.build().splat(value, lanes),
            _ => value,
        }
    }

    fn alloca(&mut self, ty: TypeId, align: Align, count: ValueId) -> Lifted<Value> {
        let size = self.reader.ty(ty)?.size();
        if let Some(count) = self.reader.unsigned(count).filter(|_| self.block == self.func.entry()) {
            return Ok(self.func.add_slot(SlotData { size: size.saturating_mul(count), align }));
        }
        let count = self.value(count)?;
        let count = self.build().resize(Opcode::ZExt, count, Type::I64);
        let bytes = if size == 1 { count } else { self.build().op_int(Opcode::Mul, count, size.into()) };
        let detail = Detail::Access(Access::aligned(align));
        Ok(self.add(InstData::new(Opcode::Alloca, Type::PTR, &[bytes]).with_detail(detail)))
    }

    fn extract(&mut self, aggregate: Value, index: u32) -> Lifted<Value> {
        self.func.ty(aggregate).member(index.into()).ok_or("a member's index is invalid")?;
        Ok(self.build().extract(aggregate, index))
    }

    /// Takes the aggregate apart down to the member that is replaced, and puts it together again.
    fn insert_value(&mut self, [aggregate, member]: [ValueId; 2], path: &[u32]) -> Lifted<Value> {
        let (mut aggregate, member, mut levels) = (self.value(aggregate)?, self.value(member)?, Vec::new());
        for &index in path {
            if let Some(&(outer, outer_index)) = levels.last() {
                aggregate = self.extract(outer, outer_index)?;
            }
            levels.push((aggregate, index));
        }
        let mut build = self.build();
        Ok(levels.into_iter().rfold(member, |member, (aggregate, index)| build.insert_member(aggregate, index, member)))
    }
}
