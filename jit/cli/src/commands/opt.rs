//! `samovar opt`.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Context;
use samovar_jit::{Cpu, Error, Format, demangle, emit};
use samovar_opt::{Limits, Pipeline};

use samovar_profile::ProfileFile;

use crate::inputs::Inputs;
use crate::observer::{PassArgs, Watcher, pass_names};
use crate::say;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    inputs: Inputs,
    /// The .sir, .ll, .bc, .o or .s file to write, or - for .sir on standard output
    #[arg(short, value_name = "OUT", value_parser = output)]
    output: Output,
    /// Run these passes in place of the standard ones; none if the list is empty
    #[arg(long, value_name = "NAME", value_delimiter = ',', num_args = 0..=1, value_parser = pass_names())]
    passes: Option<Vec<String>>,
    /// Optimise with the counts in FILE, which `samovar run --profile-out` wrote
    #[arg(long, value_name = "FILE")]
    profile_in: Option<PathBuf>,
    /// Use the low thresholds of the property tests and of `run --stress`
    #[arg(long)]
    eager: bool,
    #[command(flatten)]
    watch: PassArgs,
}

#[derive(Clone)]
struct Output {
    path: PathBuf,
    /// `None` for `.sir`, which LLVM has no part in.
    format: Option<Format>,
}

fn output(path: &str) -> Result<Output, &'static str> {
    let format = match Path::new(path).extension().and_then(|extension| extension.to_str()) {
        Some("ll") => Some(Format::Text),
        Some("bc") => Some(Format::Bitcode),
        Some("o") => Some(Format::Object),
        Some("s") => Some(Format::Assembly),
        Some("sir") => None,
        _ if path == "-" => None,
        _ => return Err("the name must end in .sir, .ll, .bc, .o or .s"),
    };
    Ok(Output { path: path.into(), format })
}

pub fn run(args: Args) -> anyhow::Result<i32> {
    let is_standard = args.passes.is_none();
    let mut pipeline = args.passes.map_or_else(|| Ok(Pipeline::default()), |names| Pipeline::named(&names))?;
    args.watch.apply(&mut pipeline)?;
    if args.eager {
        (pipeline.limits, pipeline.verify_each) = (Limits::eager(), true);
    }
    let mut module = args.inputs.to_module()?;
    if let Some(path) = &args.profile_in {
        for symbol in ProfileFile::read(path)?.annotate_module(&mut module) {
            say(format_args!(
                "{} has changed since it was profiled; its counts are skipped",
                demangle(&module[symbol].name)
            ));
        }
    }
    let outcome = pipeline.optimize_module(&mut module, &mut Watcher::new(args.watch));
    outcome.or_else(|(symbol, error)| Err(error).context(demangle(&module[symbol].name)))?;
    if is_standard {
        samovar_opt::arrange_functions(&mut module);
    }

    let bytes = match args.output.format {
        Some(format) => {
            emit(&module, format, &Cpu::default()).with_context(|| args.inputs.files[0].display().to_string())?
        }
        None => samovar_ir::text::print(&module).into_bytes(),
    };
    let path = args.output.path;
    let written =
        if path == Path::new("-") { std::io::stdout().write_all(&bytes) } else { std::fs::write(&path, bytes) };
    written.map_err(Error::file(path))?;
    Ok(0)
}
