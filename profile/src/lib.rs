//! Counter placement, count recovery and value profiles for Samovar's IR.
//!
//! [`Probes`] plans where a function counts, adds the counting to a copy of it, and reads the table of counters
//! back as a [`Profile`] and as [`Values`]. [`Profile::annotate`] writes what they say onto blocks, edges and
//! instructions, which is how the optimiser learns it. All three are keyed by the handles of one unchanging body.

mod cold;
mod live_frames;
mod network;
mod probes;
mod profile;
mod values;

pub use cold::count_cold_work;
pub use probes::Probes;
pub use profile::Profile;
pub use values::{Histogram, Values};
