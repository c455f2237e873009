//! Linking relocatable objects into this process through ORC.
//!
//! The RuntimeDyld layer is used because it alone lets the C API choose where sections go, and code must stay within
//! 32-bit reach of its stubs and data. A section named `.eh_frame` is registered with the unwinder as it is linked, and
//! withdrawn on drop.

use std::ffi::{CStr, c_char, c_uint, c_void};
use std::ptr::null_mut;
use std::sync::{Arc, Mutex};

use inkwell::llvm_sys::core::LLVMCreateMemoryBufferWithMemoryRangeCopy;
use inkwell::llvm_sys::error::{LLVMDisposeErrorMessage, LLVMErrorRef, LLVMGetErrorMessage};
use inkwell::llvm_sys::orc2::ee::*;
use inkwell::llvm_sys::orc2::lljit::*;
use inkwell::llvm_sys::orc2::*;
use inkwell::llvm_sys::prelude::LLVMBool;

/// Where linked sections go.
///
/// # Safety
///
/// Each allocation must be null or else unused by anything else, valid as long as `self`, and writable until the
/// look-up that asked for it has returned. Code must be executable, and all of it within 2 GiB.
pub unsafe trait SectionMemory: Send + Sync {
    /// Room for a section of code.
    fn code(&self, name: &str, size: usize, align: usize) -> *mut u8;
    /// Room for a section of data.
    fn data(&self, name: &str, size: usize, align: usize, is_read_only: bool) -> *mut u8;
}

/// Why objects could not be linked.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct LinkError(String);

/// A namespace into which objects are linked. They see one another's global symbols, and nothing else.
pub struct Linker {
    jit: LLVMOrcLLJITRef,
    library: LLVMOrcJITDylibRef,
    shared: Arc<Shared>,
}

/// What ORC's callbacks reach.
struct Shared {
    memory: Arc<dyn SectionMemory>,
    /// ORC fails a look-up with a general message, and reports the cause on the side.
    cause: Mutex<Option<LinkError>>,
}

// SAFETY: ORC's objects belong to no thread, and `&mut self` keeps their use exclusive.
unsafe impl Send for Linker {}

impl Linker {
    /// A linker that places sections in `memory`.
    pub fn new(memory: Arc<dyn SectionMemory>) -> Result<Linker, LinkError> {
        crate::machine::initialize();
        let shared = Arc::new(Shared { memory, cause: Mutex::default() });
        let context = Arc::as_ptr(&shared).cast_mut().cast();
        let mut jit = null_mut();
        // SAFETY: the builder is consumed by the call that makes the JIT, and `shared` outlives that JIT.
        unsafe {
            let builder = LLVMOrcCreateLLJITBuilder();
            LLVMOrcLLJITBuilderSetObjectLinkingLayerCreator(builder, create_layer, context);
            check(LLVMOrcCreateLLJIT(&mut jit, builder))?;
            let session = LLVMOrcLLJITGetExecutionSession(jit);
            LLVMOrcExecutionSessionSetErrorReporter(session, report, context);
            // The main library has definitions of its own, such as an `atexit` that never runs its handlers.
            let library = LLVMOrcExecutionSessionCreateBareJITDylib(session, c"program".as_ptr());
            Ok(Linker { jit, library, shared })
        }
    }

    /// Adds a well-formed ELF object. It is linked when one of its symbols is first looked up.
    pub fn add(&mut self, object: &[u8]) -> Result<(), LinkError> {
        // SAFETY: the bytes are copied, and the JIT takes the buffer over.
        unsafe {
            let buffer = LLVMCreateMemoryBufferWithMemoryRangeCopy(object.as_ptr().cast(), object.len(), c"".as_ptr());
            check(LLVMOrcLLJITAddObjectFile(self.jit, self.library, buffer))
        }
    }

    /// The address of a global symbol, hidden or not, once its object and all that it refers to are linked.
    pub fn address(&mut self, name: &CStr) -> Result<usize, LinkError> {
        let mut outcome: Outcome = None;
        let mut order = LLVMOrcCJITDylibSearchOrderElement {
            JD: self.library,
            JDLookupFlags: LLVMOrcJITDylibLookupFlags::LLVMOrcJITDylibLookupFlagsMatchAllSymbols,
        };
        // SAFETY: the JIT has no threads of its own, so the callback runs before the look-up returns.
        unsafe {
            let session = LLVMOrcLLJITGetExecutionSession(self.jit);
            let mut wanted = LLVMOrcCLookupSetElement {
                Name: LLVMOrcExecutionSessionIntern(session, name.as_ptr()),
                LookupFlags: LLVMOrcSymbolLookupFlags::LLVMOrcSymbolLookupFlagsRequiredSymbol,
            };
            let (kind, context) = (LLVMOrcLookupKind::LLVMOrcLookupKindStatic, (&raw mut outcome).cast());
            LLVMOrcExecutionSessionLookup(session, kind, &mut order, 1, &mut wanted, 1, found, context);
        }
        let cause = self.shared.cause.lock().ok().and_then(|mut cause| cause.take());
        outcome.expect("the look-up has finished").map_err(|error| cause.unwrap_or(error))
    }
}

impl Drop for Linker {
    fn drop(&mut self) {
        // SAFETY: the JIT is not used again. An error on the way out has nobody to go to.
        let _ = unsafe { check(LLVMOrcDisposeLLJIT(self.jit)) };
    }
}

type Outcome = Option<Result<usize, LinkError>>;

/// Takes over `error`, which must be null or a live error.
unsafe fn check(error: LLVMErrorRef) -> Result<(), LinkError> {
    if error.is_null() {
        return Ok(());
    }
    // SAFETY: the caller's promise; the message is copied before it is freed.
    unsafe {
        let message = LLVMGetErrorMessage(error);
        let copy = CStr::from_ptr(message).to_string_lossy().into_owned();
        LLVMDisposeErrorMessage(message);
        Err(LinkError(copy))
    }
}

extern "C" fn found(error: LLVMErrorRef, pairs: LLVMOrcCSymbolMapPairs, _: usize, outcome: *mut c_void) {
    // SAFETY: `outcome` is the one that `address` passed, and without an error there is one pair for its one name.
    unsafe { *outcome.cast::<Outcome>() = Some(check(error).map(|()| (*pairs).Sym.Address as usize)) }
}

extern "C" fn report(context: *mut c_void, error: LLVMErrorRef) {
    // SAFETY: the context is the linker's `Shared`, and the error is ours to consume.
    let (shared, error) = unsafe { (&*context.cast::<Shared>(), check(error).err()) };
    if let Ok(mut cause) = shared.cause.lock() {
        *cause = cause.take().or(error);
    }
}

extern "C" fn create_layer(
    context: *mut c_void,
    session: LLVMOrcExecutionSessionRef,
    _: *const c_char,
) -> LLVMOrcObjectLayerRef {
    extern "C" fn share(context: *mut c_void) -> *mut c_void {
        context
    }
    extern "C" fn ignore(_: *mut c_void) {}
    extern "C" fn finalize(_: *mut c_void, _: *mut *mut c_char) -> LLVMBool {
        0
    }
    extern "C" fn code(context: *mut c_void, size: usize, align: c_uint, _: c_uint, name: *const c_char) -> *mut u8 {
        // SAFETY: the context is the linker's `Shared`, and the name is a C string.
        let (shared, name) = unsafe { (&*context.cast::<Shared>(), CStr::from_ptr(name)) };
        shared.memory.code(&name.to_string_lossy(), size, align as usize)
    }
    extern "C" fn data(
        context: *mut c_void,
        size: usize,
        align: c_uint,
        _: c_uint,
        name: *const c_char,
        is_read_only: LLVMBool,
    ) -> *mut u8 {
        // SAFETY: as above.
        let (shared, name) = unsafe { (&*context.cast::<Shared>(), CStr::from_ptr(name)) };
        shared.memory.data(&name.to_string_lossy(), size, align as usize, is_read_only != 0)
    }
    let create = LLVMOrcCreateRTDyldObjectLinkingLayerWithMCJITMemoryManagerLikeCallbacks;
    // SAFETY: the session is live, and the context outlives the layer.
    unsafe { create(session, context, share, ignore, code, data, finalize, Some(ignore)) }
}
