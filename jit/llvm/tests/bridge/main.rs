//! Tests of lifting, lowering and code generation, through the crate's public interface.

mod cases;
mod errors;
mod image;
mod properties;

use samovar_bitcode::{Bitcode, Error};
use samovar_ir::Module;

/// Lifts every definition of a file.
fn lift(name: &str, bytes: impl Into<Vec<u8>>) -> Result<Module, Error> {
    let bytes: Vec<u8> = bytes.into();
    let (bitcode, mut module) = Bitcode::open_any(name, bytes, |input| samovar_llvm::rewrite(name, input))?;
    for symbol in module.symbols() {
        if module[symbol].linkage.has_definition() {
            module.define(symbol, bitcode.definition(symbol)?);
        }
    }
    Ok(module)
}
