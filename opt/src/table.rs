//! The pass table: every pass, and the orders in which they run.

use crate::{Pass, Run, memory, scalar};

/// Every pass of the optimiser.
#[rustfmt::skip]
pub const PASSES: &[Pass] = &[
    // Scalar passes.
    Pass { name: "simplify-cfg", run: Run::Function(scalar::simplify_cfg), summary: "folds decided branches, joins and skips blocks, and propagates copies" },
    Pass { name: "dce", run: Run::Function(scalar::eliminate_dead_code), summary: "removes values that no effect needs" },

    // Memory.
    Pass { name: "promote-slots", run: Run::Function(memory::promote_slots), summary: "turns stack slots that are accessed whole into values" },

    // Across functions.

    // Loops.

    // Traces.
];

/// What makes a freshly lifted body canonical. It runs on the start-up path, and sees no other function.
pub(crate) const CANONICAL: &[&str] = &["promote-slots", "simplify-cfg"];

/// The standard order.
#[rustfmt::skip]
pub(crate) const STANDARD: &[&str] = &[
    // Before inlining.
    "promote-slots", "simplify-cfg", "dce",

    // Inlining.

    // Clean-up.

    // Loops.

    // Traces.
];
