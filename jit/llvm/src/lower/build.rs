//! Building instructions from values of any type, where inkwell has a method for each kind of type.
//!
//! Where all operands are constants, the result may be a constant too.

use std::ops::Deref;

use inkwell::basic_block::BasicBlock;
use inkwell::builder::{Builder, BuilderError};
use inkwell::types::{BasicTypeEnum, FunctionType};
use inkwell::values::{
    AggregateValueEnum, BasicMetadataValueEnum, BasicValue, BasicValueEnum, CallSiteValue, InstructionOpcode,
    InstructionValue, PointerValue,
};
use inkwell::{FloatPredicate, IntPredicate};
use smallvec::SmallVec;

pub type Val<'c> = BasicValueEnum<'c>;
pub type Ty<'c> = BasicTypeEnum<'c>;

/// inkwell checks only what the IR's verifier already has, and that the builder has a position.
#[track_caller]
pub fn built<T>(result: Result<T, impl std::fmt::Debug>) -> T {
    result.expect("the function has been verified")
}

fn value<'c>(result: Result<impl BasicValue<'c>, BuilderError>) -> Val<'c> {
    built(result).as_basic_value_enum()
}

fn aggregate(whole: Val<'_>) -> AggregateValueEnum<'_> {
    if let Val::ArrayValue(array) = whole { array.into() } else { whole.into_struct_value().into() }
}

pub struct Build<'c>(pub Builder<'c>);

impl<'c> Deref for Build<'c> {
    type Target = Builder<'c>;

    fn deref(&self) -> &Builder<'c> {
        &self.0
    }
}

impl<'c> Build<'c> {
    pub fn block(&self) -> BasicBlock<'c> {
        self.get_insert_block().expect("the builder has a position")
    }

    pub fn binary(&self, opcode: InstructionOpcode, left: Val<'c>, right: Val<'c>) -> Val<'c> {
        built(self.build_binop(opcode, left, right, ""))
    }

    pub fn cast(&self, opcode: InstructionOpcode, operand: Val<'c>, ty: Ty<'c>) -> Val<'c> {
        built(self.build_cast(opcode, operand, ty, ""))
    }

    pub fn fneg(&self, operand: Val<'c>) -> Val<'c> {
        match operand {
            Val::VectorValue(lanes) => value(self.build_float_neg(lanes, "")),
            _ => value(self.build_float_neg(operand.into_float_value(), "")),
        }
    }

    pub fn icmp(&self, predicate: IntPredicate, left: Val<'c>, right: Val<'c>) -> Val<'c> {
        match left {
            Val::VectorValue(left) => value(self.build_int_compare(predicate, left, right.into_vector_value(), "")),
            Val::PointerValue(left) => value(self.build_int_compare(predicate, left, right.into_pointer_value(), "")),
            _ => value(self.build_int_compare(predicate, left.into_int_value(), right.into_int_value(), "")),
        }
    }

    pub fn fcmp(&self, predicate: FloatPredicate, left: Val<'c>, right: Val<'c>) -> Val<'c> {
        match left {
            Val::VectorValue(left) => value(self.build_float_compare(predicate, left, right.into_vector_value(), "")),
            _ => value(self.build_float_compare(predicate, left.into_float_value(), right.into_float_value(), "")),
        }
    }

    pub fn select(&self, condition: Val<'c>, if_true: Val<'c>, if_false: Val<'c>) -> Val<'c> {
        built(match condition {
            Val::VectorValue(lanes) => self.build_select(lanes, if_true, if_false, ""),
            _ => self.build_select(condition.into_int_value(), if_true, if_false, ""),
        })
    }

    pub fn extract_lane(&self, vector: Val<'c>, index: Val<'c>) -> Val<'c> {
        built(self.build_extract_element(vector.into_vector_value(), index.into_int_value(), ""))
    }

    pub fn insert_lane(&self, vector: Val<'c>, lane: Val<'c>, index: Val<'c>) -> Val<'c> {
        value(self.build_insert_element(vector.into_vector_value(), lane, index.into_int_value(), ""))
    }

    pub fn shuffle(&self, vectors: [Val<'c>; 3]) -> Val<'c> {
        let [first, second, mask] = vectors.map(Val::into_vector_value);
        value(self.build_shuffle_vector(first, second, mask, ""))
    }

    pub fn extract(&self, whole: Val<'c>, index: u32) -> Val<'c> {
        built(self.build_extract_value(aggregate(whole), index, ""))
    }

    pub fn insert(&self, whole: Val<'c>, member: Val<'c>, index: u32) -> Val<'c> {
        value(self.build_insert_value(aggregate(whole), member, index, ""))
    }

    pub fn load(&self, ty: Ty<'c>, address: Val<'c>) -> Val<'c> {
        built(self.build_load(ty, address.into_pointer_value(), ""))
    }

    pub fn call(&self, ty: FunctionType<'c>, callee: PointerValue<'c>, args: &[Val<'c>]) -> CallSiteValue<'c> {
        let args: SmallVec<[BasicMetadataValueEnum; 8]> = args.iter().map(|&arg| arg.into()).collect();
        built(self.build_indirect_call(ty, callee, &args, ""))
    }

    pub fn jump(&self, to: BasicBlock<'c>) {
        built(self.build_unconditional_branch(to));
    }

    pub fn branch(
        &self,
        condition: Val<'c>,
        if_true: BasicBlock<'c>,
        if_false: BasicBlock<'c>,
    ) -> InstructionValue<'c> {
        built(self.build_conditional_branch(condition.into_int_value(), if_true, if_false))
    }

    pub fn ret(&self, result: Option<Val<'c>>) {
        built(self.build_return(result.as_ref().map(|result| result as &dyn BasicValue)));
    }

    pub fn unreachable(&self) {
        built(self.build_unreachable());
    }
}
