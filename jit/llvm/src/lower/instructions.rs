//! Lowering the instructions that do not end a block.

use samovar_ir::{Access, Constant, Detail, Flags, Inst, InstData, Opcode, Ordering, Shape, Type};
use smallvec::SmallVec;

use super::Purpose;
use super::function::{Body, disguise, set_alignment};
use crate::mapping::{
    ATTRIBUTES, FAST_MATH, FLOAT_PREDICATES, OFFSET_FLAGS, carried_flags, lower_atomic_op, lower_int_cond,
    lower_opcode, lower_ordering,
};
use crate::sys::{Ty, Val};

pub(super) type Args = SmallVec<[Val; 8]>;

impl Body<'_, '_> {
    /// Lowers `inst`, unless it is a hint that is of no use here.
    pub fn instruction(&mut self, inst: Inst) -> Option<Val> {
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
            self.call(inst)
        } else {
            let mut args: Args = data.args.iter().map(|&arg| self.value(arg)).collect();
            if self.divides_by_zero(data) {
                // The backend would fold the division away, and a program may be waiting for its signal.
                args.iter_mut().for_each(|arg| *arg = disguise(self.build, *arg));
            }
            if self.purpose == Purpose::Fast
                && let Some(result) = self.expand(data, &args)
            {
                return Some(result);
            }
            self.operation(data, args)
        };
        if result.is_instruction() && !(data.opcode.shape() == Shape::Cast && self.func.ty(data.args[0]) == data.ty) {
            self.set_flags(result, data);
            if self.purpose != Purpose::Fast {
                self.annotate(result, data);
            }
        }
        Some(result)
    }

    fn divides_by_zero(&self, data: &InstData) -> bool {
        data.opcode.is_division()
            && matches!(data.ty, Type::Int(8 | 16 | 32 | 64))
            && self.func.as_constant(data.args[1]).is_some_and(Constant::is_zero)
    }

    fn operation(&mut self, data: &InstData, args: Args) -> Val {
        let build = self.build;
        let aligned = |inst: Val, access: &Access| {
            set_alignment(inst, access.align);
            inst
        };
        match (data.opcode, &data.detail) {
            (Opcode::Load | Opcode::Store, Detail::Access(access)) => {
                let inst = match args[..] {
                    [address, value] => build.store(value, address),
                    _ => build.load(self.ty(data.ty), args[0]),
                };
                if access.ordering != Ordering::NotAtomic {
                    inst.set_ordering(lower_ordering(access.ordering));
                }
                aligned(inst, access)
            }
            (_, &Detail::Scale(scale)) => {
                let byte = self.ty(Type::I8);
                let step = if scale == 1 { byte } else { byte.array(scale) };
                build.offset(step, args[0], args[1], OFFSET_FLAGS.lower(data.flags))
            }
            (_, &Detail::IntCond(cond)) => build.icmp(lower_int_cond(cond), args[0], args[1]),
            (_, Detail::FloatCond(cond)) => build.fcmp(FLOAT_PREDICATES[usize::from(cond.bits())], args[0], args[1]),
            (Opcode::Select, _) => build.select(args[0], args[1], args[2]),
            (Opcode::FNeg, _) => build.fneg(args[0]),
            (Opcode::Freeze, _) => build.freeze(args[0]),
            (Opcode::ExtractLane, _) => build.extract_lane(args[0], args[1]),
            (Opcode::InsertLane, _) => build.insert_lane(args[0], args[1], args[2]),
            (Opcode::Extract, &Detail::Member(index)) => build.extract(args[0], index),
            (Opcode::Insert, &Detail::Member(index)) => build.insert(args[0], args[1], index),
            (_, Detail::Mask(mask)) => {
                let int = self.ty(Type::I32);
                let lanes: Args =
                    mask.iter().map(|lane| lane.map_or(int.poison(), |lane| int.int(lane.into()))).collect();
                build.shuffle(args[0], args[1], int.vector(lanes.len() as u32).aggregate(&lanes))
            }
            (_, Detail::Rmw(access, op)) => aligned(
                build.atomic_rmw(lower_atomic_op(*op), args[0], args[1], lower_ordering(access.ordering)),
                access,
            ),
            (_, Detail::Exchange(access, failure)) => {
                let [success, failure] = [access.ordering, *failure].map(lower_ordering);
                aligned(build.cmpxchg(args[0], args[1], args[2], success, failure), access)
            }
            (Opcode::Fence, Detail::Access(access)) => build.fence(lower_ordering(access.ordering), false),
            (Opcode::Alloca, Detail::Access(access)) => aligned(build.alloca_array(self.ty(Type::I8), args[0]), access),
            (opcode, _) => match lower_opcode(opcode) {
                Some(cast) if opcode.shape() == Shape::Cast => build.cast(cast, args[0], self.ty(data.ty)),
                Some(binary) => build.binary(binary, args[0], args[1]),
                None => self.intrinsic_call(data, args),
            },
        }
    }

    /// Lowers an opcode that LLVM has as an intrinsic.
    fn intrinsic_call(&mut self, data: &InstData, mut args: Args) -> Val {
        let overloads: SmallVec<[Ty; 3]> = match (data.opcode, &data.detail) {
            (Opcode::MemCopy | Opcode::MemMove, _) => args.iter().map(Val::ty).collect(),
            (Opcode::MemSet, _) => [args[0].ty(), args[2].ty()].into_iter().collect(),
            (Opcode::StackSave, _) => [self.ty(data.ty)].into_iter().collect(),
            (Opcode::Assume, _) => SmallVec::new(),
            (_, &Detail::Scope(scope)) => {
                args.push(self.scope_list(&[scope]));
                SmallVec::new()
            }
            _ => [args[0].ty()].into_iter().collect(),
        };
        if let Some(flag) = data.opcode.flag_argument() {
            args.push(self.int(Type::BOOL, data.flags.contains(flag).into()));
        }
        let intrinsic = self.unit.intrinsic(data.opcode, &overloads);
        let call = self.build.call(intrinsic.value_type(), intrinsic, &args);
        let source_align = if let Detail::Transfer(_, align) = data.detail { Some(align) } else { None };
        let aligns = data.access().map(|access| access.align).into_iter().chain(source_align);
        for (align, index) in aligns.zip(1..).filter(|(align, _)| align.bytes() > 1 && self.purpose != Purpose::Fast) {
            call.add_call_attribute(index, self.unit.lowerer.context.enum_attribute(ATTRIBUTES.align, align.bytes()));
        }
        call
    }

    fn set_flags(&self, inst: Val, data: &InstData) {
        // Relaxations that let the backend choose between results stay out of this process, where results must
        // depend on neither the tier nor the host. A reduction's order is fixed by its flag at either effort.
        let order = if data.opcode == Opcode::Call { Flags::REASSOC } else { Flags::empty() };
        let flags = match self.purpose {
            Purpose::Fast => data.flags & (order | Flags::VOLATILE | Flags::WEAK | Flags::SINGLETHREAD),
            Purpose::Full => data.flags & (order | Flags::POISON | !Flags::FAST_MATH),
            Purpose::AheadOfTime => data.flags,
        };
        if flags.is_empty() {
            return;
        }
        carried_flags(data.opcode).iter().filter(|&&(flag, ..)| flags.contains(flag)).for_each(|(.., set)| set(&inst));
        if flags.intersects(Flags::FAST_MATH) && inst.takes_fast_math() {
            inst.set_fast_math(FAST_MATH.lower(flags));
        }
    }
}
