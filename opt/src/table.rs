//! The pass table: every pass, and the orders in which they run.

use crate::{Pass, Run, ipo, loops, memory, scalar, specialize, trace};

/// Every pass of the optimiser.
#[rustfmt::skip]
pub const PASSES: &[Pass] = &[
    // Scalar passes.
    Pass { name: "simplify-cfg", run: Run::Function(scalar::simplify_cfg), summary: "folds decided branches, joins and skips blocks, and propagates copies" },
    Pass { name: "dce", run: Run::Function(scalar::eliminate_dead_code), summary: "removes values that no effect needs" },
    Pass { name: "sccp", run: Run::Function(scalar::propagate_constants), summary: "propagates constants along the edges that can be taken" },
    Pass { name: "combine", run: Run::Function(scalar::combine), summary: "rewrites instructions into cheaper and canonical forms" },
    Pass { name: "gvn", run: Run::Function(scalar::number_values), summary: "reuses equal values, and the constants that branches establish" },
    Pass { name: "ranges", run: Run::Function(scalar::propagate_ranges), summary: "decides comparisons and strengthens arithmetic by the ranges and order of values" },
    Pass { name: "thread-jumps", run: Run::Function(scalar::thread_jumps), summary: "leads edges past the branches that they decide" },
    Pass { name: "common-code", run: Run::Block(scalar::merge_common_code), summary: "hoists or sinks what both sides of a branch do" },
    Pass { name: "form-selects", run: Run::Function(scalar::form_selects), summary: "turns short unpredictable branches into selects" },
    Pass { name: "form-branches", run: Run::Function(scalar::form_branches), summary: "turns predictable selects into branches" },
    Pass { name: "switches", run: Run::Block(scalar::simplify_switches), summary: "joins tests of one value, and turns switches that pick constants into arithmetic" },
    Pass { name: "peel-cases", run: Run::Block(scalar::peel_cases), summary: "tests the hottest cases of a switch first" },
    Pass { name: "sink", run: Run::Function(scalar::sink), summary: "moves computations into the colder blocks that need them" },
    Pass { name: "fold-addresses", run: Run::Function(scalar::fold_addresses), summary: "adds constants to pointers where those are used, so that the sums need no registers" },
    Pass { name: "tail-recursion", run: Run::Function(scalar::eliminate_tail_recursion), summary: "turns recursive calls in tail position into a loop" },
    Pass { name: "tail-calls", run: Run::Function(scalar::mark_tail_calls), summary: "marks the calls that may reuse the frame" },

    // Memory.
    Pass { name: "promote-slots", run: Run::Function(memory::promote_slots), summary: "turns stack slots that are accessed whole into values" },
    Pass { name: "split-slots", run: Run::Function(memory::split_slots), summary: "splits stack slots into their fields, and promotes those" },
    Pass { name: "forward-copies", run: Run::Function(memory::forward_copies), summary: "makes a copy of a copy read the original" },
    Pass { name: "forward-loads", run: Run::Function(memory::forward_loads), summary: "removes loads whose values are known, on all paths or the hot ones" },
    Pass { name: "dead-stores", run: Run::Function(memory::remove_dead_stores), summary: "removes writes that nothing can read" },
    Pass { name: "dead-objects", run: Run::Function(memory::remove_unread_objects), summary: "removes slots and allocations that are never read" },

    // Across functions.
    Pass { name: "survey-globals", run: Run::Module(ipo::learn_about_globals), summary: "learns how private variables and functions are used" },
    Pass { name: "constant-arguments", run: Run::Function(ipo::propagate_arguments), summary: "replaces parameters that every call gives one constant" },
    Pass { name: "infer-attributes", run: Run::CallGraph(ipo::infer_attributes), summary: "tells calls what their callees do" },
    Pass { name: "promote-calls", run: Run::Function(ipo::promote_calls), summary: "calls the usual targets of indirect calls directly, behind guards" },
    Pass { name: "inline", run: Run::CallGraph(ipo::inline), summary: "replaces hot calls by their callees, or by the hot parts of those" },

    // Loops.
    Pass { name: "rotate", run: Run::Function(loops::rotate_loops), summary: "moves a loop's test from its top to its bottom" },
    Pass { name: "licm", run: Run::Function(loops::hoist_invariants), summary: "moves invariant computations and loads out of loops" },
    Pass { name: "licm-checked", run: Run::Function(loops::hoist_behind_checks), summary: "hoists loads in a version of a loop that checks where its stores go" },
    Pass { name: "promote-in-loops", run: Run::Function(loops::promote_in_loops), summary: "keeps memory that a loop updates in a value" },
    Pass { name: "unswitch", run: Run::Function(loops::unswitch_loops), summary: "makes a version of a loop for each outcome of an invariant branch" },
    Pass { name: "indvars", run: Run::Function(loops::simplify_induction), summary: "widens, merges and decides counters, and deletes loops that only count" },
    Pass { name: "loop-idioms", run: Run::Function(loops::recognize_idioms), summary: "turns loops that fill or copy memory into memset and memcpy" },
    Pass { name: "unroll-fully", run: Run::Function(loops::unroll_fully), summary: "replaces a loop with a small constant trip count by its iterations" },
    Pass { name: "vectorize", run: Run::Function(loops::vectorize_loops), summary: "runs many iterations of a counted loop at once" },
    Pass { name: "peel", run: Run::Function(loops::peel_short_loops), summary: "copies the first iterations of short loops in front of them" },
    Pass { name: "unroll", run: Run::Function(loops::unroll_loops), summary: "runs several iterations of a small loop for each test" },

    // Specialisation.
    Pass { name: "trace-paths", run: Run::Function(specialize::trace_paths), summary: "lays out the cases that a dispatch loop keeps repeating as one superblock" },
    Pass { name: "hoist-guards", run: Run::Function(specialize::hoist_guards), summary: "leaves invariant loads and the tests on them to a loop's first iteration" },
    Pass { name: "specialize", run: Run::Function(specialize::specialize), summary: "makes versions of loops and divisions for the values that were seen" },
    Pass { name: "reciprocals", run: Run::Function(specialize::invert_divisors), summary: "multiplies by the reciprocal of a divisor that a loop does not change" },

    // Traces.
    Pass { name: "superblocks", run: Run::Function(trace::form_superblocks), summary: "duplicates tails so that each hot trace has one entrance" },
    Pass { name: "enlarge-superblocks", run: Run::Function(trace::enlarge_superblocks), summary: "unrolls and extends hot traces" },
    Pass { name: "layout", run: Run::Function(trace::lay_out), summary: "orders blocks by trace, with cold ones last" },
];

/// What makes a freshly lifted body canonical. It runs on the start-up path, and sees no other function.
pub(crate) const CANONICAL: &[&str] = &["promote-slots", "simplify-cfg"];

/// What shrinks a callee before the inliner judges its size.
pub(crate) const TIDY: &[&str] = &["simplify-cfg", "split-slots", "combine", "simplify-cfg", "dce"];

/// The standard order.
#[rustfmt::skip]
pub(crate) const STANDARD: &[&str] = &[
    // Before inlining.
    "constant-arguments", "split-slots", "combine", "simplify-cfg", "tail-recursion",

    // Inlining.
    "survey-globals", "promote-calls", "inline", "simplify-cfg", "split-slots", "combine", "forward-loads", "combine",
    "inline", "infer-attributes", "trace-paths",

    // Clean-up.
    "sccp", "simplify-cfg", "forward-copies", "split-slots", "combine", "thread-jumps", "simplify-cfg", "gvn",
    "forward-loads", "dead-objects", "split-slots", "combine", "thread-jumps", "ranges", "dead-stores", "dce",
    "simplify-cfg", "switches", "common-code", "form-selects", "combine", "simplify-cfg",

    // Loops.
    "rotate", "combine", "simplify-cfg", "licm", "hoist-guards",
    "specialize", "sccp", "simplify-cfg", "combine", "dead-stores", "dce", "simplify-cfg",
    "unswitch", "ranges", "simplify-cfg", "unroll-fully", "gvn",
    "split-slots", "forward-loads", "licm", "promote-in-loops", "licm-checked", "indvars", "loop-idioms",
    "combine", "dce", "simplify-cfg", "form-selects",
    "peel", "vectorize", "reciprocals", "unroll", "sccp", "simplify-cfg", "unroll-fully", "licm", "dce",
    "simplify-cfg",

    // Traces.
    "peel-cases", "form-branches", "thread-jumps", "superblocks", "enlarge-superblocks", "simplify-cfg", "gvn",
    "forward-loads", "combine", "ranges", "fold-addresses", "dce", "sink", "simplify-cfg", "tail-calls", "layout",
];
