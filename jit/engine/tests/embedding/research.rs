//! Changing how the engine works from outside: passes, policy and thresholds.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use samovar_ir::{Editor, Quality};
use samovar_jit::{Engine, EventKind, GainOverCost, Job, Options, Policy, Snapshot, Thresholds};
use samovar_opt::{Changed, Context, Pass, Run};

use crate::{SUM, engine_of, function, listen, options, times};

fn deterministic(calls: u64, iterations: u64) -> Options {
    let mut options = options(false);
    options.deterministic = Some(Thresholds { calls, iterations });
    options
}

fn with_pass(mut options: Options, run: fn(&mut Editor, &mut Context) -> Changed) -> Options {
    let first = options.pipeline.passes().iter().find(|pass| !matches!(pass.run, Run::Module(_))).unwrap().name;
    options.pipeline.insert_after(first, Pass { name: "outside", summary: "", run: Run::Function(run) }).unwrap();
    options
}

/// Keeps the engine's `@sum` busy until the monitor has made `is_done` true.
fn run_until(engine: &Engine, is_done: impl Fn() -> bool) {
    let (sum, started) = (function(engine, "sum"), Instant::now());
    while !is_done() {
        assert_eq!(sum(1000), 499_500);
        assert!(started.elapsed() < Duration::from_secs(60), "the monitor has not acted");
    }
}

#[test]
fn an_outside_pass_sees_live_counts_and_its_result_runs() {
    static SEEN: Mutex<Vec<(f64, Quality)>> = Mutex::new(Vec::new());
    fn answer(func: &mut Editor, _: &mut Context) -> Changed {
        let (entry, count) = (func.entry(), func.count(func.entry()));
        SEEN.lock().unwrap().push((count.value, count.quality));
        let answer = func.int(samovar_ir::Type::I64, 42);
        func.at_end(entry).ret(Some(answer));
        Changed::Yes
    }
    let engine = engine_of(with_pass(deterministic(5, u64::MAX), answer), &times("f", 1));
    assert_eq!([1, 2, 3, 4, 5, 6].map(function(&engine, "f")), [1, 2, 3, 4, 5, 42]);
    assert!(matches!(SEEN.lock().unwrap()[..], [(4.0..=5.0, Quality::Measured)]), "{SEEN:?}");
}

#[test]
fn a_pass_that_panics_is_reported_and_the_program_goes_on() {
    let mut options = with_pass(options(false), |_, _| std::panic::resume_unwind(Box::new("a bug")));
    let events = listen(&mut options);
    let engine = engine_of(options, &(times("term", 1) + SUM));
    run_until(&engine, || {
        events.lock().unwrap().iter().any(|it| matches!(&it.kind, EventKind::Failed(why) if why.contains("a bug")))
    });
    assert!(engine.recompile("sum").is_err());
    assert_eq!(function(&engine, "sum")(10), 45);
}

#[test]
fn the_monitor_does_what_an_outside_policy_says() {
    /// Picks the smallest function once there are two, and then rests.
    #[derive(Default)]
    struct Once(AtomicBool);
    impl Policy for Once {
        fn decide(&self, snapshot: &Snapshot) -> Option<Job> {
            let smallest = snapshot.functions.iter().min_by_key(|function| function.size)?;
            (snapshot.functions.len() == 2 && !self.0.swap(true, Ordering::Relaxed))
                .then_some(Job::Recompile(smallest.symbol))
        }
    }
    let mut options = options(false);
    options.policy = Arc::new(Once::default());
    let events = listen(&mut options);
    let engine = engine_of(options, &(times("term", 1) + SUM));
    run_until(&engine, || engine.stats().optimized_functions > 0);
    drop(engine);
    let events = events.lock().unwrap();
    let optimized = events.iter().filter(|event| event.kind != EventKind::Baseline);
    assert_eq!(optimized.map(|event| &*event.function).collect::<Vec<_>>(), ["term"]);
}

#[test]
fn thresholds_decide_what_is_optimised() {
    let optimized_by = |patience: f64| {
        let mut options = options(false);
        options.policy = Arc::new(GainOverCost { patience, patience_on_one_core: patience, ..GainOverCost::default() });
        engine_of(options, &(times("term", 1) + SUM))
    };
    let (never, soon) = (optimized_by(f64::INFINITY), optimized_by(0.5));
    run_until(&soon, || function(&never, "sum")(10_000) > 0 && soon.stats().optimized_functions > 0);
    assert_eq!(never.stats().optimized_functions, 0);

    let engine = engine_of(deterministic(u64::MAX, 100), &(times("term", 1) + SUM));
    let entries_after = |n| (function(&engine, "sum")(n), engine.stats().loop_entries).1;
    assert_eq!([entries_after(99), entries_after(10)], [0, 1]);
}

/// The machine code that the stub of `name` leads to.
fn code_of(engine: &Engine, name: &str, len: usize) -> Vec<u8> {
    let stub = engine.address(name).unwrap() as *const u8;
    // SAFETY: a stub starts with a jump of five bytes, and the code's event gave its length.
    unsafe { std::slice::from_raw_parts(stub.add(5).offset(stub.add(1).cast::<i32>().read_unaligned() as isize), len) }
        .into()
}

#[test]
fn a_deterministic_run_repeats_its_events_and_code() {
    let term = "@table = global [2 x ptr] [ptr @rare, ptr @usual]
        define i64 @term(i64 %x) {
          %rest = urem i64 %x, 16  %is_usual = icmp ne i64 %rest, 0  %index = zext i1 %is_usual to i64
          %at = getelementptr ptr, ptr @table, i64 %index  %f = load ptr, ptr %at  %y = call i64 %f(i64 %x)  ret i64 %y
        }";
    let run = |pause| {
        let mut options = deterministic(20, 50);
        let events = listen(&mut options);
        let engine = engine_of(options, &(times("rare", 3) + &times("usual", 5) + term + SUM));
        for n in 1..40 {
            function(&engine, "sum")(n);
            std::thread::sleep(pause);
        }
        let events = std::mem::take(&mut *events.lock().unwrap());
        let summary = events.into_iter().map(|it| {
            let code = (it.kind == EventKind::Recompiled).then(|| code_of(&engine, &it.function, it.code_bytes));
            (it.kind, it.function, it.inlined, it.instructions, it.code_bytes, code)
        });
        // The engine is kept, so that the next one lies at other addresses.
        (summary.collect::<Vec<_>>(), engine)
    };
    let [(first, _first_engine), (second, _second_engine)] = [0, 2].map(Duration::from_millis).map(run);
    assert_eq!(first, second);
    for kind in [EventKind::Baseline, EventKind::LoopEntry, EventKind::Recompiled] {
        assert!(first.iter().any(|event| event.0 == kind), "{kind:?}");
    }
}
