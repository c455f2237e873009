//! Tiny: a small language that runs in Samovar's adaptive engine, or becomes an executable.

mod compile;
mod lexer;
mod parser;
mod syntax;

use std::path::Path;
use std::process::{Command, ExitCode};
use std::{env, fs};

use anyhow::{Context, Result, anyhow, ensure};
use samovar_ir::Module;
use samovar_jit::{Cpu, Engine, Options, compile_to_object};

fn main() -> ExitCode {
    let outcome = match &env::args_os().skip(1).collect::<Vec<_>>()[..] {
        [] => show_both_ways(),
        [command, source] if command == "run" => load(source.as_ref()).and_then(run),
        [command, source, output] if command == "build" => {
            load(source.as_ref()).and_then(|module| build(module, output.as_ref()))
        }
        _ => Err(anyhow!("usage: tiny run SOURCE, or tiny build SOURCE EXECUTABLE")),
    };
    outcome.inspect_err(|error| eprintln!("{error:#}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn load(path: &Path) -> Result<Module> {
    let name = path.display().to_string();
    let source = fs::read_to_string(path).context(name.clone())?;
    translate(&name, &source)
}

fn translate(name: &str, source: &str) -> Result<Module> {
    let module = parser::parse(source).and_then(|functions| compile::compile(name, &functions));
    module.map_err(|error| anyhow!("{name}:{}: {}", error.line, error.message))
}

/// Starts the program at once, and optimises what turns out to be hot. The process ends when the program does.
fn run(module: Module) -> Result<()> {
    let engine = Engine::new(Options::default())?;
    engine.link(|link| link.add_module("tiny", module))?;
    // SAFETY: a Tiny program has no pointers, and calls only itself and the C library.
    match unsafe { engine.run_main("main", &["tiny".into()], |_| {}) }? {}
}

/// Optimises the whole program now, and links it.
fn build(module: Module, executable: &Path) -> Result<()> {
    let object = tempfile::NamedTempFile::with_suffix(".o")?;
    fs::write(&object, compile_to_object(module, &Cpu::default())?)?;
    let status = Command::new("cc").arg(object.path()).arg("-o").arg(executable).status().context("cannot run cc")?;
    ensure!(status.success(), "cc could not link {}", executable.display());
    Ok(())
}

fn show_both_ways() -> Result<()> {
    let module = translate("collatz.tiny", include_str!("../programs/collatz.tiny"))?;
    let folder = tempfile::tempdir()?;
    let executable = folder.path().join("collatz");
    build(module.clone(), &executable)?;
    println!("As an executable:");
    ensure!(Command::new(executable).status()?.success(), "the executable failed");
    folder.close()?;
    println!("In the engine:");
    run(module)
}
