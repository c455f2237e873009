//! The sampler, on this process.

use std::collections::BTreeSet;
use std::hint::black_box;
use std::{fs, thread};

use samovar_profile::{Sampler, SamplerError};

#[inline(never)]
fn spin() {
    for step in 0..5_000_000u64 {
        black_box(step);
    }
}

fn thread_id() -> u32 {
    fs::read_link("/proc/thread-self").unwrap().file_name().unwrap().to_str().unwrap().parse().unwrap()
}

#[test]
fn old_and_new_threads_are_sampled_without_descriptors() {
    let mut sampler = match Sampler::start(2000, &[]) {
        Err(denied @ SamplerError::Denied(_)) => return eprintln!("sampling cannot be tested here: {denied}"),
        started => started.unwrap(),
    };
    let mut open_files = fs::read_dir("/proc/self/fd").unwrap().flat_map(|entry| fs::read_link(entry?.path()));
    assert!(open_files.all(|target| !target.to_string_lossy().contains("perf_event")));

    let mut spinning = BTreeSet::new();
    let start = spin as *const () as u64;
    let mut is_seen = || {
        (0..1000).any(|_| {
            spin();
            sampler.drain(|sample| {
                spinning.extend((start..start + 256).contains(&sample.address).then_some(sample.thread))
            });
            spinning.contains(&thread_id())
        })
    };
    assert!(is_seen());
    assert!(thread::scope(|scope| scope.spawn(is_seen).join().unwrap()));
}

/// Refuses `perf_event_open` to this thread and those it starts, as a container's default profile does.
fn ban_perf_events() {
    let step = |code: u32, k: u32, jf| libc::sock_filter { code: code as u16, jt: 0, jf, k };
    let mut filter = [
        step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        step(libc::BPF_JMP | libc::BPF_JEQ, libc::SYS_perf_event_open as u32, 1),
        step(libc::BPF_RET, libc::SECCOMP_RET_ERRNO | libc::EPERM as u32, 0),
        step(libc::BPF_RET, libc::SECCOMP_RET_ALLOW, 0),
    ];
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
    // SAFETY: `program` and its filter outlive the calls, which only read them.
    unsafe {
        assert_eq!(libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1u64, 0u64, 0u64, 0u64), 0);
        assert_eq!(libc::prctl(libc::PR_SET_SECCOMP, u64::from(libc::SECCOMP_MODE_FILTER), &program), 0);
    }
}

#[test]
fn a_ban_is_reported_as_one() {
    let banned = thread::spawn(|| {
        ban_perf_events();
        Sampler::start(1000, &[]).err()
    });
    assert!(matches!(banned.join().unwrap(), Some(SamplerError::Denied(_))));
}
