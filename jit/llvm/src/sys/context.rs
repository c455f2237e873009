//! A context, and the types, constants, attributes and metadata that it owns.

use std::cell::Cell;
use std::ffi::c_void;
use std::ptr::null_mut;

use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::debuginfo::*;
use inkwell::llvm_sys::prelude::*;
use inkwell::llvm_sys::{LLVMDiagnosticSeverity, LLVMTypeKind};

use super::{Attr, Bb, Builder, Md, Ty, UNNAMED, Val, array, take_message};

/// An LLVM context, with the first error that it has reported, and two builders.
pub struct Context(pub(super) LLVMContextRef, Box<Cell<Option<String>>>, [Builder; 2]);

extern "C" fn record_diagnostic(info: LLVMDiagnosticInfoRef, first_error: *mut c_void) {
    // SAFETY: LLVM passes a live diagnostic, and the pointer that `Context::new` gave it.
    unsafe {
        if LLVMGetDiagInfoSeverity(info) == LLVMDiagnosticSeverity::LLVMDSError {
            let first_error = &*first_error.cast::<Cell<Option<String>>>();
            first_error.set(first_error.take().or_else(|| Some(take_message(LLVMGetDiagInfoDescription(info)))));
        }
    }
}

/// The number of the attribute of that name.
pub fn attribute_kind(name: &str) -> u32 {
    // SAFETY: the pointer and length are those of `name`.
    unsafe { LLVMGetEnumAttributeKindForName(name.as_ptr().cast(), name.len()) }
}

/// The number of the intrinsic of that name; zero if there is none.
pub fn intrinsic_id(name: &str) -> u32 {
    // SAFETY: the pointer and length are those of `name`.
    unsafe { LLVMLookupIntrinsicID(name.as_ptr().cast(), name.len()) }
}

impl Context {
    /// A context that records errors, where LLVM's default is to exit.
    pub fn new() -> Context {
        let first_error = Box::new(Cell::new(None));
        // SAFETY: the box lives as long as the context.
        unsafe {
            let raw = LLVMContextCreate();
            LLVMContextSetDiagnosticHandler(raw, Some(record_diagnostic), (&raw const *first_error).cast_mut().cast());
            Context(raw, first_error, [(); 2].map(|()| Builder(LLVMCreateBuilderInContext(raw))))
        }
    }

    /// The first error reported since the last call.
    pub fn take_error(&self) -> Option<String> {
        self.1.take()
    }

    pub fn builders(&self) -> [Builder; 2] {
        self.2
    }

    methods! {
        fn discard_names(discard: bool) = LLVMContextSetDiscardValueNames;
        fn void() -> Ty = LLVMVoidTypeInContext;
        fn int(bits: u32) -> Ty = LLVMIntTypeInContext;
        fn half() -> Ty = LLVMHalfTypeInContext;
        fn bfloat() -> Ty = LLVMBFloatTypeInContext;
        fn float() -> Ty = LLVMFloatTypeInContext;
        fn double() -> Ty = LLVMDoubleTypeInContext;
        fn x87() -> Ty = LLVMX86FP80TypeInContext;
        fn quad() -> Ty = LLVMFP128TypeInContext;
        fn pointer(space: u32) -> Ty = LLVMPointerTypeInContext;
        fn metadata_type() -> Ty = LLVMMetadataTypeInContext;
        fn enum_attribute(kind: u32, value: u64) -> Attr = LLVMCreateEnumAttribute;
        fn type_attribute(kind: u32, ty: Ty) -> Attr = LLVMCreateTypeAttribute;
        fn metadata_value(metadata: Md) -> Val = LLVMMetadataAsValue;
        fn append_block(function: Val) -> Bb = LLVMAppendBasicBlockInContext + UNNAMED;
    }

    pub fn structure(&self, fields: &[Ty], packed: bool) -> Ty {
        // SAFETY: the pointer and length are those of `fields`.
        Ty(unsafe { LLVMStructTypeInContext(self.0, array(fields), fields.len() as u32, packed.into()) })
    }

    pub fn byte_array(&self, contents: &[u8]) -> Val {
        // SAFETY: the pointer and length are those of `contents`.
        Val(unsafe { LLVMConstStringInContext2(self.0, contents.as_ptr().cast(), contents.len(), 1) })
    }

    pub fn string_attribute(&self, key: &str, value: &str) -> Attr {
        let [(key, key_len), (value, value_len)] = [key, value].map(|text| (text.as_ptr().cast(), text.len() as u32));
        // SAFETY: the pointers and lengths are those of the strings.
        Attr(unsafe { LLVMCreateStringAttribute(self.0, key, key_len, value, value_len) })
    }

    pub fn metadata_kind(&self, name: &str) -> u32 {
        // SAFETY: the pointer and length are those of `name`.
        unsafe { LLVMGetMDKindIDInContext(self.0, name.as_ptr().cast(), name.len() as u32) }
    }

    pub fn string(&self, text: &str) -> Md {
        // SAFETY: the pointer and length are those of `text`.
        Md(unsafe { LLVMMDStringInContext2(self.0, text.as_ptr().cast(), text.len()) })
    }

    pub fn node(&self, operands: &[Md]) -> Md {
        // SAFETY: the pointer and length are those of `operands`.
        Md(unsafe { LLVMMDNodeInContext2(self.0, array(operands), operands.len()) })
    }

    /// A node that differs from all others because its first operand is itself.
    pub fn distinct_node(&self, operand: Option<Md>) -> Md {
        // SAFETY: replacing the temporary node also frees it, and it is not used afterwards.
        unsafe {
            let temporary = Md(LLVMTemporaryMDNode(self.0, null_mut(), 0));
            let node = self.node(&Vec::from_iter([temporary].into_iter().chain(operand)));
            LLVMMetadataReplaceAllUsesWith(temporary.0, node.0);
            node
        }
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: the context owns its builders, and nothing uses them afterwards.
        unsafe {
            self.2.iter().for_each(|builder| LLVMDisposeBuilder(builder.0));
            LLVMContextDispose(self.0);
        }
    }
}

impl Ty {
    methods! {
        fn kind() -> LLVMTypeKind = LLVMGetTypeKind;
        fn array(len: u64) -> Ty = LLVMArrayType2;
        fn vector(lanes: u32) -> Ty = LLVMVectorType;
        fn zero() -> Val = LLVMConstNull;
        fn undef() -> Val = LLVMGetUndef;
        fn poison() -> Val = LLVMGetPoison;
        // Integers and pointers.
        fn width() -> u32 = LLVMGetIntTypeWidth;
        fn int(value: u64) -> Val = LLVMConstInt + 0;
        fn address_space() -> u32 = LLVMGetPointerAddressSpace;
        // Arrays and vectors.
        fn element() -> Ty = LLVMGetElementType;
    }

    /// The type of functions that return this type.
    pub fn function(self, params: &[Ty], is_variadic: bool) -> Ty {
        // SAFETY: the pointer and length are those of `params`.
        Ty(unsafe { LLVMFunctionType(self.0, array(params), params.len() as u32, is_variadic.into()) })
    }

    /// The integer of this type with these words, the least significant first.
    pub fn wide_int(self, words: &[u64]) -> Val {
        // SAFETY: the pointer and length are those of `words`.
        Val(unsafe { LLVMConstIntOfArbitraryPrecision(self.0, words.len() as u32, words.as_ptr()) })
    }

    /// The float of this type with these bits.
    pub fn float(self, words: [u64; 2]) -> Val {
        // SAFETY: no float has more than two words.
        Val(unsafe { LLVMConstFPFromBits(self.0, words.as_ptr()) })
    }

    /// The constant vector, array or structure of this type with these members.
    pub fn aggregate(self, members: &[Val]) -> Val {
        let (start, len) = (array(members), members.len());
        // SAFETY: the pointer and length are those of `members`.
        Val(unsafe {
            match self.kind() {
                LLVMTypeKind::LLVMVectorTypeKind => LLVMConstVector(start, len as u32),
                LLVMTypeKind::LLVMArrayTypeKind => LLVMConstArray2(self.element().0, start, len as u64),
                _ => LLVMConstNamedStruct(self.0, start, len as u32),
            }
        })
    }
}

impl Md {
    // Source files.
}
