//! The demo: the Lua interpreter under Samovar, what was recompiled, and what that gained.

use anyhow::Result;

use super::Peer;
use super::measure::Measure;
use super::runner::{Runner, Subject};
use crate::product::{Mode, Samovar};
use crate::toolchain::Level;
use crate::workload::Workload;

const REPEATS: u32 = 3;

/// Runs the demo.
pub fn run() -> Result<()> {
    let samovar = Samovar::release()?;
    let with_options = |options: &[&str]| Runner::Samovar(&samovar, options.iter().map(ToString::to_string).collect());
    let lua = Subject { workload: Workload::named("lua")?, level: Level::O2 };

    let logged = lua.run(&with_options(&["--log"]), lua.workload.scale, None)?;
    println!("\nThe Lua interpreter, as LLVM bitcode, runs a script. Samovar logs what it recompiles meanwhile.\n");
    println!("$ {}\n{}{}", logged.command, logged.stderr, logged.behaviour.stdout);
    println!("That is the native build's output. Timing the same run in other ways:\n");

    let mut runners = vec![with_options(&[]), with_options(Mode::Baseline.options()), Runner::Native];
    runners.extend(Peer::Lli.runners());
    let entrants = Measure::MediumCold.race(lua, runners, REPEATS)?;
    let labels = ["Samovar", "Samovar, never recompiling", "native, built ahead of time", "lli, at its best setting"];
    let own = entrants[0].cost().seconds;
    println!("\nWhole-process time, median of {REPEATS}:");
    for (label, entrant) in labels.iter().zip(&entrants) {
        let seconds = entrant.cost().seconds;
        println!("  {label:30}{seconds:6.2} s  {:5.2}x", seconds / own);
    }
    Ok(())
}
