//! `samovar lli`: lli's command line. Options take one dash or two, and end at the input file.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use samovar_jit::Tier;

use super::run::{self, Args};
use crate::{print, say};

const USAGE_STATUS: i32 = 2;

const HELP: &str = "\
Usage: samovar lli [OPTIONS] [INPUT] [ARGS...]

Runs INPUT, or standard input, as lli does. Options take one dash or two.

  -O0                       Never optimise; -O1, -O2 and -O3 optimise what is hot, as is the default
  -extra-module FILE        Link with more bitcode
  -extra-object FILE        Link with an object file
  -extra-archive FILE       Link with an archive
  -dlopen FILE, -load FILE  Link with a shared library
  -entry-function NAME      Start at NAME in place of main
  -fake-argv0 NAME          Tell the program that this is its name
  -mcpu NAME, -mattr +A,-B  Generate code for this CPU, with or without these features

Options that only choose among lli's engines, such as -jit-kind, are accepted and have no effect.

Examples:
  samovar lli program.bc ARGS
  samovar lli -extra-module util.bc main.bc";

/// The switches that only choose among lli's engines.
const IGNORED_SWITCHES: [&str; 5] =
    ["force-interpreter", "disable-lazy-compilation", "per-module-lazy", "enable-cache-manager", "use-mcjit"];
/// The same, where they take a value.
const IGNORED_SETTINGS: [&str; 7] = [
    "jit-kind",
    "jit-linker",
    "compile-threads",
    "relocation-model",
    "code-model",
    "lljit-platform",
    "object-cache-dir",
];
const SETTINGS: [&str; 9] = [
    "extra-module",
    "extra-object",
    "extra-archive",
    "dlopen",
    "load",
    "entry-function",
    "fake-argv0",
    "mcpu",
    "mattr",
];

#[derive(Default)]
struct Request {
    args: Args,
    entry: Option<String>,
    name: Option<OsString>,
    cpu: Option<String>,
    features: Vec<String>,
    /// Text to print in place of running anything.
    answer: Option<String>,
}

pub fn run(words: &[OsString]) -> anyhow::Result<i32> {
    let mut request = match parse(words) {
        Ok(Request { answer: Some(answer), .. }) => {
            print(answer + "\n")?;
            return Ok(0);
        }
        Ok(request) => request,
        Err(complaint) => {
            say(format_args!("{complaint}; `samovar lli -help` lists the options"));
            return Ok(USAGE_STATUS);
        }
    };
    request.args.settings.cpu = Some((request.cpu.unwrap_or_else(|| "native".into()), request.features.join(",")));
    let name = request.name.unwrap_or_else(|| request.args.inputs.program_name());
    run::start(name, request.entry.as_deref().unwrap_or("main"), request.args)
}

fn parse(words: &[OsString]) -> Result<Request, String> {
    let (mut request, mut words) = (Request::default(), words.iter().map(OsString::as_os_str));
    let input = loop {
        let Some(word) = words.next() else { break OsStr::new("-") };
        let option = match word.as_bytes() {
            b"--" => break words.next().unwrap_or(OsStr::new("-")),
            [b'-', b'-', option @ ..] | [b'-', option @ ..] if !option.is_empty() => option,
            _ => break word,
        };
        let mut parts = option.splitn(2, |&byte| byte == b'=').map(OsStr::from_bytes);
        let (name, value) = (parts.next().unwrap_or_default().to_string_lossy(), parts.next());
        match (&*name, value.and_then(OsStr::to_str)) {
            ("O0", None) | ("O", Some("0")) => request.args.settings.tier = Tier::Baseline,
            ("O1" | "O2" | "O3", None) | ("O", Some("1" | "2" | "3")) => request.args.settings.tier = Tier::Adaptive,
            ("help" | "h", None) => request.answer = Some(HELP.into()),
            ("version", None) => request.answer = Some(format!("samovar {}", env!("CARGO_PKG_VERSION"))),
            (name, _) if IGNORED_SWITCHES.contains(&name) => {}
            (name, _) if SETTINGS.contains(&name) || IGNORED_SETTINGS.contains(&name) => {
                let value = value.or_else(|| words.next()).ok_or_else(|| format!("-{name} needs a value"))?;
                request.set(name, value);
            }
            _ => return Err(format!("lli's option {} is not supported", word.display())),
        }
    };
    request.args.inputs.files.insert(0, input.into());
    request.args.args = words.map(OsString::from).collect();
    Ok(request)
}

impl Request {
    fn set(&mut self, name: &str, value: &OsStr) {
        let inputs = &mut self.args.inputs;
        match name {
            // As for the dynamic loader, a library's name without a folder is searched for.
            "dlopen" | "load" if !value.as_bytes().contains(&b'/') && !Path::new(value).exists() => {
                inputs.folders.extend(std::env::var_os("LD_LIBRARY_PATH").iter().flat_map(std::env::split_paths));
                inputs.libraries.push(format!(":{}", value.display()));
            }
            "extra-module" | "extra-object" | "extra-archive" | "dlopen" | "load" => {
                inputs.files.push(PathBuf::from(value))
            }
            "entry-function" => self.entry = Some(value.to_string_lossy().into()),
            "fake-argv0" => self.name = Some(value.into()),
            "mcpu" => self.cpu = Some(value.to_string_lossy().into()),
            "mattr" => self.features.push(value.to_string_lossy().into()),
            _ => {}
        }
    }
}
