//! Living in the program's process without being noticed: its libraries, signals, threads, forks and exit.

mod boundary;
mod exit;
mod fork;
mod host;
mod interpose;
mod libraries;
mod mapping;
mod shared_object;
mod stacks;
mod support;
mod thread;

pub(crate) use boundary::{ThreadState, in_engine, nap, with_private_heap};
pub(crate) use exit::{even_during_exit, guard_exit, with_llvm};
pub(crate) use fork::{FollowsForks, follow_forks};
pub(crate) use host::host;
pub use host::{Host, set_host};
pub use interpose::for_each_library;
pub(crate) use interpose::library_bindings;
pub(crate) use libraries::{__tls_get_addr, Libraries, Library, TlsIndex, Wrappers};
pub(crate) use mapping::{Mapping, PAGE, map_zeroes, protect};
pub(crate) use shared_object::reserve_in_library;
pub(crate) use stacks::{Stack, grow_default_stack, grow_main_stack, with_grown_stack};
pub(crate) use thread::{EngineThread, has_spare_core, is_debugged, is_last_thread, take_over_exit, watch_main_thread};
