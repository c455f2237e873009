//! `samovar eval`.

use std::ffi::OsString;
use std::io::{BufWriter, Write};
use std::os::unix::ffi::OsStrExt;

use anyhow::Context;
use samovar_ir::interp::{Ending, run_function, run_main};

use crate::inputs::Inputs;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    inputs: Inputs,
    /// Call this function in place of main, and print its result
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    /// The program's arguments, or the function's as constants such as -3 or 1.5
    #[arg(last = true)]
    args: Vec<OsString>,
}

pub fn run(Args { inputs, function, args }: Args) -> anyhow::Result<i32> {
    let (module, name) = (inputs.link()?.to_module()?, inputs.program_name());
    let (mut stdout, mut stderr) = (BufWriter::new(std::io::stdout()), std::io::stderr());
    let ending = match function {
        Some(function) => {
            let args: Vec<_> = args.iter().map(|arg| arg.to_string_lossy()).collect();
            run_function(&module, &function, &args, &mut stdout, &mut stderr)
        }
        None => {
            let args: Vec<&[u8]> = [&name].into_iter().chain(&args).map(|arg| arg.as_bytes()).collect();
            run_main(&module, &args, &mut stdout, &mut stderr).map(Ending::Exited)
        }
    };
    if let Ok(Ending::Returned(Some(result))) = &ending {
        writeln!(stdout, "{}", samovar_ir::text::print_constant(result, &module))?;
    }
    stdout.flush()?;
    match ending.with_context(|| name.display().to_string())? {
        Ending::Exited(status) => Ok(status),
        Ending::Returned(_) => Ok(0),
    }
}
