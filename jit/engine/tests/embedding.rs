//! The engine as a library, without the command's process-wide tricks.

use std::sync::atomic::{AtomicI64, Ordering};

use samovar_ir::SymbolKind;
use samovar_jit::{Engine, Error, Options};

type Unary = extern "C" fn(i64) -> i64;

fn add(engine: &Engine, text: &str) -> Result<(), Error> {
    engine.link(|link| link.add_bytes("input.ll", text.into()))
}

fn engine_with(text: &str, stress: bool) -> Engine {
    let mut options = Options::default();
    options.stress = stress;
    let engine = Engine::new(options).unwrap();
    add(&engine, text).unwrap();
    engine
}

fn function(engine: &Engine, name: &str) -> Unary {
    // SAFETY: every function that these tests ask for has this type, and is called while its engine lives.
    unsafe { std::mem::transmute::<usize, Unary>(engine.address(name).unwrap()) }
}

#[test]
fn a_function_keeps_its_address_and_its_results_when_it_is_recompiled() {
    let engine = engine_with("define i64 @triple(i64 %x) { %y = mul i64 %x, 3  ret i64 %y }", true);
    let (address, triple) = (engine.address("triple").unwrap(), function(&engine, "triple"));
    assert_eq!((0..10).map(|x| triple(x)).sum::<i64>(), 135);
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
    add(&engine, "define i64 @later(i64 %x) { %y = add i64 %x, 1  ret i64 %y }").unwrap();
    engine.link(|link| link.define_host_symbol("negate", SymbolKind::Function, negate as *const () as usize)).unwrap();
    assert_eq!(function(&engine, "first")(4), -5);
}

#[test]
fn a_refused_module_leaves_the_engine_as_it_was() {
    let engine = engine_with("define i64 @one(i64) { ret i64 1 }", false);
    let refusal = add(&engine, "define i64 @two(i64) { ret i64 2 }  define i64 @one(i64) { ret i64 2 }");
    assert!(matches!(refusal, Err(Error::Duplicate { name, .. }) if name == "one"));
    assert!(matches!(engine.address("two"), Err(Error::Undefined { .. })));
    assert_eq!(function(&engine, "one")(0), 1);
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
