//! The property tests at length. `make soak` runs a million cases; `cargo test` only shows that this works.

use std::sync::Mutex;
use std::thread;
use std::time::Instant;

use samovar_opt::testing::{Checker, Features, Passes, Programs, Stats};
use samovar_opt::{PASSES, Pipeline};

const THREADS: usize = 2;
/// Cases with neighbouring seeds share their passes and their kind of program, this many at a time.
const BATCH: u64 = 25;
const REPORT_EVERY: u64 = 10_000;

/// What is done with the cases of a batch. It follows from their seeds, so that a failing seed fails again.
fn plan(batch: u64) -> (Passes, Programs) {
    // The standard pipeline costs as much as ten short ones, so each kind gets a like share of the time.
    let passes = match batch % 20 {
        0 => Pipeline::default().into(),
        1 => Passes::shuffled(PASSES, 4).after(Pipeline::default()),
        2..6 => Passes::shuffled(PASSES, 16),
        _ => Passes::shuffled(PASSES, 4),
    };
    let usual = Programs::default();
    let programs = match batch % 7 {
        0 => Programs { statements: 40, ..usual },
        1 => Programs { statements: 5, ..usual },
        2 => Programs { features: Features::POISON, ..usual },
        3 => Programs { features: Features::LOOPS | Features::MEMORY | Features::POISON, ..usual },
        _ => usual,
    };
    (passes, programs)
}

#[test]
fn soak() {
    let (whole, started) = (Checker { keeps_count_sums: false, ..Checker::new(8 * BATCH) }, Instant::now());
    let (seeds, total, failure) = (Mutex::new(whole.seeds()), Mutex::new(Stats::default()), Mutex::new(None));
    let next_seed = || seeds.lock().unwrap().next().filter(|_| failure.lock().unwrap().is_none());
    let work = || {
        while let Some(seed) = next_seed() {
            let (passes, programs) = plan(seed / BATCH);
            match (Checker { programs, seed, cases: 1, ..whole }).check(&passes) {
                Ok(stats) => {
                    let mut total = total.lock().unwrap();
                    *total += stats;
                    if total.cases.is_multiple_of(REPORT_EVERY) {
                        println!("{:.0?}: {total}", started.elapsed());
                    }
                }
                Err(found) => *failure.lock().unwrap() = Some(found),
            }
        }
    };
    thread::scope(|scope| (0..THREADS).for_each(|_| drop(scope.spawn(work))));

    if let Some(failure) = failure.into_inner().unwrap() {
        panic!("\n{failure}");
    }
    let total = total.into_inner().unwrap();
    println!("no failure in {:.0?}: {total}", started.elapsed());
    assert!(total.conclusive * 5 >= total.cases * 4, "too few cases are conclusive");
}
