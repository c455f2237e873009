//! What the generators promise.

use std::collections::BTreeSet;

use proptest::test_runner::{Config, RngSeed, TestCaseError, TestError, TestRunner};
use samovar_ir::testing::{Checker, Features, Programs};
use samovar_ir::{Editor, Module, Opcode, text, verify_module};

fn opcodes(module: &Module) -> BTreeSet<Opcode> {
    module.functions().flat_map(|(_, func)| func.all_insts().map(|inst| func[inst].opcode)).collect()
}

#[test]
fn programs_are_valid_and_mostly_defined_with_any_features() {
    let alone = Features::all().iter().chain([Features::empty()]).map(|features| (features, 60));
    for (features, cases) in alone.chain([(Features::all(), 1000)]) {
        let checker = Checker { programs: Programs { features, ..Programs::default() }, ..Checker::new(cases) };
        let stats = checker.assert(&|_: &mut Module| {});
        assert!(stats.conclusive * 10 >= stats.cases * 9 && stats.changed == 0, "{features:?}: {stats}");
    }
}

#[test]
fn features_can_be_left_out() {
    use Opcode::*;
    let programs = Programs { features: Features::empty(), ..Programs::default() };
    for case in (0..200).map(|seed| programs.case(seed)) {
        let optional = BTreeSet::from([Load, Store, Switch, Invoke, FAdd, Shuffle, Extract, Freeze]);
        assert!(opcodes(&case.module).is_disjoint(&optional), "{case:?}");
        let [(_, func)] = case.module.functions().collect::<Vec<_>>()[..] else { panic!("{case:?}") };
        assert_eq!(Editor::new(func.clone()).loops().iter().count(), 0, "{case:?}");
    }
}

#[test]
fn programs_have_every_shape() {
    use Opcode::*;
    let (mut seen, mut irreducible, mut nested, mut parallel, mut recursive) = (BTreeSet::new(), 0, 0, 0, 0);
    for case in (0..1000).map(|seed| Programs::default().case(seed)) {
        seen.extend(opcodes(&case.module));
        for (symbol, func) in case.module.functions() {
            let func = Editor::new(func.clone());
            let (order, dominators, loops) = (func.order(), func.dominators(), func.loops());
            let retreating = func.edges().filter(|&edge| order.is_retreating(&func, edge));
            irreducible +=
                retreating.filter(|&edge| !dominators.dominates(func.target(edge), func.source(edge))).count();
            nested += loops.iter().filter(|&lp| loops.depth(lp) > 1).count();
            let ends: BTreeSet<_> = func.edges().map(|edge| (func.source(edge), func.target(edge))).collect();
            parallel += func.edges().count() - ends.len();
            recursive += func.all_insts().filter(|&inst| func.direct_callee(inst) == Some(symbol)).count();
        }
    }
    assert!([irreducible, nested, parallel, recursive].iter().all(|&count| count >= 50));
    let wanted =
        BTreeSet::from([Invoke, Resume, TypeId, MemCopy, MemSet, Alloca, AtomicRmw, Shuffle, Insert, Freeze, FDiv]);
    assert_eq!(&wanted - &seen, BTreeSet::new());
}

#[test]
fn profiled_cases_print_as_text_that_reads_back() {
    for seed in Checker::new(300).seeds() {
        let mut case = Programs::default().case(seed);
        case.run_and_profile();
        let parsed = text::parse(&format!("{case:?}")).unwrap_or_else(|error| panic!("{error}\n{case:?}"));
        verify_module(&parsed).unwrap();
        assert_eq!(text::print(&parsed), text::print(&case.module), "seed {seed}");
    }
}

#[test]
fn proptest_shrinks_a_program_to_the_statement_that_matters() {
    let mut runner =
        TestRunner::new(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() });
    let outcome = runner.run(&Programs { statements: 40, ..Programs::default() }, |case| {
        if opcodes(&case.module).contains(&Opcode::Switch) { Err(TestCaseError::fail("a switch")) } else { Ok(()) }
    });
    let Err(TestError::Fail(_, case)) = outcome else { panic!("no program has a switch") };
    assert!(opcodes(&case.module).contains(&Opcode::Switch));
    assert!(case.module.functions().map(|(_, func)| func.blocks().count()).sum::<usize>() <= 14, "{case:?}");
}
