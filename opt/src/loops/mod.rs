//! Passes over loops.

mod checked;
mod idioms;
mod indvars;
mod licm;
mod peel;
mod promote;
mod rotate;
mod trips;
mod unroll;
mod unswitch;
mod vectorize;
mod visit;
mod widen;

pub use checked::hoist_behind_checks;
pub use idioms::recognize_idioms;
pub use indvars::simplify_induction;
pub use licm::hoist_invariants;
pub use peel::{peel_short_loops, unroll_fully};
pub use promote::promote_in_loops;
pub use rotate::rotate_loops;
pub use unroll::unroll_loops;
pub use unswitch::unswitch_loops;
pub use vectorize::vectorize_loops;
