//! Samovar's adaptive engine.
//!
//! An [`Engine`] starts a program at once: each function is compiled quickly, with counters, at its first call. A
//! monitor thread reads the counters, optimises what is hot for this CPU, and swaps the code in while it runs.
//!
//! The engine is not a sandbox. The program runs in this process, with all of its rights.

mod ahead_of_time;
mod cache;
mod elf;
mod engine;
mod error;
mod image;
mod journal;
mod link;
mod monitor;
mod options;
mod perf_map;
mod process;
mod runtime;
mod settle;
mod tiers;
mod typed;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use ahead_of_time::compile_to_object;
pub use cache::{Cache, CacheUsage};
pub use engine::Engine;
pub use error::{Error, FAILURE_STATUS, Result, demangle};
pub use journal::{Event, EventKind, Stats};
pub use link::Link;
pub use monitor::{FunctionState, GainOverCost, Job, LoopState, Policy, Snapshot, VersionState};
pub use options::{Listener, Options, Profiler, Thresholds, Tier};
pub use process::{Host, for_each_library, set_host};
pub use samovar_llvm::{Cpu, Format, emit, guard_reader};
pub use typed::{FunctionPointer, Scalar};

/// Has the tests run the manual's examples.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/embedding.md")]
struct Manual;

/// A panic in the optimiser is survived, so a lock that it held must stay usable.
fn lock<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
