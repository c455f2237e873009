//! Probes on small programs whose counts are known.

use samovar_ir::analysis::check_flow;
use samovar_ir::{Count, Editor, Quality, text};
use samovar_profile::{Probes, Profile, Values};

use crate::common::{EXAMPLE, Run};

#[test]
fn a_finished_run_gives_measured_counts_and_callees() {
    let run = Run::new(EXAMPLE, 100, None);
    let printed = text::print_function(&run.annotated(), run.main, &run.module);
    for line in ["b0: count 1 measured", "count 300\n", "b3: count 75\n", "values (@often: 0.75, @rarely: 0.25)"] {
        assert!(printed.contains(line), "{line} is not in\n{printed}");
    }
    assert_eq!((run.probes.entries(&run.table), run.probes.header_count(&run.table, run.block(2))), (1, 300));
}

#[test]
fn the_code_after_a_running_loop_is_not_cold() {
    for fuel in 5000..5040 {
        let run = Run::new(EXAMPLE, 1_000_000, Some(fuel));
        let (func, inner) = (run.annotated(), run.block(2));
        check_flow(&func, 1e-9).unwrap();
        assert_eq!(func.count(inner), Count::measured(run.probes.header_count(&run.table, inner) as f64));
        let (after, done) = (func.count(run.block(6)), func.count(run.block(7)));
        assert!(after.value > 2.0 && (done.value - 1.0).abs() < 1e-9 && done.quality == Quality::Guessed, "{func:?}");
    }
}

#[test]
fn an_endless_loop_keeps_its_count() {
    let run = Run::new("function @main(%n: i64) {\n jump spin\nspin:\n jump spin\n}", 0, Some(4004));
    assert_eq!(run.annotated().count(run.block(1)), Count::measured(1000.0));
}

#[test]
fn a_function_that_never_ran_gets_estimates() {
    let run = Run::new(EXAMPLE, 1, None);
    for profile in [Profile::default(), run.probes.recover(run.func(), &vec![0; run.probes.words()])] {
        let func = profile.annotate(run.func(), &Values::default(), |_| None);
        assert_eq!(func.count(func.entry()), Count::guessed(1.0));
        assert!(func.count(run.block(2)).value > 100.0);
    }
}

#[test]
fn unwind_edges_and_computed_gotos_get_no_blocks() {
    let source = "function @f(%x: i64) personality @f {
          invoke @f(%x) to second, pad [cleanup]
        second:
          invoke @f(%x) to dispatch, pad [cleanup]
        dispatch:
          switch computed %x, pad, 1: one, 2: two
        one:
          jump two
        two:
          jump dispatch
        pad:
          return
        }";
    let module = text::parse(source).unwrap();
    let (symbol, func) = module.functions().next().unwrap();
    let mut counting = Editor::new(func.clone());
    Probes::plan(func).instrument(&mut counting, symbol);
    let dispatch = func.blocks().nth(2).unwrap();
    let special = func.edges().filter(|&edge| func.is_unwind_edge(edge) || func.source(edge) == dispatch);
    assert_eq!(special.filter(|&edge| counting.target(edge) == func.target(edge)).count(), 5);
}

#[test]
fn a_common_callee_is_found_among_many_rare_ones() {
    let run = Run::new(EXAMPLE, 100, None);
    let (mut table, mut values) = (run.table.clone(), Values::default());
    let ring = run.probes.counters() + 1;
    for snapshot in 1..=100 {
        table[ring - 1] = snapshot * 1000;
        for (slot, word) in (0..).zip(&mut table[ring..][..8]) {
            *word = if snapshot > 20 && slot % 2 == 0 { 7 } else { snapshot * 8 + slot };
        }
        run.probes.sample_values(&table, &mut values);
        run.probes.sample_values(&table, &mut values);
    }
    let (_, histogram) = values.histograms().next().unwrap();
    assert_eq!((histogram.total(), histogram.shares()[0]), (100_000.0, (7, 0.4)));
}
