//! The `samovar` file, which is both the command and the library that programs load.
//!
//! It must hold no code: the compiler would reach thread-local variables from here in a way that suits only executables.

// Rust's own start-up would ignore SIGPIPE, and a program that is run would inherit that.
#![no_main]

use samovar as _;
