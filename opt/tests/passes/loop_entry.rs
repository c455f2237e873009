//! A continuation against the rest of its function: frames that move between versions behave as those that stay.

use std::cell::Cell;

use samovar_ir::testing::{Checker, Dice, Transform};
use samovar_ir::{
    Align, Builder, Constant, Data, Declaration, Definition, Editor, Function, IntCond, Intern, Linkage, Memory,
    Module, Signature, Symbol, SymbolKind, Target, Type, Value,
};
use samovar_opt::{Exits, LoopEntries, Pipeline};

/// Gives each function polls, which open after a few rounds, and continuations that lead on to further ones.
#[derive(Default)]
struct EnterLoops {
    with_exits: bool,
    exits_made: Cell<u64>,
}

fn declare(module: &mut Module, kind: SymbolKind, size: u64, definition: Definition) -> Symbol {
    let declaration = Declaration { size, align: Align::new(8), ..Declaration::new("added", kind, Linkage::Internal) };
    let symbol = module.declare_unique(declaration);
    module.define(symbol, definition);
    symbol
}

pub fn add_function(module: &mut Module, func: Function) -> Symbol {
    declare(module, SymbolKind::Function, 0, Definition::Function(func))
}

pub fn add_words(module: &mut Module, words: usize) -> Symbol {
    declare(module, SymbolKind::Variable, words as u64 * 8, Definition::Variable(Data::default()))
}

/// Null the first few times that it runs, and then the address of `function`.
fn after_a_while(at: &mut Builder, module: &mut Module, function: Symbol, dice: &mut Dice) -> Value {
    let runs = at.count(Constant::Address(add_words(module, 1), 0), 1);
    let wait = at.int(Type::I64, dice.below(4) as i128);
    let [function, null] = [Constant::Address(function, 0), Constant::zero(Type::PTR)].map(|it| at.constant(it));
    let is_ready = at.icmp(IntCond::Uge, runs, wait);
    at.select(is_ready, function, null)
}

impl EnterLoops {
    fn exits(module: &mut Module, plain: &[Symbol], index: usize, dice: &mut Dice) -> Exits {
        let mut successor = Editor::new(Function::new(Intern::new(Signature::new(&[], Type::PTR))));
        let mut at = successor.at_end(successor.entry());
        let next = after_a_while(&mut at, module, plain[index], dice);
        at.ret(Some(next));

        let mut onward = Editor::new(Function::new(Intern::new(Signature::new(&[Type::I64], Type::PTR))));
        let mut cases = Vec::new();
        for (&continuation, case) in plain.iter().zip(0..) {
            let (block, address) = (onward.add_block(), onward.constant(Constant::Address(continuation, 0)));
            onward.at_end(block).ret(Some(address));
            cases.push(Target::new(block, &[]).with_case(case));
        }
        let wanted = onward.params(onward.entry())[0];
        onward.at_end(onward.entry()).switch(wanted, cases.remove(0), cases);
        let [successor, onward] = [successor, onward].map(|func| Some(add_function(module, func.finish())));
        Exits { successor, onward }
    }

    fn enter(&self, module: &mut Module, body: Function, dice: &mut Dice) -> Function {
        let mut func = Editor::new(body.clone());
        let entries = LoopEntries::find(&func);
        let body = with_notes(body, dice);
        let indices = 0..entries.entries().len();
        let plain: Vec<Symbol> =
            indices.map(|index| add_function(module, entries.continuation(&body, index, Exits::default()))).collect();
        let mut continuations = Vec::new();
        for index in 0..plain.len() {
            let mut continuation = plain[index];
            if !self.with_exits && dice.one_in(2) {
                let mut polling = Editor::new(Function::clone(&func));
                add_polls(module, &mut polling, &entries, Some(index), &plain, dice);
                continuation = add_function(module, entries.continuation(&polling, index, Exits::default()));
            } else if self.with_exits {
                let exits = Self::exits(module, &plain, index, dice);
                let mut rest = entries.continuation(&body, index, exits);
                let is_exit = |inst| [exits.successor, exits.onward].contains(&rest.direct_callee(inst));
                self.exits_made.update(|made| made + rest.all_insts().filter(|&inst| is_exit(inst)).count() as u64);
                rest = forget_memory_promises(rest);
                continuation = add_function(module, rest);
            }
            continuations.push(continuation);
        }
        add_polls(module, &mut func, &entries, None, &continuations, dice);
        func.finish()
    }
}

/// Most of the polls come to lead to their `continuations`.
fn add_polls(
    module: &mut Module,
    func: &mut Editor,
    entries: &LoopEntries,
    entered: Option<usize>,
    continuations: &[Symbol],
    dice: &mut Dice,
) {
    let table = add_words(module, entries.words());
    entries.add_polls(func, table, 0, entered);
    for ((entry, &continuation), index) in entries.entries().iter().zip(continuations).zip(0..) {
        if !dice.one_in(3) {
            let mut at = func.at_start(entry.header);
            let word = at.constant(Constant::Address(table, index * 8));
            let address = after_a_while(&mut at, module, continuation, dice);
            at.store(word, address, Align::new(8));
        }
    }
}

/// A profile adds notes to a body after its entries have been found.
fn with_notes(func: Function, dice: &mut Dice) -> Function {
    let mut func = Editor::new(func);
    let results = func.all_insts().filter(|&inst| !func[inst].opcode.is_terminator()).map(|inst| func.result(inst));
    let params = func.blocks().flat_map(|block| func.params(block)).copied();
    for value in results.chain(params).collect::<Vec<_>>() {
        if func.ty(value) == Type::I32 && dice.one_in(4) {
            func.add_note(value, vec![(Constant::int(Type::I32, dice.integer(32)), 1.0)]);
        }
    }
    func.finish()
}

/// The added words are no business of the program's, but the interpreter would hold them against its attributes.
pub fn forget_memory_promises(func: Function) -> Function {
    let mut func = Editor::new(func);
    let loosened = |attrs: &samovar_ir::Attrs| samovar_ir::Attrs { memory: Memory::all(), ..attrs.clone() };
    func.set_attrs(loosened(&func.attrs));
    for inst in func.all_insts().collect::<Vec<_>>() {
        func.update(inst, |data| {
            if let samovar_ir::Detail::Call(call) = &mut data.detail {
                std::sync::Arc::make_mut(call).attrs = Intern::new(loosened(&call.attrs));
            }
        });
    }
    func.finish()
}

/// Makes a generated program look like canonical bodies, of unoptimised or of optimised input.
pub fn prepare(module: &mut Module, mut dice: Dice) -> Result<(), String> {
    let pipeline = if dice.one_in(2) { Pipeline::default() } else { Pipeline::named(&["promote-slots"]).unwrap() };
    pipeline.optimize_module(module, &mut ()).map_err(|(_, error)| error.to_string())
}

impl Transform for EnterLoops {
    fn prepare(&self, module: &mut Module, dice: Dice) -> Result<(), String> {
        prepare(module, dice)
    }

    fn apply(&self, module: &mut Module, mut dice: Dice) -> Result<bool, String> {
        let mut has_loops = false;
        for symbol in module.symbols() {
            if let Some(body) = module.function(symbol).cloned().map(forget_memory_promises) {
                let (size, polling) = (body.size(), self.enter(module, body, &mut dice));
                has_loops |= polling.size() > size;
                module.define(symbol, Definition::Function(polling));
            }
        }
        Ok(has_loops)
    }
}

fn check(transform: &EnterLoops) {
    let stats = Checker { keeps_count_sums: false, ..Checker::new(400) }.assert(transform);
    assert!(stats.changed * 3 > stats.cases, "{stats}");
}

#[test]
fn a_continuation_finishes_its_function() {
    check(&EnterLoops::default());
}

#[test]
fn a_continuation_hands_its_frame_on() {
    let transform = EnterLoops { with_exits: true, ..EnterLoops::default() };
    check(&transform);
    assert!(transform.exits_made.get() > 0);
}
