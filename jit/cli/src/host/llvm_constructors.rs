//! The static constructors of LLVM and its C++ library run when LLVM is first needed, which in a short run is never.
//!
//! They take milliseconds, and touch pages all over the executable. `sections.ld` sets them apart.

unsafe extern "C" {
    static samovar_llvm_constructors_start: extern "C" fn();
    static samovar_llvm_constructors_end: extern "C" fn();
}

pub fn run() {
    let (start, end) = (&raw const samovar_llvm_constructors_start, &raw const samovar_llvm_constructors_end);
    let count = (end as usize - start as usize) / size_of::<extern "C" fn()>();
    // SAFETY: the linker has put an array of constructors between these two symbols.
    unsafe { std::slice::from_raw_parts(start, count) }.iter().for_each(|constructor| constructor());
}
