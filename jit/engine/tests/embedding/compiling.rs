//! Compiling when the embedder asks.

use std::alloc::Layout;

use samovar_jit::{Error, EventKind, Tier};

use crate::{SUM, engine_of, engine_with, fatal_error, function, input, listen, options, times};

#[test]
fn nothing_is_compiled_until_it_is_called_or_asked_for() {
    let text = "@table = global ptr @sum
        define i64 @start(i64 %n) { %f = load ptr, ptr @table  %x = call i64 %f(i64 %n)  ret i64 %x }";
    let mut options = options(false);
    options.tier = Tier::Baseline;
    let engine = engine_of(options, &(times("term", 2) + &times("unrelated", 1) + SUM + text));
    let start = function(&engine, "start");
    assert_eq!(engine.stats().baseline_functions, 0);
    engine.compile("start").unwrap();
    assert_eq!(engine.stats().baseline_functions, 3);
    assert_eq!((start(10), engine.stats().baseline_functions), (90, 3));
}

#[test]
fn what_is_missing_is_an_error_until_it_is_added() {
    let engine = engine_with(&format!("declare i64 @term(i64) {SUM}"), false);
    let missing = |engine: &samovar_jit::Engine| match engine.compile("sum") {
        Err(Error::Undefined { name, user: Some(user) }) => [name, user],
        other => panic!("{other:?}"),
    };
    assert_eq!(missing(&engine), ["term", "sum"]);
    assert!(fatal_error(|| function(&engine, "sum")(1)).starts_with("undefined symbol `term`, needed by `sum`"));
    let term =
        "@g = external global i64  define i64 @term(i64 %x) { %g = load i64, ptr @g  %y = add i64 %g, %x  ret i64 %y }";
    engine.link(input(term)).unwrap();
    assert_eq!(missing(&engine), ["g", "term"]);
    engine.create_global("g", Layout::new::<i64>()).unwrap();
    engine.compile("sum").unwrap();
    assert_eq!(function(&engine, "sum")(10), 45);
}

#[test]
fn a_function_that_cannot_be_compiled_is_an_error_and_the_engine_goes_on() {
    let bad = "define void @assembly() { call void asm \"no such instruction\", \"\"()  ret void }
        define void @bundle() { call void @assembly() [\"deopt\"()]  ret void }";
    let engine = engine_with(&(times("good", 2) + bad), false);
    for name in ["assembly", "bundle"] {
        assert!(matches!(engine.compile(name), Err(Error::Llvm(_) | Error::Bitcode(_))), "{name}");
        assert!(matches!(engine.recompile(name), Err(Error::Llvm(_) | Error::Bitcode(_))), "{name}");
    }
    assert_eq!(function(&engine, "good")(2), 4);
}

#[test]
fn an_intrinsic_that_lacks_operands_is_an_error() {
    for name in ["va_copy.p0", "prefetch.p0", "x86.sse2.pmovmskb.128", "scmp.i32.i32"] {
        let text = format!("sir 1\nfunction @f() {{\n %x = call intrinsic \"llvm.{name}\"() -> i32\n return\n}}");
        let engine = samovar_jit::Engine::new(options(false)).unwrap();
        engine.link(|link| link.add_bytes("f.sir", text.into())).unwrap();
        assert!(matches!(engine.compile("f"), Err(Error::Llvm(_))), "{name}");
    }
}

#[test]
fn a_function_is_recompiled_on_request() {
    let mut options = options(false);
    options.tier = Tier::Baseline;
    let events = listen(&mut options);
    let engine = engine_of(options, &(times("term", 1) + SUM));
    let sum = function(&engine, "sum");
    assert_eq!(sum(100), 4950);
    for generation in 0..2 {
        engine.recompile("sum").unwrap();
        let last = events.lock().unwrap().pop().unwrap();
        assert_eq!((last.kind, &*last.function, last.generation), (EventKind::Recompiled, "sum", generation));
        assert_eq!((last.inlined, sum(100)), (vec!["term".into()], 4950));
    }
}
