//! Two heaps behind one `malloc`.
//!
//! The engine and LLVM use a private heap, so they can compile while the program is inside its allocator, and never
//! call one that the program brought. Everything else is routed to the program's: the C library's, or its own.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicPtr, Ordering};

use mimalloc::{MiMalloc, sys};

use super::spares;

#[global_allocator]
static RUST_ALLOCATOR: MiMalloc = MiMalloc;

thread_local! {
    static IS_PRIVATE: Cell<bool> = const { Cell::new(false) };
}

pub(super) type Block = *mut c_void;

unsafe extern "C" {
    pub(super) fn __libc_malloc(size: usize) -> Block;
    pub(super) fn __libc_calloc(count: usize, size: usize) -> Block;
    pub(super) fn __libc_realloc(block: Block, size: usize) -> Block;
    fn __libc_memalign(align: usize, size: usize) -> Block;
    pub(super) fn __libc_free(block: Block);
}

/// The C library has no second name for this one.
unsafe extern "C" fn libc_posix_memalign(result: *mut Block, align: usize, size: usize) -> c_int {
    if !align.is_power_of_two() || align < size_of::<Block>() {
        return libc::EINVAL;
    }
    // SAFETY: the alignment is valid, and the caller gives a place for the result.
    match unsafe { __libc_memalign(align, size) } {
        block if block.is_null() => libc::ENOMEM,
        block => {
            // SAFETY: as above.
            unsafe { result.write(block) };
            0
        }
    }
}

/// Whether `block` is, or when null is to be, on the private heap.
fn is_private(block: Block) -> bool {
    // SAFETY: any address can be asked about.
    if block.is_null() { IS_PRIVATE.get() } else { unsafe { sys::mi_any_heap_contains(block) } }
}

macro_rules! interpose {
    ($($name:ident($($arg:ident: $ty:ty),*) -> $result:ty = $default:ident, if $private:expr => $own:expr;)*) => {
        pub const NAMES: [&str; [$(stringify!($name)),*].len()] = [$(stringify!($name)),*];
        static ROUTES: [AtomicPtr<()>; NAMES.len()] = [$(AtomicPtr::new($default as *mut ())),*];

        #[expect(non_camel_case_types, reason = "each stands for the function of that name")]
        enum Route { $($name),* }

        $(
            #[unsafe(no_mangle)]
            unsafe extern "C" fn $name($($arg: $ty),*) -> $result {
                let private = $private;
                let route = ROUTES[Route::$name as usize].load(Ordering::Relaxed);
                // SAFETY: the caller keeps the function's contract, and its route leads to a function of its type.
                unsafe {
                    let routed = std::mem::transmute::<*mut (), unsafe extern "C" fn($($ty),*) -> $result>(route);
                    if private { $own } else { routed($($arg),*) }
                }
            }
        )*
    };
}

interpose! {
    malloc(size: usize) -> Block = __libc_malloc, if IS_PRIVATE.get() => sys::mi_malloc(size);
    calloc(count: usize, size: usize) -> Block = __libc_calloc, if IS_PRIVATE.get() => sys::mi_calloc(count, size);
    realloc(block: Block, size: usize) -> Block = __libc_realloc, if is_private(block) => sys::mi_realloc(block, size);
    free(block: Block) -> () = __libc_free, if is_private(block) => sys::mi_free(block);
    memalign(align: usize, size: usize) -> Block = __libc_memalign,
        if IS_PRIVATE.get() => sys::mi_malloc_aligned(size, align);
    aligned_alloc(align: usize, size: usize) -> Block = __libc_memalign,
        if IS_PRIVATE.get() => sys::mi_malloc_aligned(size, align);
    posix_memalign(result: *mut Block, align: usize, size: usize) -> c_int = libc_posix_memalign,
        if IS_PRIVATE.get() => sys::mi_posix_memalign(result, align, size);
}

/// Keeps the private heap in small pages. Its many size classes would each fill only a little of a huge one.
///
/// Setting this before the allocator starts would turn huge pages off for the program too.
pub fn avoid_huge_pages() {
    // SAFETY: there is no other thread yet.
    unsafe { sys::mi_option_set(sys::mi_option_allow_thp, 0) };
}

pub fn use_private(private: bool) -> bool {
    IS_PRIVATE.replace(private)
}

fn route_of(name: &str) -> Option<&'static AtomicPtr<()>> {
    NAMES.iter().position(|&known| known == name).map(|index| &ROUTES[index])
}

pub fn routed(name: &str) -> Option<usize> {
    route_of(name).map(|route| route.load(Ordering::Relaxed) as usize)
}

/// Sends the calls that go to the C library through the [`spares`] of this thread.
pub fn keep_spares() {
    if !spares::enable() {
        return;
    }
    route("malloc", spares::malloc as *const () as usize);
    route("calloc", spares::calloc as *const () as usize);
    route("realloc", spares::realloc as *const () as usize);
    route("free", spares::free as *const () as usize);
}

pub fn route(name: &str, address: usize) {
    route_of(name).inspect(|route| route.store(address as *mut (), Ordering::Relaxed));
}
