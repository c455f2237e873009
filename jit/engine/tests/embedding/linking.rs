//! Adding inputs, at any time.

use std::sync::atomic::{AtomicI64, Ordering};

use samovar_ir::SymbolKind;
use samovar_jit::{Cpu, Error, Format, Link, emit};

use crate::{SUM, engine_with, fatal_error, function, input, times};

#[test]
fn a_function_keeps_its_address_and_its_results_when_it_is_recompiled() {
    let engine = engine_with("define i64 @triple(i64 %x) { %y = mul i64 %x, 3  ret i64 %y }", true);
    let (address, triple) = (engine.address("triple").unwrap(), function(&engine, "triple"));
    assert_eq!((0..10).map(triple).sum::<i64>(), 135);
    assert_eq!((engine.stats().patched_stubs, engine.address("triple").unwrap()), (1, address));
}

#[test]
fn later_modules_and_the_host_define_what_earlier_ones_call() {
    extern "C" fn negate(x: i64) -> i64 {
        -x
    }
    let caller = "declare i64 @later(i64)  declare i64 @negate(i64)
        define i64 @first(i64 %x) {
          %is_zero = icmp eq i64 %x, 0
          br i1 %is_zero, label %early, label %call
        early: ret i64 7
        call: %y = call i64 @later(i64 %x)  %z = call i64 @negate(i64 %y)  ret i64 %z
        }";
    let engine = engine_with(caller, false);
    assert_eq!(function(&engine, "first")(0), 7);
    engine.link(input("define i64 @later(i64 %x) { %y = add i64 %x, 1  ret i64 %y }")).unwrap();
    engine.link(|link| link.define_host_symbol("negate", SymbolKind::Function, negate as *const () as usize)).unwrap();
    assert_eq!(function(&engine, "first")(4), -5);
}

#[test]
fn a_refused_module_leaves_the_engine_as_it_was() {
    let engine = engine_with("define i64 @one(i64) { ret i64 1 }", false);
    let refusal = engine.link(input("define i64 @two(i64) { ret i64 2 }  define i64 @one(i64) { ret i64 2 }"));
    assert!(matches!(refusal, Err(Error::Duplicate { name, .. }) if name == "one"));
    assert!(matches!(engine.address("two"), Err(Error::Undefined { .. })));
    assert_eq!(function(&engine, "one")(0), 1);
}

#[test]
fn a_call_between_built_modules_must_match_its_definition() {
    let definition = "sir 1\nfunction @twice(%x: i64) -> i64 {\n %y = add %x, %x\n return %y\n}\n";
    let caller = |call: &str| format!("sir 1\nfunction @twice\nfunction @user() {{\n {call}\n return\n}}\n");
    let link = |texts: [&str; 2]| {
        let mut link = Link::default();
        texts.into_iter().try_for_each(|text| input(text)(&mut link))
    };
    for wrong in ["%y = call @twice(i32 1) -> i64", "%y = call @twice() -> i64", "%y = call @twice(i64 1) -> f64"] {
        for texts in [[definition, &caller(wrong)], [&caller(wrong), definition]] {
            assert!(matches!(link(texts), Err(Error::TypeMismatch { name, .. }) if name == "twice"), "{wrong}");
        }
    }
    link([&caller("%y = call @twice(i64 1) -> i64"), definition]).unwrap();
    let loose = "declare i32 @twice(...)  define i32 @user() { %y = call i32 (...) @twice(i64 1)  ret i32 %y }";
    link([loose, definition]).unwrap();
}

#[test]
fn a_module_that_cannot_be_loaded_is_taken_out_again() {
    let engine = engine_with(&format!("declare i64 @term(i64) {SUM}"), false);
    let sum = function(&engine, "sum");
    let unloadable = times("term", 2) + "@absent = external global i8  @own = thread_local global ptr @absent";
    let refusal = engine.link_replaceable(&["term"], input(&unloadable));
    assert!(matches!(refusal, Err(Error::Undefined { name, .. }) if name == "absent"));
    assert!(fatal_error(|| sum(10)).starts_with("undefined symbol `term`"));
    engine.link(input(&(times("term", 3) + "@own = global i8 0"))).unwrap();
    assert_eq!(sum(10), 135);
}

#[test]
fn each_thread_of_each_engine_has_its_own_thread_locals() {
    let text = "@total = thread_local global i64 100
        define i64 @bump(i64 %x) { %old = load i64, ptr @total  %new = add i64 %old, %x  store i64 %new, ptr @total  ret i64 %new }";
    let engines = [false, true].map(|stress| engine_with(text, stress));
    std::thread::scope(|threads| {
        for step in 1..=4 {
            let bumps = engines.each_ref().map(|engine| function(engine, "bump"));
            threads
                .spawn(move || bumps.map(|bump| assert_eq!((0..10).map(|_| bump(step)).max(), Some(100 + 10 * step))));
        }
    });
}

#[test]
fn dropping_an_engine_runs_its_destructors() {
    static FAREWELLS: AtomicI64 = AtomicI64::new(0);
    let text = "@llvm.global_dtors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 1, ptr @leave, ptr null }]
        @farewells = external global i64
        define internal void @leave() { atomicrmw add ptr @farewells, i64 1 seq_cst  ret void }";
    for dropped in 0..20 {
        let engine = engine_with(text, false);
        engine
            .link(|link| link.define_host_symbol("farewells", SymbolKind::Variable, FAREWELLS.as_ptr() as usize))
            .unwrap();
        // SAFETY: the module only counts.
        unsafe { engine.run_constructors() }.unwrap();
        assert_eq!(FAREWELLS.load(Ordering::SeqCst), dropped);
    }
}

#[test]
fn a_later_definition_takes_over_only_what_is_not_in_use() {
    let weak = |name, factor| times(name, factor).replace("define", "define weak");
    let engine = engine_with(&(weak("used", 1) + &weak("unused", 1) + "declare i64 @labs(i64)"), false);
    assert_eq!(function(&engine, "used")(5), 5);
    engine.link(input(&times("unused", 2))).unwrap();
    assert_eq!(function(&engine, "unused")(5), 10);
    for name in ["used", "labs"] {
        assert!(matches!(engine.link(input(&times(name, 2))), Err(Error::Duplicate { .. })), "{name}");
    }
    engine
        .link(input(&(weak("labs", 2) + "define i64 @size(i64 %x) { %y = call i64 @labs(i64 %x) ret i64 %y }")))
        .unwrap();
    assert_eq!(function(&engine, "size")(-5), 5);
}

#[test]
fn bitcode_runs_and_a_corrupt_body_is_refused_at_once() {
    let steps: String = (0..2000).map(|step| format!("%v{} = add i64 %v{step}, %v0\n", step + 1)).collect();
    let mut link = Link::default();
    input(&format!("define i64 @long(i64 %v0) {{ {steps} ret i64 %v2000 }}"))(&mut link).unwrap();
    let bitcode = emit(&link.to_module().unwrap(), Format::Bitcode, &Cpu::default()).unwrap();
    let mut corrupt = bitcode.clone();
    corrupt[bitcode.len() / 2..][..16].fill(0xff);

    let engine = engine_with(&times("other", 1), false);
    for bad in [corrupt, bitcode[..bitcode.len() / 2].into(), b"define nonsense".into()] {
        let refusal = engine.link(|link| link.add_bytes("bad", bad)).unwrap_err();
        assert!(matches!(refusal, Error::Bitcode(_)) && refusal.to_string().starts_with("bad: "), "{refusal}");
    }
    engine.link(|link| link.add_bytes("good.bc", bitcode)).unwrap();
    assert_eq!(function(&engine, "long")(1), 2001);
}

#[test]
fn threads_add_and_run_modules_at_the_same_time() {
    let engine = &engine_with(&times("shared", 2), false);
    std::thread::scope(|threads| {
        for thread in 0..4 {
            threads.spawn(move || {
                for round in 0..25 {
                    let name = format!("f{thread}.{round}");
                    let caller = format!(
                        "declare i64 @shared(i64)
                        define i64 @{name}(i64 %x) {{ %y = call i64 @shared(i64 %x) %z = call i64 @own(i64 %y) ret i64 %z }}"
                    );
                    engine.link(input(&(caller + &times("own", round).replace("define", "define internal")))).unwrap();
                    let added = function(engine, &name);
                    (0..20_000).for_each(|x| assert_eq!(added(x), 2 * x * round));
                }
            });
        }
    });
    assert_eq!(engine.stats().failed_optimizations, 0);
}
