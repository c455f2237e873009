//! `samovar bisect`: a binary search over `samovar run --pass-limit`.

use std::ffi::OsString;
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use wait_timeout::ChildExt;

use crate::observer::LAST_PASS;
use crate::{print, say};

/// A run that takes this many times as long as the unoptimised one, and a minute more, is taken to hang.
const PATIENCE: u32 = 10;

#[derive(clap::Args)]
pub struct Args {
    /// The command line of `samovar run`, with `--stress` or `--tier optimized` to make runs repeatable
    #[arg(required = true, trailing_var_arg = true, allow_hyphen_values = true, value_name = "RUN_ARGS")]
    run: Vec<OsString>,
}

/// What one run did.
struct Trial {
    /// Its status, unless it hung, and its standard output.
    behaviour: (Option<ExitStatus>, Vec<u8>),
    /// The last pass that was allowed, if the run got as far as the limit.
    last_pass: Option<String>,
}

pub fn run(Args { run }: Args) -> anyhow::Result<i32> {
    let mut options = run.iter().take_while(|&arg| arg != "--");
    if !options.any(|arg| arg == "--stress" || arg == "optimized" || arg == "--tier=optimized") {
        bail!("give --stress or --tier optimized, as timing decides what the default mode optimises");
    }
    let started = Instant::now();
    let expected = trial(&run, 0, Duration::from_secs(u32::MAX.into()))?.behaviour;
    let timeout = started.elapsed() * PATIENCE + Duration::from_secs(60);
    if trial(&run, 0, timeout)?.behaviour != expected {
        bail!("the program's output or status differs from run to run even with no passes");
    }
    if trial(&run, u64::MAX, timeout)?.behaviour == expected {
        print("The program behaves the same with every pass as with none.\n")?;
        return Ok(0);
    }
    let (mut good, mut bad, mut culprit) = (0u64, None, None);
    while bad != Some(good + 1) {
        let limit = bad.map_or((good * 16).max(1024), |bad| good.midpoint(bad));
        let Trial { behaviour, last_pass } = trial(&run, limit, timeout)?;
        say(format_args!("{limit} passes: {}", if behaviour == expected { "right" } else { "wrong" }));
        match behaviour == expected {
            true if last_pass.is_none() && bad.is_none() => bail!("the program goes wrong only sometimes"),
            true => good = limit,
            false => (bad, culprit) = (Some(limit), last_pass),
        }
    }
    let culprit = culprit.context("the program goes wrong only sometimes")?;
    print(format!("The program first goes wrong after {culprit}.\n"))?;
    print(format!("To see the change, run it with --pass-limit {} and --dump of that symbol.\n", good + 1))?;
    Ok(1)
}

fn trial(run: &[OsString], limit: u64, timeout: Duration) -> anyhow::Result<Trial> {
    let folder = tempfile::tempdir()?;
    let [stdout, stderr] = ["stdout", "stderr"].map(|name| folder.path().join(name));
    let mut command = Command::new(std::env::current_exe()?);
    command.args(["run", "--pass-limit", &limit.to_string()]).args(run).stdin(Stdio::null());
    let mut child = command.stdout(std::fs::File::create(&stdout)?).stderr(std::fs::File::create(&stderr)?).spawn()?;
    let status = child.wait_timeout(timeout)?;
    if status.is_none() {
        child.kill().and_then(|()| child.wait())?;
    }
    let messages = String::from_utf8_lossy(&std::fs::read(stderr)?).into_owned();
    let is_ours = status.and_then(|status| status.code()) == Some(samovar_jit::FAILURE_STATUS);
    if limit == 0 && (is_ours && messages.contains("samovar: ") || messages.contains("try '--help'")) {
        bail!("the program does not run:\n{}", messages.trim_end());
    }
    let last_pass = messages.lines().find_map(|line| Some(line.split_once(LAST_PASS)?.1.to_string()));
    Ok(Trial { behaviour: (status, std::fs::read(stdout)?), last_pass })
}
