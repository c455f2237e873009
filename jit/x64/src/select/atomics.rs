//! Atomic accesses of up to eight bytes. On x86, only a sequentially consistent store or fence needs a barrier.

use cranelift_assembler_x64::inst;
use samovar_ir::{AtomicOp, Detail, Flags, InstData, IntCond, Opcode, Ordering, Type};

use super::Selector;
use super::integers::is_native;
use crate::machine::{Kind, Label, Op, Operand};
use crate::x86::{AND, Cond, Encode, XOR, sized};

const EXCHANGE: [Encode; 4] = encoder!([xchgb_rm, xchgw_rm, xchgl_rm, xchgq_rm](reg, mem));
const EXCHANGE_AND_ADD: [Encode; 4] = encoder!([lock_xaddb_mr, lock_xaddw_mr, lock_xaddl_mr, lock_xaddq_mr](mem, reg));

impl Selector<'_> {
    /// Selects an atomic instruction, unless it is left to a helper.
    pub(super) fn atomic(&mut self, data: &InstData) -> Option<Operand> {
        let access = data.access()?;
        let is_ordered = access.ordering == Ordering::SeqCst;
        if data.opcode == Opcode::Fence {
            let barrier = Kind::Effect(|code, _, _, _| inst::mfence_zo::new().encode(code));
            let is_needed = is_ordered && !data.flags.contains(Flags::SINGLETHREAD);
            self.effect(Op::bare(if is_needed { barrier } else { Kind::Nothing }));
            return Some(Operand::None);
        }
        let ty = data.args.get(1).map_or(data.ty, |&value| self.func.ty(value));
        let (bits, is_plain) = (ty.bits() as u32, self.func.ty(data.args[0]) == Type::PTR && !ty.is_aggregate());
        let size = Some((bits / 8) as u8).filter(|&size| is_native(bits) && access.align.bytes() >= size.into())?;
        let args = self.values(Some(&data.args[1..]).filter(|_| is_plain)?);
        let address = self.address_of(data.args[0]);
        let place = self.at(address);
        let exchange = |this: &mut Self, forms: [Encode; 4], value: Operand| {
            let value = this.bits_of(ty, value);
            let old = this.general(Op::new(Kind::Exchange(sized(forms, size)), place, value).kept(), 64);
            this.with_bits(ty, old)
        };
        Some(match (data.opcode, &data.detail) {
            (Opcode::Load, _) => self.load(ty, address, true),
            (Opcode::Store, _) if !is_ordered => {
                self.store(ty, address, args[0]);
                Operand::None
            }
            (Opcode::Store, _) | (_, Detail::Rmw(_, AtomicOp::Xchg)) => exchange(self, EXCHANGE, args[0]),
            (_, Detail::Rmw(_, AtomicOp::Add)) => exchange(self, EXCHANGE_AND_ADD, args[0]),
            (_, Detail::Rmw(_, AtomicOp::Sub)) => {
                let negated = self.negate(bits, args[0]);
                exchange(self, EXCHANGE_AND_ADD, negated)
            }
            (_, &Detail::Rmw(_, op)) => {
                let (opcode, again) = (update_for(op, ty)?, self.new_label());
                self.effect(Op::bare(Kind::Mark(again)));
                let old = self.load(Type::Int(bits), address, true);
                let new = self.update(op, opcode, ty, old, args[0])?;
                self.compare_exchange(size, place, old, new);
                self.effect(Op::bare(Kind::JumpIf(Cond::NotEqual, Label::Local(again))));
                self.effect(Op::new(Kind::Nothing, place, args[0]));
                self.with_bits(ty, old)
            }
            _ => {
                let (old, is_stored) = (self.compare_exchange(size, place, args[0], args[1]), self.truth(Cond::Equal));
                self.group(&[old, is_stored])
            }
        })
    }

    fn compare_exchange(&mut self, size: u8, place: Operand, expected: Operand, new: Operand) -> Operand {
        let values = self.group(&[expected, new]);
        self.general(Op::new(Kind::CompareExchange, place, values).sized(size).kept(), 64)
    }

    /// The bits to store in place of the bits `old`.
    fn update(&mut self, op: AtomicOp, opcode: Opcode, ty: Type, old: Operand, value: Operand) -> Option<Operand> {
        let bits = ty.bits() as u32;
        if ty.is_float() {
            let old = self.with_bits(ty, old);
            return self.sse_operation(opcode, ty, &[old, value]).map(|new| self.bits_of(ty, new));
        } else if op == AtomicOp::Nand {
            let both = self.alu(&AND, bits, old, value);
            return Some(self.alu(&XOR, bits, both, Operand::Imm(-1)));
        }
        let new = self.int_operation(opcode, bits, &[old, value])?;
        if op != AtomicOp::USubCond {
            return Some(new);
        }
        let fits = self.compare(IntCond::Uge, bits, old, value);
        Some(self.choose(fits, false, new, old))
    }
}

/// The operation at the heart of an update that needs a loop.
fn update_for(op: AtomicOp, ty: Type) -> Option<Opcode> {
    let opcode = match op {
        AtomicOp::Nand => Opcode::And,
        AtomicOp::USubCond => Opcode::Sub,
        _ => op.opcode()?,
    };
    matches!(ty, Type::Int(_) | Type::F32 | Type::F64).then_some(opcode)
}
