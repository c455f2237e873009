//! Making instructions. Where all operands are constants, a builder may give a constant instead.

use std::ptr::null_mut;

use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::*;
use samovar_ir::{Asm, AsmFlags};

use super::{Bb, Builder, Ty, UNNAMED, Val, array};

impl Builder {
    methods! {
        fn block() -> Bb = LLVMGetInsertBlock;
        fn move_to_end(block: Bb) = LLVMPositionBuilderAtEnd;
        fn move_before(instruction: Val) = LLVMPositionBuilderBefore;

        fn binary(opcode: LLVMOpcode, left: Val, right: Val) -> Val = LLVMBuildBinOp + UNNAMED;
        fn cast(opcode: LLVMOpcode, value: Val, ty: Ty) -> Val = LLVMBuildCast + UNNAMED;
        fn fneg(value: Val) -> Val = LLVMBuildFNeg + UNNAMED;
        fn icmp(predicate: LLVMIntPredicate, left: Val, right: Val) -> Val = LLVMBuildICmp + UNNAMED;
        fn fcmp(predicate: LLVMRealPredicate, left: Val, right: Val) -> Val = LLVMBuildFCmp + UNNAMED;
        fn select(condition: Val, if_true: Val, if_false: Val) -> Val = LLVMBuildSelect + UNNAMED;
        fn freeze(value: Val) -> Val = LLVMBuildFreeze + UNNAMED;
        fn phi(ty: Ty) -> Val = LLVMBuildPhi + UNNAMED;
        fn extract_lane(vector: Val, index: Val) -> Val = LLVMBuildExtractElement + UNNAMED;
        fn insert_lane(vector: Val, lane: Val, index: Val) -> Val = LLVMBuildInsertElement + UNNAMED;
        fn shuffle(first: Val, second: Val, mask: Val) -> Val = LLVMBuildShuffleVector + UNNAMED;
        fn extract(aggregate: Val, index: u32) -> Val = LLVMBuildExtractValue + UNNAMED;
        fn insert(aggregate: Val, member: Val, index: u32) -> Val = LLVMBuildInsertValue + UNNAMED;

        fn alloca(ty: Ty) -> Val = LLVMBuildAlloca + UNNAMED;
        fn alloca_array(ty: Ty, len: Val) -> Val = LLVMBuildArrayAlloca + UNNAMED;
        fn load(ty: Ty, address: Val) -> Val = LLVMBuildLoad2 + UNNAMED;
        fn store(value: Val, address: Val) -> Val = LLVMBuildStore;
        fn fence(ordering: LLVMAtomicOrdering, is_single_thread: bool) -> Val = LLVMBuildFence + UNNAMED;
        fn atomic_rmw(op: LLVMAtomicRMWBinOp, address: Val, value: Val, ordering: LLVMAtomicOrdering) -> Val
            = LLVMBuildAtomicRMW + 0;
        fn cmpxchg(address: Val, old: Val, new: Val, success: LLVMAtomicOrdering, failure: LLVMAtomicOrdering) -> Val
            = LLVMBuildAtomicCmpXchg + 0;

        fn jump(block: Bb) -> Val = LLVMBuildBr;
        fn branch(condition: Val, if_true: Bb, if_false: Bb) -> Val = LLVMBuildCondBr;
        fn switch(value: Val, default: Bb, cases: u32) -> Val = LLVMBuildSwitch;
        fn indirect_jump(address: Val, destinations: u32) -> Val = LLVMBuildIndirectBr;
        fn ret(value: Val) -> Val = LLVMBuildRet;
        fn ret_void() -> Val = LLVMBuildRetVoid;
        fn unreachable() -> Val = LLVMBuildUnreachable;
        fn resume(exception: Val) -> Val = LLVMBuildResume;
        fn landing_pad(ty: Ty, personality: Val, clauses: u32) -> Val = LLVMBuildLandingPad + UNNAMED;
    }

    /// The address `index` elements of type `step` from `base`.
    pub fn offset(self, step: Ty, base: Val, index: Val, flags: u32) -> Val {
        // SAFETY: the array has one element.
        Val(unsafe { LLVMBuildGEPWithNoWrapFlags(self.0, step.0, base.0, array(&[index]), 1, UNNAMED, flags) })
    }

    pub fn call(self, ty: Ty, callee: Val, args: &[Val]) -> Val {
        // SAFETY: the pointer and length are those of `args`.
        Val(unsafe { LLVMBuildCall2(self.0, ty.0, callee.0, array(args), args.len() as u32, UNNAMED) })
    }

    pub fn invoke(self, ty: Ty, callee: Val, args: &[Val], normal: Bb, unwind: Bb) -> Val {
        let (args, len) = (array(args), args.len() as u32);
        // SAFETY: the pointer and length are those of `args`.
        Val(unsafe { LLVMBuildInvoke2(self.0, ty.0, callee.0, args, len, normal.0, unwind.0, UNNAMED) })
    }

    /// A call of inline assembly that goes on at `next` or at one of `labels`.
    pub fn call_branch(self, ty: Ty, asm: Val, args: &[Val], next: Bb, labels: &[Bb]) -> Val {
        let (args, len, labels, count) = (array(args), args.len() as u32, array(labels), labels.len() as u32);
        // SAFETY: the pointers and lengths are those of the slices.
        Val(unsafe { LLVMBuildCallBr(self.0, ty.0, asm.0, next.0, labels, count, args, len, null_mut(), 0, UNNAMED) })
    }
}

impl Ty {
    /// `asm` as a callee of this function type.
    pub fn inline_asm(self, Asm { text, constraints, flags }: &Asm) -> Val {
        let has = |flag| flags.contains(flag).into();
        let dialect = match flags.contains(AsmFlags::INTEL) {
            true => LLVMInlineAsmDialect::LLVMInlineAsmDialectIntel,
            false => LLVMInlineAsmDialect::LLVMInlineAsmDialectATT,
        };
        // SAFETY: the pointers and lengths are those of the strings.
        Val(unsafe {
            LLVMGetInlineAsm(
                self.0,
                text.as_ptr().cast(),
                text.len(),
                constraints.as_ptr().cast(),
                constraints.len(),
                has(AsmFlags::SIDEEFFECT),
                has(AsmFlags::ALIGNSTACK),
                dialect,
                has(AsmFlags::UNWIND),
            )
        })
    }
}
