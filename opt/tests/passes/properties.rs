//! Every pass of the table on generated programs: alone, where the standard order has it, and in random orders.

use std::thread;

use samovar_opt::testing::{Checker, Passes, Property, Stats};
use samovar_opt::{PASSES, Pass, Pipeline, Run};

use crate::{assert_none, chosen_pass};

/// The passes after which the counts of a block's copies need not sum to the original's, and why.
///
/// A pass that only copies, moves or rewrites code, or inlines it, does not belong here.
#[rustfmt::skip]
const DECIDES_BRANCHES: &[(&str, &str)] = &[
    ("simplify-cfg", "folds branches"),
    ("sccp", "folds branches"),
    ("combine", "drops the cases that a switch cannot take"),
    ("ranges", "folds branches and drops cases"),
    ("thread-jumps", "folds the branch in each copy"),
    ("tail-recursion", "turns entries into iterations"),
    ("rotate", "expects the guard to fail less often than the test that it copies"),
    ("unswitch", "folds the branch in each version"),
    ("indvars", "deletes loops"),
    ("unroll-fully", "folds the test of each iteration"),
    ("unroll", "folds tests, and gives the remainder its own trip count"),
    ("trace-paths", "gives each copy of a case the probabilities of its place in the path"),
    ("hoist-guards", "folds the guards in the copy that goes round"),
    ("vectorize", "takes iterations from the scalar loop"),
];

const LEAST_CONCLUSIVE: f64 = 0.8;
/// The share of its cases that a pass must change, alone or in its place, for its check to mean something.
const LEAST_CHANGED: f64 = 0.03;

fn keeps_count_sums(pass: &Pass) -> bool {
    DECIDES_BRANCHES.iter().all(|&(name, _)| name != pass.name)
}

/// Checks `passes`, and gives the share of the cases that they changed.
fn check(title: &str, checker: Checker, passes: &Passes) -> Result<f64, String> {
    let stats @ Stats { cases, conclusive, changed, .. } = checker.check(passes).map_err(|failure| {
        let advice = format!("; If the pass decides branches, list it in DECIDES_BRANCHES in {}.\n", file!());
        format!("; {title}\n{}{failure}", if failure.property == Property::KeepsCountSums { &advice } else { "" })
    })?;
    println!("{title}: {stats}");
    if (conclusive as f64) < cases as f64 * LEAST_CONCLUSIVE {
        return Err(format!("{title}: too few cases are conclusive: {stats}"));
    }
    Ok(changed as f64 / cases as f64)
}

/// `pass` on what the standard order gives it, at each place where that has it.
fn in_its_place(pass: Pass) -> Passes {
    let standard = Pipeline::default();
    let places = (0..standard.passes().len()).filter(|&index| standard.passes()[index].name == pass.name);
    places.fold(pass.into(), |passes, index| passes.after(Pipeline::new(standard.passes()[..index].to_vec())))
}

fn check_pass(pass: Pass) -> Result<(), String> {
    let checker = |cases| Checker { keeps_count_sums: keeps_count_sums(&pass), ..Checker::new(cases) };
    let alone = check(&format!("{} alone", pass.name), checker(600), &pass.into())?;
    let in_place = check(&format!("{} in its place", pass.name), checker(150), &in_its_place(pass))?;
    if alone.max(in_place) < LEAST_CHANGED && checker(600).cases >= 100 {
        return Err(format!("{} hardly ever finds work: teach the generators its patterns", pass.name));
    }
    Ok(())
}

#[test]
fn each_pass_is_correct_and_finds_work() {
    let chosen = chosen_pass();
    // A module pass changes nothing itself. Its facts go to each of the others, and are checked there.
    let passes = PASSES.iter().filter(|pass| !matches!(pass.run, Run::Module(_)));
    let passes = passes.filter(|pass| chosen.as_ref().is_none_or(|name| name == pass.name));
    thread::scope(|scope| {
        let checks: Vec<_> = passes.map(|&pass| scope.spawn(move || check_pass(pass))).collect();
        assert_none(&checks.into_iter().filter_map(|check| check.join().unwrap().err()).collect::<Vec<_>>());
    });
}

#[test]
fn whole_pipelines_are_correct() {
    if chosen_pass().is_some() {
        return;
    }
    let keepers: Vec<Pass> = PASSES.iter().copied().filter(keeps_count_sums).collect();
    let checks = [
        ("random orders", 1500, false, Passes::shuffled(PASSES, 12)),
        ("random orders that keep sums", 500, true, Passes::shuffled(&keepers, 6)),
        ("the standard order", 700, false, Pipeline::default().into()),
    ];
    let failures = checks.into_iter().filter_map(|(title, cases, keeps_count_sums, passes)| {
        check(title, Checker { keeps_count_sums, ..Checker::new(cases) }, &passes).err()
    });
    assert_none(&failures.collect::<Vec<_>>());
}

#[test]
fn exemptions_name_passes() {
    Pipeline::named(&DECIDES_BRANCHES.iter().map(|&(name, _)| name).collect::<Vec<_>>()).unwrap();
}
