//! Generated programs under stress, against the interpreter: counting code, loop entries and optimised code.
//!
//! `make soak` runs many more of them.

use samovar_ir::SymbolKind;
use samovar_ir::testing::{Checker, Programs, Standalone};
use samovar_ir::text;
use samovar_jit::{Engine, Error, Options, Stats};

/// Stress optimises at the third call, so each of three inputs also runs in optimised code.
const CALLS: usize = 6;

#[test]
fn the_engine_agrees_with_the_interpreter() {
    let (checker, mut optimized, mut entered) = (Checker::new(200), 0, 0);
    for seed in checker.seeds() {
        // Time goes with size, and most faults show in small programs too.
        let small = Programs { statements: 5, callees: 1, ..checker.programs };
        let programs = if seed % 7 == 0 { checker.programs } else { small };
        let program = Standalone::new(&programs.case(seed), CALLS);
        // A crash would leave no other trace of the seed.
        eprint!("\rseed {seed} ");
        let stats = run(&program, seed % 2 == 0).unwrap_or_else(|why| {
            panic!("{why}\nFind it again with SAMOVAR_SEED={seed} SAMOVAR_CASES=1.\n{}", text::print(&program.module))
        });
        optimized += u64::from(program.calls.len() == CALLS && stats.optimized_functions > 0);
        entered += u64::from(stats.loop_entries > 0);
    }
    println!("{} cases, {optimized} optimised, {entered} with loop entries", checker.cases);
    assert!(checker.cases < 100 || optimized * 10 >= checker.cases * 7 && entered * 5 >= checker.cases);
}

fn run(program: &Standalone, is_sealed: bool) -> Result<Stats, Box<dyn std::error::Error>> {
    let mut options = Options::default();
    (options.stress, options.sealed) = (true, is_sealed);
    let engine = Engine::new(options)?;
    engine.link(|link| -> Result<(), Error> {
        link.define_host_symbol(Standalone::RECORD, SymbolKind::Function, Standalone::record as *const () as usize)?;
        link.add_module("generated", program.module.clone())
    })?;
    let run = engine.function::<unsafe extern "C" fn(i32, i32, i64)>(Standalone::RUN)?;
    let addresses = program.variables.iter().map(|(name, _)| engine.address(name)).collect::<Result<Vec<_>, _>>()?;
    for (number, call) in program.calls.iter().enumerate() {
        // SAFETY: the interpreter has found the call to be defined, and the engine is alive.
        let outcome = call.check(|[a, b, c]| unsafe { run(a as i32, b as i32, c as i64) });
        outcome.map_err(|why| format!("in call {number}, {why}"))?;
    }
    for ((name, expected), address) in program.variables.iter().zip(addresses) {
        // SAFETY: the variable has that many bytes, and no code is running.
        let bytes = unsafe { std::slice::from_raw_parts(address as *const u8, expected.len()) };
        if let Some(at) = (0..bytes.len()).find(|&at| expected[at].is_some_and(|byte| byte != bytes[at])) {
            return Err(format!("byte {at} of `{name}` ends as {} and should be {:?}", bytes[at], expected[at]).into());
        }
    }
    match engine.stats() {
        stats if stats.failed_optimizations == 0 => Ok(stats),
        _ => Err("an optimisation failed".into()),
    }
}
