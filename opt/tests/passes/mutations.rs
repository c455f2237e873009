//! Near misses: the functions of the file tests with an opcode, condition, flag or operand changed.
//!
//! A rule that fires where it should not is rarely hit by a random program, but lies next to the rule's own example.
//! `SAMOVAR_MUTANTS=N` sets how many are made of each function.

use std::fs;
use std::path::Path;

use samovar_ir::testing::{Behaviour, Case, Dice};
use samovar_ir::{
    Constant, Declaration, Definition, Detail, Editor, Flags, Function, Inst, IntCond, Linkage, Module, Opcode, Shape,
    Symbol, User, Value, text, verify,
};

use crate::files::{Outcome, files_under, optimize, passes_of};
use crate::{assert_none, chosen_pass};

const MUTANTS: u64 = 30;
const INPUTS: usize = 40;
const FUEL: u64 = 2000;

#[test]
fn near_misses_keep_their_behaviour() {
    let mutants = std::env::var("SAMOVAR_MUTANTS").map_or(MUTANTS, |number| number.parse().unwrap());
    let (mut compared, mut failures) = (0, Vec::new());
    for path in files_under(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/files")) {
        let content = fs::read_to_string(&path).unwrap();
        let (module, passes) = (text::parse(&content).unwrap(), passes_of(&content).unwrap());
        if chosen_pass().is_some_and(|name| !passes.contains(&name.as_str())) {
            continue;
        }
        for (symbol, _) in module.functions().filter(|&(symbol, _)| can_be_entry(&module, symbol)) {
            match (0..mutants).map(|seed| check(&module, symbol, &passes, seed)).sum::<Outcome<usize>>() {
                Ok(runs) => compared += runs,
                Err(error) => failures.push(format!("{}: {error}", path.display())),
            }
        }
    }
    assert_none(&failures);
    assert!(compared > 0 || chosen_pass().is_some());
}

/// Whether the function takes only integers, and no other is named as the entry.
fn can_be_entry(module: &Module, symbol: Symbol) -> bool {
    let takes_integers = |func: &Function| func.signature.params.iter().all(|param| param.ty.is_int());
    module.function(symbol).is_some_and(takes_integers)
        && module.lookup(Case::ENTRY).is_none_or(|entry| entry == symbol)
}

/// Checks one mutant, and gives the number of runs that could be compared.
fn check(module: &Module, symbol: Symbol, passes: &[&str], seed: u64) -> Outcome<usize> {
    let (mut dice, mut func) = (Dice::new(seed), Editor::new(module.function(symbol).unwrap().clone()));
    (0..=dice.below(3)).for_each(|_| mutate(&mut func, &mut dice));
    if verify(&func).is_err() {
        return Ok(0);
    }
    let source = with_entry(module, symbol, func.clone().finish());
    let describe = |error| format!("{error}\n{}", text::print(&source));
    let result = optimize(&source, passes, false).map_err(|error| describe(error.to_string()))?;
    let mut compared = 0;
    for _ in 0..INPUTS {
        let params = func.signature.params.iter();
        let input: Vec<Constant> =
            params.map(|param| Constant::int(param.ty, number(&func, param.ty.bits(), &mut dice))).collect();
        let before = Behaviour::with_fuel(&source, &input, FUEL);
        if before.is_defined() && before.is_determined() {
            let refines = before.of_transformed(&result, &input).refines(&before);
            refines.map_err(|error| describe(format!("on {input:?}, {error}")) + &text::print(&result))?;
            compared += 1;
        }
    }
    Ok(compared)
}

/// `module` with `func` as its entry, and without the examples beside it.
fn with_entry(module: &Module, symbol: Symbol, func: Function) -> Module {
    let mut source = module.clone();
    if module[symbol].name != Case::ENTRY {
        module.functions().for_each(|(other, _)| {
            source.take_definition(other);
            source.redeclare(other, Declaration { linkage: Linkage::Import, ..module[other].clone() });
        });
        source.redeclare(symbol, Declaration { name: Case::ENTRY.into(), ..module[symbol].clone() });
    }
    source.define(symbol, Definition::Function(func));
    source
}

/// An integer that is often next to one of the function's constants.
fn number(func: &Function, bits: u64, dice: &mut Dice) -> i128 {
    let operands = func.all_insts().flat_map(|inst| &func[inst].args);
    let mut numbers: Vec<i128> = operands.filter_map(|&value| func.as_constant(value)?.signed()).collect();
    numbers.push(0);
    if dice.one_in(3) {
        dice.pick(&numbers).wrapping_add(dice.pick(&[-1, 0, 1]))
    } else {
        dice.integer(bits.min(64) as u32)
    }
}

fn mutate(func: &mut Editor, dice: &mut Dice) {
    let inst = dice.pick(&func.all_insts().collect::<Vec<_>>());
    let data = func[inst].clone();
    match dice.below(4) {
        _ if data.args.is_empty() || data.call().is_some() => {}
        0 if data.opcode == Opcode::ICmp => {
            func.update(inst, |data| data.detail = Detail::IntCond(dice.pick(&IntCond::ALL)))
        }
        0 if matches!(data.opcode.shape(), Shape::IntBinary | Shape::Overflow | Shape::Cast) => {
            let opcode = dice.pick(&neighbours(data.opcode));
            func.update(inst, |data| (data.opcode, data.flags) = (opcode, data.flags & promises(opcode)));
        }
        1 => func.update(inst, |data| data.flags = promises(data.opcode).iter().filter(|_| dice.one_in(2)).collect()),
        2 if data.opcode == Opcode::Branch => func.swap_edges(func.block_of(inst)),
        2 if data.args.len() > 1 => func.update(inst, |data| {
            let last = data.args.len() - 1;
            data.args.swap(last - 1, last);
        }),
        _ => replace_operand(func, inst, dice),
    }
}

fn replace_operand(func: &mut Editor, inst: Inst, dice: &mut Dice) {
    let index = dice.below(func[inst].args.len());
    let old = func[inst].args[index];
    let ty = func.ty(old);
    let others: Vec<Value> =
        func.all_insts().flat_map(|inst| &func[inst].args).copied().filter(|&value| func.ty(value) == ty).collect();
    let is_number = ty.is_int() && (func.as_constant(old).is_some() || dice.one_in(4));
    let new = if is_number { Constant::int(ty, number(func, ty.bits(), dice)).into() } else { None };
    let new = new.map_or_else(|| dice.pick(&others), |constant| func.constant(constant));
    func.set_operand(User::Inst(inst), index, new);
}

/// The opcodes that a rule might take for this one.
fn neighbours(opcode: Opcode) -> Vec<Opcode> {
    use Opcode::*;
    let families: [&[Opcode]; 6] = [
        &[Add, Sub, Mul, Or],
        &[And, Or, Xor, Add],
        &[Shl, LShr, AShr],
        &[UDiv, SDiv, URem, SRem],
        &[UMin, UMax, SMin, SMax],
        &[ZExt, SExt],
    ];
    let family = families.into_iter().rfind(|family| family.contains(&opcode)).filter(|_| opcode != Add);
    family.map_or_else(
        || Opcode::ALL.iter().copied().filter(|other| other.shape() == opcode.shape()).collect(),
        <[_]>::to_vec,
    )
}

fn promises(opcode: Opcode) -> Flags {
    use Opcode::*;
    match opcode {
        Add | Sub | Mul | Shl | Trunc => Flags::NUW | Flags::NSW,
        UDiv | SDiv | LShr | AShr => Flags::EXACT,
        Or => Flags::DISJOINT,
        ZExt => Flags::NNEG,
        ICmp => Flags::SAMESIGN,
        Offset => Flags::INBOUNDS,
        _ => Flags::empty(),
    }
}
