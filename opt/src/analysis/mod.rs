//! Facts about values and memory that several passes use. Facts about control flow are cached on the editor.

mod address;
mod alias;
mod escape;
mod tbaa;

pub use address::{Address, Base, Term};
pub use alias::{Aliases, Place, constant_length};
pub use escape::{Object, calls_returns_twice, captures, follow_pointer};
mod comparison;
mod patterns;
mod poison;

pub use comparison::{Comparison, Relation, as_unsigned};
pub use patterns::Patterns;
pub use poison::is_well_defined;
