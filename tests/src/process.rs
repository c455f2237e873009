//! Runs a program under a time limit, and records what it did and what it cost.
//!
//! Limits are on processor time, so that a busy machine does not change a verdict. A much longer limit on the wall
//! clock ends programs that hang without computing.

use std::fmt;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

/// Processor seconds that no correct run of a test program or workload comes near.
pub const AMPLE_SECONDS: u64 = 120;

/// How a process ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Status {
    /// It exited with this status.
    Exited(i32),
    /// This signal killed it.
    Killed(i32),
    /// It used up its processor time.
    TimedOut,
}

impl Status {
    /// Exit status zero.
    pub const SUCCESS: Self = Self::Exited(0);
    /// The status of Samovar's own failures.
    pub const REFUSED: Self = Self::Exited(125);

    fn decode(raw: i32) -> Self {
        match libc::WTERMSIG(raw) {
            _ if libc::WIFEXITED(raw) => Self::Exited(libc::WEXITSTATUS(raw)),
            libc::SIGXCPU => Self::TimedOut,
            signal => Self::Killed(signal),
        }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exited(status) => write!(f, "exit status {status}"),
            Self::Killed(signal) => write!(f, "death by signal {signal}"),
            Self::TimedOut => write!(f, "a time-out"),
        }
    }
}

/// What a program did, as far as two builds of it must agree.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Behaviour {
    /// How it ended.
    pub status: Status,
    /// Its standard output.
    pub stdout: String,
}

impl Behaviour {
    /// Fails unless a native build that did this can show another build to be wrong.
    pub fn require_oracle(&self) -> Result<()> {
        ensure!(self.status != Status::TimedOut && !self.stdout.is_empty(), "no oracle: natively, {self:?}");
        Ok(())
    }
}

/// One finished run.
#[derive(Debug)]
pub struct Outcome {
    /// A shell command that repeats the run.
    pub command: String,
    /// Status and output.
    pub behaviour: Behaviour,
    /// Standard error.
    pub stderr: String,
    /// Wall-clock time from start to end.
    pub wall: Duration,
    /// User and system time.
    pub cpu: Duration,
    /// Peak resident memory.
    pub peak_kib: u64,
}

impl Outcome {
    /// Fails unless `holds`, with the `complaint`, the end of standard error and the command to repeat the run.
    pub fn require(&self, holds: bool, complaint: impl fmt::Display) -> Result<()> {
        const SHOWN_LINES: usize = 12;
        let hidden = self.stderr.lines().count().saturating_sub(SHOWN_LINES);
        let stderr: String = self.stderr.lines().skip(hidden).map(|line| format!("\n  | {line:.300}")).collect();
        ensure!(holds, "{complaint}{stderr}\n  $ {}", self.command);
        Ok(())
    }

    /// Fails unless the run ended with `status`.
    pub fn require_status(&self, status: Status) -> Result<()> {
        let found = self.behaviour.status;
        self.require(found == status, format_args!("expected {status}, found {found}"))
    }

    /// Fails unless the run had the `expected` status and output.
    pub fn require_behaviour(&self, expected: &Behaviour) -> Result<()> {
        self.require_status(expected.status)?;
        let (wanted, found) = (&expected.stdout, &self.behaviour.stdout);
        let line = wanted.split('\n').zip(found.split('\n')).take_while(|(a, b)| a == b).count();
        let [wanted_line, found_line] = [wanted, found].map(|text| text.split('\n').nth(line).unwrap_or("<the end>"));
        self.require(wanted == found, format_args!("line {}: expected {wanted_line:?}, found {found_line:?}", line + 1))
    }
}

/// Runs `command` with empty standard input, for at most `cpu_seconds`.
pub fn run(command: &mut Command, cpu_seconds: u64) -> Result<Outcome> {
    run_with_input(command, Path::new("/dev/null"), cpu_seconds)
}

/// Runs `command` with the file `input` as standard input, for at most `cpu_seconds`.
pub fn run_with_input(command: &mut Command, input: &Path, cpu_seconds: u64) -> Result<Outcome> {
    let shown = format!("{command:?} < {input:?}");
    let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
    command.stdin(File::open(input)?).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?).process_group(0);
    // SAFETY: the closure only makes system calls, which is allowed between `fork` and `exec`.
    unsafe { command.pre_exec(move || limit_resources(cpu_seconds)) };

    let start = Instant::now();
    let child = command.spawn().with_context(|| format!("cannot start {shown}"))?.id().try_into()?;
    let patience = Duration::from_secs(120 + 2 * cpu_seconds);
    let (status, usage) = wait_at_most(child, patience).with_context(|| format!("no end to\n  $ {shown}"))?;
    Ok(Outcome {
        wall: start.elapsed(),
        cpu: duration(usage.ru_utime) + duration(usage.ru_stime),
        peak_kib: usage.ru_maxrss.try_into()?,
        behaviour: Behaviour { status, stdout: text_of(stdout)? },
        stderr: text_of(stderr)?,
        command: shown,
    })
}

/// The error of a build tool that ran and reported failure.
#[derive(Debug)]
pub struct ToolFailed(String);

impl fmt::Display for ToolFailed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Runs a build tool to its end and returns its standard output.
pub fn run_tool(command: &mut Command) -> Result<String> {
    let output = command.stdin(Stdio::null()).output().with_context(|| {
        format!("cannot start {}; tests/setup.sh installs what is missing", command.get_program().display())
    })?;
    let stderr = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), ToolFailed(format!("{command:?} failed with {}\n{stderr}", output.status)));
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

fn limit_resources(cpu_seconds: u64) -> io::Result<()> {
    for (resource, soft, hard) in [(libc::RLIMIT_CPU, cpu_seconds, cpu_seconds + 5), (libc::RLIMIT_CORE, 0, 0)] {
        // SAFETY: the pointer is to a live `rlimit`.
        if unsafe { libc::setrlimit(resource, &libc::rlimit { rlim_cur: soft, rlim_max: hard }) } != 0 {
            return Err(io::Error::last_os_error());
        }
    }
    Ok(())
}

/// Waits for `child`, which leads a process group. The whole group is killed when `patience` runs out.
fn wait_at_most(child: libc::pid_t, patience: Duration) -> Result<(Status, libc::rusage)> {
    let (finished, watched) = mpsc::channel::<()>();
    let watchdog = thread::spawn(move || {
        let expired = watched.recv_timeout(patience) == Err(RecvTimeoutError::Timeout);
        if expired {
            // SAFETY: `kill` takes no pointers.
            unsafe { libc::kill(-child, libc::SIGKILL) };
        }
        expired
    });
    let mut raw_status = 0;
    // SAFETY: `rusage` is all integers, for which zero is valid.
    let mut usage = unsafe { std::mem::zeroed() };
    // SAFETY: both pointers are to live locals.
    let waited = unsafe { libc::wait4(child, &mut raw_status, 0, &mut usage) };
    ensure!(waited == child, io::Error::last_os_error());
    drop(finished);
    ensure!(watchdog.join().is_ok_and(|expired| !expired), "killed after {patience:?}");
    Ok((Status::decode(raw_status), usage))
}

fn duration(time: libc::timeval) -> Duration {
    Duration::from_secs(time.tv_sec.unsigned_abs()) + Duration::from_micros(time.tv_usec.unsigned_abs())
}

fn text_of(mut file: File) -> io::Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shell(script: &str) -> Result<Outcome> {
        run(Command::new("sh").args(["-c", script]), 1)
    }

    #[test]
    fn tells_the_ways_to_end_apart() -> Result<()> {
        shell("exit 3")?.require_status(Status::Exited(3))?;
        shell("kill -TERM $$")?.require_status(Status::Killed(libc::SIGTERM))?;
        shell("while :; do :; done")?.require_status(Status::TimedOut)
    }

    #[test]
    fn any_difference_in_behaviour_is_a_failure() -> Result<()> {
        let expected = shell("echo a; echo b")?.behaviour;
        shell("printf 'a\\nb\\n'; echo noise >&2")?.require_behaviour(&expected)?;
        for different in ["echo a; echo c", "printf 'a\\nb'", "echo a; echo b; echo", "echo a; echo b; exit 1"] {
            assert!(shell(different)?.require_behaviour(&expected).is_err(), "{different}");
        }
        Ok(())
    }
}
