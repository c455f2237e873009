//! Link options that make one file both an executable and a library that `dlmopen` loads. See `src/host`.

use std::path::PathBuf;
use std::process::Command;

/// The functions that `host` stands in for.
const WRAPPED: &str = "__cxa_atexit __cxa_thread_atexit_impl pthread_setspecific __tls_get_addr dlopen dlsym dlclose \
    pthread_mutex_lock pthread_mutex_trylock pthread_mutex_unlock pthread_once \
    pthread_rwlock_rdlock pthread_rwlock_wrlock pthread_rwlock_unlock \
    __cxa_guard_acquire __cxa_guard_release __cxa_guard_abort";

fn main() {
    let argument = |argument: &str| println!("cargo::rustc-link-arg-bins={argument}");
    // The loader refuses to open an executable, but the kernel starts any shared library that has an entry point.
    argument("-shared");
    argument(&installed("Scrt1.o").display().to_string());
    argument("-Wl,--entry=_start,-Bsymbolic,--no-undefined");
    // Otherwise the loader would note which libraries use this one, in memory from the program's `malloc`.
    argument("-Wl,-z,nodelete");
    // Each shared library would lengthen the start of every program.
    for name in ["stdc++", "z", "zstd", "ffi"] {
        let folder = installed(&format!("lib{name}.a")).with_file_name("");
        println!("cargo::rustc-link-search=native={}", folder.display());
        println!("cargo::rustc-link-lib=static:-bundle={name}");
    }
    if loader_reads_packed_relocations() {
        argument("-Wl,-z,pack-relative-relocs");
    }
    // The code generator calls these for wide atomic operations, and a program may not have linked them.
    argument(&format!("-Wl,--whole-archive,{},--no-whole-archive", installed("libatomic.a").display()));
    WRAPPED.split(' ').for_each(|name| argument(&format!("-Wl,--wrap={name}")));
    for (option, file) in [("-T", "sections.ld"), ("-Wl,--version-script=", "exports.map")] {
        let path = format!("{}/src/host/{file}", env!("CARGO_MANIFEST_DIR"));
        argument(&format!("{option}{path}"));
        println!("cargo::rerun-if-changed={path}");
    }
    println!("cargo::rerun-if-env-changed=CXX");
}

/// They are a hundredth of the size, and the loader reads them all at every start.
fn loader_reads_packed_relocations() -> bool {
    let marker = b"GLIBC_ABI_DT_RELR";
    std::fs::read(installed("libc.so.6")).is_ok_and(|libc| libc.windows(marker.len()).any(|bytes| bytes == marker))
}

/// Where the C++ compiler finds the file `name`.
fn installed(name: &str) -> PathBuf {
    let compiler = std::env::var("CXX").unwrap_or_else(|_| "c++".into());
    let found = Command::new(&compiler).arg(format!("-print-file-name={name}")).output();
    let found = found.unwrap_or_else(|error| panic!("cannot run {compiler}: {error}; `make build` installs it"));
    let path = PathBuf::from(String::from_utf8_lossy(&found.stdout).trim());
    assert!(path.is_absolute(), "{compiler} does not find {name}; `make build` installs it");
    path
}
