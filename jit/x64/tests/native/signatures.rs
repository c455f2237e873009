//! Any signature is called in the same way as LLVM calls it.
//!
//! A caller passes values through a relay, which makes a tail call, to a callee that stores them. Each of the three
//! is compiled by either code generator.

use std::fmt::Write;

use samovar_ir::testing::{Checker, Dice};
use samovar_ir::{Constant, InstData, Opcode, Type, fold};

use crate::image::{Image, Plan};
use crate::parse;
use crate::values::{append, constant, float_type, int_type};

fn passed_type(dice: &mut Dice, depth: u32) -> Type {
    match dice.below(if depth < 2 { 12 } else { 10 }) {
        0..4 => int_type(dice),
        4 => Type::PTR,
        5..8 => float_type(dice),
        8 | 9 => {
            let lane = dice.pick(&[Type::I8, Type::I16, Type::I32, Type::I64, Type::PTR, Type::F32, Type::F64]);
            let lanes = dice.pick(&[1, 2, 4, 8, 16]).min(128 / lane.bits() as u32);
            Type::vector(lane, if lane.bits() == 32 && dice.one_in(4) { 3 } else { lanes })
        }
        10 => Type::array(passed_type(dice, depth + 1), dice.below(6) as u64),
        _ => Type::structure((0..dice.below(5)).map(|_| passed_type(dice, depth + 1)).collect(), false),
    }
}

/// The text of the three functions as it is generated, and the bytes that they read and must write.
#[derive(Default)]
struct Program {
    caller: String,
    callee: String,
    input: Vec<u8>,
    output: Vec<u8>,
}

impl Program {
    /// Has the caller load `%name`, or point it at its bytes.
    fn supply(&mut self, name: &str, value: &Constant, is_pointer: bool) -> String {
        let (offset, ty) = (append(&mut self.input, value), value.ty());
        match is_pointer {
            true => format!("%{name} = offset %in, {offset}\n"),
            false => format!("%{name}.at = offset %in, {offset}\n%{name}: {ty} = load %{name}.at [align 1]\n"),
        }
    }

    /// Stores `%name`, after the extension that its attribute lets the code generator leave out.
    fn show(&mut self, name: &str, value: &Constant, attribute: &str) -> String {
        let widen = [("zeroext", Opcode::ZExt), ("signext", Opcode::SExt)].into_iter().find(|(it, _)| *it == attribute);
        let (widened, text) = match widen.filter(|_| value.ty().bits() < 32) {
            Some((_, opcode)) => {
                let wide = fold::evaluate(&InstData::new(opcode, Type::I32, &[]), std::slice::from_ref(value)).unwrap();
                (wide, format!("%{name}.shown: i32 = {} %{name}\n", opcode.name()))
            }
            None => (value.clone(), format!("%{name}.shown = freeze %{name}\n")),
        };
        let offset = append(&mut self.output, &widened);
        text + &format!("%{name}.to = offset %out, {offset}\nstore %{name}.to, %{name}.shown [align 1]\n")
    }
}

fn attribute(dice: &mut Dice, ty: Type) -> &'static str {
    if matches!(ty, Type::Int(..=64)) { dice.pick(&["", "zeroext", "signext"]) } else { "" }
}

fn generate(dice: &mut Dice) -> (String, Program) {
    let (mut program, mut params, mut args) = (Program::default(), Vec::new(), Vec::new());
    for index in 0..dice.below(16) {
        let (name, ty) = (format!("p{index}"), passed_type(dice, 0));
        let is_copied = dice.one_in(8) && ty.size() > 0;
        let ty = if is_copied && dice.one_in(4) { Type::array(Type::I64, 40) } else { ty };
        let (value, mut attribute) = (constant(dice, ty), attribute(dice, ty).to_owned());
        let supply = program.supply(&name, &value, is_copied);
        program.caller += &supply;
        let shown = if is_copied {
            attribute = format!("byval({ty})");
            program.input.resize(program.input.len() + 64, 0);
            format!("%{name}.copy: {ty} = load %{name} [align 1]\n")
                + &program.show(&format!("{name}.copy"), &value, "")
        } else {
            attribute = if ty == Type::PTR && index == 3 { "nest".into() } else { attribute };
            program.show(&name, &value, &attribute)
        };
        program.callee += &shown;
        params.push(format!("%{name}: {} {attribute}", if is_copied { Type::PTR } else { ty }));
        args.push(format!("%{name} {attribute}"));
    }
    let (ty, convention) = (passed_type(dice, 0), dice.pick(&["", "cc 8"]));
    let (result, attribute, params, args) =
        (constant(dice, ty), attribute(dice, ty), params.join(", "), args.join(", "));
    let (make, show) = (program.supply("r", &result, false), program.show("r", &result, attribute));
    let (returns, Program { caller, callee, .. }) = (format!("-> {ty} {attribute} {convention}"), &program);
    let mut text = "variable @in [size 8] {}\nvariable @out [size 8] {}\n".to_owned();
    let reload = "%in: ptr = load @in\n%out: ptr = load @out";
    writeln!(text, "function @callee({params}) {returns} {{\n{reload}\n{callee}{make}return %r\n}}").unwrap();
    writeln!(text, "function @relay({params}) {returns} {{\n%r = call tail @callee({args}) {returns}\nreturn %r\n}}")
        .unwrap();
    writeln!(text, "function @caller(%in: ptr, %out: ptr) {{\nstore @in, %in\nstore @out, %out").unwrap();
    writeln!(text, "{caller}%r = call @relay({args}) {returns}\n{show}return\n}}").unwrap();
    (text, program)
}

#[test]
fn signatures_are_called_as_llvm_calls_them() {
    for seed in Checker::new(120).seeds() {
        let mut dice = Dice::new(seed);
        let (text, program) = generate(&mut dice);
        let by_llvm = dice.pick(&[&["caller"][..], &["callee"], &["caller", "callee"]]);
        let module = parse(&text);
        let image = Image::new(&module, &Plan { by_llvm, ..Plan::new(seed) });
        let output = image.transform("caller", &program.input, program.output.len());
        let wrong = output.iter().zip(&program.output).position(|(found, expected)| found != expected);
        assert_eq!(wrong, None, "seed {seed}, with {by_llvm:?} from LLVM:\n{text}");
    }
}
