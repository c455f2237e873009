//! One module for each command. Each gives the status to exit with.

pub mod bisect;
pub mod cache;
pub mod cc;
pub mod eval;
pub mod link;
pub mod lli;
pub mod opt;
pub mod profile;
pub mod report;
pub mod run;
