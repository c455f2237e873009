//! Thin wrappers over LLVM's C API, so that lifting and lowering hold no `unsafe`.
//!
//! The handles never leave this crate, whose code keeps two rules. A handle is used only while the [`Context`] and
//! [`Module`] that own it are alive, by the one thread that holds them. An accessor is called only on the kind of
//! object that its group names, because LLVM casts without checking.

/// Declares copyable handles, each laid out as the pointer that it wraps.
macro_rules! handles {
    ($($(#[$doc:meta])* $name:ident($raw:ty);)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(transparent)]
        pub struct $name($raw);

        impl IntoC<$raw> for $name {
            fn into_c(self) -> $raw {
                self.0
            }
        }

        impl FromC<$raw> for $name {
            fn from_c(raw: $raw) -> $name {
                $name(raw)
            }
        }

        impl FromC<$raw> for Option<$name> {
            fn from_c(raw: $raw) -> Option<$name> {
                (!raw.is_null()).then_some($name(raw))
            }
        }
    )*};
}

/// Declares methods that each make one call, with the receiver first and anything after `+` last.
macro_rules! methods {
    ($(fn $name:ident($($arg:ident: $ty:ty),*) $(-> $result:ty)? = $function:ident $(+ $last:expr)?;)*) => {$(
        #[inline]
        pub fn $name(&self $(, $arg: $ty)*) $(-> $result)? {
            // SAFETY: only handles and plain values are passed, under the rules of the `sys` module.
            super::FromC::from_c(unsafe { $function(self.0 $(, super::IntoC::into_c($arg))* $(, $last)?) })
        }
    )*};
}

/// Declares methods that read a string which LLVM gives as a pointer and a length.
macro_rules! strings {
    ($(fn $name:ident = $function:ident;)*) => {$(
        pub fn $name(&self) -> &[u8] {
            let mut len = 0;
            // SAFETY: LLVM gives `len` bytes, which live as long as the object.
            unsafe {
                let start = $function(self.0, &mut len);
                super::bytes(start, len as _)
            }
        }
    )*};
}

mod builder;
mod context;
mod debug;
mod machine;
mod module;
mod value;

use std::ffi::{CStr, CString, c_char};

pub use context::{Context, attribute_kind, intrinsic_id};
pub use debug::DebugUnit;
use inkwell::llvm_sys::core::{LLVMDisposeMemoryBuffer, LLVMDisposeMessage, LLVMGetBufferSize, LLVMGetBufferStart};
use inkwell::llvm_sys::prelude::*;
pub use machine::{Machine, host_cpu, initialize, on_fatal_error};
pub use module::Module;

/// The attribute index of a function itself. Its result has index 0, and its parameters follow.
pub const FUNCTION_INDEX: u32 = u32::MAX;

const UNNAMED: *const c_char = c"".as_ptr();

handles! {
    /// A value: a constant, global, argument or instruction.
    Val(LLVMValueRef);
    /// A type.
    Ty(LLVMTypeRef);
    /// A basic block.
    Bb(LLVMBasicBlockRef);
    /// An attribute.
    Attr(LLVMAttributeRef);
    /// A piece of metadata.
    Md(LLVMMetadataRef);
    /// A place where instructions are added.
    Builder(LLVMBuilderRef);
}

trait IntoC<C> {
    fn into_c(self) -> C;
}

trait FromC<C> {
    fn from_c(raw: C) -> Self;
}

impl<T> IntoC<T> for T {
    fn into_c(self) -> T {
        self
    }
}

impl<T> FromC<T> for T {
    fn from_c(raw: T) -> T {
        raw
    }
}

impl IntoC<LLVMBool> for bool {
    fn into_c(self) -> LLVMBool {
        self.into()
    }
}

impl FromC<LLVMBool> for bool {
    fn from_c(raw: LLVMBool) -> bool {
        raw != 0
    }
}

/// The result of one of LLVM's checked casts.
impl FromC<LLVMValueRef> for bool {
    fn from_c(raw: LLVMValueRef) -> bool {
        !raw.is_null()
    }
}

/// A slice of handles as the array that LLVM reads; it asks for a mutable pointer but never writes.
fn array<Handle: FromC<Raw>, Raw>(handles: &[Handle]) -> *mut Raw {
    const { assert!(size_of::<Handle>() == size_of::<Raw>()) };
    handles.as_ptr().cast_mut().cast()
}

/// `text` up to its first NUL, as C reads it.
fn c_string(text: &str) -> CString {
    CString::new(text.split('\0').next().unwrap_or_default()).expect("it ends before any NUL")
}

/// # Safety
/// `start` must point to `len` bytes that outlive `'a`, unless `len` is zero.
unsafe fn bytes<'a>(start: *const c_char, len: usize) -> &'a [u8] {
    // SAFETY: the caller's promise.
    if len == 0 { &[] } else { unsafe { std::slice::from_raw_parts(start.cast(), len) } }
}

/// # Safety
/// `text` must be null or a C string.
unsafe fn copy_text(text: *const c_char) -> String {
    // SAFETY: the caller's promise.
    if text.is_null() { String::new() } else { unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned() }
}

/// # Safety
/// `message` must be null or a message that LLVM has handed over.
unsafe fn take_message(message: *mut c_char) -> String {
    // SAFETY: the caller's promise.
    unsafe {
        let text = copy_text(message);
        LLVMDisposeMessage(message);
        text
    }
}

/// # Safety
/// `buffer` must be one that LLVM has handed over.
unsafe fn take_buffer(buffer: LLVMMemoryBufferRef) -> Vec<u8> {
    // SAFETY: the caller's promise.
    unsafe {
        let contents = bytes(LLVMGetBufferStart(buffer), LLVMGetBufferSize(buffer)).to_vec();
        LLVMDisposeMemoryBuffer(buffer);
        contents
    }
}
