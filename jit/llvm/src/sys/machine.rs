//! The x86-64 code generator.

use std::ffi::{CStr, c_char};
use std::ptr::null_mut;
use std::sync::Once;

use inkwell::llvm_sys::core::LLVMSetTarget;
use inkwell::llvm_sys::error_handling::LLVMInstallFatalErrorHandler;
use inkwell::llvm_sys::support::LLVMParseCommandLineOptions;
use inkwell::llvm_sys::target::*;
use inkwell::llvm_sys::target_machine::*;

use super::{Context, Module, c_string, take_buffer, take_message};

const TRIPLE: &CStr = c"x86_64-pc-linux-gnu";
/// Scheduling again after register allocation takes up to an eighth of the time, and CPUs reorder for themselves.
const OPTIONS: [&CStr; 2] = [c"samovar", c"-post-RA-scheduler=false"];

/// Registers the target with LLVM, if that has not been done.
pub fn initialize() {
    static REGISTER: Once = Once::new();
    // SAFETY: this runs once, before anything uses the target.
    REGISTER.call_once(|| unsafe {
        LLVMInitializeX86TargetInfo();
        LLVMInitializeX86Target();
        LLVMInitializeX86TargetMC();
        LLVMInitializeX86AsmPrinter();
        LLVMInitializeX86AsmParser();
        let options = OPTIONS.map(CStr::as_ptr);
        LLVMParseCommandLineOptions(options.len() as i32, options.as_ptr(), null_mut());
    });
}

/// The name and features of the CPU that this runs on.
pub fn host_cpu() -> (String, String) {
    // SAFETY: LLVM hands both strings over.
    unsafe { (take_message(LLVMGetHostCPUName()), take_message(LLVMGetHostCPUFeatures())) }
}

/// Has LLVM pass the reason for any fatal error to `handler`, as a C string.
pub fn on_fatal_error(handler: extern "C" fn(*const c_char)) {
    // SAFETY: the handler is a function, and so lives for ever.
    unsafe { LLVMInstallFatalErrorHandler(Some(handler)) }
}

/// A generator of position-independent code, with its data layout.
pub struct Machine(LLVMTargetMachineRef, LLVMTargetDataRef);

impl Machine {
    pub fn new(cpu: &str, features: &str, level: LLVMCodeGenOptLevel, model: LLVMCodeModel) -> Result<Machine, String> {
        initialize();
        let (cpu, features) = (c_string(cpu), c_string(features));
        let (mut target, mut message, relocation) = (null_mut(), null_mut(), LLVMRelocMode::LLVMRelocPIC);
        // SAFETY: every name is a C string, and LLVM hands the message over.
        unsafe {
            if LLVMGetTargetFromTriple(TRIPLE.as_ptr(), &mut target, &mut message) != 0 {
                return Err(take_message(message));
            }
            let (triple, cpu, features) = (TRIPLE.as_ptr(), cpu.as_ptr(), features.as_ptr());
            let machine = LLVMCreateTargetMachine(target, triple, cpu, features, level, relocation, model);
            Ok(Machine(machine, LLVMCreateTargetDataLayout(machine)))
        }
    }

    /// An empty module for this target.
    pub fn new_module(&self, context: &Context) -> Module {
        let module = Module::new(context);
        // SAFETY: the module copies both.
        unsafe {
            LLVMSetTarget(module.0, TRIPLE.as_ptr());
            LLVMSetModuleDataLayout(module.0, self.1);
        }
        module
    }

    /// Compiles `module`, which belongs to `context`. The backend changes the module as it goes.
    pub fn generate(&self, context: &Context, module: Module, kind: LLVMCodeGenFileType) -> Result<Vec<u8>, String> {
        let (mut message, mut buffer) = (null_mut(), null_mut());
        // SAFETY: LLVM hands over the buffer, and on failure the message too.
        let output = unsafe {
            let has_failed = LLVMTargetMachineEmitToMemoryBuffer(self.0, module.0, kind, &mut message, &mut buffer);
            let output = take_buffer(buffer);
            if has_failed == 0 { Ok(output) } else { Err(take_message(message)) }
        };
        context.take_error().map_or(output, Err)
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        // SAFETY: both are owned.
        unsafe {
            LLVMDisposeTargetData(self.1);
            LLVMDisposeTargetMachine(self.0);
        }
    }
}
