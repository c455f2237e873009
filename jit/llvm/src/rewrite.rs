//! Turning LLVM's text form, and the bitcode of other versions, into the bitcode of this one.

use crate::error::summarize;
use crate::guard;
use crate::sys::{Context, Module, Val};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Has LLVM read, verify and write one module, under the [guard](crate::guard_reader) if there is one.
///
/// `name` stands for the file in the guard's messages. The error is only the cause.
pub fn rewrite(name: &str, input: &[u8]) -> Result<Vec<u8>, String> {
    if input.starts_with(b"\xff\xfe") || input.starts_with(b"\xfe\xff") {
        return Err("it starts with the byte-order mark of UTF-16; save it as UTF-8".into());
    }
    let fault = if input.starts_with(b"BC") {
        "the bitcode is truncated or corrupt"
    } else {
        "neither bitcode nor valid LLVM IR"
    };
    guard::reading(name, input.len(), || {
        let context = Context::new();
        let parsed = Module::parse(&context, input.strip_prefix(BYTE_ORDER_MARK).unwrap_or(input).to_vec());
        let module = parsed.map_err(|report| format!("{fault}: {}", summarize(&report, 1)))?;
        if let Err(report) = module.verify() {
            let mut functions = std::iter::successors(module.first_function(), Val::next_function);
            let culprit = functions.find(|function| !function.is_declaration() && function.is_broken_function());
            let place = culprit.map(|function| format!("in `{}`: ", String::from_utf8_lossy(function.name())));
            return Err(format!("{}invalid IR: {}", place.unwrap_or_default(), summarize(&report, 2)));
        }
        Ok(module.to_bitcode())
    })
}
