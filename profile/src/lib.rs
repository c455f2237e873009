//! Counters, value probes, sampling and profile files for Samovar's IR.
//!
//! - [`Probes`] plans where a function counts, adds the counting to a copy of it, and reads the table of counters
//!   back as a [`Profile`] and as [`Values`].
//! - A [`Sampler`] needs no counters: it tells where the threads are, an [`AddressMap`] says which blocks those are,
//!   and [`infer`] makes a [`Profile`] of that.
//! - [`Profile::annotate`] writes a profile onto blocks, edges and instructions, which is how the optimiser learns it.
//! - A [`ProfileFile`] keeps profiles for later runs.
//!
//! All but the file are keyed by the handles of one function body, which must not change.

mod address_map;
mod cold;
mod file;
mod infer;
mod live_frames;
mod network;
mod paths;
mod probes;
mod profile;
mod sampler;
mod values;

pub use address_map::{AddressMap, Homes, Label, Labels};
pub use cold::count_cold_work;
pub use file::{FileError, FileFault, Mismatch, ProfileFile, TieringEvent};
pub use infer::{block_cost, infer};
pub use probes::Probes;
pub use profile::Profile;
pub use sampler::{Clock, Sample, Sampler, SamplerError};
pub use values::{Histogram, Values};
