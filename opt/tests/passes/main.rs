//! File tests and property tests of every pass. `SAMOVAR_PASS=NAME` keeps to those of one pass.

mod files;
mod loop_entry;
mod mutations;
mod order;
mod outline;
mod own_pass;
mod properties;
mod scopes;
mod shared_slots;

use samovar_opt::Pipeline;

/// The one pass that the environment asks for, if any.
fn chosen_pass() -> Option<String> {
    let name = std::env::var("SAMOVAR_PASS").ok()?;
    Pipeline::named(&[&name]).unwrap_or_else(|error| panic!("SAMOVAR_PASS: {error}"));
    Some(name)
}

/// Fails with all of `failures`, so that one does not hide the next.
fn assert_none(failures: &[String]) {
    assert!(failures.is_empty(), "{} failed:\n\n{}", failures.len(), failures.join("\n\n"));
}
