//! Each analysis against its definition, on arbitrary graphs and on generated programs.

use std::collections::BTreeSet;

use petgraph::algo::dominators::simple_fast;
use petgraph::graph::{DiGraph, NodeIndex};
use samovar_ir::analysis::{Liveness, check_flow};
use samovar_ir::testing::{Behaviour, Case, Checker, Dice, Features, Programs};
use samovar_ir::{Block, Count, Editor, EntityRef, Function, Intern, Signature, Target, Type, User, Value};

use crate::for_each_function;

/// Any graph at all: with parallel edges, self loops, irreducible cycles and unreachable blocks.
fn arbitrary_graph(dice: &mut Dice) -> Editor {
    let mut func = Editor::new(Function::new(Intern::new(Signature::new(&[Type::I32], Type::Void))));
    let others: Vec<Block> = (0..=dice.below(24)).map(|_| func.add_block()).collect();
    let selector = func.params(func.entry())[0];
    for (position, block) in func.blocks().collect::<Vec<_>>().into_iter().enumerate() {
        let edges = dice.pick(&[0, 1, 1, 1, 2, 2, 2, 2, 2, 3]);
        let mut targets = (0..edges).map(|case| {
            let index =
                if dice.one_in(4) { dice.below(others.len()) } else { (position + dice.below(4)).saturating_sub(1) };
            Target::new(others[index.min(others.len() - 1)], &[])
                .with_case(case)
                .with_weight(1.0 + dice.below(9) as f64)
        });
        match targets.next() {
            Some(default) => func.at_end(block).switch(selector, default, targets),
            None => func.at_end(block).ret(None),
        };
    }
    func
}

fn for_each_graph(mut check: impl FnMut(Editor, u64)) {
    Checker::new(3000).seeds().for_each(|seed| check(arbitrary_graph(&mut Dice::new(seed)), seed));
    for_each_function(100, |func, _, seed| check(Editor::new(func.clone()), seed));
}

/// The blocks that `start` reaches without entering `avoided`.
fn reached(func: &Function, start: Block, avoided: Option<Block>) -> BTreeSet<Block> {
    let (mut seen, mut pending) = (BTreeSet::new(), vec![start]);
    while let Some(block) = pending.pop() {
        if Some(block) != avoided && seen.insert(block) {
            pending.extend(func.succs(block).iter().map(|&edge| func.target(edge)));
        }
    }
    seen
}

#[test]
fn dominators_are_those_of_petgraph() {
    for_each_graph(|func, seed| {
        let node = |block: Block| NodeIndex::new(block.index());
        let mut graph: DiGraph<(), ()> = DiGraph::new();
        (0..func.block_limit()).for_each(|_| _ = graph.add_node(()));
        graph.extend_with_edges(func.edges().map(|edge| (node(func.source(edge)), node(func.target(edge)))));
        let (ours, theirs) = (func.dominators(), simple_fast(&graph, node(func.entry())));
        for block in func.blocks() {
            assert_eq!(ours.parent(block).map(node), theirs.immediate_dominator(node(block)), "seed {seed}, {block}");
            let above: Vec<NodeIndex> = theirs.dominators(node(block)).into_iter().flatten().collect();
            for other in func.blocks() {
                let dominates = above.contains(&node(other));
                assert_eq!(ours.dominates(other, block), dominates, "seed {seed}, {other} over {block}");
                assert_eq!(ours.subtree(other).contains(&block), dominates, "seed {seed}, {other} over {block}");
                let closest = theirs.dominators(node(other)).into_iter().flatten().find(|node| above.contains(node));
                closest.inspect(|&closest| assert_eq!(node(ours.common(block, other)), closest, "seed {seed}"));
            }
        }
    });
}

#[test]
fn the_order_goes_back_only_to_close_a_cycle() {
    for_each_graph(|func, seed| {
        let order = func.order();
        assert_eq!(
            BTreeSet::from_iter(order.blocks().iter().copied()),
            reached(&func, func.entry(), None),
            "seed {seed}"
        );
        for edge in
            func.edges().filter(|&edge| order.is_reachable(func.source(edge)) && order.is_retreating(&func, edge))
        {
            assert!(reached(&func, func.target(edge), None).contains(&func.source(edge)), "seed {seed}");
        }
    });
}

/// The header, and the blocks that reach one of its back edges without passing it. Empty if it has none.
fn natural_loop(func: &Function, header: Block) -> BTreeSet<Block> {
    let dominated = &reached(func, func.entry(), None) - &reached(func, func.entry(), Some(header));
    let latches: BTreeSet<Block> = &func.preds(header).iter().map(|&edge| func.source(edge)).collect() & &dominated;
    let leads_back = |&block: &Block| block == header || !reached(func, block, Some(header)).is_disjoint(&latches);
    dominated.into_iter().filter(|_| !latches.is_empty()).filter(leads_back).collect()
}

#[test]
fn loops_are_the_natural_ones() {
    let mut nested = 0;
    for_each_graph(|func, seed| {
        let (loops, dominators) = (func.loops(), func.dominators());
        for header in func.blocks() {
            let expected = natural_loop(&func, header);
            assert_eq!(loops.headed_by(header).is_some(), !expected.is_empty(), "seed {seed}, {header}");
            let Some(lp) = loops.headed_by(header) else { continue };
            let blocks = loops.blocks(lp);
            assert_eq!((blocks[0], blocks.len()), (header, expected.len()), "seed {seed}, {header}");
            for block in func.blocks() {
                let found =
                    [blocks.contains(&block), loops.contains(lp, block), loops.around(block).any(|it| it == lp)];
                assert_eq!(found, [expected.contains(&block); 3], "seed {seed}, {block} in {header}");
            }
            for (index, &block) in blocks.iter().enumerate().skip(1) {
                assert!(blocks[..index].contains(&dominators.parent(block).unwrap()), "seed {seed}, {block}");
            }
            assert_eq!(loops.depth(lp) as usize, loops.around(header).count(), "seed {seed}");
            assert_eq!(
                loops.is_innermost(lp),
                blocks[1..].iter().all(|&block| loops.headed_by(block).is_none()),
                "seed {seed}"
            );
            assert!(loops.parent(lp).is_none_or(|parent| parent > lp), "seed {seed}: inner loops come first");
            nested += usize::from(loops.depth(lp) > 1);
        }
    });
    assert!(nested > 0);
}

#[test]
fn liveness_is_the_least_solution_of_its_equations() {
    for_each_function(300, |func, _, seed| {
        let mut live_in = vec![BTreeSet::<Value>::new(); func.block_limit()];
        let mut is_growing = true;
        while std::mem::take(&mut is_growing) {
            for block in func.blocks() {
                let users = func.insts(block).map(User::Inst).chain(func.succs(block).iter().copied().map(User::Edge));
                let onward = func.succs(block).iter().flat_map(|&edge| &live_in[func.target(edge).index()]);
                let needed = users.flat_map(|user| func.operands(user)).chain(onward).copied();
                let live: BTreeSet<Value> =
                    needed.filter(|&value| func.def_block(value).is_some_and(|home| home != block)).collect();
                is_growing |= live != live_in[block.index()];
                live_in[block.index()] = live;
            }
        }
        let liveness = Liveness::new(func);
        for block in reached(func, func.entry(), None) {
            assert!(liveness.live_in(block).iter().eq(&live_in[block.index()]), "seed {seed}, {block}");
        }
    });
}

#[test]
fn rebalancing_conserves_flow_in_any_graph() {
    for_each_graph(|mut func, seed| {
        func.set_entry_count(Count::measured(1000.0));
        check_flow(&func.finish(), 1e-6).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
    });
}

#[test]
fn rebalancing_recovers_the_counts_of_a_run() {
    // An exception or an exit leaves a block by no edge.
    let programs =
        Programs { features: Features::all() - Features::EXCEPTIONS - Features::EXITS, ..Programs::default() };
    let mut repeated = 0;
    for seed in Checker::new(500).seeds() {
        let Case { module, inputs, .. } = programs.case(seed);
        let run = Behaviour::of(&module, &inputs[0]);
        for (symbol, func) in module.functions().filter(|_| run.is_defined()) {
            let mut solved = Editor::new(func.clone());
            for block in func.blocks() {
                let taken: Vec<f64> =
                    func.succs(block).iter().map(|&edge| run.counts.edge(symbol, edge) as f64).collect();
                solved.set_weights(block, &taken);
            }
            solved.set_entry_count(Count::measured(run.counts.block(symbol, func.entry()) as f64));
            solved.rebalance();
            for block in func.blocks() {
                let (ours, exact) = (solved.count(block).value, run.counts.block(symbol, block) as f64);
                assert!((ours - exact).abs() < 1e-6, "seed {seed}: {block} ran {exact} times, not {ours}");
                repeated += usize::from(exact > 1.0);
            }
        }
    }
    assert!(repeated > 0);
}
