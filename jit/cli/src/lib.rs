//! The `samovar` command.

mod attach;
mod commands;
mod examples;
mod host;
mod inputs;
mod launch;
mod observer;
mod report;
mod settings;

use std::ffi::{OsString, c_int};
use std::io::Write;
use std::panic::UnwindSafe;
use std::path::Path;

use clap::{CommandFactory, Parser, Subcommand};
use commands::{bisect, cache, eval, lli, opt, profile, run};
use samovar_jit::FAILURE_STATUS;

/// An adaptive optimising runtime for LLVM bitcode. It is not a sandbox.
#[derive(Parser)]
#[command(name = "samovar", version, after_help = examples::SAMOVAR)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a program, and optimise it while it runs
    #[command(after_help = examples::RUN)]
    Run(run::Args),
    /// Optimise a program ahead of time
    #[command(after_help = examples::OPT)]
    Opt(opt::Args),
    /// Run a program in the reference interpreter, which reports undefined behaviour
    #[command(after_help = examples::EVAL)]
    Eval(eval::Args),
    /// Find the function and pass that make a program go wrong
    #[command(after_help = examples::BISECT)]
    Bisect(bisect::Args),
    /// Write a web page that shows what was hot and what the optimiser makes of it
    #[command(after_help = examples::REPORT)]
    Report(commands::report::Args),
    /// Show or merge profile files
    #[command(subcommand, after_help = examples::PROFILE)]
    Profile(profile::Action),
    /// Inspect or empty the code cache
    #[command(after_help = examples::CACHE)]
    Cache(cache::Args),
    /// Run a program with lli's command line
    #[command(disable_help_flag = true)]
    Lli,
    /// Print a script that completes commands and options in a shell
    #[command(after_help = examples::COMPLETIONS)]
    Completions {
        /// The shell that will read it
        shell: clap_complete::Shell,
    },
}

#[unsafe(no_mangle)]
extern "C" fn main() -> c_int {
    host::install();
    let status = or_fail(|| dispatch(std::env::args_os().collect()));
    let _ = std::io::stdout().flush();
    status
}

/// Ends the process with a message if `work` fails or panics.
fn or_fail<T>(work: impl FnOnce() -> anyhow::Result<T> + UnwindSafe) -> T {
    let outcome = std::panic::catch_unwind(work);
    let outcome = outcome.unwrap_or_else(|_| fail("this is a fault in Samovar; please report it with the input"));
    outcome.unwrap_or_else(|error| fail(&format!("{error:#}")))
}

fn dispatch(args: Vec<OsString>) -> anyhow::Result<i32> {
    // lli's syntax is not clap's, so its words are passed on untouched.
    match &args[..] {
        [name, rest @ ..] if Path::new(name).file_name().is_some_and(|name| name == "lli") => return lli::run(rest),
        [_, command, rest @ ..] if command == "lli" => return lli::run(rest),
        _ => {}
    }
    match Cli::parse_from(args).command {
        Command::Run(args) => run::run(args),
        Command::Opt(args) => opt::run(args),
        Command::Eval(args) => eval::run(args),
        Command::Bisect(args) => bisect::run(args),
        Command::Report(args) => commands::report::run(args),
        Command::Profile(action) => profile::run(action),
        Command::Cache(args) => cache::run(args),
        Command::Lli => lli::run(&[]),
        Command::Completions { shell } => {
            // Through a buffer, because the generator panics if it cannot write.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "samovar", &mut script);
            print(script)?;
            Ok(0)
        }
    }
}

/// Writes to standard output. A full disk is an error here, where `print!` would panic.
fn print(text: impl AsRef<[u8]>) -> samovar_jit::Result<()> {
    let mut stdout = std::io::stdout();
    stdout.write_all(text.as_ref()).and_then(|()| stdout.flush()).map_err(samovar_jit::Error::file("standard output"))
}

/// Writes a line to standard error in one piece. The program may have closed it, which is no reason to stop.
fn say(message: impl std::fmt::Display) {
    let _ = std::io::stderr().write_all(format!("samovar: {message}\n").as_bytes());
}

fn fail(message: &str) -> ! {
    say(message);
    // SAFETY: nothing is left to do, and the reader may have crashed in a state that exit handlers cannot cope with.
    unsafe { libc::_exit(FAILURE_STATUS) }
}
