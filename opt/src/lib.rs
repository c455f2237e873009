//! Samovar's profile-guided optimiser.
//!
//! Passes are plain functions, listed in [`PASSES`]. A [`Pipeline`] runs them on one function at a time, and sees the
//! rest of the program only through the [`Program`] trait.

#![forbid(unsafe_code)]

pub mod analysis;
mod budget;
mod context;
mod entry;
mod ipo;
mod limits;
mod loops;
mod memory;
mod outline;
mod pass;
mod pipeline;
mod program;
mod promises;
mod scalar;
mod specialize;
mod table;
#[cfg(feature = "testing")]
pub mod testing;
mod trace;

pub use budget::Budget;
pub use context::{Context, Observer, Remark};
pub use entry::{Exits, LoopEntries, LoopEntry};
pub use ipo::{Facts, arrange_functions};
pub use limits::Limits;
pub use memory::{keeping_slots_shared, pin_allocas};
pub use outline::outline_unseen;
pub use pass::{Changed, Pass, Run};
pub use pipeline::{Error, Optimized, Pipeline, canonical_editor, canonicalize};
pub use program::Program;
pub use promises::call_supplied_routines;
pub use table::PASSES;
pub use trace::select_traces;
