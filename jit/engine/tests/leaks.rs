//! Engines give back all that they take. This measures the whole process, so it is the only test in its executable.

use std::fs;

use samovar_jit::{Engine, Options};

/// A program with something of each kind that takes a resource, whose names and constants differ with `number`.
fn program(number: i64) -> String {
    format!(
        "@own = thread_local global i64 {number}
        @large = global [1000000 x i64] zeroinitializer
        @llvm.global_dtors = appending global [1 x {{ i32, ptr, ptr }}] [{{ i32, ptr, ptr }} {{ i32 1, ptr @leave, ptr null }}]
        define internal void @leave() {{ ret void }}
        define i64 @inner.{number}() {{ store i64 1, ptr @large  %x = load i64, ptr @own  ret i64 %x }}
        define i64 @get() {{ %x = call i64 @inner.{number}()  ret i64 %x }}"
    )
}

fn use_an_engine(number: i64) {
    let engine = Engine::new(Options::default()).unwrap();
    engine.link_replaceable(&["get"], |link| link.add_bytes("a.ll", program(number).into())).unwrap();
    let get = engine.function::<unsafe extern "C" fn() -> i64>("get").unwrap();
    // SAFETY: the program uses only its own variables, and the engine lives.
    unsafe {
        engine.run_constructors().unwrap();
        assert_eq!(get(), number);
        if number % 8 == 0 {
            engine.recompile("get").unwrap();
        }
        engine.replace("get", |link| link.add_bytes("b.sir", b"function @get() -> i64 { return -1 }".into())).unwrap();
        assert_eq!(get(), -1);
    }
    assert!(engine.link(|link| link.add_bytes("bad.ll", b"define nonsense".into())).is_err());
}

/// The threads, descriptors and mappings of the process, and its allocated and resident bytes.
fn usage() -> [usize; 5] {
    let entries = |folder| fs::read_dir(folder).unwrap().count();
    let mappings = fs::read_to_string("/proc/self/maps").unwrap().lines().count();
    let pages: usize = fs::read_to_string("/proc/self/statm").unwrap().split(' ').nth(1).unwrap().parse().unwrap();
    // SAFETY: this only reads the allocator's totals.
    let heap = unsafe { libc::mallinfo2() };
    [entries("/proc/self/task"), entries("/proc/self/fd"), mappings, heap.uordblks + heap.hblkhd, pages * 4096]
}

#[test]
fn a_thousand_engines_leave_nothing_behind() {
    (0..50).for_each(use_an_engine);
    let before = usage();
    (50..1050).for_each(use_an_engine);
    let after = usage();
    println!("{before:?} grew to {after:?}");
    // A thread that has been joined may still be listed, and the allocator keeps arenas and caches of its own.
    let slack = [1, 0, 8, 32 << 10, 4 << 20];
    assert!((0..5).all(|kind| after[kind] <= before[kind] + slack[kind]));
    // An unwind table that had stayed registered would be read now, and its memory is gone.
    assert!(std::panic::catch_unwind(|| std::panic::resume_unwind(Box::new(()))).is_err());
}
