//! Samovar's adaptive engine.
//!
//! An [`Engine`] starts a program at once: each function is compiled quickly, with counters, at its first call. A
//! monitor thread reads the counters, optimises what is hot for this CPU, and swaps the code in while it runs.
//!
//! The engine is not a sandbox. The program runs in this process, with all of its rights.

// What every room may use.
mod elf;
mod error;
mod journal;
mod process;

// The rooms, each of which uses only those before it. Blank lines keep the formatter from sorting them.
mod link;

mod image;

mod compile;

mod executable;

mod cache;

mod functions;

mod policy;

mod options;

mod jobs;

mod monitor;

mod engine;

mod ahead_of_time;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use ahead_of_time::compile_to_object;
pub use cache::{Cache, CacheUsage, ExecutableKey};
pub use compile::Job;
pub use engine::{Engine, FunctionPointer, Scalar};
pub use error::{Error, FAILURE_STATUS, Result, demangle};
pub use executable::{Executable, Launch, Linked};
pub use image::{Header, Resident};
pub use journal::{Event, EventKind, Listener, LlvmUse, Stats};
pub use link::{Link, LinkSettings};
pub use options::{Options, Profiler};
pub use policy::{FunctionState, GainOverCost, LoopState, Policy, Snapshot, Thresholds, Tier, VersionState};
pub use process::{Ending, enter_critical, enter_namespace, leave_critical};
pub use samovar_llvm::{Cpu, Format, before_first_use, emit, guard_reader};

/// Has the tests run the manual's examples.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/embedding.md")]
struct Manual;

/// A panic in the optimiser is survived, so a lock that it held must stay usable.
fn lock<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
