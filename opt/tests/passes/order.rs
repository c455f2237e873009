//! The rules that the standard order must keep.

use samovar_opt::{PASSES, Pipeline};

/// Each first pass must have run for the last time before the second first runs, and why.
#[rustfmt::skip]
const ALWAYS_BEFORE: &[(&str, &str, &str)] = &[
    ("inline", "rotate", "loops are judged with their callees in them"),
    ("inline", "specialize", "the notes of callees are read once, and then removed"),
    ("trace-paths", "switches", "it would take the dispatching switch apart"),
    ("hoist-guards", "specialize", "only values from outside a loop get a version of it"),
    ("specialize", "unroll-fully", "trip counts become constants"),
    ("vectorize", "reciprocals", "a product of 128 bits has no vector form"),
    ("inline", "tail-calls", "inlining adds slots that a marked call could reach"),
    ("split-slots", "tail-calls", "a slot that escapes keeps calls from being marked"),
    ("switches", "peel-cases", "it would put a peeled case back"),
    ("form-selects", "form-branches", "it would turn the branches back"),
    ("form-selects", "superblocks", "a diamond whose join is copied can no longer become a select"),
    ("common-code", "superblocks", "it would merge the tails again"),
    ("vectorize", "superblocks", "a copied latch hides the loop's counter"),
    ("unroll", "superblocks", "a copied latch hides the loop's counter"),
    ("superblocks", "enlarge-superblocks", "it lengthens what that formed"),
    ("gvn", "fold-addresses", "it would share the sums again"),
    ("licm", "sink", "it would hoist what was sunk"),
];

/// The second pass must run at some time after the last run of the first, and why.
#[rustfmt::skip]
const FOLLOWED_BY: &[(&str, &str, &str)] = &[
    ("inline", "sccp", "arguments become constants"),
    ("switches", "combine", "it joins the two tests of a range"),
    ("thread-jumps", "simplify-cfg", "copies are left as blocks of their own"),
    ("superblocks", "gvn", "it uses what holds only on the trace"),
    ("form-branches", "sink", "it moves the rare value behind the branch"),
];

#[test]
fn the_standard_order_keeps_its_rules() {
    let names: Vec<&str> = Pipeline::default().passes().iter().map(|pass| pass.name).collect();
    let first = |name| names.iter().position(|&other| other == name).unwrap_or_else(|| panic!("{name} never runs"));
    let last = |name| names.iter().rposition(|&other| other == name).unwrap_or_else(|| panic!("{name} never runs"));
    for &(early, late, why) in ALWAYS_BEFORE {
        assert!(last(early) < first(late), "{early} must not run after {late}: {why}");
    }
    for &(early, late, why) in FOLLOWED_BY {
        assert!(last(early) < last(late), "{late} must follow {early}: {why}");
    }
    assert_eq!(names.last(), Some(&"layout"), "any other pass may add blocks");
}

#[test]
fn passes_have_distinct_names_and_a_line_in_the_manual() {
    let manual = include_str!("../../../docs/passes.md");
    for (index, pass) in PASSES.iter().enumerate() {
        assert!(PASSES[..index].iter().all(|other| other.name != pass.name), "{} is listed twice", pass.name);
        assert!(manual.contains(&format!("| `{}` |", pass.name)), "docs/passes.md lacks {}", pass.name);
    }
}
