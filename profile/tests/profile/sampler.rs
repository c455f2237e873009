//! The sampler, on this process.

use std::collections::BTreeSet;
use std::hint::black_box;
use std::io::{self, Write};
use std::{fs, thread};

use perf_event::Builder;
use perf_event::events::Software;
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

/// Checks that the system itself refuses the simplest event, and says so past the test runner's capture.
fn require_real_denial(denied: &SamplerError) {
    let simplest = Builder::new(Software::CPU_CLOCK).exclude_kernel(true).build();
    assert_eq!(simplest.err().map(|error| error.kind()), Some(io::ErrorKind::PermissionDenied), "{denied}");
    assert!(matches!(Sampler::check(), Err(SamplerError::Denied(_))));
    let _ = writeln!(io::stderr(), "NOT TESTED: taking samples, as {denied}");
}

#[test]
fn old_and_new_threads_are_sampled_without_descriptors() {
    let mut sampler = match Sampler::start(2000, &[]) {
        Err(denied @ SamplerError::Denied(_)) => return require_real_denial(&denied),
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
