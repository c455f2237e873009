//! How often the monitor looks, what it looks at, and how fast the sampler runs.

use std::time::Duration;

use super::{GainOverCost, Snapshot, VersionState};

/// What counts as recent: older work fades with this time constant.
pub const RECENT: Duration = Duration::from_millis(30);
/// A function is watched closely once it has run about this many instructions, and more for each of its own.
const WARM_WORK: f64 = 30_000.0;
const WARM_WORK_PER_INSTRUCTION: f64 = 400.0;
/// The same where a job is still far off. It takes a few times as long as reading the body again to watch it.
const PATIENT_WORK_PER_INSTRUCTION: f64 = 8000.0;
/// A search for warm functions is followed by a pause this many times as long.
pub const PAUSE_PER_SEARCH: u32 = 60;
/// A program that spends this share of its time in first calls is starting up.
const STARTING_UP: f64 = 0.5;
/// Less recent work than this keeps a function or version out of the snapshot.
pub const NOTICEABLE_WORK: f64 = 1000.0;

/// The pause between looks while baseline code is busy.
pub const SHORTEST_PAUSE: Duration = Duration::from_micros(250);
/// The pause before the first look in a forked child, as most are soon gone.
pub const CHILD_DELAY: Duration = Duration::from_millis(4);
/// What the pause grows to while it is not.
pub const LONGEST_PAUSE: Duration = Duration::from_millis(16);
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

/// The time constant of the share of first calls. After a long start-up, a short lull says little.
pub fn memory_of_first_calls(age: Duration) -> Duration {
    (age / 4).clamp(RECENT, 4 * RECENT)
}

/// What is warm while a program starts up mostly has nothing to do with its real work.
pub fn is_starting_up(snapshot: &Snapshot) -> bool {
    snapshot.first_call_share > STARTING_UP
}

/// Whether a function of `size` instructions is worth watching, after `work` in this run and `earlier_work` in others.
pub fn is_warm(size: usize, work: f64, earlier_work: f64, snapshot: &Snapshot) -> bool {
    let is_patient = !snapshot.has_spare_core || is_starting_up(snapshot);
    let each = if is_patient { PATIENT_WORK_PER_INSTRUCTION } else { WARM_WORK_PER_INSTRUCTION };
    work >= WARM_WORK && work + earlier_work >= WARM_WORK + size as f64 * each
}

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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_function_is_watched_late_while_jobs_are_far_off() {
        let is_warm = |size, earlier_work, has_spare_core, first_call_share| {
            let (functions, versions) = Default::default();
            let snapshot = Snapshot { window: RECENT, has_spare_core, first_call_share, functions, versions };
            is_warm(size, 1e7, earlier_work, &snapshot)
        };
        assert!(is_warm(10_000, 0.0, true, 0.0) && is_warm(100, 0.0, false, 0.9) && is_warm(10_000, 1e9, false, 0.0));
        assert!(!is_warm(10_000, 0.0, true, 0.9) && !is_warm(10_000, 0.0, false, 0.0));
    }
}
