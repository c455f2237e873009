//! What the command says about itself: help and shell completions.

use anyhow::Result;
use samovar_tests::process::{Status, run_tool};

use crate::manual::{furnish, play};
use crate::scene::{Scene, once};

/// The columns and rows of a screen.
const SCREEN: (usize, usize) = (120, 40);

/// Checks the help of `command`, and of every command that it lists.
fn require_good_help(scene: &Scene, command: &[&str]) -> Result<usize> {
    let outcome = scene.samovar(&[command, &["--help"]].concat())?;
    outcome.require_status(Status::SUCCESS)?;
    let help = &outcome.behaviour.stdout;
    let (width, height) = (help.lines().map(|line| line.chars().count()).max().unwrap_or(0), help.lines().count());
    outcome.require(width <= SCREEN.0 && height <= SCREEN.1, format_args!("it takes {width} by {height}"))?;
    let examples = help.split_once("\nExamples:\n").map_or("", |(_, examples)| examples);
    outcome.require(examples.contains(&[&["samovar"], command].concat().join(" ")), "it has no example")?;
    play(scene, &examples.replace("  samovar ", "$ samovar "))?;

    let listed = help.lines().skip_while(|&line| line != "Commands:").skip(1);
    let names = listed.map_while(|line| line.split_whitespace().next()).filter(|&name| name != "help");
    names.map(|name| require_good_help(scene, &[command, &[name]].concat())).chain([Ok(1)]).sum()
}

#[test]
fn every_help_fits_a_screen_and_has_examples_that_work() -> Result<()> {
    once(|scene| {
        furnish(scene)?;
        assert!(require_good_help(scene, &[])? > 10);
        Ok(())
    })
}

#[test]
fn bash_completes_options() -> Result<()> {
    const COMPLETE: &str = "source completions; COMP_WORDS=(samovar report --prof); COMP_CWORD=2
        _samovar samovar --prof report; echo ${COMPREPLY[*]}";
    once(|scene| {
        scene.write("completions", scene.samovar(&["completions", "bash"])?.behaviour.stdout)?;
        assert_eq!(run_tool(scene.command("bash").args(["-c", COMPLETE]))?, "--profile-in\n");
        Ok(())
    })
}

#[test]
fn a_full_disk_is_reported_plainly() -> Result<()> {
    once(|scene| {
        furnish(scene)?;
        let commands =
            ["cache info", "completions bash", "lli -help", "opt math.sir -o -", "profile show main.profile"];
        commands.iter().try_for_each(|command| {
            let complaint = "samovar: standard output: No space left on device (os error 28)";
            play(scene, &format!("$ samovar {command} 2>&1 >/dev/full; [ $? = 125 ]\n{complaint}"))
        })
    })
}
