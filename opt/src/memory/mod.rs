//! Passes over slots, loads and stores.

mod allocas;
mod bytes;
mod copies;
mod frontiers;
mod loads;
mod objects;
mod promote;
mod sharing;
mod split;
mod stores;

pub use allocas::pin_allocas;
pub(crate) use allocas::{pin, pinnable_allocas};
pub use copies::forward_copies;
pub use loads::forward_loads;
pub use objects::remove_unread_objects;
pub use promote::promote_slots;
pub use sharing::keeping_slots_shared;
pub use split::split_slots;
pub use stores::remove_dead_stores;
