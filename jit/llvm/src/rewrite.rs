//! Turning LLVM's text form, and the bitcode of other versions, into the bitcode of this one.

use crate::error::summarize;
use crate::guard;
use crate::machine::verify;
use crate::sys::Session;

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
    let input = input.strip_prefix(BYTE_ORDER_MARK).unwrap_or(input);
    guard::reading(name, input.len(), || {
        let session = Session::new(true);
        let module = session.parse(input).map_err(|report| format!("{fault}: {}", summarize(&report, 1)))?;
        if let Err(report) = verify(&module) {
            let culprit = module.get_functions().find(|it| it.count_basic_blocks() > 0 && !it.verify(false));
            let place = culprit.map(|function| format!("in `{}`: ", function.get_name().to_string_lossy()));
            return Err(format!("{}invalid IR: {}", place.unwrap_or_default(), summarize(&report, 2)));
        }
        Ok(module.write_bitcode_to_memory().as_slice().to_vec())
    })
}
