//! Passes that look across functions.

mod facts;
mod memo;

pub use facts::Facts;
pub(crate) use memo::Memo;
