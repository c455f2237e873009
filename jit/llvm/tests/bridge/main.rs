//! Tests of lifting, lowering and code generation, through the crate's public interface.

mod cases;
mod errors;
mod image;
mod properties;

use samovar_ir::Module;
use samovar_llvm::{Bitcode, Error};

/// Lifts every definition of a file.
fn lift(name: &str, bytes: impl Into<Vec<u8>>) -> Result<Module, Error> {
    let (mut bitcode, mut module) = Bitcode::open(name, bytes.into())?;
    for symbol in module.symbols() {
        if module[symbol].linkage.has_definition() {
            module.define(symbol, bitcode.definition(symbol)?);
        }
    }
    Ok(module)
}
