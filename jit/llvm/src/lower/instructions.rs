//! Lowering the instructions that do not end a block.

use inkwell::attributes::AttributeLoc;
use inkwell::values::{BasicMetadataValueEnum, BasicValue, InstructionValue, ValueKind};
use samovar_ir::{Constant, Detail, Flags, Inst, InstData, Opcode, Ordering, Shape, Type};
use smallvec::SmallVec;

use super::Purpose;
use super::build::{Ty, Val, built};
use super::constants::{aggregate, undefined};
use super::function::{Body, set_alignment};
use crate::mapping::{
    ATTRIBUTES, FLOAT_PREDICATES, lower_atomic_op, lower_int_cond, lower_offset_flags, lower_opcode, lower_ordering,
    set_flags,
};
use crate::sys;

pub(super) type Args<'c> = SmallVec<[Val<'c>; 8]>;

impl<'c> Body<'_, 'c> {
    /// Lowers `inst`, unless it is a hint that is of no use here.
    pub fn instruction(&mut self, inst: Inst) -> Option<Val<'c>> {
        let data = &self.func[inst];
        let is_useless = match data.opcode {
            Opcode::Assume | Opcode::DeclareScope => self.purpose != Purpose::AheadOfTime,
            Opcode::LifetimeStart | Opcode::LifetimeEnd => self.purpose == Purpose::Fast,
            _ => false,
        };
        if is_useless {
            return None;
        }
        if self.purpose == Purpose::Fast {
            self.keep_apart_if_slow(data, &[]);
        }
        let result = if data.opcode == Opcode::Call {
            self.call(inst).try_as_basic_value()
        } else {
            let mut args = self.values_of(&data.args);
            if self.divides_by_zero(data) {
                // The backend would fold the division away, and a program may be waiting for its signal.
                args.iter_mut().for_each(|arg| *arg = self.disguise(self.build, *arg));
            }
            if self.purpose == Purpose::Fast
                && let Some(result) = self.expand(data, &args)
            {
                return Some(result);
            }
            self.operation(data, &args)
        };
        // A cast that changes nothing gives its operand, which is another instruction's.
        let is_own = !(data.opcode.shape() == Shape::Cast && self.func.ty(data.args[0]) == data.ty);
        let made = result.instruction().or_else(|| result.basic()?.as_instruction_value());
        if let Some(made) = made.filter(|_| is_own) {
            self.qualify(made, data);
            if self.purpose != Purpose::Fast {
                self.annotate(made, data);
            }
        }
        result.basic()
    }

    fn divides_by_zero(&self, data: &InstData) -> bool {
        data.opcode.is_division()
            && matches!(data.ty, Type::Int(8 | 16 | 32 | 64))
            && self.func.as_constant(data.args[1]).is_some_and(Constant::is_zero)
    }

    fn operation(&mut self, data: &InstData, args: &[Val<'c>]) -> ValueKind<'c> {
        let build = self.build;
        ValueKind::Basic(match (data.opcode, &data.detail) {
            (Opcode::Load, _) => build.load(self.ty(data.ty), args[0]),
            (Opcode::Store, _) => {
                return ValueKind::Instruction(built(build.build_store(args[0].into_pointer_value(), args[1])));
            }
            (_, &Detail::Scale(scale)) => {
                let step = if scale == 1 { self.ty(Type::I8) } else { self.unit.lowerer.bytes(scale) };
                sys::offset(build, step, args[0], args[1], lower_offset_flags(data.flags))
            }
            (_, &Detail::IntCond(cond)) => build.icmp(lower_int_cond(cond), args[0], args[1]),
            (_, Detail::FloatCond(cond)) => build.fcmp(FLOAT_PREDICATES[usize::from(cond.bits())], args[0], args[1]),
            (Opcode::Select, _) => build.select(args[0], args[1], args[2]),
            (Opcode::FNeg, _) => build.fneg(args[0]),
            (Opcode::Freeze, _) => sys::freeze(build, args[0]),
            (Opcode::ExtractLane, _) => build.extract_lane(args[0], args[1]),
            (Opcode::InsertLane, _) => build.insert_lane(args[0], args[1], args[2]),
            (Opcode::Extract, &Detail::Member(index)) => build.extract(args[0], index),
            (Opcode::Insert, &Detail::Member(index)) => build.insert(args[0], args[1], index),
            (_, Detail::Mask(mask)) => {
                let (poison, ty) = (undefined(self.ty(Type::I32), true), self.ty(data.ty.with_lane(Type::I32)));
                let lanes: Args =
                    mask.iter().map(|lane| lane.map_or(poison, |at| self.int(Type::I32, at.into()))).collect();
                build.shuffle([args[0], args[1], aggregate(ty, &lanes)])
            }
            (_, Detail::Rmw(access, op)) => {
                sys::update(build, lower_atomic_op(*op), [args[0], args[1]], lower_ordering(access.ordering))
            }
            (_, Detail::Exchange(access, failure)) => {
                sys::exchange(build, [args[0], args[1], args[2]], [access.ordering, *failure].map(lower_ordering))
            }
            (Opcode::Fence, Detail::Access(access)) => {
                return ValueKind::Instruction(built(build.build_fence(lower_ordering(access.ordering), false, "")));
            }
            (Opcode::Alloca, _) => {
                built(build.build_array_alloca(self.ty(Type::I8), args[0].into_int_value(), "")).into()
            }
            (opcode, _) => match lower_opcode(opcode) {
                Some(cast) if opcode.shape() == Shape::Cast => build.cast(cast, args[0], self.ty(data.ty)),
                Some(binary) => build.binary(binary, args[0], args[1]),
                None => return self.intrinsic_call(data, args),
            },
        })
    }

    /// Lowers an opcode that LLVM has as an intrinsic.
    fn intrinsic_call(&mut self, data: &InstData, operands: &[Val<'c>]) -> ValueKind<'c> {
        let mut args: SmallVec<[BasicMetadataValueEnum; 4]> = operands.iter().map(|&operand| operand.into()).collect();
        let overloads: SmallVec<[Ty; 3]> = match (data.opcode, &data.detail) {
            (Opcode::MemCopy | Opcode::MemMove, _) => operands.iter().map(Val::get_type).collect(),
            (Opcode::MemSet, _) => [operands[0].get_type(), operands[2].get_type()].into_iter().collect(),
            (Opcode::StackSave, _) => [self.ty(data.ty)].into_iter().collect(),
            (Opcode::Assume, _) => SmallVec::new(),
            (_, &Detail::Scope(scope)) => {
                args.push(self.scope_list(&[scope]).into());
                SmallVec::new()
            }
            _ => [operands[0].get_type()].into_iter().collect(),
        };
        if let Some(flag) = data.opcode.flag_argument() {
            args.push(self.int(Type::BOOL, data.flags.contains(flag).into()).into());
        }
        let name = Opcode::INTRINSICS.iter().find(|&&(opcode, _)| opcode == data.opcode);
        let intrinsic = self.unit.intrinsic(name.expect("it is no instruction of LLVM's").1, &overloads);
        let call = built(self.build.build_call(intrinsic, &args, ""));
        let source_align = if let Detail::Transfer(_, align) = data.detail { Some(align) } else { None };
        let aligns = data.access().map(|access| access.align).into_iter().chain(source_align);
        for (align, index) in aligns.zip(0..).filter(|(align, _)| align.bytes() > 1 && self.purpose != Purpose::Fast) {
            let attribute = self.unit.lowerer.context.create_enum_attribute(ATTRIBUTES.align, align.bytes());
            call.add_attribute(AttributeLoc::Param(index), attribute);
        }
        call.try_as_basic_value()
    }

    /// Gives `inst` the alignment, ordering and flags of `data`.
    fn qualify(&self, inst: InstructionValue, data: &InstData) {
        use Opcode::*;
        if let (Load | Store | AtomicRmw | CmpXchg | Alloca, Some(access)) = (data.opcode, data.access()) {
            set_alignment(inst, access.align);
            if matches!(data.opcode, Load | Store) && access.ordering != Ordering::NotAtomic {
                built(inst.set_atomic_ordering(lower_ordering(access.ordering)));
            }
        }
        // Relaxations that let the backend choose between results stay out of this process, where results must
        // depend on neither the tier nor the host. A reduction's order is fixed by its flag at either effort.
        let order = if data.opcode == Opcode::Call { Flags::REASSOC } else { Flags::empty() };
        let flags = match self.purpose {
            Purpose::Fast => data.flags & (order | Flags::VOLATILE | Flags::WEAK | Flags::SINGLETHREAD),
            Purpose::Full => data.flags & (order | Flags::POISON | !Flags::FAST_MATH),
            Purpose::AheadOfTime => data.flags,
        };
        set_flags(inst, data.opcode, flags);
    }
}
