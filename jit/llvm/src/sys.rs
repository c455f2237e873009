//! The calls of LLVM's C interface that inkwell lacks, or has only as `unsafe`.
//!
//! LLVM casts without checking. Handles are live for as long as their lifetimes say, and lowering passes each function
//! only the kind of value that its description names.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_void};
use std::ops::Deref;
use std::ptr::{null, null_mut};

use inkwell::basic_block::BasicBlock;
use inkwell::builder::Builder;
use inkwell::context::Context;
use inkwell::debug_info::{DIFile, DIScope, DebugInfoBuilder};
use inkwell::llvm_sys::LLVMDiagnosticSeverity;
use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::debuginfo::*;
use inkwell::llvm_sys::ir_reader::LLVMParseIRInContext2;
use inkwell::llvm_sys::prelude::*;
use inkwell::llvm_sys::support::LLVMParseCommandLineOptions;
use inkwell::memory_buffer::MemoryBuffer;
use inkwell::module::Module;
use inkwell::types::{AnyTypeEnum, ArrayType, AsTypeRef, BasicTypeEnum, FloatType, FunctionType};
use inkwell::values::{
    ArrayValue, AsValueRef, BasicValueEnum, CallSiteValue, FloatValue, FunctionValue, GlobalValue, InstructionValue,
    MetadataValue, PointerValue,
};
use inkwell::{AtomicOrdering, AtomicRMWBinOp};

type Val<'c> = BasicValueEnum<'c>;

const UNNAMED: *const c_char = c"".as_ptr();

/// A context that records its first error, where LLVM's default is to exit. It is dropped before the record.
pub struct Session(Context, Box<Cell<Option<String>>>);

extern "C" fn record_diagnostic(info: LLVMDiagnosticInfoRef, first_error: *mut c_void) {
    // SAFETY: LLVM passes a live diagnostic and the pointer that `Session::new` gave it, and hands the text over.
    unsafe {
        if LLVMGetDiagInfoSeverity(info) == LLVMDiagnosticSeverity::LLVMDSError {
            let first_error = &*first_error.cast::<Cell<Option<String>>>();
            first_error.set(first_error.take().or_else(|| Some(take_message(LLVMGetDiagInfoDescription(info)))));
        }
    }
}

/// # Safety
/// `message` must be one that LLVM has handed over.
unsafe fn take_message(message: *mut c_char) -> String {
    // SAFETY: the caller's promise.
    unsafe {
        let text = CStr::from_ptr(message).to_string_lossy().into_owned();
        LLVMDisposeMessage(message);
        text
    }
}

impl Session {
    /// Only the parser of text needs the names of local values.
    pub fn new(keeps_names: bool) -> Session {
        crate::machine::initialize();
        let session = Session(Context::create(), Box::default());
        let first_error = (&raw const *session.1).cast_mut().cast();
        // SAFETY: the box outlives the context.
        unsafe {
            LLVMContextSetDiagnosticHandler(session.raw(), Some(record_diagnostic), first_error);
            LLVMContextSetDiscardValueNames(session.raw(), (!keeps_names).into());
        }
        session
    }

    /// Reads text or bitcode. inkwell's way of doing so leaks the buffer.
    pub fn parse(&self, input: &[u8]) -> Result<Module<'_>, String> {
        let terminated = [input, b"\0"].concat();
        let buffer = MemoryBuffer::create_from_memory_range(&terminated[..input.len()], "line");
        let (mut module, mut message) = (null_mut(), null_mut());
        // SAFETY: the NUL that the parser reads follows the buffer, and LLVM hands over the module or the message.
        unsafe {
            match LLVMParseIRInContext2(self.raw(), buffer.as_mut_ptr(), &mut module, &mut message) {
                0 => Ok(Module::new(module)),
                _ => Err(take_message(message)),
            }
        }
    }

    pub fn take_error(&self) -> Option<String> {
        self.1.take()
    }
}

impl Deref for Session {
    type Target = Context;

    fn deref(&self) -> &Context {
        &self.0
    }
}

/// Has LLVM pass the reason for any fatal error to `handler`, as a C string.
pub fn on_fatal_error(handler: extern "C" fn(*const c_char)) {
    // SAFETY: the handler is a function, and so lives for ever.
    unsafe { inkwell::support::error_handling::install_fatal_error_handler(handler) }
}

/// Sets an option of the code generator for the whole process.
pub fn set_option(option: &CStr) {
    // SAFETY: the array holds two C strings.
    unsafe { LLVMParseCommandLineOptions(2, [c"samovar".as_ptr(), option.as_ptr()].as_ptr(), null()) }
}

/// An array of any length. inkwell's have 32 bits.
pub fn array_type(element: BasicTypeEnum<'_>, len: u64) -> ArrayType<'_> {
    // SAFETY: the result is an array's type.
    unsafe { ArrayType::new(LLVMArrayType2(element.as_type_ref(), len)) }
}

/// The float with these bits, the least significant first. Going through a `double` would change some NaNs.
pub fn const_float(ty: FloatType<'_>, words: [u64; 2]) -> FloatValue<'_> {
    // SAFETY: no float has more than two words.
    unsafe { FloatValue::new(LLVMConstFPFromBits(ty.as_type_ref(), words.as_ptr())) }
}

pub fn const_array<'c>(element: BasicTypeEnum<'c>, constants: &[Val<'c>]) -> ArrayValue<'c> {
    // SAFETY: the constants have that type.
    unsafe { ArrayValue::new_const_array(&element, constants) }
}

/// The constant address that is that many bytes from `base`.
pub fn const_offset<'c>(context: &'c Context, base: PointerValue<'c>, bytes: i64) -> PointerValue<'c> {
    // SAFETY: one index suits any type.
    unsafe { base.const_gep(context.i8_type(), &[context.i64_type().const_int(bytes as u64, false)]) }
}

/// The address of a block other than the entry.
pub fn label(block: BasicBlock<'_>) -> PointerValue<'_> {
    // SAFETY: the address is only ever the operand of an `indirectbr` of the same function.
    unsafe { block.get_address() }.expect("no edge enters the entry")
}

/// A node that differs from all others because its first operand is itself.
pub fn distinct_node<'c>(context: &'c Context, operand: Option<MetadataValue<'c>>) -> MetadataValue<'c> {
    // SAFETY: replacing the temporary node also frees it, and it is not used afterwards.
    unsafe {
        let temporary = LLVMTemporaryMDNode(context.raw(), null_mut(), 0);
        let mut operands = vec![temporary];
        operands.extend(operand.map(|operand| LLVMValueAsMetadata(operand.as_value_ref())));
        let node = LLVMMDNodeInContext2(context.raw(), operands.as_mut_ptr(), operands.len());
        LLVMMetadataReplaceAllUsesWith(temporary, node);
        MetadataValue::new(LLVMMetadataAsValue(context.raw(), node))
    }
}

/// The part of `function` that is in `file` and has that discriminator.
pub fn part_of<'c>(builder: &DebugInfoBuilder<'c>, function: DIScope<'c>, file: DIFile<'c>, tag: u32) -> DIScope<'c> {
    // SAFETY: the result is a scope, and `DIScope` is a transparent wrapper of its pointer.
    unsafe {
        let part =
            LLVMDIBuilderCreateLexicalBlockFile(builder.as_mut_ptr(), function.as_mut_ptr(), file.as_mut_ptr(), tag);
        std::mem::transmute::<LLVMMetadataRef, DIScope>(part)
    }
}

/// Adds an alias, or an ifunc if `is_resolved`, that stands for `target` until [`set_target`] says otherwise.
pub fn add_indirect<'c>(
    module: &Module<'c>,
    name: &str,
    ty: AnyTypeEnum<'c>,
    target: PointerValue<'c>,
    is_resolved: bool,
) -> GlobalValue<'c> {
    let (module, ty, target) = (module.as_mut_ptr(), ty.as_type_ref(), target.as_value_ref());
    // SAFETY: the name is an empty C string, and the result is a global.
    let global = unsafe {
        GlobalValue::new(match is_resolved {
            true => LLVMAddGlobalIFunc(module, UNNAMED, 0, ty, 0, target),
            false => LLVMAddAlias2(module, ty, 0, target, UNNAMED),
        })
    };
    global.set_name(name);
    global
}

/// Sets the aliasee of an alias, or the resolver of an ifunc.
pub fn set_target(global: GlobalValue, target: PointerValue) {
    let (global, target) = (global.as_value_ref(), target.as_value_ref());
    // SAFETY: the global is of one of the two kinds.
    unsafe {
        if LLVMIsAGlobalAlias(global).is_null() {
            LLVMSetGlobalIFuncResolver(global, target);
        } else {
            LLVMAliasSetAliasee(global, target);
        }
    }
}

/// Sets a personality that need not be declared as a function.
pub fn set_personality(function: FunctionValue, personality: PointerValue) {
    // SAFETY: any constant can be a personality.
    unsafe { LLVMSetPersonalityFn(function.as_value_ref(), personality.as_value_ref()) }
}

/// Declares functions that each set something on the kinds of instruction that their descriptions name.
macro_rules! setters {
    ($($(#[$doc:meta])* fn $name:ident($ty:ty) = $function:ident;)*) => {$(
        $(#[$doc])*
        pub fn $name(inst: InstructionValue, value: $ty) {
            // SAFETY: the instruction is of such a kind.
            unsafe { $function(inst.as_value_ref(), value.into()) }
        }
    )*};
}

setters! {
    /// For any atomic operation.
    fn set_single_thread(bool) = LLVMSetAtomicSingleThread;
    /// For `cmpxchg`.
    fn set_weak(bool) = LLVMSetWeak;
    /// For `uitofp`.
    fn set_non_negative(bool) = LLVMSetNNeg;
    /// For `atomicrmw` and `cmpxchg`.
    fn set_alignment(u32) = LLVMSetAlignment;
}

pub fn freeze<'c>(build: &Builder<'c>, value: Val<'c>) -> Val<'c> {
    // SAFETY: the result has the operand's type.
    unsafe { Val::new(LLVMBuildFreeze(build.as_mut_ptr(), value.as_value_ref(), UNNAMED)) }
}

/// The address `index` elements of type `step` from `base`, with LLVM's no-wrap flags. Both may be vectors.
pub fn offset<'c>(build: &Builder<'c>, step: BasicTypeEnum<'c>, base: Val<'c>, index: Val<'c>, flags: u32) -> Val<'c> {
    let (step, base, mut index) = (step.as_type_ref(), base.as_value_ref(), index.as_value_ref());
    // SAFETY: there is one index, which suits any type.
    unsafe { Val::new(LLVMBuildGEPWithNoWrapFlags(build.as_mut_ptr(), step, base, &mut index, 1, UNNAMED, flags)) }
}

/// An `atomicrmw` of any type. inkwell's takes only integers.
pub fn update<'c>(build: &Builder<'c>, op: AtomicRMWBinOp, args: [Val<'c>; 2], ordering: AtomicOrdering) -> Val<'c> {
    let [address, value] = args.map(|arg| arg.as_value_ref());
    // SAFETY: the result has the operand's type.
    unsafe { Val::new(LLVMBuildAtomicRMW(build.as_mut_ptr(), op.into(), address, value, ordering.into(), 0)) }
}

/// A `cmpxchg` with any orderings. inkwell refuses a stronger one for failure than for success.
pub fn exchange<'c>(build: &Builder<'c>, args: [Val<'c>; 3], orderings: [AtomicOrdering; 2]) -> Val<'c> {
    let ([address, old, new], [success, failure]) = (args.map(|arg| arg.as_value_ref()), orderings.map(Into::into));
    // SAFETY: the result is a structure.
    unsafe { Val::new(LLVMBuildAtomicCmpXchg(build.as_mut_ptr(), address, old, new, success, failure, 0)) }
}

/// A call of inline assembly that goes on at the first of `stops`, or at one of the others.
pub fn call_branch<'c>(
    build: &Builder<'c>,
    ty: FunctionType<'c>,
    asm: PointerValue<'c>,
    args: &[Val<'c>],
    stops: &[BasicBlock<'c>],
) -> CallSiteValue<'c> {
    let mut args: Vec<_> = args.iter().map(AsValueRef::as_value_ref).collect();
    let mut labels: Vec<_> = stops[1..].iter().map(BasicBlock::as_mut_ptr).collect();
    let (build, ty, asm, next) = (build.as_mut_ptr(), ty.as_type_ref(), asm.as_value_ref(), stops[0].as_mut_ptr());
    let (labels, count, args, len) = (labels.as_mut_ptr(), labels.len() as u32, args.as_mut_ptr(), args.len() as u32);
    // SAFETY: the pointers and lengths are those of the vectors, and the result is a call.
    unsafe {
        CallSiteValue::new(LLVMBuildCallBr(build, ty, asm, next, labels, count, args, len, null_mut(), 0, UNNAMED))
    }
}
