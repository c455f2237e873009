//! Which version a function starts with, and how much goes into each later one.

use std::time::Duration;

use samovar_opt::Limits;

use super::{GainOverCost, Policy, Tier};

/// The version with this many before it is not watched for changes of phase, and so is the last.
const LAST_GENERATION: u32 = 5;
/// Roughly what it costs to read and scan a byte of bitcode.
const SCAN_TIME_PER_BYTE: Duration = Duration::from_nanos(100);
/// The whole program is scanned for facts once it has run for this many times as long as that will take.
const SCAN_PATIENCE: u32 = 30;
/// A scan that is as quick as this is done at once.
const QUICK_SCAN: Duration = Duration::from_millis(2);
/// How many times as much inlined code must save when compiling it takes the program's own core.
const ONE_CORE_THRIFT: f64 = 75.0;
/// Specialised code of up to this many instructions is made so soon that a frame can wait for it in baseline code.
const SOON_SPECIALIZED: usize = 4000;
/// A frame is long if it lasts for this share of the time that optimising its function takes.
const LONG_FRAME: f64 = 0.1;
/// On one core, a job for the cache's sake waits until the monitor has been idle for this many times its cost.
const CACHE_PATIENCE_ON_ONE_CORE: f64 = 20.0;

/// The instructions that a recount wants to see, for each that the version has. A later version is given longer.
const WORK_PER_INSTRUCTION: f64 = 8000.0;
const LEAST_WORK: f64 = 6e6;
const MOST_WORK: f64 = 1.5e8;
/// After a recount, the older counts and values are scaled down to at most this share of the new ones.
///
/// They are not dropped, so a program that flips between phases ends up with one version that suits them all.
pub const OLD_SHARE: f64 = 0.03;

/// What is known of a function at its first call.
pub struct Newcomer {
    pub size: usize,
    /// Whether a frame could never leave its first version.
    pub needs_one_version: bool,
    /// The instructions that it ran in earlier runs, and by the profile that was given.
    pub earlier_work: f64,
    pub profiled_work: f64,
    pub has_long_frames: bool,
}

pub fn optimizes_at_first_call(tier: Tier, policy: &dyn Policy, function: &Newcomer) -> bool {
    // A profile has values, and the cache has none.
    let work = function.profiled_work + if function.has_long_frames { 0.0 } else { function.earlier_work };
    match tier {
        Tier::Baseline => false,
        Tier::Optimized => true,
        Tier::Adaptive => function.needs_one_version || policy.is_overdue(function.size, work),
    }
}

/// Whether specialised code of `size` comes so soon that frames had better wait for it than be stuck in general code.
pub fn is_soon_specialized(size: usize) -> bool {
    size <= SOON_SPECIALIZED
}

/// Whether that holds for the frames of a function with loops, which did `work` in so many `calls`.
pub fn has_long_frames(size: usize, work: f64, calls: u64) -> bool {
    let policy = GainOverCost::default();
    is_soon_specialized(size) && work * policy.run_seconds > policy.cost(size) * LONG_FRAME * calls as f64
}

/// Whether a version of this generation can be followed by another.
pub fn may_be_followed(generation: u32) -> bool {
    generation < LAST_GENERATION
}

/// Whether a program of so many `bytes` that has run for `age` has earned a scan of all its bodies.
pub fn scans_program(bytes: usize, age: Duration) -> bool {
    SCAN_TIME_PER_BYTE.saturating_mul(bytes.try_into().unwrap_or(u32::MAX)) <= QUICK_SCAN.max(age / SCAN_PATIENCE)
}

/// Makes the optimiser thriftier, as its time is taken from the program.
pub fn fit_to_one_core(limits: &mut Limits) {
    limits.inline_least_saving *= ONE_CORE_THRIFT;
}

/// Whether calls wait while their function is optimised. An embedder may rely on calls never waiting.
pub fn holds_calls(has_spare_core: bool, is_sealed: bool) -> bool {
    !has_spare_core && is_sealed
}

/// Whether a monitor that has been `idle` makes the general twin of a specialised version of `size`, for the cache.
pub fn compiles_for_cache(size: usize, idle: Duration, has_spare_core: bool) -> bool {
    has_spare_core || idle.as_secs_f64() > GainOverCost::default().cost(size) * CACHE_PATIENCE_ON_ONE_CORE
}

/// For how long a version's function goes back to baseline code: until either limit is reached.
pub struct Recount {
    pub work: f64,
    pub time: Duration,
    /// The pause between looks.
    pub pause: Duration,
}

impl Recount {
    /// A glance that is enough to learn the values, where the counts are known.
    pub const FOR_VALUES: Recount =
        Recount { work: LEAST_WORK, time: Duration::from_millis(5), pause: Duration::from_micros(250) };

    /// For new counts. The time is long, as a running frame may be slow to reach its exit.
    pub fn for_new_phase(size: usize, generation: u32, only_samples: bool) -> Recount {
        let wanted =
            (size as f64 * WORK_PER_INSTRUCTION).max(LEAST_WORK) * f64::from(1 << generation.min(LAST_GENERATION));
        let work = if only_samples { MOST_WORK } else { wanted.min(MOST_WORK) };
        Recount { work, time: Duration::from_millis(200), pause: Duration::from_micros(500) }
    }
}
