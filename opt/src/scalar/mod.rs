//! Passes over values and branches.

mod tail_calls;
mod common;
mod sink;
mod switches;
mod selects;
mod thread;
mod ranges;
mod cfg;
mod combine;
mod dce;
mod gvn;
mod sccp;
mod simplify;

pub(crate) use tail_calls::{eliminate_tail_recursion, mark_tail_calls};
pub(crate) use common::merge_common_code;
pub(crate) use sink::sink;
pub(crate) use switches::{peel_cases, simplify_switches};
pub(crate) use selects::{form_branches, form_selects};
pub(crate) use thread::thread_jumps;
pub(crate) use ranges::propagate_ranges;
pub(crate) use cfg::simplify_cfg;
pub(crate) use combine::combine;
pub(crate) use dce::{eliminate_dead_code, remove_if_unused};
pub(crate) use gvn::number_values;
pub(crate) use sccp::propagate_constants;
pub(crate) use simplify::simplify;
