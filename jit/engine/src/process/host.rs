//! What only an executable can do for the engine.

use std::sync::OnceLock;

/// The services of an executable that exists to run one program, such as the `samovar` command.
///
/// Without a host the engine allocates from the process's one heap, thread-local variables cost a call, and a program's
/// own `malloc` is used by the program alone.
pub trait Host: Sync {
    /// Chooses whether this thread's C allocations come from a heap that the program never uses. Gives the old choice.
    fn use_private_heap(&self, private: bool) -> bool;

    /// The allocator's functions, which the executable defines in place of the C library's.
    fn interposed(&self) -> &'static [&'static str];

    /// Where calls of an [interposed](Self::interposed) function go while the private heap is not in use.
    fn routed(&self, name: &str) -> Option<usize>;

    /// Sends those calls to `address` from now on.
    fn route(&self, name: &str, address: usize);

    /// Says that the program uses the C library's allocator, never inspects it, and is about to get a monitor thread.
    ///
    /// That thread slows the allocator down. The host may [route](Self::route) its calls somewhere faster.
    fn make_up_for_monitor(&self) {}

    /// Reserves `size` bytes at a fixed distance from the thread pointer, and gives that distance if there is room.
    ///
    /// In this thread and every later one they start with `contents`, and then zeroes.
    fn place_thread_local(&self, contents: &[u8], size: usize, align: usize) -> Option<i64>;
}

static HOST: OnceLock<&'static dyn Host> = OnceLock::new();

/// Gives every later engine the services of `host`. Only the first call has an effect.
pub fn set_host(host: &'static dyn Host) {
    HOST.get_or_init(|| host);
}

pub(crate) fn host() -> Option<&'static dyn Host> {
    HOST.get().copied()
}
