//! Living in the program's process without being noticed: its libraries, signals, forks, start and exit.

mod boundary;
mod fork;
mod host;
mod libraries;
mod mapping;
mod shared_object;
mod stacks;
mod start;
mod thread;
mod wrappers;

pub(crate) use boundary::{in_engine, with_private_heap};
pub(crate) use fork::follow_forks;
pub(crate) use host::host;
pub use host::{Host, set_host};
pub(crate) use libraries::{Libraries, Library, TlsIndex};
pub(crate) use mapping::Mapping;
pub(crate) use stacks::Stack;
pub(crate) use start::{Arguments, become_program, construct, finalize};
pub(crate) use thread::{EngineThread, is_last_thread};
