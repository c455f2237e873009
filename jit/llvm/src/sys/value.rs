//! Reading and changing values and blocks.

use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::*;

use super::{Attr, Bb, Md, Ty, Val, array, c_string};

impl Val {
    methods! {
        fn kind() -> LLVMValueKind = LLVMGetValueKind;
        fn ty() -> Ty = LLVMTypeOf;
        fn is_instruction() -> bool = LLVMIsAInstruction;
        fn is_function() -> bool = LLVMIsAFunction;
        fn is_undef() -> bool = LLVMIsUndef;
        fn as_metadata() -> Md = LLVMValueAsMetadata;
        fn takes_fast_math() -> bool = LLVMCanValueUseFastMathFlags;

        // Constants.
        fn unsigned() -> u64 = LLVMConstIntGetZExtValue;
        fn const_to_pointer(ty: Ty) -> Val = LLVMConstIntToPtr;
        fn const_to_int(ty: Ty) -> Val = LLVMConstPtrToInt;
        fn const_resize(ty: Ty) -> Val = LLVMConstTruncOrBitCast;
        fn const_sub(right: Val) -> Val = LLVMConstSub;

        // Globals.
        fn next_function() -> Option<Val> = LLVMGetNextFunction;
        fn value_type() -> Ty = LLVMGlobalGetValueType;
        fn is_declaration() -> bool = LLVMIsDeclaration;
        fn set_linkage(linkage: LLVMLinkage) = LLVMSetLinkage;
        fn set_visibility(visibility: LLVMVisibility) = LLVMSetVisibility;
        fn set_unnamed_addr(kind: LLVMUnnamedAddr) = LLVMSetUnnamedAddress;
        fn set_thread_local(is_thread_local: bool) = LLVMSetThreadLocal;
        fn set_read_only(is_read_only: bool) = LLVMSetGlobalConstant;
        fn set_initializer(initializer: Val) = LLVMSetInitializer;
        fn set_aliasee(aliasee: Val) = LLVMAliasSetAliasee;
        fn set_resolver(resolver: Val) = LLVMSetGlobalIFuncResolver;
        fn set_global_metadata(kind: u32, node: Md) = LLVMGlobalSetMetadata;
        // Functions, variables, and instructions that allocate or access memory.
        fn set_alignment(bytes: u32) = LLVMSetAlignment;

        // Functions.
        fn param(index: u32) -> Val = LLVMGetParam;
        fn set_convention(convention: u32) = LLVMSetFunctionCallConv;
        fn personality() -> Val = LLVMGetPersonalityFn;
        fn set_personality(personality: Val) = LLVMSetPersonalityFn;
        fn add_attribute(index: u32, attribute: Attr) = LLVMAddAttributeAtIndex;
        fn label(block: Bb) -> Val = LLVMBlockAddress;

        // Instructions.
        fn attach(kind: u32, node: Val) = LLVMSetMetadata;
        // Instructions that carry the flag.
        fn set_nuw() = LLVMSetNUW + 1;
        fn set_nsw() = LLVMSetNSW + 1;
        fn set_exact() = LLVMSetExact + 1;
        fn set_disjoint() = LLVMSetIsDisjoint + 1;
        fn set_nneg() = LLVMSetNNeg + 1;
        fn set_samesign() = LLVMSetICmpSameSign + 1;
        fn set_volatile() = LLVMSetVolatile + 1;
        fn set_weak() = LLVMSetWeak + 1;
        fn set_single_thread() = LLVMSetAtomicSingleThread + 1;
        fn set_fast_math(flags: u32) = LLVMSetFastMathFlags;
        // Instructions of one opcode each.
        fn set_ordering(ordering: LLVMAtomicOrdering) = LLVMSetOrdering;
        fn add_clause(clause: Val) = LLVMAddClause;
        fn set_cleanup(is_cleanup: bool) = LLVMSetCleanup;
        // Terminators.
        fn add_case(case: Val, block: Bb) = LLVMAddCase;
        fn add_destination(block: Bb) = LLVMAddDestination;
        // Calls.
        fn set_call_convention(convention: u32) = LLVMSetInstructionCallConv;
        fn set_tail_kind(kind: LLVMTailCallKind) = LLVMSetTailCallKind;
        fn add_call_attribute(index: u32, attribute: Attr) = LLVMAddCallSiteAttribute;

    }

    strings! {
        fn name = LLVMGetValueName2;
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

    pub fn set_section(self, section: &str) {
        // SAFETY: the name is a C string.
        unsafe { LLVMSetSection(self.0, c_string(section).as_ptr()) }
    }

    pub fn add_incoming(self, value: Val, from: Bb) {
        // SAFETY: both arrays have one element.
        unsafe { LLVMAddIncoming(self.0, array(&[value]), array(&[from]), 1) }
    }
}

impl Bb {
    methods! {
        fn first_instruction() -> Option<Val> = LLVMGetFirstInstruction;
        fn move_after(previous: Bb) = LLVMMoveBasicBlockAfter;
    }
}
