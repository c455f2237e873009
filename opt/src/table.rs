//! The pass table: every pass, and the orders in which they run.

use crate::{Pass, Run, memory};

/// Every pass of the optimiser.
#[rustfmt::skip]
pub const PASSES: &[Pass] = &[
    // Scalar passes.

    // Memory.
    Pass { name: "promote-slots", run: Run::Function(memory::promote_slots), summary: "turns stack slots that are accessed whole into values" },

    // Across functions.

    // Loops.

    // Traces.
];

/// What makes a freshly lifted body canonical. It runs on the start-up path, and sees no other function.
pub(crate) const CANONICAL: &[&str] = &["promote-slots"];

/// The standard order.
#[rustfmt::skip]
pub(crate) const STANDARD: &[&str] = &[
    // Before inlining.
    "promote-slots",

    // Inlining.

    // Clean-up.

    // Loops.

    // Traces.
];
