//! The profiler's tests. The interpreter's exact counts are the oracle.

mod common;
mod files;
mod generated;
mod inference;
mod probes;
mod sampler;
