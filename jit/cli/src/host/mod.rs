//! What this file needs to be both a command and a guest in a program's process. See `docs/process.md`.

mod destructors;
mod heap;
mod llvm_constructors;
mod loading;
mod locks;
mod no_loader;
mod unused_llvm;

/// Sets up what the command and a guest have in common.
pub fn install() {
    samovar_jit::before_first_use(llvm_constructors::run);
    samovar_jit::guard_reader(crate::fail);
    heap::avoid_huge_pages();
}

/// Must come first when this file has been loaded into a program, and before any of that has run.
pub unsafe fn install_as_guest() {
    install();
    // SAFETY: the caller's promise.
    unsafe { samovar_jit::enter_namespace(heap::release_thread) };
}
