//! Choosing how to select each instruction.

use samovar_ir::{Block, Detail, Flags, Inst, InstData, Opcode, Ordering, Shape, Type, Value};

use super::floats::{basic, for_float};
use super::integers::{alu_for, is_native};
use super::{Outcome, Selector, unsupported};
use crate::machine::{Address, Base, Kind, Op, Operand};
use crate::x86::{ADD, SIGN_EXTEND, sized};

impl<'a> Selector<'a> {
    /// Selects `inst`, and gives its result.
    #[inline]
    pub(super) fn instruction(&mut self, inst: Inst, data: &'a InstData, block: Block) -> Outcome<Operand> {
        use Opcode::*;
        let (func, args, ty) = (self.func, &data.args[..], data.ty);
        let result = match (data.opcode, &data.detail) {
            (Load, Detail::Access(access)) if access.ordering == Ordering::NotAtomic => {
                let address = self.address_of(args[0]);
                Some(self.load(ty, address, data.flags.contains(Flags::VOLATILE)))
            }
            (Store, Detail::Access(access)) if access.ordering == Ordering::NotAtomic => {
                let (value, address) = (self.value(args[1]), self.address_of(args[0]));
                self.store(func.ty(args[1]), address, value);
                Some(Operand::None)
            }
            (Offset, &Detail::Scale(scale)) if ty.is_ptr() => {
                Some(self.offset(data, scale, self.uses(func.result(inst)), block))
            }
            (ICmp, _) if ty == Type::BOOL => Some(self.comparison(data, func.result(inst), block)),
            (FCmp, _) if for_float([(); 3], func.ty(args[0])).is_some() => {
                Some(self.comparison(data, func.result(inst), block))
            }
            (Call, Detail::Call(info)) => return self.call_instruction(inst, data, info),
            (Jump | Branch | Switch | Return | Unreachable | Resume | Invoke | CallBr, _) => {
                return self.terminator(inst, data, block).map(|()| Operand::None);
            }
            (Select, _) if func.ty(args[0]) == Type::BOOL => Some(self.select(data)),
            (Freeze, _) => Some(self.value(args[0])),
            (Bitcast, _) => {
                let value = self.value(args[0]);
                Some(self.bitcast(func.ty(args[0]), ty, value))
            }
            (Extract | Insert, &Detail::Member(index)) => Some(self.member(args, index as usize)),
            (Load | Store | AtomicRmw | CmpXchg | Fence, _) => self.atomic(data),
            (MemCopy | MemMove | MemSet, _) => self.bulk(data.opcode, args, data.flags)?.then_some(Operand::None),
            (Alloca | StackSave | StackRestore | VaStart, _) => Some(self.stack_operation(data)?),
            (TypeId, _) => Some(self.type_id(args[0])?),
            (ThreadLocal, _) => return unsupported("it uses a thread-local variable that has not been placed"),
            _ => self.with_folded_load(data).or_else(|| {
                let (operands, from) = (self.values(args), func.ty(args[0]));
                match from {
                    Type::Vector(..) => self.vector_operation(data, &operands),
                    _ => self.scalar_operation(data, from, &operands),
                }
            }),
        };
        result.map_or_else(|| self.helper(data), Ok)
    }

    /// Selects the commonest arithmetic, with an operand straight from memory if that was just loaded.
    #[inline]
    fn with_folded_load(&mut self, data: &InstData) -> Option<Operand> {
        match (data.ty, &data.args[..]) {
            (Type::Int(bits @ (32 | 64)), &[left, right]) if let Some(alu) = alu_for(data.opcode) => {
                let (a, b) = self.operands_to_fold(left, right, bits / 8, alu.commutes);
                Some(self.alu(alu, bits, a, b))
            }
            (Type::F32 | Type::F64, &[left, right]) if let Some(kind) = basic(data.opcode, data.ty) => {
                let (a, b) = self.operands_to_fold(left, right, data.ty.bits() as u32 / 8, false);
                Some(self.sse(Op::new(kind, a, b)))
            }
            (Type::Int(..=64), &[source]) if data.opcode == Opcode::SExt => {
                let size = self.func.ty(source).int_bits().filter(|&bits| is_native(bits))? / 8;
                let memory = self.foldable(source, size)?;
                Some(self.general(Op::of(Kind::Unary(sized(SIGN_EXTEND, size as u8)), memory), 64))
            }
            _ => None,
        }
    }

    #[inline]
    fn operands_to_fold(&mut self, left: Value, right: Value, size: u32, commutes: bool) -> (Operand, Operand) {
        let (a, b) = (self.value(left), self.value(right));
        // A first operand is read whole, which might go past the end of a page. A constant would change places with it.
        if let Some(memory) = self.foldable(right, size).filter(|_| !matches!(a, Operand::Imm(_))) {
            return (a, memory);
        }
        let is_swappable = commutes && matches!(b, Operand::Reg(_));
        is_swappable.then(|| self.foldable(left, size)).flatten().map_or((a, b), |memory| (b, memory))
    }

    /// The operation of `data` on scalars, of which the first has type `from`; `None` if it is left to a helper.
    pub(super) fn scalar_operation(&mut self, data: &InstData, from: Type, args: &[Operand]) -> Option<Operand> {
        let (opcode, to, bits) = (data.opcode, data.ty.lane(), from.bits() as u32);
        let is_exact = opcode.is_division() && data.flags.contains(Flags::EXACT) && bits <= 64;
        match (opcode.shape(), &data.detail) {
            _ if is_exact && let Some(exact) = self.exact_quotient(opcode == Opcode::SDiv, bits, args[0], args[1]) => {
                Some(exact)
            }
            _ if opcode == Opcode::Cttz && data.flags.contains(Flags::NONZERO) && bits <= 64 => {
                // `rep bsf` is `tzcnt` where the CPU has that, and both give the same for what is not zero.
                Some(self.general(Op::of(Kind::Unary(encoder!(tzcntq_a(reg, rm))), args[0]), 64))
            }
            (Shape::IntUnary | Shape::IntBinary | Shape::IntTernary, _) => self.int_operation(opcode, bits, args),
            (Shape::FloatUnary | Shape::FloatBinary | Shape::FloatTernary, _) => self.float_operation(opcode, to, args),
            (Shape::Cast, _) => self.cast(opcode, data.flags, from, to, args[0]),
            (Shape::Overflow, _) => {
                let (result, overflowed) = self.overflow(opcode, bits, args[0], args[1])?;
                let overflowed = self.truth(overflowed);
                Some(self.group(&[result, overflowed]))
            }
            (_, &Detail::IntCond(cond)) => {
                let holds = self.compare(cond, bits, args[0], args[1]);
                Some(self.truth(holds))
            }
            (_, &Detail::FloatCond(cond)) => {
                let holds = self.compare_floats(for_float([cond; 3], from)?, from, args[0], args[1]);
                Some(self.truth(holds))
            }
            (_, &Detail::Scale(scale)) => {
                let distance = self.scale(args[1], scale);
                Some(self.alu(&ADD, 64, args[0], distance))
            }
            _ => {
                let holds = self.holds(args[0]);
                Some(self.choose_any(holds, to, args[1], args[2]))
            }
        }
    }

    /// Reads a member of an aggregate, or replaces it.
    fn member(&mut self, args: &[Value], index: usize) -> Operand {
        let aggregate = self.value(args[0]);
        let Some(&new) = args.get(1) else { return self.body.members(aggregate)[index] };
        let mut members = self.parts(aggregate);
        members[index] = self.value(new);
        self.group(&members)
    }

    fn stack_operation(&mut self, data: &InstData) -> Outcome<Operand> {
        let args = self.values(&data.args);
        match (data.opcode, data.access()) {
            (_, Some(access)) => return Ok(self.alloca(args[0], access.align)),
            (Opcode::VaStart, _) => self.va_start(data.args[0])?,
            (Opcode::StackSave, _) => {
                let top = Operand::Address(self.address(Address::new(Base::Outgoing, 0)));
                return Ok(Operand::Reg(self.in_reg(top)));
            }
            _ => {
                self.make_dynamic();
                self.effect(Op::of(Kind::SetStack, args[0]));
            }
        }
        Ok(Operand::None)
    }
}
