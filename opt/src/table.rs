//! The pass table: every pass, and the orders in which they run.

use crate::{Pass, Run, memory, scalar, trace};

/// Every pass of the optimiser.
#[rustfmt::skip]
pub const PASSES: &[Pass] = &[
    // Scalar passes.
    Pass { name: "simplify-cfg", run: Run::Function(scalar::simplify_cfg), summary: "folds decided branches, joins and skips blocks, and propagates copies" },
    Pass { name: "dce", run: Run::Function(scalar::eliminate_dead_code), summary: "removes values that no effect needs" },
    Pass { name: "sccp", run: Run::Function(scalar::propagate_constants), summary: "propagates constants along the edges that can be taken" },
    Pass { name: "combine", run: Run::Function(scalar::combine), summary: "rewrites instructions into cheaper and canonical forms" },
    Pass { name: "gvn", run: Run::Function(scalar::number_values), summary: "reuses equal values, and the constants that branches establish" },

    // Memory.
    Pass { name: "promote-slots", run: Run::Function(memory::promote_slots), summary: "turns stack slots that are accessed whole into values" },

    // Across functions.

    // Loops.

    // Traces.
    Pass { name: "superblocks", run: Run::Function(trace::form_superblocks), summary: "duplicates tails so that each hot trace has one entrance" },
    Pass { name: "layout", run: Run::Function(trace::lay_out), summary: "orders blocks by trace, with cold ones last" },
];

/// What makes a freshly lifted body canonical. It runs on the start-up path, and sees no other function.
pub(crate) const CANONICAL: &[&str] = &["promote-slots", "simplify-cfg"];

/// The standard order.
#[rustfmt::skip]
pub(crate) const STANDARD: &[&str] = &[
    // Before inlining.
    "promote-slots", "combine", "simplify-cfg",

    // Inlining.

    // Clean-up.
    "sccp", "simplify-cfg", "combine", "gvn", "dce", "simplify-cfg",

    // Loops.

    // Traces.
    "superblocks", "simplify-cfg", "gvn", "combine", "dce", "simplify-cfg", "layout",
];
