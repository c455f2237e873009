//! Passes that follow the hot paths: superblocks and layout.

mod enlarge;
mod heat;
mod layout;
mod select;
mod superblocks;

pub(crate) use enlarge::enlarge_superblocks;
pub(crate) use heat::{copy_cost, cycle_headers};
pub(crate) use layout::lay_out;
pub use select::select_traces;
pub(crate) use superblocks::form_superblocks;
