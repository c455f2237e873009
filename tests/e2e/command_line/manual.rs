//! The examples in the README, the manual and the help, as a reader would try them.
//!
//! | Block | Check |
//! |---|---|
//! | `console` | Its `$` commands succeed in a copy of `fixtures/manual`, and print its other lines |
//! | `rust` | It is an excerpt of a source file, or its page is a doctest |

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use samovar_tests::artifacts::{files_matching, in_checkout, in_package, stem};
use samovar_tests::process::{self, AMPLE_SECONDS, Status, run_tool};
use samovar_tests::product::Samovar;

use crate::scene::{Scene, once};

/// Calls `check` for each page that has blocks in `language`, with those blocks.
fn for_each_page(language: &str, check: impl Fn(&Path, &[&str]) -> Result<()> + Sync) -> Result<()> {
    let mut pages = files_matching(&in_checkout("docs"), "*.md")?;
    pages.push(in_checkout("README.md"));
    let check_page = |page: &PathBuf| {
        let text = fs::read_to_string(page)?;
        let fenced = text.split("\n```").skip(1).step_by(2);
        let blocks: Vec<&str> = fenced.filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect();
        if !blocks.is_empty() {
            check(page, &blocks).with_context(|| page.display().to_string())?;
        }
        Ok(blocks.len())
    };
    ensure!(pages.par_iter().map(check_page).sum::<Result<usize>>()? > 0, "no page has a block of {language}");
    Ok(())
}

/// Makes the scene a reader's home: the sample project, and a checkout called `samovar`.
pub fn furnish(scene: &Scene) -> Result<()> {
    settle_in(scene, "manual")?;
    symlink(in_checkout(""), scene.path("samovar"))?;
    play(scene, "$ ./prepare.sh")
}

/// Fills the scene with the fixtures in `folder`, and puts Samovar where [`play`] finds it.
pub fn settle_in(scene: &Scene, folder: &str) -> Result<()> {
    run_tool(scene.command("cp").arg("-R").arg(in_package(format!("fixtures/{folder}/."))).arg("."))?;
    fs::create_dir(scene.path("bin"))?;
    Ok(symlink(Samovar::for_tests()?.path(), scene.path("bin/samovar"))?)
}

/// Runs the commands of a terminal session in one shell. The session's other lines must be printed, in their order.
pub fn play(scene: &Scene, session: &str) -> Result<()> {
    let session = session.replace("\\\n", "");
    let (commands, shown): (Vec<&str>, Vec<&str>) = session.lines().partition(|line| line.starts_with("$ "));
    let script: String = commands.iter().map(|line| format!("{{ {}\n}} || exit\n", &line[2..])).collect();
    let mut shell = scene.command("bash");
    shell.args(["-o", "pipefail", "-c", &script]).env("HOME", scene.path("")).env_remove("CARGO_TARGET_DIR");
    shell.env("PATH", format!("{}:{}", scene.path("bin").display(), env::var("PATH")?));
    // Rust's own tools stay where they are.
    for (variable, folder) in [("CARGO_HOME", ".cargo"), ("RUSTUP_HOME", ".rustup")] {
        shell.env(variable, env::var_os(variable).map_or(Path::new(&env::var("HOME")?).join(folder), PathBuf::from));
    }
    let outcome = process::run(shell.env("CARGO_NET_OFFLINE", "true"), AMPLE_SECONDS)?;
    outcome.require_status(Status::SUCCESS)?;
    let mut printed = outcome.behaviour.stdout.lines();
    shown.iter().try_for_each(|&line| outcome.require(printed.any(|found| found == line), format!("no line {line:?}")))
}

#[test]
fn terminal_sessions_go_as_shown() -> Result<()> {
    for_each_page("console", |_, sessions| {
        once(|scene| furnish(scene).and_then(|()| sessions.iter().try_for_each(|session| play(scene, session))))
    })
}

#[test]
fn rust_blocks_are_excerpts_of_code_that_is_compiled() -> Result<()> {
    // Without indentation and the marks of doc comments, so that a doctest will do.
    let bare = |code: &str| code.lines().map(|line| line.trim_start_matches([' ', '/', '!'])).collect::<String>();
    let mut sources = Vec::new();
    for pattern in ["*/src/**/*.rs", "*/tests/**/*.rs", "*/*/src/**/*.rs", "*/*/tests/**/*.rs"] {
        for file in files_matching(&in_checkout(""), pattern)? {
            sources.push(bare(&fs::read_to_string(file)?));
        }
    }
    for_each_page("rust", |page, blocks| {
        let as_doctest = format!("/{}.md\")]", stem(page));
        for block in blocks {
            let excerpt = bare(block);
            let compiles = |source: &String| source.contains(&excerpt) || source.contains(&as_doctest);
            ensure!(sources.iter().any(compiles), "no source file has\n{block}");
        }
        Ok(())
    })
}
