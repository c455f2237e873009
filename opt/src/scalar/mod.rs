//! Passes over values and branches.

mod cfg;
mod dce;
mod simplify;

pub(crate) use cfg::simplify_cfg;
pub(crate) use dce::{eliminate_dead_code, remove_if_unused};
#[allow(unused_imports)]
pub(crate) use simplify::simplify;
