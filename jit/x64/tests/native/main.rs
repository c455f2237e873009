//! Runs the generated code, and compares it with the interpreter's arithmetic and with LLVM's code.
//!
//! `SAMOVAR_CASES` and `SAMOVAR_SEED` say how many cases are generated, and from which on.

mod frames;
mod image;
mod intrinsics;
mod operations;
mod programs;
mod signatures;
mod values;

use samovar_ir::Module;

fn parse(text: &str) -> Module {
    let module = samovar_ir::text::parse(text).unwrap_or_else(|error| panic!("{error} in\n{text}"));
    samovar_ir::verify_module(&module).unwrap_or_else(|error| panic!("{error} in\n{text}"));
    module
}
