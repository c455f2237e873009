//! Passes over values and branches.

mod cfg;
mod combine;
mod dce;
mod gvn;
mod sccp;
mod simplify;

pub(crate) use cfg::simplify_cfg;
pub(crate) use combine::combine;
pub(crate) use dce::{eliminate_dead_code, remove_if_unused};
pub(crate) use gvn::number_values;
pub(crate) use sccp::propagate_constants;
pub(crate) use simplify::simplify;
