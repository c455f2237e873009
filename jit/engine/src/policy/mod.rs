//! Every tiering decision and threshold, as pure functions of plain figures.

mod gain;
pub(crate) mod pace;
pub(crate) mod rounds;
mod snapshot;
pub(crate) mod versions;

pub use gain::GainOverCost;
pub use snapshot::{FunctionState, LoopState, Snapshot, VersionState};

use crate::compile::Job;

/// Decides what the monitor does next.
pub trait Policy: Send + Sync {
    /// The job to do now, if any is worth doing. The monitor asks again as soon as it is done.
    ///
    /// A job that has been done before is done again, after a moment of counting anew.
    fn decide(&self, snapshot: &Snapshot) -> Option<Job>;

    /// Whether a function of `size` instructions, which did `work` in earlier runs, is optimised at its first call.
    fn is_overdue(&self, _size: usize, _work: f64) -> bool {
        false
    }
}

/// When functions are optimised.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Tier {
    /// Once they are seen to be hot, with the counts that were seen.
    #[default]
    Adaptive,
    /// Never.
    Baseline,
    /// At their first call, with estimated counts.
    Optimized,
}

/// The counts at which a [deterministic](crate::Options::deterministic) engine optimises.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Thresholds {
    /// The call of a function at which it is recompiled.
    pub calls: u64,
    /// The arrival at a loop's header at which the loop is entered.
    pub iterations: u64,
}

impl Thresholds {
    pub(crate) const STRESS: Thresholds = Thresholds { calls: 3, iterations: 4 };
}
