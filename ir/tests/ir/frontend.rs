//! Mutable variables, against the same programs with each variable in a stack slot.

use samovar_ir::interp::{Datum, Machine, NoHost, Options};
use samovar_ir::testing::{Checker, Dice};
use samovar_ir::{
    Block, Declaration, Definition, Function, FunctionBuilder, IntCond, Linkage, Module, Opcode, Signature, SlotData,
    SymbolKind, Type, Value, Variable,
};

const WORD: Type = Type::I64;

fn unary() -> FunctionBuilder {
    FunctionBuilder::new(Signature::new(&[WORD], WORD))
}

#[derive(Clone, Copy)]
enum Place {
    Variable(Variable),
    Slot(Value),
}

impl Place {
    fn new(func: &mut FunctionBuilder, value: Value, in_slot: bool) -> Place {
        if !in_slot {
            return Place::Variable(func.variable(value));
        }
        let place = Place::Slot(func.ins().add_slot(SlotData { size: 8, align: WORD.align() }));
        place.set(func, value);
        place
    }

    fn get(self, func: &mut FunctionBuilder) -> Value {
        match self {
            Place::Variable(variable) => func.get(variable),
            Place::Slot(address) => func.ins().load(WORD, address, WORD.align()),
        }
    }

    fn set(self, func: &mut FunctionBuilder, value: Value) {
        match self {
            Place::Variable(variable) => func.set(variable, value),
            Place::Slot(address) => func.ins().store(address, value, WORD.align()),
        }
    }
}

/// Blocks that shuffle four variables and go anywhere, so some cycles are irreducible and some blocks unreachable.
fn random_function(seed: u64, in_slots: bool) -> Function {
    let (mut dice, mut func) = (Dice::new(seed), unary());
    let [fuel, places @ ..] = [40, 1, 2, 3, 4].map(|first| {
        let value = func.ins().int(WORD, first);
        Place::new(&mut func, value, in_slots)
    });
    let blocks: Vec<Block> = (0..=dice.below(8)).map(|_| func.add_block()).collect();
    let (exit, zero) = (func.add_block(), func.ins().int(WORD, 0));
    func.ins().jump(dice.pick(&blocks).into());
    for &block in &blocks {
        func.switch_to(block);
        for _ in 0..dice.below(4) {
            let [mut value, other] = [(); 2].map(|()| dice.pick(&places).get(&mut func));
            if dice.one_in(2) {
                value = func.ins().op(Opcode::Add, &[value, other]);
            }
            dice.pick(&places).set(&mut func, value);
        }
        let left = fuel.get(&mut func);
        let left = func.ins().op_int(Opcode::Sub, left, 1);
        fuel.set(&mut func, left);
        let (goes_on, choice) = (func.ins().icmp(IntCond::Sgt, left, zero), func.add_block());
        func.ins().branch(goes_on, choice.into(), exit.into());
        func.switch_to(choice);
        let value = dice.pick(&places).get(&mut func);
        let is_odd = func.ins().cast(Opcode::Trunc, value, Type::BOOL);
        func.ins().branch(is_odd, dice.pick(&blocks).into(), dice.pick(&blocks).into());
    }
    func.switch_to(exit);
    let digest = places.iter().fold(zero, |digest, place| {
        let (scaled, value) = (func.ins().op_int(Opcode::Mul, digest, 1_000_003), place.get(&mut func));
        func.ins().op(Opcode::Add, &[scaled, value])
    });
    func.ins().ret(Some(digest));
    func.finish().unwrap()
}

fn result_of(func: Function) -> Datum {
    let mut module = Module::default();
    let symbol = module.declare_unique(Declaration::new("f", SymbolKind::Function, Linkage::Strong));
    module.define(symbol, Definition::Function(func));
    Machine::new(&module, Options::default()).unwrap().call(&mut NoHost, symbol, &[Datum::word(7)]).unwrap()
}

#[test]
fn variables_hold_what_slots_would() {
    for seed in Checker::new(500).seeds() {
        let func = random_function(seed, false);
        assert!(func.all_insts().all(|inst| func[inst].opcode != Opcode::Freeze), "seed {seed} keeps a stand-in");
        assert_eq!(result_of(func), result_of(random_function(seed, true)), "seed {seed}");
    }
}

#[test]
fn what_follows_a_terminator_is_left_out() {
    let mut func = unary();
    let variable = func.variable(func.params()[0]);
    let done = func.add_block();
    func.ins().jump(done.into());
    let other = func.ins().int(WORD, 99);
    func.set(variable, other);
    func.ins().ret(Some(other));
    func.switch_to(done);
    let value = func.get(variable);
    func.ins().ret(Some(value));
    assert_eq!(result_of(func.finish().unwrap()), Datum::word(7));
}

#[test]
fn a_block_with_no_end_is_an_error() {
    assert_eq!(unary().finish().unwrap_err().message, "the block does not end with a terminator");
}
