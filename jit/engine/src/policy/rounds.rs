//! What a warm run does for later ones.
//!
//! A brief run ends before a job on the monitor would, so its monitor rests. Optimising happens in rounds instead: runs
//! that wait at first calls for the functions which have earned it. Rounds grow rarer, and so most runs read no bitcode.

use std::time::Duration;

/// A run is brief if the program itself takes less than this.
const BRIEF: Duration = Duration::from_millis(80);
/// The monitor rests for twice as long as the brief run before took, and this much more.
const SPARE_TIME: Duration = Duration::from_millis(5);
/// Rounds are the runs whose numbers are powers of two, or multiples of this.
const LONGEST_GAP: u32 = 64;
/// A round expects a program of brief runs to do this many times as much again as it has done so far.
const FORESIGHT: f64 = 12.0;
/// Before this run, nothing says that the program is in regular use.
const FIRST_REGULAR_RUN: u32 = 4;

/// What is known of the runs before this one.
#[derive(Clone, Copy, Default)]
pub struct History {
    pub runs: u32,
    /// The processor time that the program itself took in the last one.
    pub last: Duration,
}

impl History {
    pub fn is_round(self) -> bool {
        let number = self.runs.wrapping_add(1);
        number.is_power_of_two() || number.is_multiple_of(LONGEST_GAP)
    }

    fn is_brief(self) -> bool {
        self.runs > 0 && self.last < BRIEF
    }

    fn looks_ahead(self) -> bool {
        self.is_round() && self.runs >= FIRST_REGULAR_RUN - 1
    }

    /// How many times the work of earlier runs counts, when a first call may wait for optimised code.
    pub fn weight_of_earlier_work(self) -> f64 {
        if self.is_brief() && self.looks_ahead() { FORESIGHT } else { 1.0 }
    }

    /// The processor time for which the monitor rests, unless the program meets something new.
    pub fn rest(self) -> Duration {
        if self.is_brief() && !self.looks_ahead() { self.last * 2 + SPARE_TIME } else { Duration::ZERO }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn runs(took: Duration) -> impl Iterator<Item = (u32, History)> {
        (0..200).map(move |runs| (runs + 1, History { runs, last: took }))
    }

    #[test]
    fn the_monitor_of_brief_runs_works_only_in_the_first_and_in_ever_rarer_rounds() {
        let working = runs(Duration::from_millis(10)).filter(|(_, history)| history.rest().is_zero());
        assert_eq!(working.map(|(number, _)| number).collect::<Vec<_>>(), [1, 4, 8, 16, 32, 64, 128, 192]);
    }

    #[test]
    fn long_runs_neither_rest_nor_look_ahead() {
        assert!(runs(Duration::from_secs(1)).all(|(_, it)| it.rest().is_zero() && it.weight_of_earlier_work() == 1.0));
    }
}
