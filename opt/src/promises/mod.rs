//! Keeps each file's promises to that file, as a native build does by compiling it alone. See `docs/promises.md`.
//!
//! Every body goes through [`confine`] before a pass reads it, and through [`export`] if it is read on behalf of
//! another function. After that, passes may believe whatever the IR says.

mod calls;
mod conduct;
pub(crate) mod floats;
mod routines;

pub use routines::call_supplied_routines;
pub(crate) mod types;

use samovar_ir::Editor;

pub(crate) use self::calls::keep_nounwind;
pub(crate) use self::conduct::Conducts;
use crate::Context;

/// Drops what the file of `func` promised about its callees, where the linked program does otherwise.
pub(crate) fn confine(func: &mut Editor, cx: &mut Context) {
    call_supplied_routines(func, cx.program.symbols());
    calls::drop_broken_promises(func, cx);
}

/// As [`confine`], and drops what holds only as long as `func` is a call that its caller cannot see into.
pub(crate) fn export(func: &mut Editor, cx: &mut Context) {
    confine(func, cx);
    calls::drop_local_promises(func, cx.program.symbols());
    func.declare_open_scopes();
}
