//! Modules: reading, verifying and writing them, and their globals.

use std::ptr::null_mut;

use inkwell::llvm_sys::LLVMModuleFlagBehavior;
use inkwell::llvm_sys::analysis::{LLVMVerifierFailureAction, LLVMVerifyFunction, LLVMVerifyModule};
use inkwell::llvm_sys::bit_writer::LLVMWriteBitcodeToMemoryBuffer;
use inkwell::llvm_sys::comdat::{LLVMGetOrInsertComdat, LLVMSetComdat};
use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::ir_reader::LLVMParseIRInContext2;
use inkwell::llvm_sys::prelude::*;

use super::{Context, FromC, Md, Ty, Val, array, c_string, take_buffer, take_message};

/// An LLVM module, with the bytes from which its bodies are still to be read. Drop it before its context.
pub struct Module(pub(super) LLVMModuleRef, #[expect(dead_code, reason = "LLVM reads them")] Vec<u8>);

impl Module {
    pub fn new(context: &Context) -> Module {
        // SAFETY: the name is a C string.
        Module(unsafe { LLVMModuleCreateWithNameInContext(c"samovar".as_ptr(), context.0) }, Vec::new())
    }

    pub fn parse(context: &Context, mut text: Vec<u8>) -> Result<Module, String> {
        let (mut module, mut message, len) = (null_mut(), null_mut(), text.len());
        text.push(0);
        // SAFETY: the text ends in the NUL that the parser needs, and outlives the buffer.
        unsafe {
            let buffer = LLVMCreateMemoryBufferWithMemoryRange(text.as_ptr().cast(), len, c"line".as_ptr(), 1);
            let has_failed = LLVMParseIRInContext2(context.0, buffer, &mut module, &mut message) != 0;
            LLVMDisposeMemoryBuffer(buffer);
            if has_failed { Err(take_message(message)) } else { Ok(Module(module, Vec::new())) }
        }
    }

    methods! {
        fn first_function() -> Option<Val> = LLVMGetFirstFunction;
    }

    pub fn set_asm(&self, asm: &str) {
        // SAFETY: the pointer and length are those of `asm`.
        unsafe { LLVMSetModuleInlineAsm2(self.0, asm.as_ptr().cast(), asm.len()) }
    }

    pub fn add_flag(&self, key: &str, behavior: LLVMModuleFlagBehavior, value: Md) {
        // SAFETY: the pointer and length are those of `key`.
        unsafe { LLVMAddModuleFlag(self.0, behavior, key.as_ptr().cast(), key.len(), value.0) }
    }

    /// The function or variable of that name.
    pub fn global(&self, name: &str) -> Option<Val> {
        [LLVMGetNamedFunctionWithLength, LLVMGetNamedGlobalWithLength].into_iter().find_map(|find| {
            // SAFETY: the pointer and length are those of `name`.
            Option::<Val>::from_c(unsafe { find(self.0, name.as_ptr().cast(), name.len()) })
        })
    }

    pub fn add_function(&self, name: &str, ty: Ty) -> Val {
        // SAFETY: the name is a C string.
        Val(unsafe { LLVMAddFunction(self.0, c_string(name).as_ptr(), ty.0) })
    }

    pub fn add_variable(&self, name: &str, ty: Ty) -> Val {
        // SAFETY: the name is a C string.
        Val(unsafe { LLVMAddGlobal(self.0, ty.0, c_string(name).as_ptr()) })
    }

    pub fn add_alias(&self, name: &str, ty: Ty, aliasee: Val) -> Val {
        // SAFETY: the name is a C string.
        Val(unsafe { LLVMAddAlias2(self.0, ty.0, 0, aliasee.0, c_string(name).as_ptr()) })
    }

    pub fn add_ifunc(&self, name: &str, ty: Ty, resolver: Val) -> Val {
        // SAFETY: the pointer and length are those of `name`.
        Val(unsafe { LLVMAddGlobalIFunc(self.0, name.as_ptr().cast(), name.len(), ty.0, 0, resolver.0) })
    }

    /// Declares the form of an intrinsic for these types.
    pub fn intrinsic(&self, id: u32, types: &[Ty]) -> Val {
        // SAFETY: the pointer and length are those of `types`.
        Val(unsafe { LLVMGetIntrinsicDeclaration(self.0, id, array(types), types.len()) })
    }

    /// Puts a function or variable in the comdat of that name.
    pub fn set_comdat(&self, global: Val, name: &str) {
        // SAFETY: the name is a C string.
        unsafe { LLVMSetComdat(global.0, LLVMGetOrInsertComdat(self.0, c_string(name).as_ptr())) }
    }

    /// Verifies everything that has been read.
    pub fn verify(&self) -> Result<(), String> {
        let mut message = null_mut();
        // SAFETY: LLVM hands the message over.
        unsafe {
            let is_broken = LLVMVerifyModule(self.0, LLVMVerifierFailureAction::LLVMReturnStatusAction, &mut message);
            let message = take_message(message);
            if is_broken == 0 { Ok(()) } else { Err(message) }
        }
    }

    pub fn to_text(&self) -> String {
        // SAFETY: LLVM hands the text over.
        unsafe { take_message(LLVMPrintModuleToString(self.0)) }
    }

    pub fn to_bitcode(&self) -> Vec<u8> {
        // SAFETY: LLVM hands the buffer over.
        unsafe { take_buffer(LLVMWriteBitcodeToMemoryBuffer(self.0)) }
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: the module is owned, and its context is still alive.
        unsafe { LLVMDisposeModule(self.0) }
    }
}

impl Val {
    methods! {
        fn is_broken_function() -> bool = LLVMVerifyFunction + LLVMVerifierFailureAction::LLVMReturnStatusAction;
    }
}
