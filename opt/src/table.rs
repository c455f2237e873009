//! The pass table: every pass, and the orders in which they run.

use crate::Pass;

/// Every pass of the optimiser.
#[rustfmt::skip]
pub const PASSES: &[Pass] = &[
    // Scalar passes.

    // Memory.

    // Across functions.

    // Loops.

    // Traces.
];

/// What makes a freshly lifted body canonical. It runs on the start-up path, and sees no other function.
pub(crate) const CANONICAL: &[&str] = &[];

/// The standard order.
#[rustfmt::skip]
pub(crate) const STANDARD: &[&str] = &[
    // Before inlining.

    // Inlining.

    // Clean-up.

    // Loops.

    // Traces.
];
