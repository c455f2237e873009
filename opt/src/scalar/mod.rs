//! Passes over values and branches.
