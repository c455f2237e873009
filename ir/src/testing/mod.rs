//! Property tests for transforms: generated programs, and one call that checks a transform on them.
//!
//! [`Programs`] is a proptest strategy for small programs with inputs. A [`Checker`] runs a transform on many of
//! them and requires that the result verifies, [refines](Behaviour::refines) its source, conserves flow and keeps the
//! sums and the quality of counts. A [`Failure`] holds a shrunk case.
//!
//! ```
//! use samovar_ir::testing::{Checker, edit_functions};
//!
//! let stats = Checker::new(50).assert(&edit_functions(|func| {
//!     for edge in func.edges().collect::<Vec<_>>() {
//!         func.split_edge(edge);
//!     }
//! }));
//! assert!(stats.conclusive > stats.cases / 2 && stats.changed > 0);
//! ```

mod atomics;
mod behaviour;
mod case;
mod check;
mod counts;
mod dice;
mod externals;
mod failure;
mod generate;
mod panics;
mod profile;
mod quality;
mod recipe;
mod reduce;
mod standalone;

pub use behaviour::Behaviour;
pub use case::{Case, Profile};
pub use check::{Checker, Stats, Transform, edit_functions};
pub use dice::Dice;
pub use failure::{Failure, Property};
pub use recipe::{CaseTree, Features, Programs};
pub use standalone::{ExpectedCall, Standalone};
