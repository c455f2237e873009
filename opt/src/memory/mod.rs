//! Passes over slots, loads and stores.

mod promote;

pub use promote::promote_slots;
