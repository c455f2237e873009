//! Probes on generated programs.

use std::sync::Arc;

use samovar_ir::analysis::check_flow;
use samovar_ir::testing::{Behaviour, Features, Programs};
use samovar_ir::{Attrs, Definition, Detail, Editor, Function, Intern, Module, Symbol, verify, verify_module};
use samovar_profile::{Probes, Values};

use crate::common::{instrument, words};

/// One function after a run with probes.
struct Probed<'a> {
    func: &'a Function,
    symbol: Symbol,
    probes: Probes,
    table: Vec<u64>,
    run: &'a Behaviour,
}

/// The interpreter checks the promises that counting breaks.
fn drop_attributes(module: &mut Module, symbol: Symbol) {
    let mut func = Editor::new(module.function(symbol).unwrap().clone());
    func.set_attrs(Attrs::default());
    for inst in func.all_insts().collect::<Vec<_>>() {
        func.update(inst, |data| {
            if let Detail::Call(call) = &mut data.detail {
                Arc::make_mut(call).attrs = Intern::default();
            }
        });
    }
    module.define(symbol, Definition::Function(func.finish()));
}

/// Checks each function of many programs, whose runs are stopped after the share `progress` of their work.
fn for_each_function(features: Features, progress: Option<f64>, mut check: impl FnMut(Probed)) {
    let mut checked = 0;
    for seed in 0..300 {
        let case = Programs { features, ..Programs::default() }.case(seed);
        let source = Behaviour::of(&case.module, &case.inputs[0]);
        if !source.is_defined() || !source.is_determined() {
            continue;
        }
        let mut counting = case.module.clone();
        case.module.functions().for_each(|(symbol, _)| drop_attributes(&mut counting, symbol));
        let planned: Vec<_> = case.module.functions().map(|(symbol, _)| instrument(&mut counting, symbol)).collect();
        verify_module(&counting).unwrap();
        let mut run = source.of_transformed(&counting, &case.inputs[0]);
        assert_eq!(run.refines(&source), Ok(()), "{case:?}");
        if let Some(progress) = progress {
            run = Behaviour::with_fuel(&counting, &case.inputs[0], (run.steps() as f64 * progress) as u64);
        }
        for ((symbol, func), (probes, table)) in case.module.functions().zip(planned) {
            let table = words(run.variable(&counting[table].name).unwrap());
            check(Probed { func, symbol, probes, table, run: &run });
        }
        checked += 1;
    }
    assert!(checked > 150);
}

#[test]
fn recovered_counts_and_work_are_exact() {
    let features = Features::all() - Features::EXCEPTIONS - Features::EXITS;
    for_each_function(features, None, |Probed { func, symbol, probes, table, run }| {
        let profile = probes.recover(func, &table);
        func.edges().for_each(|edge| assert_eq!(profile.edge_count(edge), run.counts.edge(symbol, edge)));
        func.blocks().for_each(|block| assert_eq!(profile.count(block), run.counts.block(symbol, block)));
        let work: u64 = func.blocks().map(|block| profile.count(block) * func.insts(block).count() as u64).sum();
        assert_eq!(probes.work(&table), work as f64);
    });
}

/// Whatever the table holds, the result is valid, conserves flow and keeps the headers' counts.
fn check_annotation(func: &Function, probes: &Probes, table: &[u64], header_tolerance: f64) {
    let profile = probes.recover(func, table);
    let annotated = profile.annotate(func, &Values::default(), |_| None);
    verify(&annotated).unwrap();
    check_flow(&annotated, 1e-6).unwrap();
    for header in func.blocks().filter(|&block| probes.header_word(block).is_some()) {
        let measured = probes.header_count(table, header);
        assert!(profile.count(header).abs_diff(measured) as f64 <= header_tolerance * measured as f64);
    }
}

#[test]
fn live_frames_and_exceptions_move_counts_by_no_more_than_their_number() {
    for progress in [None, Some(0.3), Some(0.7)] {
        for_each_function(Features::all(), progress, |Probed { func, symbol, probes, table, run }| {
            check_annotation(func, &probes, &table, 0.0);
            let exits = func.blocks().filter(|&block| func.succs(block).is_empty());
            let finished: u64 = exits.map(|block| run.counts.block(symbol, block)).sum();
            // A frame may also be stopped between entering a block and counting that.
            let slack = run.counts.block(symbol, func.entry()) - finished + u64::from(progress.is_some());
            let profile = probes.recover(func, &table);
            assert!(func.edges().all(|edge| profile.edge_count(edge).abs_diff(run.counts.edge(symbol, edge)) <= slack));
        });
    }
}

#[test]
fn lost_updates_leave_loops_their_counts() {
    for_each_function(Features::all(), None, |Probed { func, probes, table, .. }| {
        let kept_share = |index: u64| 6000 + index * 7919 % 4000;
        let raced: Vec<u64> = (0..).zip(table).map(|(index, count)| count.saturating_mul(kept_share(index))).collect();
        check_annotation(func, &probes, &raced, 0.7);
        assert!(probes.work(&raced) >= probes.entries(&raced) as f64);
    });
}
