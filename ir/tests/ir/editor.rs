//! Random sequences of edits that keep a program's meaning, and the editor's bookkeeping against recomputation.

use std::collections::BTreeMap;

use samovar_ir::analysis::{Dominators, Order, check_flow};
use samovar_ir::testing::{Checker, Dice, edit_functions};
use samovar_ir::{Block, Definition, Edge, Editor, EntityRef, Module, Opcode, User, Value, text};

use crate::for_each_function;

fn edit(func: &mut Editor, dice: &mut Dice) {
    let block = dice.pick(&func.blocks().collect::<Vec<Block>>());
    let inst = dice.pick(&func.insts(block).collect::<Vec<_>>());
    let arriving: Vec<Edge> = func.preds(block).iter().copied().filter(|_| !dice.one_in(3)).collect();
    let is_jump = |edge| func[func.terminator(func.source(edge))].opcode == Opcode::Jump;
    match (dice.below(8), &arriving[..]) {
        (0, &[edge, ..]) => _ = func.split_edge(edge),
        (1, [_, ..]) => _ = func.funnel(&arriving),
        (2 | 3, &[edge]) if func.preds(block) == [edge] && is_jump(edge) => func.merge_blocks(edge),
        (4, [_, ..]) => {
            func.duplicate(&[block], &arriving);
            func.remove_unreachable_blocks();
        }
        (5, [_, ..]) => {
            let unused: Vec<Value> =
                func.params(block).iter().copied().filter(|&param| func.use_count(param) == 0).collect();
            func.retain_params(block, |param| !unused.contains(&param));
            func.move_block_after(block, func.entry());
        }
        (6, _) if func.effects(inst).is_pure() && !func[inst].opcode.is_terminator() => {
            let data = func[inst].clone();
            let copy = func.before(inst).add(data);
            func.replace(inst, copy);
        }
        (7, _) if func[inst].opcode == Opcode::Branch => {
            let condition = func[inst].args[0];
            let inverse = func.before(inst).op_int(Opcode::Xor, condition, 1);
            func.set_operand(User::Inst(inst), 0, inverse);
            func.swap_edges(block);
        }
        _ => _ = func.split_block(inst),
    }
}

#[test]
fn edits_keep_behaviour_flow_and_count_sums() {
    let stats = Checker::new(1000).assert(&edit_functions(|func| {
        let mut dice = Dice::new(func.size() as u64);
        (0..12).for_each(|_| edit(func, &mut dice));
    }));
    assert!(stats.summed * 2 > stats.cases, "{stats}");
}

#[test]
fn bookkeeping_matches_recomputation() {
    for_each_function(150, |func, dice, seed| {
        let mut func = Editor::new(func.clone());
        for _ in 0..12 {
            edit(&mut func, dice);
            assert_uses_are_exact(&func, seed);
            assert_eq!(func.size(), func.all_insts().count(), "seed {seed}");
            let (cached, fresh) = (func.dominators(), Dominators::new(&func, &Order::new(&func)));
            assert_eq!(cached.subtree(func.entry()), fresh.subtree(func.entry()), "seed {seed}");
            assert!(func.blocks().all(|block| cached.parent(block) == fresh.parent(block)), "seed {seed}");
        }
    });
}

fn assert_uses_are_exact(func: &Editor, seed: u64) {
    let mut uses: BTreeMap<Value, Vec<User>> = BTreeMap::new();
    for user in func.all_insts().map(User::Inst).chain(func.edges().map(User::Edge)) {
        func.operands(user).iter().for_each(|&value| uses.entry(value).or_default().push(user));
    }
    for value in (0..func.value_limit()).map(Value::new) {
        let mut users = uses.remove(&value).unwrap_or_default();
        assert_eq!(func.use_count(value), users.len(), "seed {seed}, {value}");
        users.sort();
        users.dedup();
        assert_eq!(func.users(value)[..], users, "seed {seed}, {value}");
    }
}

#[test]
fn splitting_and_funnelling_need_no_rebalancing() {
    for_each_function(300, |func, dice, seed| {
        let mut func = Editor::new(func.clone());
        for block in func.blocks().skip(1).collect::<Vec<_>>() {
            let preds = func.preds(block).to_vec();
            func.split_block(func.terminator(block));
            func.funnel(&preds[dice.below(preds.len())..]);
            let middle = func.split_edge(preds[0]);
            if let [edge] = *func.preds(func.target(func.succs(middle)[0])) {
                func.merge_blocks(edge);
            }
        }
        check_flow(&func.finish_as_counted(), 1e-6).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
    });
}

#[test]
fn compacting_keeps_the_program_and_frees_the_room() {
    let stats = Checker::new(300).assert(&|module: &mut Module| {
        edit_functions(|func| (0..6).for_each(|seed| edit(func, &mut Dice::new(seed))))(module);
        for (symbol, func) in module.clone().functions() {
            let compact = func.compacted();
            assert_eq!((compact.block_limit(), compact.size()), (func.blocks().count(), func.size()));
            let has_slots = func.slots().len() > 0;
            assert!(
                has_slots
                    || text::print_function(&compact, symbol, module) == text::print_function(func, symbol, module)
            );
            module.define(symbol, Definition::Function(compact));
        }
    });
    assert!(stats.summed * 2 > stats.cases, "{stats}");
}
