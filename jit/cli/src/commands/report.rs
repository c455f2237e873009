//! `samovar report`.

use std::path::PathBuf;

use anyhow::Context;
use samovar_jit::{Error, demangle};
use samovar_opt::Pipeline;

use crate::inputs::{Inputs, apply_profile};
use crate::report::{Ranking, to_html};
use crate::say;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    inputs: Inputs,
    /// The counts and events, which `samovar run --profile-out` wrote
    #[arg(long, value_name = "FILE")]
    profile_in: PathBuf,
    /// The page to write
    #[arg(short, value_name = "OUT.html")]
    output: PathBuf,
    /// Show the N hottest functions pass by pass
    #[arg(long, value_name = "N", default_value_t = 20)]
    top: usize,
}

pub fn run(Args { inputs, profile_in, output, top }: Args) -> anyhow::Result<i32> {
    let link = inputs.link()?;
    let mut module = link.to_module()?;
    let (profile, changed) = apply_profile(&profile_in, &link, &mut module)?;
    let program = inputs.files[0].display().to_string();
    let ranking = Ranking::new(&module, &profile, &changed);
    if let [first, rest @ ..] = &ranking.missing[..] {
        let (name, count) = (demangle(first), rest.len() + 1);
        say(format_args!("the inputs lack {count} of the profile's functions, such as {name}; those are left out"));
    }
    let page = to_html(&program, &module, &profile, &ranking, &Pipeline::default(), top).with_context(|| {
        let profile = profile_in.display();
        format!("{profile}: it has no counts for {program}; make them with `samovar run --profile-out`")
    })?;
    std::fs::write(&output, page).map_err(Error::file(output))?;
    Ok(0)
}
