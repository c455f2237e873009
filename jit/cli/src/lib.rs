//! The `samovar` command.

// A test harness could not replace its `main`. The `tests` package runs the binary.
#![cfg(not(test))]

mod attach;
mod commands;
mod examples;
mod host;
mod inputs;
mod launch;
mod observer;
mod report;
mod settings;
mod system_link;

use std::ffi::{OsString, c_int};
use std::io::Write;
use std::panic::UnwindSafe;
use std::path::Path;

use clap::{CommandFactory, Parser, Subcommand};
use commands::cc::{self, Language};
use commands::{bisect, cache, eval, link, lli, opt, profile, run};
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
    /// Compile and link C as clang does, making executables that run on Samovar
    #[command(after_help = examples::CC, override_usage = "samovar cc [CLANG_ARGS]...")]
    Cc,
    /// Do the same for C++
    #[command(name = "c++", after_help = examples::CPP, override_usage = "samovar c++ [CLANG_ARGS]...")]
    Cpp,
    /// Link bitcode and objects into an executable that runs on Samovar
    #[command(after_help = examples::LINK, override_usage = "samovar link LINKER_ARGS...")]
    Link,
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

fn dispatch(mut args: Vec<OsString>) -> anyhow::Result<i32> {
    // A link to this file may name the command, for tools that take only one word.
    let name = args.first().and_then(|name| Path::new(name).file_name()?.to_str()).unwrap_or_default().to_owned();
    match name.as_str() {
        cc::LINKER_NAME => return link::run_as_linker(&args[1..]),
        "lli" | "samovar-cc" | "samovar-c++" | "samovar-link" => {
            args.splice(..1, ["samovar", name.trim_start_matches("samovar-")].map(OsString::from));
        }
        _ => {}
    }
    // These commands' syntax is not clap's, so their words are passed on untouched.
    if let [_, command, rest @ ..] = &args[..] {
        match command.to_str() {
            Some("lli") => return lli::run(rest),
            _ if rest.is_empty() || rest == ["--help"] => {}
            Some("cc") => return cc::run(Language::C, rest),
            Some("c++") => return cc::run(Language::Cpp, rest),
            Some("link") => return link::run(rest),
            Some("run") => args = [&args[..2], &inputs::accept_driver_flags(rest)?].concat(),
            _ => {}
        }
    }
    match Cli::parse_from(args).command {
        Command::Run(args) => run::run(args),
        Command::Cc => cc::run(Language::C, &[]),
        Command::Cpp => cc::run(Language::Cpp, &[]),
        Command::Link => anyhow::bail!("there are no inputs to link"),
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
