//! Stand-ins for the parts of LLVM's C API that the bindings name and nothing here calls.
//!
//! The linker would take the other targets, the IR optimiser and the interpreter out of LLVM's archives for them. Their
//! static constructors would keep them, and the loader would relocate their tables at the start of every program.

use std::arch::global_asm;

macro_rules! never_called {
    ($($name:ident)*) => {
        global_asm!(
            ".pushsection .text.samovar_unused_llvm, \"ax\", @progbits",
            $(concat!(".weak ", stringify!($name), "\n", stringify!($name), ":"),)*
            "ud2",
            ".popsection",
        );
    };
}

never_called! {
    LLVM_InitializeAllAsmParsers LLVM_InitializeAllAsmPrinters LLVM_InitializeAllDisassemblers
    LLVM_InitializeAllTargetInfos LLVM_InitializeAllTargetMCs LLVM_InitializeAllTargets
    LLVM_InitializeNativeAsmParser LLVM_InitializeNativeAsmPrinter LLVM_InitializeNativeDisassembler
    LLVM_InitializeNativeTarget
    LLVMLinkInInterpreter LLVMLinkInMCJIT LLVMLinkModules2
    LLVMRunPasses LLVMRunPassesOnFunction LLVMCreatePassBuilderOptions LLVMDisposePassBuilderOptions
    LLVMPassBuilderOptionsSetCallGraphProfile LLVMPassBuilderOptionsSetDebugLogging
    LLVMPassBuilderOptionsSetForgetAllSCEVInLoopUnroll LLVMPassBuilderOptionsSetLicmMssaNoAccForPromotionCap
    LLVMPassBuilderOptionsSetLicmMssaOptCap LLVMPassBuilderOptionsSetLoopInterleaving
    LLVMPassBuilderOptionsSetLoopUnrolling LLVMPassBuilderOptionsSetLoopVectorization
    LLVMPassBuilderOptionsSetMergeFunctions LLVMPassBuilderOptionsSetSLPVectorization
    LLVMPassBuilderOptionsSetVerifyEach
}
