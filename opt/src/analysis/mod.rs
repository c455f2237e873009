//! Facts about values and memory that several passes use. Facts about control flow are cached on the editor.
//!
//! Passes in other crates have [`Aliases`] and [`Induction`], with the types that those take and give.

mod address;
mod alias;
mod bits;
mod comparison;
mod conditions;
mod escape;
mod frame;
mod induction;
mod knowledge;
mod patterns;
mod poison;
mod range;
mod scoped;
mod tbaa;

pub use address::{Address, Base, Term};
pub(crate) use alias::constant_length;
pub use alias::{Aliases, Place};
pub(crate) use bits::{Bits, KnownBits};
pub(crate) use comparison::{Comparison, Relation, as_unsigned};
pub(crate) use conditions::{consequences, edge_case};
pub use escape::Object;
pub(crate) use escape::{Objects, captures, follow_pointer};
pub(crate) use frame::{calls_returns_twice, can_return_again, is_stack_token, is_walked, needs_own_frame};
pub use induction::{Atom, CountedExit, Induction, Linear, LoopShape, Recurrence, Span, Terms, View};
pub(crate) use knowledge::Knowledge;
pub(crate) use patterns::Patterns;
pub(crate) use poison::is_well_defined;
pub(crate) use range::{Range, limits, low_mask, tracked_width};
pub(crate) use scoped::{Scoped, sole_entrance};
