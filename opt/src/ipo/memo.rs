//! What one function's trip through the pipeline finds out once and then keeps.

use std::cell::OnceCell;

/// Answers that stay true from pass to pass.
#[derive(Default)]
pub(crate) struct Memo {
    /// Whether the function calls something like `setjmp`. No pass adds such a call.
    pub returns_twice: OnceCell<bool>,
}
