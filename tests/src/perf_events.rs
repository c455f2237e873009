//! Whether this machine allows perf events, and running a command where they are denied.

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::Command;

use perf_event::Builder;
use perf_event::events::Software;

/// Whether a process may sample itself. Containers often forbid it.
pub fn are_allowed() -> bool {
    Builder::new(Software::CPU_CLOCK).exclude_kernel(true).build().is_ok()
}

/// Whether this process has a seccomp filter, under which Samovar samples only when it is told to.
pub fn are_filtered() -> bool {
    // SAFETY: the call takes no pointer.
    unsafe { libc::prctl(libc::PR_GET_SECCOMP) > 0 }
}

/// Tells whoever runs the tests that `what` cannot be tested here. The test runner would swallow an `eprintln!`.
pub fn say_untested(what: &str) {
    let _ = writeln!(io::stderr(), "NOT TESTED, as perf events are denied or filtered here: {what}");
}

/// Makes `command` run with `perf_event_open` refused, as a container's seccomp profile does.
pub fn deny(command: &mut Command) -> &mut Command {
    answer_with(command, libc::SECCOMP_RET_ERRNO | libc::EPERM as u32)
}

/// Makes `command` die if it calls `perf_event_open`, as a service's seccomp profile may.
pub fn punish(command: &mut Command) -> &mut Command {
    answer_with(command, libc::SECCOMP_RET_KILL_PROCESS)
}

fn answer_with(command: &mut Command, action: u32) -> &mut Command {
    let step = |code: u32, k: u32, jf| libc::sock_filter { code: code as u16, jt: 0, jf, k };
    let mut filter = [
        step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        step(libc::BPF_JMP | libc::BPF_JEQ, libc::SYS_perf_event_open as u32, 1),
        step(libc::BPF_RET, action, 0),
        step(libc::BPF_RET, libc::SECCOMP_RET_ALLOW, 0),
    ];
    // SAFETY: the closure only makes system calls, which read `program` and its filter while both are alive.
    unsafe {
        command.pre_exec(move || {
            let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
            let is_set = libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1u64, 0u64, 0u64, 0u64) == 0
                && libc::prctl(libc::PR_SET_SECCOMP, u64::from(libc::SECCOMP_MODE_FILTER), &program) == 0;
            if is_set { Ok(()) } else { Err(io::Error::last_os_error()) }
        })
    }
}
