//! Living in the program's process without being noticed: its libraries, signals, forks, start and exit.

mod boundary;
mod fork;
mod host;
mod interpose;
mod libraries;
mod mapping;
mod shared_object;
mod stacks;
mod start;
mod support;
mod thread;
mod wrappers;

pub(crate) use boundary::{in_engine, nap, with_private_heap};
pub(crate) use fork::follow_forks;
pub(crate) use host::host;
pub use host::{Host, set_host};
pub use interpose::for_each_library;
pub(crate) use interpose::library_bindings;
pub(crate) use libraries::{__tls_get_addr, Libraries, Library, TlsIndex};
pub(crate) use mapping::Mapping;
pub(crate) use stacks::Stack;
pub(crate) use start::{Arguments, become_program, construct, finalize};
pub(crate) use thread::{EngineThread, has_spare_core, is_debugged, is_last_thread, take_over_exit};
pub(crate) use wrappers::tls_get_addr;
