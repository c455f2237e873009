//! An embedder may exit at any moment, with its engine alive and LLVM at work on another thread.

use std::process::Command;
use std::time::Duration;

use samovar_jit::{Engine, Options};

const DELAY: &str = "SAMOVAR_TEST_EXIT_DELAY";
const STATUS: i32 = 42;

/// Keeps many functions hot, so that the monitor always has a job, and exits after `delay`.
fn exit_while_compiling(delay: Duration) -> ! {
    let hot = |number| {
        format!(
            "function @hot{number}(%n: i64) -> i64 {{
              jump again(1, 1.5)
            again(%i: i64, %x: f64):
              %y: f64 = uitofp %i
              %z = fdiv %x, %y
              %next = add %i, 1
              %more = icmp ult %next, %n
              branch %more, again(%next, %z), done
            done:
              %bits: i64 = bitcast %z
              return %bits
            }}\n"
        )
    };
    let engine: &Engine = Box::leak(Box::new(Engine::new(Options::default()).unwrap()));
    engine.link(|link| link.add_bytes("hot.sir", (0..40).map(hot).collect::<String>().into())).unwrap();
    let functions: Vec<unsafe extern "C" fn(i64) -> i64> =
        (0..40).map(|number| engine.function(&format!("hot{number}")).unwrap()).collect();
    // SAFETY: the functions use no memory, and the engine is never dropped.
    functions.iter().for_each(|function| _ = unsafe { function(50_000) });
    std::thread::spawn(|| while engine.recompile("hot0").is_ok() {});
    std::thread::sleep(delay);
    std::process::exit(STATUS)
}

/// `SAMOVAR_RUNS` asks for more runs.
#[test]
fn every_run_ends_with_its_own_status() {
    if let Ok(delay) = std::env::var(DELAY) {
        exit_while_compiling(Duration::from_micros(delay.parse().unwrap()));
    }
    for run in 0..std::env::var("SAMOVAR_RUNS").map_or(60, |runs| runs.parse().unwrap()) {
        let mut child = Command::new(std::env::current_exe().unwrap());
        let output = child.env(DELAY, (run * 397 % 12_000u64).to_string()).output().unwrap();
        assert_eq!(output.status.code(), Some(STATUS), "run {run}: {output:?}");
    }
}
