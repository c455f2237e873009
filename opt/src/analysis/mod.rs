//! Facts about values and memory that several passes use. Facts about control flow are cached on the editor.

mod address;
mod alias;
mod bits;
mod comparison;
mod conditions;
mod escape;
mod induction;
mod knowledge;
mod patterns;
mod poison;
mod range;
mod scoped;
mod tbaa;

pub use address::{Address, Base, Term};
pub use alias::{Aliases, Place, constant_length};
pub use bits::{Bits, KnownBits};
pub use comparison::{Comparison, Relation, as_unsigned};
pub use conditions::{consequences, edge_case};
pub use escape::{Object, calls_returns_twice, captures, follow_pointer};
pub use induction::{Atom, CountedExit, Induction, Linear, LoopShape, Recurrence, Span, Terms, View};
pub use knowledge::Knowledge;
pub use patterns::Patterns;
pub use poison::is_well_defined;
pub use range::{Bounds, Range, limits, low_mask, tracked_width};
pub use scoped::{Scoped, sole_entrance};
