//! The stacks that the engine works on.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use super::Mapping;
use super::mapping::PAGE;
use crate::Result;

/// The size of a stack that LLVM runs on.
pub(super) const ENGINE_STACK: usize = 64 << 20;

/// A stack to switch to, as the program's may be nearly full, or a coroutine's or signal handler's small one.
pub(crate) struct Stack(Mapping);

impl Stack {
    pub fn new() -> Result<Stack> {
        let mapping = Mapping::new(ENGINE_STACK)?;
        mapping.protect(mapping.range().start..mapping.range().start + PAGE, libc::PROT_NONE)?;
        Ok(Stack(mapping))
    }

    /// The usable part.
    pub fn range(&self) -> Range<usize> {
        self.0.range().start + PAGE..self.0.range().end
    }

    pub fn run<T>(&mut self, work: impl FnOnce() -> T) -> T {
        let caught = || catch_unwind(AssertUnwindSafe(work));
        // SAFETY: the mapping is page-aligned, `&mut self` keeps it to this call, and nothing unwinds out of it.
        let outcome = unsafe { psm::on_stack(self.0.range().start as *mut u8, ENGINE_STACK, caught) };
        outcome.unwrap_or_else(|panic| resume_unwind(panic))
    }
}
