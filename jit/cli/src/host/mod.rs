//! The process-wide tricks that only an executable can play, so that the program sees a native process.

mod exit;
mod heap;
mod llvm_constructors;
mod spares;
mod tls_arena;

use samovar_jit::Host;

struct ThisExecutable;

impl Host for ThisExecutable {
    fn use_private_heap(&self, private: bool) -> bool {
        heap::use_private(private)
    }

    fn interposed(&self) -> &'static [&'static str] {
        &heap::NAMES
    }

    fn routed(&self, name: &str) -> Option<usize> {
        heap::routed(name)
    }

    fn route(&self, name: &str, address: usize) {
        heap::route(name, address);
    }

    fn make_up_for_monitor(&self) {
        heap::keep_spares();
    }

    fn place_thread_local(&self, contents: &[u8], size: usize, align: usize) -> Option<i64> {
        tls_arena::place(contents, size, align)
    }
}

/// Offers these services to the engine, and moves this thread to the private heap until it runs the program.
pub fn install() {
    samovar_jit::set_host(&ThisExecutable);
    samovar_jit::before_first_use(llvm_constructors::run);
    heap::avoid_huge_pages();
    heap::use_private(true);
}
