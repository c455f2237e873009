//! Passes over slots, loads and stores.
