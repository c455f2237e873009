//! Passes over loops.
