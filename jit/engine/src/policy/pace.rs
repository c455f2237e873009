//! How often the monitor looks, what it looks at, and how fast the sampler runs.

use std::time::Duration;

use super::{GainOverCost, Snapshot, VersionState};

/// What counts as recent: older work fades with this time constant.
pub const RECENT: Duration = Duration::from_millis(30);
/// A function is watched closely once it has run about this many instructions.
pub const WARM_WORK: f64 = 30_000.0;
/// Less recent work than this keeps a function or version out of the snapshot.
pub const NOTICEABLE_WORK: f64 = 1000.0;

/// The pause between looks while baseline code is busy.
pub const SHORTEST_PAUSE: Duration = Duration::from_micros(250);
/// The pause before the first look in a forked child, as most are soon gone.
pub const CHILD_DELAY: Duration = Duration::from_millis(4);
/// What the pause grows to while it is not.
const LONGEST_PAUSE: Duration = Duration::from_millis(16);
/// A look that stops the program is followed by a pause this many times as long.
const PAUSE_PER_LOOK: u32 = 50;

/// Beside counters, sampling begins only after this long. Its start takes some milliseconds, which an exit waits for.
const HEAD_START: Duration = Duration::from_millis(500);
/// Samples a second beside counters, when they only watch optimised code.
const WATCHING: u64 = 251;
/// The same without counters, once baseline code hardly runs.
const SETTLED: u64 = 997;
/// The same while it does.
const LEARNING: u64 = 9973;
/// Baseline code stops mattering below the first share of the time over a [`REVIEW`], and matters again at the second.
const FEW_SAMPLES: [f64; 2] = [0.02, 0.1];
const REVIEW: Duration = Duration::from_millis(100);
/// Roughly how many instructions of the IR run in a second of baseline code.
pub const BASELINE_SPEED: f64 = 3.3e9;
/// Before its first job a function must have run for this many samples, and for one more for so many instructions.
const LEAST_SAMPLES: f64 = 50.0;
const SIZE_PER_SAMPLE: f64 = 6.0;
/// The samples of a version are judged in batches of this many.
pub const SAMPLE_BATCH: u64 = 16;
/// So many cold samples in a batch tell that the program has changed its ways. A stray one means nothing.
pub const TELLING_SAMPLES: u64 = 6;

/// Whether baseline code takes more than about a hundredth of the program's time.
pub fn is_busy(snapshot: &Snapshot) -> bool {
    GainOverCost::default().matters(snapshot.functions.iter().map(|function| function.recent_work).sum())
}

/// Whether `version` spends more than that in code which it took to be cold.
pub fn is_wasteful(version: &VersionState) -> bool {
    GainOverCost::default().matters(version.recent_cold_work)
}

/// The pause after a look that led to no job. `taken` is the time that the look took from the program.
pub fn next_pause(pause: Duration, is_busy: bool, taken: Duration) -> Duration {
    let pause = if is_busy { SHORTEST_PAUSE.max(pause / 2) } else { pause + pause / 4 };
    pause.max(taken * PAUSE_PER_LOOK).min(LONGEST_PAUSE)
}

/// How the sampler has been doing since its pace was last reviewed.
pub struct Review {
    pub age: Duration,
    pub frequency: Option<u64>,
    /// The seconds that it found in baseline code.
    pub in_baseline: f64,
}

/// The samples a second that are wanted from now on, if it is time to say.
pub fn sampling_frequency(review: &Review, only_samples: bool, is_recounting: bool) -> Option<u64> {
    match review.frequency {
        _ if !only_samples => (review.age >= HEAD_START).then_some(WATCHING),
        Some(frequency) if !is_recounting => {
            let least = FEW_SAMPLES[usize::from(frequency == SETTLED)] * review.age.as_secs_f64();
            (review.age >= REVIEW).then_some(if review.in_baseline < least { SETTLED } else { LEARNING })
        }
        _ => Some(LEARNING),
    }
}

/// The work that a function of `size` instructions must do for its samples to be worth optimising by.
pub fn telling_work(size: usize) -> f64 {
    (LEAST_SAMPLES + size as f64 / SIZE_PER_SAMPLE) * BASELINE_SPEED / LEARNING as f64
}
