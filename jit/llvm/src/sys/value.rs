//! Reading and changing values and blocks.

use std::iter::successors;

use inkwell::llvm_sys::comdat::{LLVMComdatSelectionKind, LLVMGetComdat, LLVMGetComdatSelectionKind};
use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::debuginfo::{LLVMGetSubprogram, LLVMInstructionGetDebugLoc};
use inkwell::llvm_sys::*;
use smallvec::SmallVec;

use super::{Attr, Bb, Md, Ty, Val, array, c_string, copy_text, take_message};

impl Val {
    methods! {
        fn kind() -> LLVMValueKind = LLVMGetValueKind;
        fn ty() -> Ty = LLVMTypeOf;
        fn is_constant() -> bool = LLVMIsConstant;
        fn is_instruction() -> bool = LLVMIsAInstruction;
        fn is_function() -> bool = LLVMIsAFunction;
        fn is_undef() -> bool = LLVMIsUndef;
        fn is_null() -> bool = LLVMIsNull;
        fn as_metadata() -> Md = LLVMValueAsMetadata;
        fn takes_fast_math() -> bool = LLVMCanValueUseFastMathFlags;
        // Instructions and constants.
        fn operand_count() -> i32 = LLVMGetNumOperands;
        fn operand(index: u32) -> Val = LLVMGetOperand;

        // Constants.
        fn unsigned() -> u64 = LLVMConstIntGetZExtValue;
        fn signed() -> i64 = LLVMConstIntGetSExtValue;
        fn member(index: u32) -> Option<Val> = LLVMGetAggregateElement;
        fn const_opcode() -> LLVMOpcode = LLVMGetConstOpcode;
        fn const_bitcast(ty: Ty) -> Val = LLVMConstBitCast;
        fn const_to_pointer(ty: Ty) -> Val = LLVMConstIntToPtr;
        fn const_to_int(ty: Ty) -> Val = LLVMConstPtrToInt;
        fn const_resize(ty: Ty) -> Val = LLVMConstTruncOrBitCast;
        fn const_sub(right: Val) -> Val = LLVMConstSub;
        fn label_function() -> Val = LLVMGetBlockAddressFunction;
        fn label_block() -> Bb = LLVMGetBlockAddressBasicBlock;

        // Globals.
        fn next_function() -> Option<Val> = LLVMGetNextFunction;
        fn next_variable() -> Option<Val> = LLVMGetNextGlobal;
        fn next_alias() -> Option<Val> = LLVMGetNextGlobalAlias;
        fn next_ifunc() -> Option<Val> = LLVMGetNextGlobalIFunc;
        fn value_type() -> Ty = LLVMGlobalGetValueType;
        fn is_declaration() -> bool = LLVMIsDeclaration;
        fn linkage() -> LLVMLinkage = LLVMGetLinkage;
        fn set_linkage(linkage: LLVMLinkage) = LLVMSetLinkage;
        fn visibility() -> LLVMVisibility = LLVMGetVisibility;
        fn set_visibility(visibility: LLVMVisibility) = LLVMSetVisibility;
        fn unnamed_addr() -> LLVMUnnamedAddr = LLVMGetUnnamedAddress;
        fn set_unnamed_addr(kind: LLVMUnnamedAddr) = LLVMSetUnnamedAddress;
        fn is_thread_local() -> bool = LLVMIsThreadLocal;
        fn set_thread_local(is_thread_local: bool) = LLVMSetThreadLocal;
        fn is_read_only() -> bool = LLVMIsGlobalConstant;
        fn set_read_only(is_read_only: bool) = LLVMSetGlobalConstant;
        fn initializer() -> Option<Val> = LLVMGetInitializer;
        fn set_initializer(initializer: Val) = LLVMSetInitializer;
        fn aliasee() -> Val = LLVMAliasGetAliasee;
        fn set_aliasee(aliasee: Val) = LLVMAliasSetAliasee;
        fn resolver() -> Val = LLVMGetGlobalIFuncResolver;
        fn set_resolver(resolver: Val) = LLVMSetGlobalIFuncResolver;
        fn set_global_metadata(kind: u32, node: Md) = LLVMGlobalSetMetadata;
        // Functions, variables, and instructions that allocate or access memory.
        fn alignment() -> u32 = LLVMGetAlignment;
        fn set_alignment(bytes: u32) = LLVMSetAlignment;

        // Functions.
        fn intrinsic_id() -> u32 = LLVMGetIntrinsicID;
        fn param(index: u32) -> Val = LLVMGetParam;
        fn first_block() -> Option<Bb> = LLVMGetFirstBasicBlock;
        fn convention() -> u32 = LLVMGetFunctionCallConv;
        fn set_convention(convention: u32) = LLVMSetFunctionCallConv;
        fn has_personality() -> bool = LLVMHasPersonalityFn;
        fn personality() -> Val = LLVMGetPersonalityFn;
        fn set_personality(personality: Val) = LLVMSetPersonalityFn;
        fn has_prefix_data() -> bool = LLVMHasPrefixData;
        fn has_prologue_data() -> bool = LLVMHasPrologueData;
        fn add_attribute(index: u32, attribute: Attr) = LLVMAddAttributeAtIndex;
        fn debug_info() -> Option<Md> = LLVMGetSubprogram;
        fn label(block: Bb) -> Val = LLVMBlockAddress;

        // Instructions.
        fn opcode() -> LLVMOpcode = LLVMGetInstructionOpcode;
        fn next_instruction() -> Option<Val> = LLVMGetNextInstruction;
        fn location() -> Option<Md> = LLVMInstructionGetDebugLoc;
        fn attach(kind: u32, node: Val) = LLVMSetMetadata;
        // Instructions that carry the flag.
        fn has_nuw() -> bool = LLVMGetNUW;
        fn set_nuw() = LLVMSetNUW + 1;
        fn has_nsw() -> bool = LLVMGetNSW;
        fn set_nsw() = LLVMSetNSW + 1;
        fn is_exact() -> bool = LLVMGetExact;
        fn set_exact() = LLVMSetExact + 1;
        fn is_disjoint() -> bool = LLVMGetIsDisjoint;
        fn set_disjoint() = LLVMSetIsDisjoint + 1;
        fn has_nneg() -> bool = LLVMGetNNeg;
        fn set_nneg() = LLVMSetNNeg + 1;
        fn has_samesign() -> bool = LLVMGetICmpSameSign;
        fn set_samesign() = LLVMSetICmpSameSign + 1;
        fn is_volatile() -> bool = LLVMGetVolatile;
        fn set_volatile() = LLVMSetVolatile + 1;
        fn is_weak() -> bool = LLVMGetWeak;
        fn set_weak() = LLVMSetWeak + 1;
        fn is_single_thread() -> bool = LLVMIsAtomicSingleThread;
        fn set_single_thread() = LLVMSetAtomicSingleThread + 1;
        fn fast_math() -> u32 = LLVMGetFastMathFlags;
        fn set_fast_math(flags: u32) = LLVMSetFastMathFlags;
        // Instructions of one opcode each.
        fn int_predicate() -> LLVMIntPredicate = LLVMGetICmpPredicate;
        fn float_predicate() -> LLVMRealPredicate = LLVMGetFCmpPredicate;
        fn allocated_type() -> Ty = LLVMGetAllocatedType;
        fn indexed_type() -> Ty = LLVMGetGEPSourceElementType;
        fn offset_flags() -> u32 = LLVMGEPGetNoWrapFlags;
        fn mask_len() -> u32 = LLVMGetNumMaskElements;
        fn mask_lane(index: u32) -> i32 = LLVMGetMaskValue;
        fn ordering() -> LLVMAtomicOrdering = LLVMGetOrdering;
        fn set_ordering(ordering: LLVMAtomicOrdering) = LLVMSetOrdering;
        fn success_ordering() -> LLVMAtomicOrdering = LLVMGetCmpXchgSuccessOrdering;
        fn failure_ordering() -> LLVMAtomicOrdering = LLVMGetCmpXchgFailureOrdering;
        fn atomic_op() -> LLVMAtomicRMWBinOp = LLVMGetAtomicRMWBinOp;
        fn incoming_count() -> u32 = LLVMCountIncoming;
        fn incoming_value(index: u32) -> Val = LLVMGetIncomingValue;
        fn incoming_block(index: u32) -> Bb = LLVMGetIncomingBlock;
        fn clause_count() -> u32 = LLVMGetNumClauses;
        fn clause(index: u32) -> Val = LLVMGetClause;
        fn add_clause(clause: Val) = LLVMAddClause;
        fn is_cleanup() -> bool = LLVMIsCleanup;
        fn set_cleanup(is_cleanup: bool) = LLVMSetCleanup;
        // Terminators.
        fn successor_count() -> u32 = LLVMGetNumSuccessors;
        fn successor(index: u32) -> Bb = LLVMGetSuccessor;
        fn condition() -> Val = LLVMGetCondition;
        fn case(successor: u32) -> Val = LLVMGetSwitchCaseValue;
        fn add_case(case: Val, block: Bb) = LLVMAddCase;
        fn add_destination(block: Bb) = LLVMAddDestination;
        // Calls.
        fn callee() -> Val = LLVMGetCalledValue;
        fn called_type() -> Ty = LLVMGetCalledFunctionType;
        fn arg_count() -> u32 = LLVMGetNumArgOperands;
        fn bundle_count() -> u32 = LLVMGetNumOperandBundles;
        fn call_convention() -> u32 = LLVMGetInstructionCallConv;
        fn set_call_convention(convention: u32) = LLVMSetInstructionCallConv;
        fn tail_kind() -> LLVMTailCallKind = LLVMGetTailCallKind;
        fn set_tail_kind(kind: LLVMTailCallKind) = LLVMSetTailCallKind;
        fn add_call_attribute(index: u32, attribute: Attr) = LLVMAddCallSiteAttribute;

        // Inline assembly.
        fn asm_dialect() -> LLVMInlineAsmDialect = LLVMGetInlineAsmDialect;
        fn asm_has_effects() -> bool = LLVMGetInlineAsmHasSideEffects;
        fn asm_aligns_stack() -> bool = LLVMGetInlineAsmNeedsAlignedStack;
        fn asm_unwinds() -> bool = LLVMGetInlineAsmCanUnwind;
    }

    strings! {
        fn name = LLVMGetValueName2;
        fn raw_data = raw_data_values;
        fn asm_text = LLVMGetInlineAsmAsmString;
        fn asm_constraints = LLVMGetInlineAsmConstraintString;
    }

    /// Whether anything uses an instruction.
    pub fn has_uses(self) -> bool {
        // SAFETY: an instruction has a use list, if only an empty one.
        !unsafe { LLVMGetFirstUse(self.0) }.is_null()
    }

    /// The value of a constant integer of up to 64 bits.
    pub fn as_small_int(self) -> Option<u64> {
        let is_int = self.kind() == LLVMValueKind::LLVMConstantIntValueKind;
        (is_int && self.ty().kind() == LLVMTypeKind::LLVMIntegerTypeKind && self.ty().width() <= 64)
            .then(|| self.unsigned())
    }

    /// The constant that is `index` bytes from this one, where `byte` is `i8`.
    pub fn const_offset(self, byte: Ty, index: Val) -> Val {
        // SAFETY: the array has one element.
        Val(unsafe { LLVMConstGEP2(byte.0, self.0, array(&[index]), 1) })
    }

    pub fn describe(self) -> String {
        // SAFETY: LLVM hands the text over.
        unsafe { take_message(LLVMPrintValueToString(self.0)) }
    }

    /// The section of a function or variable; empty if it has none.
    pub fn section(self) -> String {
        // SAFETY: LLVM gives null or a C string.
        unsafe { copy_text(LLVMGetSection(self.0)) }
    }

    pub fn set_section(self, section: &str) {
        // SAFETY: the name is a C string.
        unsafe { LLVMSetSection(self.0, c_string(section).as_ptr()) }
    }

    /// Whether a function or variable is in a comdat of which the linker keeps one copy.
    pub fn is_deduplicated(self) -> bool {
        // SAFETY: the comdat is read only if there is one.
        unsafe {
            let comdat = LLVMGetComdat(self.0);
            !comdat.is_null()
                && LLVMGetComdatSelectionKind(comdat) != LLVMComdatSelectionKind::LLVMNoDuplicatesComdatSelectionKind
        }
    }

    /// The attributes at one index of a function or of a call.
    pub fn attributes(self, index: u32) -> SmallVec<[Attr; 8]> {
        let is_function = self.is_function();
        let count = if is_function { LLVMGetAttributeCountAtIndex } else { LLVMGetCallSiteAttributeCount };
        let fill = if is_function { LLVMGetAttributesAtIndex } else { LLVMGetCallSiteAttributes };
        // SAFETY: the array has room for as many as LLVM counted.
        unsafe {
            let mut attributes = SmallVec::from_elem(Attr(std::ptr::null_mut()), count(self.0, index) as usize);
            if !attributes.is_empty() {
                fill(self.0, index, <[Attr]>::as_mut_ptr(&mut attributes).cast());
            }
            attributes
        }
    }

    /// The path of an `extractvalue` or `insertvalue`.
    pub fn indices(&self) -> &[u32] {
        // SAFETY: the instruction owns that many indices, and at least one.
        unsafe { std::slice::from_raw_parts(LLVMGetIndices(self.0), LLVMGetNumIndices(self.0) as usize) }
    }

    pub fn add_incoming(self, value: Val, from: Bb) {
        // SAFETY: both arrays have one element.
        unsafe { LLVMAddIncoming(self.0, array(&[value]), array(&[from]), 1) }
    }

    /// The blocks of a function.
    pub fn blocks(self) -> impl Iterator<Item = Bb> {
        successors(self.first_block(), Bb::next)
    }

    /// The blocks that a terminator leads to.
    pub fn successors(self) -> impl Iterator<Item = Bb> {
        (0..self.successor_count()).map(move |index| self.successor(index))
    }
}

/// `llvm-sys` declares the pointer to the length as an integer.
unsafe fn raw_data_values(value: prelude::LLVMValueRef, len: &mut usize) -> *const std::ffi::c_char {
    // SAFETY: the caller passes constant data, and a pointer and an integer are passed alike.
    unsafe { LLVMGetRawDataValues(value, std::ptr::from_mut(len).expose_provenance()) }
}

impl Bb {
    methods! {
        fn next() -> Option<Bb> = LLVMGetNextBasicBlock;
        fn first_instruction() -> Option<Val> = LLVMGetFirstInstruction;
        fn terminator() -> Option<Val> = LLVMGetBasicBlockTerminator;
        fn move_after(previous: Bb) = LLVMMoveBasicBlockAfter;
    }

    pub fn instructions(self) -> impl Iterator<Item = Val> {
        successors(self.first_instruction(), Val::next_instruction)
    }
}
