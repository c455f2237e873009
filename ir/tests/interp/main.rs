//! The interpreter's semantics, as small modules in the text form.

mod machine;
mod programs;

use samovar_ir::interp::{Datum, Exception, External, Host, Machine, Options, Pointer, Stop};
use samovar_ir::{Module, text, verify_module};

fn module(source: &str) -> Module {
    let module = text::parse(source).unwrap_or_else(|error| panic!("{error}"));
    verify_module(&module).unwrap_or_else(|error| panic!("{error}"));
    module
}

/// Has one function, `@throw`, which throws an exception of the type info that it is given.
struct Thrower;

impl Host for Thrower {
    fn call(&mut self, machine: &mut Machine, call: &External) -> Result<Datum, Stop> {
        if call.name != "throw" {
            return Err(call.unknown());
        }
        let type_info = machine.symbol_at(call.pointer(0)?).map(|(symbol, _)| symbol);
        Err(Stop::Throw(Exception { object: Pointer::NULL.plus(64), type_info }))
    }
}

/// Runs each function of `semantics.sir` whose first line ends in `; gives RESULT` or `; stops PART OF THE FAULT`.
#[test]
fn semantics() {
    let source = include_str!("semantics.sir");
    let module = module(source);
    let mut failures = Vec::new();
    let cases: Vec<_> = source.lines().filter_map(|line| line.strip_prefix("function @")?.split_once("{ ; ")).collect();
    for (header, expected) in &cases {
        let symbol = module.lookup(header.split('(').next().unwrap()).unwrap();
        let mut machine =
            Machine::new(&module, Options { fuel: Some(10_000), max_depth: 100, ..Options::default() }).unwrap();
        let ty = module.function(symbol).unwrap().signature.result.ty;
        let outcome = match machine.call(&mut Thrower, symbol, &[]) {
            Ok(result) => format!("gives {}", text::print_constant(&machine.constant(&result, ty), &module)),
            Err(Stop::Fault(fault)) => format!("stops {fault}"),
            Err(other) => format!("stops {other:?}"),
        };
        let is_expected = match expected.strip_prefix("stops ") {
            Some(part) => outcome.starts_with("stops ") && outcome.contains(part),
            None => outcome == *expected,
        };
        failures.extend((!is_expected).then(|| format!("@{header}: {outcome}, not: {expected}")));
    }
    assert!(cases.len() > 50 && failures.is_empty(), "{}", failures.join("\n"));
}
