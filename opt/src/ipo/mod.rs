//! Passes that look across functions.

mod facts;

pub use facts::Facts;
