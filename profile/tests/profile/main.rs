//! The profiler's tests. The interpreter's exact counts are the oracle.

mod address_map;
mod cold;
mod common;
mod constants;
mod files;
mod generated;
mod inference;
mod probes;
mod sampler;
