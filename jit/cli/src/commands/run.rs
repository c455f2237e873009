//! `samovar run`.

use std::ffi::OsString;
use std::path::Path;

use crate::inputs::Inputs;
use crate::launch::launch;
use crate::settings::Settings;

#[derive(clap::Args, Default)]
pub struct Args {
    #[command(flatten)]
    pub inputs: Inputs,
    #[command(flatten)]
    pub settings: Settings,
    /// The program's arguments
    #[arg(last = true)]
    pub args: Vec<OsString>,
}

pub fn run(args: Args) -> anyhow::Result<i32> {
    start(args.inputs.program_name(), "main", args)
}

/// Runs `entry` as the `main` of a program called `name`. Only a failure to start returns.
pub fn start(name: OsString, entry: &str, Args { inputs, mut settings, args }: Args) -> anyhow::Result<i32> {
    settings.process_name = Path::new(&name).file_name().map(OsString::from);
    match launch(&inputs, entry, &settings, [name].into_iter().chain(args).collect())? {}
}
