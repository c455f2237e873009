//! The versions of a function: its canonical body, the baseline code that counts, and the optimised code.

mod baseline;
mod batch;
mod bodies;
mod codegen;
mod counters;
mod first_call;
mod first_version;
mod foreground;
mod optimized;
mod profiles;
mod recall;
mod reprofile;
mod requests;
mod tripwires;
mod version;

pub(crate) use batch::Batch;
pub(crate) use bodies::Body;
pub(crate) use codegen::{Compiled, Compilers, Role, TLS_GET_ADDR};
pub(crate) use counters::{Baseline, Layout};
pub(crate) use first_call::first_call_path;
pub(crate) use foreground::Foreground;
pub(crate) use version::{ONWARD, SUCCESSOR, Version};
