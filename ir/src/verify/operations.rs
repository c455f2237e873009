//! The operands, result and detail that each opcode takes.

use smallvec::SmallVec;

use super::values::check_value_type;
use super::{Check, ensure};
use crate::{
    Access, AtomicOp, CallInfo, Callee, Constant, Detail, Function, Inst, InstData, Observed, Opcode, Ordering, Shape,
    Type,
};

pub fn check(func: &Function, inst: Inst) -> Check {
    let data = &func[inst];
    let operation = Operation { func, data, args: data.args.iter().map(|&arg| func.ty(arg)).collect() };
    if data.ty != Type::Void {
        check_value_type(data.ty)?;
    }
    let is_intrinsic = data.call().is_some_and(|call| matches!(call.callee, Callee::Intrinsic(_)));
    for &ty in operation.args.iter().filter(|&&ty| !(is_intrinsic && ty == Type::Metadata)) {
        check_value_type(ty)?;
    }
    ensure!(has_right_detail(data), "the detail does not suit the opcode");
    operation.check_types()?;
    operation.check_orderings()?;
    operation.check_observed()
}

fn has_right_detail(data: &InstData) -> bool {
    std::mem::discriminant(&data.detail) == std::mem::discriminant(&Detail::plain(data.opcode))
}

/// An instruction with the types of its operands.
struct Operation<'a> {
    func: &'a Function,
    data: &'a InstData,
    args: SmallVec<[Type; 4]>,
}

impl Operation<'_> {
    /// The type of an operand; `Void` if it is missing, which [`Self::is`] then reports.
    fn arg(&self, index: usize) -> Type {
        self.args.get(index).copied().unwrap_or(Type::Void)
    }

    /// The type of an operand that should be a pointer, into any address space.
    fn address(&self, index: usize) -> Type {
        if self.arg(index).is_ptr() { self.arg(index) } else { Type::PTR }
    }

    /// Checks that the operands and result have exactly these types.
    fn is(&self, args: &[Type], result: Type) -> Check {
        ensure!(self.args.len() == args.len(), "expected {} operands, found {}", args.len(), self.args.len());
        for (index, (found, wanted)) in self.args.iter().zip(args).enumerate() {
            ensure!(found == wanted, "operand {index} has type {found}, expected {wanted}");
        }
        ensure!(self.data.ty == result, "the result has type {}, expected {result}", self.data.ty);
        Ok(())
    }

    /// Checks that the result and `count` operands have one type, whose lanes are of a kind.
    fn is_uniform(&self, count: usize, is_kind: fn(Type) -> bool, kind: &str) -> Check {
        let ty = self.data.ty;
        self.is(&[ty; 3][..count], ty)?;
        ensure!(is_kind(ty.lane()), "expected {kind}, found {ty}");
        Ok(())
    }

    fn check_types(&self) -> Check {
        let first = self.arg(0);
        if let Some(call) = self.data.call() {
            return self.check_call(call);
        }
        match self.data.opcode.shape() {
            Shape::IntUnary if self.data.opcode == Opcode::Bswap => {
                self.is_uniform(1, |ty| ty.is_int() && ty.bits() % 16 == 0, "an even number of bytes")
            }
            Shape::IntUnary => self.is_uniform(1, Type::is_int, "integers"),
            Shape::IntBinary => self.is_uniform(2, Type::is_int, "integers"),
            Shape::IntTernary => self.is_uniform(3, Type::is_int, "integers"),
            Shape::FloatUnary => self.is_uniform(1, Type::is_float, "floats"),
            Shape::FloatBinary => self.is_uniform(2, Type::is_float, "floats"),
            Shape::FloatTernary => self.is_uniform(3, Type::is_float, "floats"),
            Shape::Overflow => {
                ensure!(first.lane().is_int(), "expected integers, found {first}");
                self.is(&[first, first], Type::structure(vec![first, first.with_lane(Type::BOOL)], false))
            }
            Shape::Reduce => {
                ensure!(first.lanes().is_some() && first.lane().is_int(), "expected a vector of integers");
                self.is(&[first], first.lane())
            }
            Shape::Cast => {
                self.is(&[first], self.data.ty)?;
                let (opcode, to) = (self.data.opcode, self.data.ty);
                ensure!(can_cast(opcode, first, to), "{} cannot turn {first} into {to}", opcode.name());
                Ok(())
            }
            Shape::Special => self.check_special(),
            Shape::Terminator => self.check_terminator(),
        }
    }

    fn check_special(&self) -> Check {
        let (ty, first) = (self.data.ty, self.arg(0));
        match self.data.opcode {
            Opcode::ICmp => {
                ensure!(first.lane().is_int() || first.lane().is_ptr(), "expected integers or pointers");
                self.is(&[first, first], first.with_lane(Type::BOOL))
            }
            Opcode::FCmp => {
                ensure!(first.lane().is_float(), "expected floats, found {first}");
                self.is(&[first, first], first.with_lane(Type::BOOL))
            }
            Opcode::Select if first == Type::BOOL => self.is(&[first, ty, ty], ty),
            Opcode::Select => self.is(&[ty.with_lane(Type::BOOL), ty, ty], ty),
            Opcode::Freeze => self.is(&[ty], ty),
            Opcode::Offset => {
                ensure!(ty.lane().is_ptr(), "expected pointers, found {ty}");
                self.is(&[ty, ty.with_lane(Type::I64)], ty)
            }
            Opcode::ExtractLane | Opcode::InsertLane | Opcode::Shuffle => self.check_lanes(),
            Opcode::Extract | Opcode::Insert => self.check_member(),
            Opcode::Assume => self.is(&[Type::BOOL], Type::Void),
            Opcode::TypeId => self.is(&[Type::PTR], Type::I32),
            Opcode::DeclareScope | Opcode::Fence => self.is(&[], Type::Void),
            _ => self.check_memory(),
        }
    }

    fn check_lanes(&self) -> Check {
        let vector = self.arg(0);
        let Some(lanes) = vector.lanes() else { return Err(format!("expected a vector, found {vector}")) };
        let index = |position| if self.arg(position).is_int() { self.arg(position) } else { Type::I64 };
        match &self.data.detail {
            Detail::Mask(mask) => {
                ensure!(mask.iter().flatten().all(|lane| lane / 2 < lanes), "the mask names a lane that is not there");
                self.is(&[vector, vector], Type::vector(vector.lane(), mask.len() as u32))
            }
            _ if self.data.opcode == Opcode::ExtractLane => self.is(&[vector, index(1)], vector.lane()),
            _ => self.is(&[vector, vector.lane(), index(2)], vector),
        }
    }

    fn check_member(&self) -> Check {
        let aggregate = self.arg(0);
        let member = match self.data.detail {
            Detail::Member(index) if aggregate.is_aggregate() => aggregate.member(index.into()),
            _ => None,
        };
        match member {
            None => Err(format!("{aggregate} has no such member")),
            Some((member, _)) if self.data.opcode == Opcode::Extract => self.is(&[aggregate], member),
            Some((member, _)) => self.is(&[aggregate, member], aggregate),
        }
    }

    fn check_memory(&self) -> Check {
        let (ty, address, value) = (self.data.ty, self.address(0), self.arg(1));
        match self.data.opcode {
            Opcode::Load => self.is(&[address], ty).and_then(|()| check_value_type(ty)),
            Opcode::Store => self.is(&[address, value], Type::Void),
            Opcode::AtomicRmw => {
                self.is(&[address, value], value)?;
                let suits = matches!(self.data.detail, Detail::Rmw(_, op) if can_update(op, value));
                ensure!(suits, "the update does not apply to {value}");
                Ok(())
            }
            Opcode::CmpXchg => {
                ensure!(value.is_int() || value.is_ptr(), "expected integers or pointers");
                self.is(&[address, value, value], Type::structure(vec![value, Type::BOOL], false))
            }
            Opcode::MemCopy | Opcode::MemMove => self.is(&[address, self.address(1), Type::I64], Type::Void),
            Opcode::MemSet => self.is(&[address, Type::I8, Type::I64], Type::Void),
            Opcode::Alloca => self.is(&[Type::I64], Type::PTR),
            Opcode::StackSave => self.is(&[], Type::PTR),
            Opcode::StackRestore | Opcode::VaStart => self.is(&[address], Type::Void),
            Opcode::ThreadLocal => {
                self.is(&[Type::PTR], Type::PTR)?;
                let is_symbol = matches!(self.func.as_constant(self.data.args[0]), Some(Constant::Address(..)));
                ensure!(is_symbol, "expected a symbol's address");
                Ok(())
            }
            Opcode::LifetimeStart | Opcode::LifetimeEnd => {
                self.is(&[Type::PTR], Type::Void)?;
                ensure!(self.func.as_slot(self.data.args[0]).is_some(), "expected a slot's address");
                Ok(())
            }
            other => Err(format!("the verifier has no rule for {}", other.name())),
        }
    }

    fn check_terminator(&self) -> Check {
        let result = self.func.signature.result.ty;
        match self.data.opcode {
            Opcode::Branch => self.is(&[Type::BOOL], Type::Void),
            Opcode::Switch => {
                ensure!(matches!(self.arg(0), Type::Int(..=128)), "expected an integer of up to 128 bits");
                self.is(&[self.arg(0)], Type::Void)
            }
            Opcode::Return if result != Type::Void => self.is(&[result], Type::Void),
            Opcode::Resume => self.is(&[Type::exception()], Type::Void),
            _ => self.is(&[], Type::Void),
        }
    }

    fn check_call(&self, call: &CallInfo) -> Check {
        let signature = call.signature;
        let mut wanted: SmallVec<[Type; 8]> = signature.params.iter().map(|param| param.ty).collect();
        ensure!(signature.variadic.is_none_or(|fixed| fixed as usize <= wanted.len()), "a fixed argument is missing");
        if call.callee == Callee::Value {
            wanted.push(self.address(wanted.len()));
        }
        let is_asm = matches!(call.callee, Callee::Asm(_));
        ensure!(is_asm || self.data.opcode != Opcode::CallBr, "callbr calls only inline asm");
        self.is(&wanted, signature.result.ty)
    }

    fn check_orderings(&self) -> Check {
        use Ordering::*;
        let Some(&Access { ordering, .. }) = self.data.access() else { return Ok(()) };
        let is_allowed = match (self.data.opcode, &self.data.detail) {
            (_, Detail::Exchange(_, NotAtomic | Unordered | Release | AcqRel)) => false,
            (Opcode::Load, _) => !matches!(ordering, Release | AcqRel),
            (Opcode::Store, _) => !matches!(ordering, Acquire | AcqRel),
            (Opcode::AtomicRmw | Opcode::CmpXchg, _) => !matches!(ordering, NotAtomic | Unordered),
            (Opcode::Fence, _) => !matches!(ordering, NotAtomic | Unordered | Monotonic),
            _ => ordering == NotAtomic,
        };
        ensure!(is_allowed, "the atomic ordering does not suit the opcode");
        Ok(())
    }

    fn check_observed(&self) -> Check {
        let is_share = |share: &f32| (0.0..=1.001).contains(share);
        let are_shares = match self.data.observed.as_deref() {
            None => true,
            Some(Observed::Bias(share)) => is_share(share),
            Some(Observed::Path(path)) => is_share(&path.share),
            Some(Observed::Values(values)) => values.iter().all(|(_, share)| is_share(share)),
        };
        ensure!(are_shares, "an observed share is not between 0 and 1");
        ensure!(!self.data.is_note() || self.func.ty(self.data.args[0]) == self.data.ty, "a note changes the type");
        Ok(())
    }
}

fn can_cast(opcode: Opcode, from: Type, to: Type) -> bool {
    use Type::{Float, Int, Ptr};
    let is_lanewise = match (opcode, from.lane(), to.lane()) {
        (Opcode::Bitcast, Int(_) | Float(_), Int(_) | Float(_)) => return from.bits() == to.bits(),
        (Opcode::Bitcast, Ptr(old), Ptr(new)) => return old == new && from.bits() == to.bits(),
        (Opcode::Trunc, Int(_), Int(_)) | (Opcode::FpTrunc, Float(_), Float(_)) => from.bits() > to.bits(),
        (Opcode::ZExt | Opcode::SExt, Int(_), Int(_)) | (Opcode::FpExt, Float(_), Float(_)) => from.bits() < to.bits(),
        (Opcode::FpToUi | Opcode::FpToSi, Float(_), Int(_)) | (Opcode::UiToFp | Opcode::SiToFp, Int(_), Float(_)) => {
            true
        }
        (Opcode::PtrToInt, Ptr(_), Int(_)) | (Opcode::IntToPtr, Int(_), Ptr(_)) => true,
        (Opcode::SpaceCast, Ptr(old), Ptr(new)) => old != new,
        _ => false,
    };
    is_lanewise && from.lanes() == to.lanes()
}

fn can_update(op: AtomicOp, ty: Type) -> bool {
    use AtomicOp::*;
    match op {
        Xchg => ty.is_int() || ty.is_float() || ty.is_ptr(),
        FAdd | FSub | FMax | FMin | FMaximum | FMinimum => ty.lane().is_float(),
        _ => ty.is_int(),
    }
}
