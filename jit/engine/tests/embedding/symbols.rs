//! Typed addresses, and global variables.

use std::alloc::Layout;

use samovar_jit::Error;

use crate::{engine_with, function, input, times};

#[test]
fn a_function_is_given_only_as_a_type_that_fits() {
    let engine = engine_with(
        "define double @mix(i8 signext %n, ptr %p) {
           %a = sitofp i8 %n to double  %b = load double, ptr %p  %c = fadd double %a, %b  ret double %c }
         define zeroext i1 @clean() { ret i1 true }  define i1 @dirty() { ret i1 true }
         define void @variadic(...) { ret void }  define fastcc void @fast() { ret void }
         define void @copied(ptr byval(i64)) { ret void }  @data = global i64 0",
        false,
    );
    let mix = engine.function::<unsafe extern "C" fn(i8, *const f64) -> f64>("mix").unwrap();
    let clean = engine.function::<unsafe extern "C" fn() -> bool>("clean").unwrap();
    // SAFETY: the pointer is valid, and the engine lives.
    assert_eq!(unsafe { (mix(-2, &0.5), clean()) }, (-1.5, true));

    let refusals = [
        engine.function::<unsafe extern "C" fn(u8, *const f64) -> f64>("mix").err(),
        engine.function::<unsafe extern "C" fn(i8, usize) -> f64>("mix").err(),
        engine.function::<unsafe extern "C" fn(i8, *const f64) -> f32>("mix").err(),
        engine.function::<unsafe extern "C" fn(i8) -> f64>("mix").err(),
        engine.function::<unsafe extern "C" fn() -> bool>("dirty").err(),
        engine.function::<unsafe extern "C" fn()>("variadic").err(),
        engine.function::<unsafe extern "C" fn()>("fast").err(),
        engine.function::<unsafe extern "C" fn(*mut i64)>("copied").err(),
    ];
    refusals.iter().for_each(|refusal| assert!(matches!(refusal, Some(Error::TypeMismatch { .. })), "{refusal:?}"));
    assert!(matches!(engine.function::<unsafe extern "C" fn()>("data"), Err(Error::WrongKind { .. })));
    assert!(matches!(engine.function::<unsafe extern "C" fn()>("absent"), Err(Error::Undefined { .. })));
}

#[test]
fn a_variable_is_given_only_as_a_type_that_fits() {
    let engine = engine_with(
        &(times("code", 1) + "@pair = global [2 x i32] [i32 1, i32 2], align 4  @own = thread_local global i8 0"),
        false,
    );
    // SAFETY: the variable has this type.
    assert_eq!(unsafe { *engine.global::<[i32; 2]>("pair").unwrap() }, [1, 2]);
    assert!(matches!(engine.global::<[i32; 3]>("pair"), Err(Error::TypeMismatch { .. })));
    assert!(matches!(engine.global::<i64>("pair"), Err(Error::TypeMismatch { .. })));
    for name in ["code", "own"] {
        assert!(matches!(engine.global::<u8>(name), Err(Error::WrongKind { .. })), "{name}");
    }
}

#[test]
fn a_removed_variable_stays_with_its_users_and_its_name_is_free() {
    let reader =
        |name| format!("@g = external global i64  define i64 @{name}(i64) {{ %x = load i64, ptr @g  ret i64 %x }}");
    let engine = engine_with(&(reader("early") + &reader("uncalled").replace("@g = external global i64", "")), true);
    let create = |value: i64| {
        let address = engine.create_global("g", Layout::new::<i64>())?.cast::<i64>();
        // SAFETY: the variable has this layout, and no code is running.
        assert_eq!(unsafe { address.replace(value) }, 0);
        Ok::<_, Error>(())
    };
    create(1).unwrap();
    assert!(matches!(create(3), Err(Error::Duplicate { .. })));
    assert_eq!(function(&engine, "early")(0), 1);
    engine.remove_global("g").unwrap();
    assert!(matches!(engine.remove_global("g"), Err(Error::Undefined { .. })));

    create(2).unwrap();
    engine.link(input(&reader("late"))).unwrap();
    for _ in 0..5 {
        assert_eq!(["early", "uncalled", "late"].map(|name| function(&engine, name)(0)), [1, 1, 2]);
    }
}

#[test]
fn a_variable_that_is_too_large_is_refused() {
    let engine = engine_with(&times("code", 1), false);
    assert!(engine.create_global("g", Layout::from_size_align(1 << 60, 8).unwrap()).is_err());
    engine.create_global("g", Layout::new::<u8>()).unwrap();
}
