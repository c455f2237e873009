//! Passes over values and branches.

mod addresses;
mod cfg;
mod combine;
mod common;
mod dce;
mod gvn;
mod ranges;
mod sccp;
mod selects;
mod simplify;
mod sink;
mod switches;
mod tail_calls;
mod thread;

pub(crate) use addresses::fold_addresses;
pub(crate) use cfg::simplify_cfg;
pub(crate) use combine::combine;
pub(crate) use common::merge_common_code;
pub(crate) use dce::{eliminate_dead_code, remove_if_unused};
pub(crate) use gvn::number_values;
pub(crate) use ranges::propagate_ranges;
pub(crate) use sccp::propagate_constants;
pub(crate) use selects::{form_branches, form_selects};
pub(crate) use simplify::simplify;
pub(crate) use sink::sink;
pub(crate) use switches::{peel_cases, simplify_switches};
pub(crate) use tail_calls::{eliminate_tail_recursion, mark_tail_calls};
pub(crate) use thread::thread_jumps;
