//! Link options that keep the executable's own C++ out of the program's way.

use std::process::Command;

fn main() {
    // LLVM gets a private libstdc++. A C program then starts without loading one, and a C++ program's copy is loaded
    // late enough to use the program's own `operator new`.
    let compiler = std::env::var("CXX").unwrap_or_else(|_| "c++".into());
    let found = Command::new(&compiler).arg("-print-file-name=libstdc++.a").output();
    let found = found.unwrap_or_else(|error| panic!("cannot run {compiler}: {error}; `make build` installs it"));
    let library = std::path::PathBuf::from(String::from_utf8_lossy(&found.stdout).trim());
    println!("cargo::rustc-link-search=native={}", library.parent().unwrap_or(&library).display());
    println!("cargo::rustc-link-lib=static=stdc++");
    println!("cargo::rustc-link-arg-bins=-Wl,--exclude-libs=libstdc++.a");
    // A debugger finds compiled code through these, even if the executable is stripped.
    for symbol in ["__jit_debug_descriptor", "__jit_debug_register_code"] {
        println!("cargo::rustc-link-arg-bins=-Wl,--export-dynamic-symbol={symbol}");
    }
    // See `host::exit`.
    println!("cargo::rustc-link-arg-bins=-Wl,--wrap=__cxa_atexit");
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/src/host/llvm_constructors.ld");
    println!("cargo::rustc-link-arg-bins=-T{script}");
    println!("cargo::rerun-if-changed={script}");
    println!("cargo::rerun-if-env-changed=CXX");
}
