//! All that a policy gets to know.

use std::time::Duration;

use samovar_ir::Symbol;

use super::Job;

/// What the counters of the baseline code show. "Recent" means within about the last 30 ms.
#[derive(Clone, Debug)]
pub struct Snapshot {
    /// The time since the previous snapshot.
    pub window: Duration,
    /// Whether the monitor can work without stopping the program.
    pub has_spare_core: bool,
    /// The share of the recent time that the program has spent waiting for baseline code.
    pub first_call_share: f64,
    /// The functions whose baseline code has been busy recently.
    pub functions: Vec<FunctionState>,
    /// The optimised versions that have recently been busy in code which they took to be cold, or that await values.
    pub versions: Vec<VersionState>,
}

/// One optimised version in a [`Snapshot`].
#[derive(Clone, Debug)]
pub struct VersionState {
    /// The job that made it.
    pub job: Job,
    /// The number of its instructions.
    pub size: usize,
    /// How often that job has been tried again.
    pub retries: u32,
    /// The work that it has done behind failed guards and in paths that its profile had not seen.
    pub cold_work: f64,
    /// The recent part of that.
    pub recent_cold_work: f64,
    /// For general code that may gain from this run's values: how long it has gone without a look at them.
    pub awaits_values: Option<Duration>,
    /// How often there has been such a look.
    pub probes: u32,
}

/// One function in a [`Snapshot`]. Work is measured in instructions of the IR.
#[derive(Clone, Debug)]
pub struct FunctionState {
    /// The function.
    pub symbol: Symbol,
    /// The number of its instructions.
    pub size: usize,
    /// The work that its baseline code has done since the last job on it.
    pub work: f64,
    /// The recent part of that.
    pub recent_work: f64,
    /// How often its baseline code has been called.
    pub calls: u64,
    /// How long that number has stood still.
    pub since_last_call: Duration,
    /// Whether calls now go to optimised code.
    pub is_recompiled: bool,
    /// Whether it has a tail call. From a loop entry that leaves a frame behind, so calls must not go on coming there.
    pub has_tail_call: bool,
    /// The loops at which it can be entered.
    pub loops: Vec<LoopState>,
}

/// One loop in a [`FunctionState`].
#[derive(Clone, Debug, Default)]
pub struct LoopState {
    /// The index of the loop around it.
    pub parent: Option<usize>,
    /// How often its header has run recently.
    pub recent_iterations: f64,
    /// Whether its header has run since the previous snapshot.
    pub is_running: bool,
    /// Whether it already leads into optimised code.
    pub is_open: bool,
}
