//! `samovar opt`.

use std::path::{Path, PathBuf};

use anyhow::Context;
use samovar_jit::{Cpu, Error, Format, demangle, emit};
use samovar_opt::{Limits, Pipeline};

use crate::inputs::{Inputs, apply_profile};
use crate::observer::{PassArgs, Watcher, pass_names};
use crate::print;
use crate::report::to_dot;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    inputs: Inputs,
    /// The .sir, .ll, .bc, .o, .s or .dot file to write, or - for .sir on standard output
    #[arg(short, value_name = "OUT", value_parser = output)]
    output: Output,
    /// Run these passes in place of the standard ones; none if the list is empty
    #[arg(long, value_name = "NAME", value_delimiter = ',', num_args = 0..=1, value_parser = pass_names())]
    #[arg(hide_possible_values = true)]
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
    form: Form,
}

#[derive(Clone)]
enum Form {
    Sir,
    Dot,
    Llvm(Format),
}

fn output(path: &str) -> Result<Output, &'static str> {
    let form = match Path::new(path).extension().and_then(|extension| extension.to_str()) {
        Some("ll") => Form::Llvm(Format::Text),
        Some("bc") => Form::Llvm(Format::Bitcode),
        Some("o") => Form::Llvm(Format::Object),
        Some("s") => Form::Llvm(Format::Assembly),
        Some("dot") => Form::Dot,
        Some("sir") => Form::Sir,
        _ if path == "-" => Form::Sir,
        _ => return Err("the name must end in .sir, .ll, .bc, .o, .s or .dot"),
    };
    Ok(Output { path: path.into(), form })
}

pub fn run(args: Args) -> anyhow::Result<i32> {
    let is_standard = args.passes.is_none();
    let mut pipeline = args.passes.map_or_else(|| Ok(Pipeline::default()), |names| Pipeline::named(&names))?;
    args.watch.apply(&mut pipeline)?;
    if args.eager {
        (pipeline.limits, pipeline.verify_each) = (Limits::eager(), true);
    }
    let link = args.inputs.link()?;
    let mut module = link.to_module()?;
    if let Some(path) = &args.profile_in {
        apply_profile(path, &link, &mut module)?;
    }
    let outcome = pipeline.optimize_module(&mut module, &mut Watcher::new(args.watch));
    outcome.or_else(|(symbol, error)| Err(error).context(demangle(&module[symbol].name)))?;
    if is_standard {
        samovar_opt::arrange_functions(&mut module);
    }

    let bytes = match args.output.form {
        Form::Llvm(format) => {
            emit(&module, format, &Cpu::default()).with_context(|| args.inputs.files[0].display().to_string())?
        }
        Form::Dot => to_dot(&module).into_bytes(),
        Form::Sir => samovar_ir::text::print(&module).into_bytes(),
    };
    let path = args.output.path;
    if path == Path::new("-") { print(bytes) } else { std::fs::write(&path, bytes).map_err(Error::file(path)) }?;
    Ok(0)
}
