//! The default policy: what to optimise next.

use std::time::Duration;

use super::pace::{RECENT, is_starting_up};
use super::{FunctionState, Job, LoopState, Policy, Snapshot, VersionState};

/// The default policy: of the functions that have run long enough, the one with most recent work for its compile time.
#[derive(Clone, Debug)]
pub struct GainOverCost {
    /// The time that baseline code takes for an instruction, in seconds.
    pub run_seconds: f64,
    /// The time that optimising takes for an instruction, in seconds.
    pub compile_seconds: f64,
    /// The time that any job takes on top of that, in seconds.
    pub job_seconds: f64,
    /// With a spare core, the share of a job's cost that the function must first have spent running.
    pub patience: f64,
    /// The same when the job would stop the program. By default, it would have paid for itself by then.
    pub patience_on_one_core: f64,
}

impl Default for GainOverCost {
    fn default() -> GainOverCost {
        GainOverCost {
            run_seconds: 0.3e-9,
            compile_seconds: 15e-6,
            job_seconds: 1e-3,
            patience: 0.03,
            patience_on_one_core: WITH_INLINING / SAVING,
        }
    }
}

/// How many times the estimate from its own size a hot function costs, with what it inlines.
const WITH_INLINING: f64 = 3.0;
/// The share of baseline code's time that optimising usually saves.
const SAVING: f64 = 0.25;
/// Only a snapshot this soon after the previous one tells which loops are running now.
const SHARP_WINDOW: Duration = Duration::from_millis(20);
/// A loop around the hot one is entered instead if it has recently gone round this often.
const LIVELY_ITERATIONS: f64 = 1.5;
/// General code runs for this share of a job's cost before it is specialised, with and without a spare core.
const VALUES_PATIENCE: f64 = 0.5;
const VALUES_PATIENCE_ON_ONE_CORE: f64 = 20.0;

impl Policy for GainOverCost {
    /// Runs that are shorter than the job would never see it finish, so once they have paid for it, one of them waits.
    fn is_overdue(&self, size: usize, work: f64) -> bool {
        work * self.run_seconds > self.cost(size) * WITH_INLINING
    }

    fn decide(&self, snapshot: &Snapshot) -> Option<Job> {
        let jobs = snapshot.functions.iter().filter_map(|function| {
            let cost = self.cost(function.size);
            Some((self.job_for(function, cost, snapshot)?, function.recent_work / cost))
        });
        let retries =
            snapshot.versions.iter().filter_map(|version| Some((version.job, self.retry(version, snapshot)?)));
        let (best, _) = jobs.chain(retries).max_by(|(_, first), (_, second)| first.total_cmp(second))?;
        Some(best).filter(|job| matches!(job, Job::Recompile(_)) || snapshot.window <= SHARP_WINDOW)
    }
}

impl GainOverCost {
    /// How urgent it is to do the job of `version` again, if that is worth it.
    fn retry(&self, version: &VersionState, snapshot: &Snapshot) -> Option<f64> {
        // The bar is four times as high for each try, so that flipping between phases cannot thrash the compiler.
        let cost = self.cost(version.size);
        let bar = cost * 4f64.powi(version.retries as i32);
        if version.cold_work * self.run_seconds > bar * 0.5 && self.matters(version.recent_cold_work) {
            return Some(version.recent_cold_work / cost);
        }
        // How much general code runs is not known, so it comes after all that is known to be busy, smallest first.
        let patience = if snapshot.has_spare_core { VALUES_PATIENCE } else { VALUES_PATIENCE_ON_ONE_CORE };
        let wait = cost * patience * 4f64.powi(version.probes as i32);
        version.awaits_values.filter(|waited| waited.as_secs_f64() > wait).map(|_| -cost)
    }

    /// The time that a job on `size` instructions takes, in seconds.
    pub(super) fn cost(&self, size: usize) -> f64 {
        self.job_seconds + size as f64 * self.compile_seconds
    }

    pub(super) fn matters(&self, recent_work: f64) -> bool {
        recent_work * self.run_seconds > RECENT.as_secs_f64() / 100.0
    }

    fn job_for(&self, function: &FunctionState, cost: f64, snapshot: &Snapshot) -> Option<Job> {
        let patience = if snapshot.has_spare_core { self.patience } else { self.patience_on_one_core };
        let patience = if is_starting_up(snapshot) { patience.max(WITH_INLINING) } else { patience };
        let (spent, age) = (function.work * self.run_seconds, function.since_last_call.as_secs_f64());
        if spent < cost * patience {
            return None;
        }
        // Calls that come more often than jobs can be done soon replace the frames that run now.
        if !function.is_recompiled && function.calls > 1 && age < cost {
            return Some(Job::Recompile(function.symbol));
        }
        // A frame that was given an entry may need a while to get there, and a young one may be about to return.
        let has_entry = function.loops.iter().any(|lp| lp.is_open);
        let is_stuck = if has_entry { spent > cost } else { function.is_recompiled || age > cost * 0.25 };
        let index = is_stuck.then(|| loop_to_enter(&function.loops)).flatten()?;
        let would_pile_up = function.has_tail_call && !function.is_recompiled;
        Some(if would_pile_up { Job::Recompile(function.symbol) } else { Job::EnterLoop(function.symbol, index) })
    }
}

/// The outermost loop around the hottest running one that goes round often enough to be reached soon.
fn loop_to_enter(loops: &[LoopState]) -> Option<usize> {
    let running = (0..loops.len()).filter(|&index| loops[index].is_running && !loops[index].is_open);
    let hottest = running.max_by(|&a, &b| loops[a].recent_iterations.total_cmp(&loops[b].recent_iterations))?;
    let is_lively = |&outer: &usize| !loops[outer].is_open && loops[outer].recent_iterations >= LIVELY_ITERATIONS;
    std::iter::successors(Some(hottest), |&inner| loops[inner].parent.filter(is_lively)).last()
}

#[cfg(test)]
mod tests {
    use samovar_ir::Symbol;

    use super::*;

    fn function(number: u32, size: usize, work: f64, calls: u64) -> FunctionState {
        let (symbol, since_last_call) = (Symbol::from_u32(number), Duration::ZERO);
        FunctionState {
            symbol,
            size,
            work,
            recent_work: work,
            calls,
            since_last_call,
            is_recompiled: false,
            has_tail_call: false,
            loops: vec![],
        }
    }

    fn nest(iterations: &[f64]) -> FunctionState {
        let level = |(depth, &recent_iterations): (usize, &f64)| LoopState {
            parent: depth.checked_sub(1),
            recent_iterations,
            is_running: recent_iterations > 10.0,
            is_open: false,
        };
        let loops = iterations.iter().enumerate().map(level).collect();
        FunctionState { loops, since_last_call: Duration::from_millis(5), ..function(0, 100, 1e6, 1) }
    }

    fn decide(has_spare_core: bool, functions: &[FunctionState]) -> Option<Job> {
        let window = Duration::from_millis(1);
        GainOverCost::default().decide(&Snapshot {
            window,
            has_spare_core,
            first_call_share: 0.0,
            functions: functions.to_vec(),
            versions: vec![],
        })
    }

    #[test]
    fn prefers_the_most_work_for_the_cost() {
        let chosen =
            decide(true, &[function(0, 10_000, 4e7, 99), function(1, 100, 1e7, 99), function(2, 100, 5e6, 99)]);
        assert_eq!(chosen, Some(Job::Recompile(Symbol::from_u32(1))));
    }

    #[test]
    fn waits_longer_on_one_core() {
        let warm = [function(0, 100, 1e6, 99)];
        assert!(decide(true, &warm).is_some());
        assert_eq!(decide(false, &warm), None);
    }

    #[test]
    fn waits_longer_while_the_program_starts_up() {
        let (window, functions) = (Duration::from_millis(1), vec![function(0, 100, 1e6, 99)]);
        let snapshot = Snapshot { window, has_spare_core: true, first_call_share: 0.9, functions, versions: vec![] };
        assert_eq!(GainOverCost::default().decide(&snapshot), None);
    }

    #[test]
    fn enters_the_outermost_loop_that_goes_round() {
        assert_eq!(decide(true, &[nest(&[1.0, 3.0, 5000.0])]), Some(Job::EnterLoop(Symbol::from_u32(0), 1)));
    }

    #[test]
    fn backs_off_from_a_version_that_keeps_going_wrong() {
        let decide = |retries| {
            let job = Job::Recompile(Symbol::from_u32(0));
            let versions = vec![VersionState {
                job,
                size: 100,
                retries,
                cold_work: 1e7,
                recent_cold_work: 1e7,
                probes: 0,
                awaits_values: None,
            }];
            GainOverCost::default().decide(&Snapshot {
                window: RECENT,
                has_spare_core: true,
                first_call_share: 0.0,
                functions: vec![],
                versions,
            })
        };
        assert!(decide(0).is_some());
        assert_eq!(decide(2), None);
    }

    #[test]
    fn recompiles_a_function_with_a_tail_call_before_it_enters_its_loop() {
        let mut function = FunctionState { has_tail_call: true, ..nest(&[5000.0]) };
        assert_eq!(decide(true, std::slice::from_ref(&function)), Some(Job::Recompile(function.symbol)));
        function.is_recompiled = true;
        assert_eq!(decide(true, std::slice::from_ref(&function)), Some(Job::EnterLoop(function.symbol, 0)));
    }

    #[test]
    fn specialises_general_code_once_nothing_else_is_busy() {
        let job = Job::Recompile(Symbol::from_u32(7));
        let decide = |waited, functions| {
            let awaits_values = Some(Duration::from_millis(waited));
            let version = VersionState {
                job,
                size: 1000,
                retries: 0,
                cold_work: 0.0,
                recent_cold_work: 0.0,
                probes: 0,
                awaits_values,
            };
            GainOverCost::default().decide(&Snapshot {
                window: RECENT,
                has_spare_core: true,
                first_call_share: 0.0,
                functions,
                versions: vec![version],
            })
        };
        assert_eq!([decide(1, vec![]), decide(100, vec![])], [None, Some(job)]);
        assert_eq!(decide(100, vec![function(0, 100, 1e6, 99)]), Some(Job::Recompile(Symbol::from_u32(0))));
    }

    #[test]
    fn gives_a_frame_time_to_reach_its_entry() {
        let mut waiting = nest(&[3.0, 5000.0]);
        waiting.loops[0].is_open = true;
        assert_eq!(decide(true, std::slice::from_ref(&waiting)), None);
        waiting.work *= 100.0;
        assert_eq!(decide(true, &[waiting]), Some(Job::EnterLoop(Symbol::from_u32(0), 1)));
    }
}
