//! Duplication of random regions: by the checker, and its SSA repair against a trip through slots.

use std::collections::HashMap;

use samovar_ir::testing::{Checker, Dice, edit_functions};
use samovar_ir::{Align, Block, Constant, Def, Edge, Editor, Function, Opcode, SlotData, Type, User, Value, verify};

use crate::for_each_function;

/// The arguments of one call of `duplicate_rejoining`.
struct Plan {
    region: Vec<Block>,
    entries: Vec<Edge>,
    rejoining: Vec<Edge>,
}

impl Plan {
    /// Peels or unrolls a loop, or else copies any blocks and takes any edges into them.
    fn draw(func: &Editor, dice: &mut Dice) -> Plan {
        let loops = func.loops();
        let all: Vec<_> = loops.iter().collect();
        if !all.is_empty() && dice.one_in(3) {
            let lp = dice.pick(&all);
            let rejoining = loops.back_edges(func, lp);
            let entries = if dice.one_in(2) { loops.entries(func, lp) } else { rejoining.clone() };
            return Plan { region: loops.blocks(lp).to_vec(), entries, rejoining };
        }
        let blocks: Vec<Block> = func.blocks().filter(|&block| func.can_duplicate(block)).collect();
        let (first, length, gaps) = (dice.below(blocks.len().max(1)), 1 + dice.below(8), dice.pick(&[2, 5, 100]));
        let mut region: Vec<Block> =
            blocks.into_iter().skip(first).take(length).filter(|_| !dice.one_in(gaps)).collect();
        if dice.one_in(2) {
            region.reverse();
        }
        let arriving = region.iter().flat_map(|&block| func.preds(block)).copied();
        let (inner, outer): (Vec<Edge>, Vec<Edge>) = arriving.partition(|&edge| region.contains(&func.source(edge)));
        let mut entries: Vec<Edge> = outer.into_iter().filter(|_| dice.one_in(2)).collect();
        entries.extend(inner.iter().filter(|_| dice.one_in(6)));
        Plan { region, entries, rejoining: inner.into_iter().filter(|_| dice.one_in(5)).collect() }
    }

    fn carry_out(&self, func: &mut Editor) {
        func.duplicate_rejoining(&self.region, &self.entries, &self.rejoining);
        func.remove_unreachable_blocks();
    }
}

#[test]
fn duplicating_keeps_behaviour_flow_and_count_sums() {
    let stats = Checker::new(2000).assert(&edit_functions(|func| {
        let mut dice = Dice::new(func.size() as u64);
        for _ in 0..=dice.below(3) {
            Plan::draw(func, &mut dice).carry_out(func);
        }
    }));
    assert!(stats.summed * 3 > stats.cases, "{stats}");
}

#[test]
fn ssa_repair_agrees_with_demoting_to_slots_and_promoting_again() {
    let mut repaired = 0;
    for_each_function(500, |source, dice, seed| {
        let mut direct = Editor::new(source.clone());
        let (plan, mut by_slots) = (Plan::draw(&direct, dice), direct.clone());
        plan.carry_out(&mut direct);
        let slots = demote(&mut by_slots, &plan.region);
        plan.carry_out(&mut by_slots);
        slots.iter().for_each(|&(slot, ty)| promote(&mut by_slots, slot, ty));
        [&direct, &by_slots]
            .into_iter()
            .for_each(|func| verify(func).unwrap_or_else(|error| panic!("seed {seed}: {error}")));
        for _ in 0..8 {
            let path = Dice::new(dice.roll());
            let expected = walk(&by_slots, path);
            assert!(walk(&direct, path) == expected && walk(source, path) == expected, "seed {seed}");
        }
        let (ours, naive) = (needed_params(&mut direct), needed_params(&mut by_slots));
        assert!(ours <= naive, "seed {seed}: {ours} parameters where {naive} will do");
        repaired += usize::from(!slots.is_empty());
    });
    assert!(repaired > 0);
}

/// Passes each value of `region` to other blocks through a slot, so that duplication has nothing to repair.
fn demote(func: &mut Editor, region: &[Block]) -> Vec<(Value, Type)> {
    let mut slots = Vec::new();
    let defined =
        |&block: &Block| func.params(block).iter().copied().chain(func.insts(block).map(|inst| func.result(inst)));
    for value in region.iter().flat_map(defined).collect::<Vec<_>>() {
        let (home, ty) = (func.def_block(value).unwrap(), func.ty(value));
        let users: Vec<User> = func.users(value).into_iter().filter(|&user| func.user_block(user) != home).collect();
        if users.is_empty() {
            continue;
        }
        let slot = func.add_slot(SlotData { size: ty.size(), align: Align::BYTE });
        func.at_end(home).store(slot, value, Align::BYTE);
        for user in users {
            let block = func.user_block(user);
            let loaded = func.at_start(block).load(ty, slot, Align::BYTE);
            func.replace_operand(user, value, loaded);
        }
        slots.push((slot, ty));
    }
    slots
}

/// Promotes a slot in the simplest way: with a parameter in every block.
fn promote(func: &mut Editor, slot: Value, ty: Type) {
    let mut held = HashMap::new();
    for block in func.blocks().collect::<Vec<_>>() {
        let mut value =
            if block == func.entry() { func.constant(Constant::Undef(ty)) } else { func.add_param(block, ty) };
        for inst in func.insts(block).filter(|&inst| func[inst].args.first() == Some(&slot)).collect::<Vec<_>>() {
            if func[inst].opcode == Opcode::Store {
                value = func[inst].args[1];
                func.remove(inst);
            } else {
                func.replace(inst, value);
            }
        }
        held.insert(block, value);
    }
    for edge in func.edges().collect::<Vec<_>>() {
        func.push_edge_arg(edge, held[&func.source(edge)]);
    }
}

/// Where an operand came from on one path.
#[derive(Clone, Debug, PartialEq)]
enum Origin {
    Step(usize),
    Constant(Constant),
    /// A slot, or a parameter of the function.
    Outside(Value),
}

/// Follows a random path, whatever the conditions say, and lists each instruction with the origins of its operands.
fn walk(func: &Function, mut dice: Dice) -> Vec<(Opcode, Vec<Origin>)> {
    let (mut steps, mut origins, mut block) = (Vec::new(), HashMap::<Value, Origin>::new(), func.entry());
    let origin = |origins: &HashMap<Value, Origin>, value| match func.def(value) {
        Def::Constant(constant) => Origin::Constant(constant.clone()),
        _ => origins.get(&value).cloned().unwrap_or(Origin::Outside(value)),
    };
    loop {
        for inst in func.insts(block) {
            steps.push((func[inst].opcode, func[inst].args.iter().map(|&arg| origin(&origins, arg)).collect()));
            origins.insert(func.result(inst), Origin::Step(steps.len()));
        }
        if func.succs(block).is_empty() || steps.len() > 300 {
            return steps;
        }
        origins.insert(Value::OUTCOME, Origin::Step(steps.len()));
        let edge = dice.pick(func.succs(block));
        let args: Vec<Origin> = func.edge_args(edge).iter().map(|&arg| origin(&origins, arg)).collect();
        block = func.target(edge);
        origins.extend(func.params(block).iter().copied().zip(args));
    }
}

/// How many parameters are left once those that only ever have one value are gone.
fn needed_params(func: &mut Editor) -> usize {
    let blocks: Vec<Block> = func.blocks().skip(1).collect();
    let mut is_shrinking = true;
    while std::mem::take(&mut is_shrinking) {
        for &block in &blocks {
            for index in (0..func.params(block).len()).rev() {
                let param = func.params(block)[index];
                let mut args: Vec<Value> = func.preds(block).iter().map(|&edge| func.edge_args(edge)[index]).collect();
                args.retain(|&arg| arg != param);
                if args.iter().all(|&arg| arg == args[0] && arg != Value::OUTCOME) {
                    func.replace_uses(param, args[0]);
                    func.retain_params(block, |other| other != param);
                    is_shrinking = true;
                }
            }
        }
    }
    blocks.iter().map(|&block| func.params(block).len()).sum()
}

#[test]
fn unrolling_and_peeling_a_loop_without_an_exit_conserves_flow() {
    let text = "function @spin() {\nentry:\n jump again\nagain:\n jump again\n}\n";
    let module = samovar_ir::text::parse(text).unwrap();
    let mut func = Editor::new(module.functions().next().unwrap().1.clone());
    for peels in [false, true] {
        let loops = func.loops();
        let lp = loops.iter().next().unwrap();
        let back_edges = loops.back_edges(&func, lp);
        let entries = if peels { loops.entries(&func, lp) } else { back_edges.clone() };
        func.duplicate_rejoining(loops.blocks(lp), &entries, &back_edges);
    }
    samovar_ir::analysis::check_flow(&func.finish(), 1e-6).unwrap();
}
