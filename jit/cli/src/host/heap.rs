//! The heap of the engine, of LLVM and of their C library. A program has its own, and never sees this one.

use std::alloc::System;
use std::ffi::{c_int, c_void};

use mimalloc::sys;

use super::locks::critical;

/// The default too, but defined here it reaches the functions below without a call between crates.
#[global_allocator]
static RUST_ALLOCATOR: System = System;

type Block = *mut c_void;

macro_rules! define {
    ($($name:ident($($arg:ident: $ty:ty),*) -> $result:ty = $body:expr;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($arg: $ty),*) -> $result {
            // SAFETY: the caller keeps the function's contract.
            critical(|| unsafe { $body })
        }
    )*};
}

define! {
    malloc(size: usize) -> Block = sys::mi_malloc(size);
    calloc(count: usize, size: usize) -> Block = sys::mi_calloc(count, size);
    realloc(block: Block, size: usize) -> Block = sys::mi_realloc(block, size);
    free(block: Block) -> () = sys::mi_free(block);
    memalign(align: usize, size: usize) -> Block = sys::mi_malloc_aligned(size, align);
    aligned_alloc(align: usize, size: usize) -> Block = sys::mi_malloc_aligned(size, align);
    posix_memalign(result: *mut Block, align: usize, size: usize) -> c_int = sys::mi_posix_memalign(result, align, size);
    malloc_usable_size(block: Block) -> usize = sys::mi_usable_size(block);
}

/// Keeps the heap in small pages. Its many size classes would each fill only a little of a huge one.
///
/// Setting this before the allocator starts would turn huge pages off for the program too.
pub fn avoid_huge_pages() {
    // SAFETY: there is no other thread yet.
    unsafe { sys::mi_option_set(sys::mi_option_allow_thp, 0) };
}

/// Leaves the calling thread's pages to other threads. It gets new ones when it next allocates.
pub fn release_thread() {
    // SAFETY: the thread's blocks stay valid.
    unsafe { sys::mi_thread_done() };
}
