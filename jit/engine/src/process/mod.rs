//! Living in the program's process without being noticed: its libraries, signals, threads, forks and exit.

mod boundary;
mod clock;
mod exit;
mod exit_hook;
mod fork;
mod gate;
mod guest;
pub(crate) mod hooks;
mod libraries;
mod loaded;
mod lodger;
mod mapping;
mod rights;
mod shared_object;
mod stacks;
mod support;
mod thread;

pub(crate) use boundary::{ThreadState, call_program, in_engine, is_inside, nap};
pub(crate) use clock::Clock;
pub(crate) use exit::{even_during_exit, guard_exit, with_llvm};
pub use exit_hook::Ending;
pub(crate) use exit_hook::{ExitHook, run_exit_hook, set_exit_hook};
pub(crate) use fork::{Follower, follow_forks};
pub(crate) use gate::give_way;
pub use gate::{enter_critical, leave_critical};
pub use guest::enter_namespace;
pub(crate) use guest::{become_guest, flush_program_streams, is_guest};
pub(crate) use libraries::{Libraries, Library, TlsIndex, Wrappers};
pub(crate) use loaded::Loaded;
pub(crate) use mapping::{Mapping, PAGE, SharedWords, map_zeroes, protect};
pub(crate) use rights::has_first_rights;
pub(crate) use shared_object::reserve_in_library;
pub(crate) use stacks::Stack;
pub(crate) use thread::{
    EngineThread, has_spare_core, in_passing_task, is_debugged, is_last_thread, take_over_exit, watch_main_thread,
};
