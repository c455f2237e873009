//! The harness behind the end-to-end tests, the outside suites, the benchmark and the demo.
//!
//! It knows Samovar only as a user does: through the command line and the `--stats` file. The oracle is always a
//! native build of the same program.
//!
//! | Variable | Meaning |
//! |---|---|
//! | `SAMOVAR_BIN` | The binary under test; without it, Cargo builds one |
//! | `SAMOVAR_TEST_DIR` | Where built programs are kept; `artifacts` in Cargo's target folder by default |

pub mod artifacts;
pub mod bench;
pub mod case;
pub mod conformance;
pub mod install;
pub mod perf_events;
pub mod process;
pub mod product;
pub mod program;
pub mod scripted;
pub mod toolchain;
pub mod workload;
