//! One test for each folder of `cases/`.

use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use libtest_mimic::{Arguments, Trial};
use samovar_tests::product::Samovar;
use samovar_tests::scripted::Script;

fn main() -> Result<ExitCode> {
    let trial = |script: Script| {
        Trial::test(script.name(), move || {
            let check = |samovar| script.check(samovar, Path::new(env!("CARGO_BIN_EXE_harness")));
            Samovar::for_tests().and_then(check).map_err(|error| format!("{error:#}").into())
        })
    };
    Ok(libtest_mimic::run(&Arguments::from_args(), Script::all()?.into_iter().map(trial).collect()).exit_code())
}
