//! Keeping code inside what LLVM's fast instruction selector handles.
//!
//! The selector works upwards through a block. A call that it cannot handle goes alone to the general selector, which
//! is some ten times as slow; any other such instruction takes the whole of the block above it along.

use inkwell::IntPredicate;
use inkwell::types::BasicType;
use inkwell::values::InstructionOpcode;
use samovar_ir::{Edge, FnFlags, Function, InstData, Intern, Opcode, Param, Shape, Signature, Tail, Type};

use super::build::Val;
use super::function::Body;
use crate::mapping::lower_opcode;

/// The fewest instructions that are worth a block of their own to keep them from the general selector.
const MIN_FAST_RUN: u32 = 3;

/// The signature with which to define `func`: narrow integers arrive in 32 bits, as they do in their registers anyway.
pub(super) fn widened_signature(func: &Function) -> Intern<Signature> {
    let is_narrow = |param: &Param| matches!(param.ty, Type::Int(1 | 8 | 16));
    let hands_on_frame = || func.all_insts().any(|inst| func[inst].call().is_some_and(|call| call.tail == Tail::Must));
    if !func.signature.params.iter().any(is_narrow) || func.attrs.flags.contains(FnFlags::NAKED) || hands_on_frame() {
        return func.signature;
    }
    let params =
        func.signature.params.iter().map(|param| if is_narrow(param) { Param::new(Type::I32) } else { *param });
    Intern::new(Signature { params: params.collect(), ..*func.signature })
}

fn is_register_int(ty: Type) -> bool {
    matches!(ty, Type::Int(8 | 16 | 32 | 64))
}

fn is_register(ty: Type) -> bool {
    is_register_int(ty) || matches!(ty, Type::BOOL | Type::PTR | Type::F32 | Type::F64 | Type::Void)
}

fn is_register_vector(ty: Type) -> bool {
    ty.lanes().is_some() && ty.bits() == 128
}

impl<'c> Body<'_, 'c> {
    /// Whether the instruction would take the block above it to the general selector.
    fn is_slow(&self, data: &InstData) -> bool {
        use Opcode::*;
        match data.opcode {
            Invoke | CallBr | Insert | AtomicRmw | CmpXchg | Fence | Alloca | FRem | FpToUi | UiToFp => true,
            Shuffle | InsertLane | ExtractLane => true,
            // A new block would part a tail call from its return.
            Call | Return | Jump | Resume => false,
            Extract => !is_register(data.ty),
            Load if is_register_vector(data.ty) => false,
            Store if is_register_vector(self.func.ty(data.args[1])) => false,
            opcode if lower_opcode(opcode).is_none() && opcode != Offset => false,
            _ => !is_register(data.ty) || data.args.iter().any(|&arg| !is_register(self.func.ty(arg))),
        }
    }

    fn feeds_slow_phi(&self, edge: Edge) -> bool {
        let target = self.func.target(edge);
        let is_slow = |ty| !is_register(ty) && !is_register_vector(ty);
        self.func.preds(target).len() > 1 && self.func.params(target).iter().any(|&param| is_slow(self.func.ty(param)))
    }

    /// Starts a new block if `data`, with the edges that it takes, needs the general selector.
    pub(super) fn keep_apart_if_slow(&mut self, data: &InstData, edges: &[Edge]) {
        if self.is_slow(data) || edges.iter().any(|&edge| self.feeds_slow_phi(edge)) {
            self.keep_apart();
        } else {
            self.fast_run += 1;
        }
    }

    /// Starts a new block for an instruction that needs the general selector, if that saves enough others from it.
    pub(super) fn keep_apart(&mut self) {
        if self.fast_run >= MIN_FAST_RUN {
            let next = self.next_block();
            self.build.jump(next);
            self.enter(next);
        }
        self.fast_run = 0;
    }

    /// Computes `data` with simpler instructions, if only those are handled.
    pub(super) fn expand(&mut self, data: &InstData, args: &[Val<'c>]) -> Option<Val<'c>> {
        let (build, ty) = (self.build, data.ty);
        let pick = |predicate: IntPredicate| build.select(build.icmp(predicate, args[0], args[1]), args[0], args[1]);
        Some(match data.opcode {
            Opcode::Select if ty == Type::BOOL => {
                let wide = self.ty(Type::I32);
                let [if_true, if_false] = [args[1], args[2]].map(|arg| build.cast(InstructionOpcode::ZExt, arg, wide));
                build.cast(InstructionOpcode::Trunc, build.select(args[0], if_true, if_false), args[1].get_type())
            }
            // What is in a register is already some fixed value.
            Opcode::Freeze if ty == Type::BOOL => {
                if args[0].into_int_value().is_undef() {
                    args[0].get_type().const_zero()
                } else {
                    args[0]
                }
            }
            Opcode::MemMove if data.args[..2].iter().all(|&arg| self.func.ty(arg) == Type::PTR) => {
                let ty = args[0].get_type().fn_type(&[0, 1, 2].map(|at| args[at].get_type().into()), false);
                build.call(ty, self.unit.library_function("memmove", ty), args).try_as_basic_value().basic()?
            }
            _ if !is_register_int(ty) || data.opcode.shape() == Shape::Special => return None,
            Opcode::UMin => pick(IntPredicate::ULT),
            Opcode::UMax => pick(IntPredicate::UGT),
            Opcode::SMin => pick(IntPredicate::SLT),
            Opcode::SMax => pick(IntPredicate::SGT),
            Opcode::USubSat => build.binary(InstructionOpcode::Sub, pick(IntPredicate::UGT), args[1]),
            Opcode::Abs => {
                let zero = self.int(ty, 0);
                let negated = build.binary(InstructionOpcode::Sub, zero, args[0]);
                build.select(build.icmp(IntPredicate::SLT, args[0], zero), negated, args[0])
            }
            Opcode::Fshl | Opcode::Fshr => {
                let amount = Some(args[2].into_int_value().get_zero_extended_constant()? % ty.bits())
                    .filter(|&amount| amount != 0)?;
                let left = if data.opcode == Opcode::Fshl { amount } else { ty.bits() - amount };
                let [left, right] = [left, ty.bits() - left].map(|bits| self.int(ty, bits.into()));
                build.binary(
                    InstructionOpcode::Or,
                    build.binary(InstructionOpcode::Shl, args[0], left),
                    build.binary(InstructionOpcode::LShr, args[1], right),
                )
            }
            _ => return None,
        })
    }
}
