//! What the parser and the verifier refuse, and what they say.
//!
//! Each file under `errors/` is a list of cases: a line `; error: MESSAGE`, then the text that gives it.

use std::fs;

use samovar_ir::text::{MAX_NESTING, parse};
use samovar_ir::{Constant, Editor, Function, Opcode, Type, verify, verify_module};

fn error_of(source: &str) -> Option<String> {
    match parse(source) {
        Ok(module) => verify_module(&module).err().map(|error| error.to_string()),
        Err(error) => Some(error.to_string()),
    }
}

#[test]
fn each_case_gives_its_error() {
    let files = fs::read_dir("tests/errors").unwrap().map(|entry| fs::read_to_string(entry.unwrap().path()).unwrap());
    let text: String = files.collect();
    let cases: Vec<_> = text.split("; error: ").filter_map(|case| case.split_once('\n')).collect();
    let found = cases.iter().map(|&(wanted, source)| (wanted, error_of(source)));
    let wrong: Vec<_> = found.filter(|(wanted, found)| found.as_deref() != Some(wanted)).collect();
    assert!(!cases.is_empty() && wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn nesting_stops_at_the_limit() {
    let nested = |depth| format!("function @f(%x: {}i8{}) {{ return }}", "{".repeat(depth), "}".repeat(depth));
    assert_eq!(error_of(&nested(MAX_NESTING)), None);
    assert!(error_of(&nested(100_000)).unwrap().contains("types nest at most"));
}

#[test]
fn unreachable_blocks_are_exempt_from_dominance() {
    assert_eq!(error_of("function @f() {\n return\ndead:\n %x: i8 = add %x, 1\n jump dead\n}"), None);
}

/// The error after an edit that the text form cannot express.
fn error_after(edit: impl FnOnce(&mut Editor)) -> String {
    let source = "function @f(%x: i8) -> i8 {\n %y = add %x, 1\n jump next(%y)\nnext(%z: i8):\n return %z\n}";
    let func: Function = parse(source).unwrap().functions().next().unwrap().1.clone();
    let mut func = Editor::new(func);
    edit(&mut func);
    verify(&func).unwrap_err().to_string()
}

#[test]
fn removed_values_and_blocks_are_refused() {
    let second = |func: &Editor| func.blocks().nth(1).unwrap();
    let first_inst = |func: &Editor| func.all_insts().next().unwrap();
    assert!(error_after(|func| func.remove(first_inst(func))).ends_with("edge 0: argument 0 was removed"));
    assert!(error_after(|func| func.retain_params(second(func), |_| false)).ends_with("operand 0 was removed"));
    assert_eq!(error_after(|func| func.remove_block(second(func))), "b0: an edge leads to a removed block");
}

#[test]
fn malformed_parts_are_refused() {
    let without_detail = |func: &mut Editor| {
        let inst = func.all_insts().next().unwrap();
        func.update(inst, |data| data.opcode = Opcode::ICmp);
    };
    assert!(error_after(without_detail).ends_with("the detail does not suit the opcode"));
    let too_wide = |func: &mut Editor| _ = func.constant(Constant::Bits(Type::I8, 256));
    assert_eq!(error_after(too_wide), "a constant does not match its type i8");
}
