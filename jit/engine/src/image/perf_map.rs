//! Telling `perf` the names of compiled code.

use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::fs::OpenOptionsExt;

use crate::error::demangle;

/// Adds a piece of code to this process's map. No descriptor is kept, as they all belong to the program.
pub(crate) fn announce_to_perf(name: &str, code: &Range<usize>) -> io::Result<()> {
    let line = format!("{:x} {:x} {}\n", code.start, code.len(), demangle(name).replace('\n', " "));
    let mut options = File::options();
    options.create(true).append(true).mode(0o600).custom_flags(libc::O_NOFOLLOW);
    let mut map = options.open(format!("/tmp/perf-{}.map", std::process::id()))?;
    map.write_all(line.as_bytes())
}
