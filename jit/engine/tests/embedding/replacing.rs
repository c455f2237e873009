//! Replacing and removing functions.

use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, Ordering};

use samovar_ir::SymbolKind;
use samovar_jit::{Engine, Error, Options, Tier};

use crate::{SUM, engine_with, fatal_error, function, input, listen, options, times};

/// An engine with `@sum`, whose `@term` is replaceable and starts as the identity.
fn summing(options: Options) -> Engine {
    let engine = Engine::new(options).unwrap();
    engine.link_replaceable(&["term"], input(&(times("term", 1) + SUM))).unwrap();
    engine
}

#[test]
fn callers_in_every_tier_see_each_replacement() {
    for (tier, stress) in [(Tier::Baseline, false), (Tier::Optimized, false), (Tier::Adaptive, true)] {
        let mut options = options(stress);
        options.tier = tier;
        let events = listen(&mut options);
        let engine = summing(options);
        let (sum, address) = (function(&engine, "sum"), engine.address("term").unwrap());
        for factor in 1..5 {
            (0..5).for_each(|_| assert_eq!(sum(10), 45 * factor));
            engine.replace("term", input(&times("term", factor + 1))).unwrap();
        }
        assert_eq!(engine.address("term").unwrap(), address);
        assert_eq!(engine.stats().optimized_functions > 0, tier != Tier::Baseline);
        assert!(events.lock().unwrap().iter().all(|event| event.inlined.is_empty()));
    }
}

#[test]
fn a_running_frame_finishes_in_the_old_body_and_its_own_calls_go_to_the_new() {
    static MEETING: Barrier = Barrier::new(2);
    extern "C" fn pause() {
        MEETING.wait();
        MEETING.wait();
    }
    let old = "declare void @pause()  declare i64 @sum(i64)
        define i64 @outer(i64 %x) {
          call void @pause()
          %inner = call i64 @outer(i64 %x)  %sum = call i64 @sum(i64 10)  %both = add i64 %inner, %sum  ret i64 %both
        }";
    let engine = engine_with(&(times("term", 1) + SUM), true);
    engine.link(|link| link.define_host_symbol("pause", SymbolKind::Function, pause as *const () as usize)).unwrap();
    engine.link_replaceable(&["outer"], input(old)).unwrap();
    let outer = function(&engine, "outer");
    std::thread::scope(|threads| {
        let running = threads.spawn(move || outer(1));
        MEETING.wait();
        engine.replace("outer", input(&times("outer", 1000))).unwrap();
        MEETING.wait();
        assert_eq!(running.join().unwrap(), 1045);
    });
    assert_eq!(outer(1), 1000);
}

#[test]
fn a_function_is_replaced_while_other_threads_call_it() {
    let engine = summing(options(false));
    let (sum, term, is_done) = (function(&engine, "sum"), function(&engine, "term"), &AtomicBool::new(false));
    std::thread::scope(|threads| {
        for _ in 0..2 {
            threads.spawn(move || {
                while !is_done.load(Ordering::Relaxed) {
                    let (before, total, after) = (term(1), sum(1000), term(1));
                    assert!((499_500 * before..=499_500 * after).contains(&total), "{before} {total} {after}");
                }
            });
        }
        let outcome = (2..40).try_for_each(|factor| {
            engine.replace("term", input(&times("term", factor)))?;
            engine.recompile(if factor % 2 == 0 { "term" } else { "sum" })
        });
        is_done.store(true, Ordering::Relaxed);
        outcome.unwrap();
    });
    assert_eq!((sum(10), engine.stats().failed_optimizations), (45 * 39, 0));
}

#[test]
fn a_refused_replacement_changes_nothing() {
    let engine = summing(options(false));
    let other_type =
        engine.replace("term", input("define i32 @term(i64) { ret i32 0 }  @extra = global i8 0")).unwrap_err();
    assert!(matches!(other_type, Error::TypeMismatch { .. }));
    assert_eq!(other_type.to_string(), "`term` should be (i64) -> i64, but is (i64) -> i32");
    for absent in ["declare i64 @term(i64)", "@term = weak global i64 0"] {
        assert!(matches!(engine.replace("term", input(absent)), Err(Error::WrongKind { .. })));
    }
    assert!(matches!(engine.link(input(&times("term", 2))), Err(Error::Duplicate { .. })));
    assert!(matches!(engine.replace("sum", input(&times("sum", 2))), Err(Error::NotReplaceable(_))));
    assert!(matches!(engine.remove_function("sum"), Err(Error::NotReplaceable(_))));
    assert!(matches!(engine.link_replaceable(&["sum"], |_| Ok(())), Err(Error::WrongKind { .. })));
    assert!(matches!(engine.address("extra"), Err(Error::Undefined { .. })));
    assert_eq!(function(&engine, "sum")(10), 45);
    engine.replace("term", input(&times("term", 2))).unwrap();
    assert_eq!(function(&engine, "sum")(10), 90);
}

#[test]
fn a_sealed_engine_which_alone_has_a_cache_replaces_nothing() {
    let mut options = options(false);
    options.sealed = true;
    let refusal = Engine::new(options).unwrap().link_replaceable(&["term"], input(&times("term", 1)));
    assert!(matches!(refusal, Err(Error::Sealed)));
}

#[test]
fn a_removed_function_is_an_error_to_call_and_its_name_is_free() {
    let engine = summing(options(true));
    let (sum, term) = (function(&engine, "sum"), function(&engine, "term"));
    (0..5).for_each(|_| assert_eq!(sum(10), 45));
    engine.remove_function("term").unwrap();
    assert!(matches!(engine.address("term"), Err(Error::Undefined { .. })));
    assert!(matches!(engine.compile("sum"), Err(Error::Removed { name, .. }) if name == "term"));

    engine.link(input("define i64 @term(i64) { ret i64 7 }")).unwrap();
    assert_eq!(function(&engine, "term")(0), 7);
    assert_eq!(fatal_error(|| term(1)), "the function `term` has been removed");
    assert_eq!(fatal_error(|| sum(10)), "the function `term` has been removed, needed by `sum`");
}

#[test]
fn what_only_an_old_body_wrote_is_not_taken_to_be_constant() {
    let text = "@state = internal global i64 1
        define i64 @set(i64 %x) { store i64 %x, ptr @state  ret i64 0 }
        define i64 @get(i64) { %x = load i64, ptr @state  ret i64 %x }";
    let engine = Engine::new(options(true)).unwrap();
    engine.link_replaceable(&["set"], input(text)).unwrap();
    function(&engine, "set")(9);
    engine.remove_function("set").unwrap();
    engine.recompile("get").unwrap();
    assert_eq!(function(&engine, "get")(0), 9);
}
