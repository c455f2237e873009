//! Stacks: one for compiling on, and more room on the program's, since baseline frames are larger than native ones.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use super::Mapping;
use super::mapping::PAGE;
use crate::Result;

/// The size of a stack that LLVM runs on.
pub(super) const ENGINE_STACK: usize = 64 << 20;
/// How many times its usual size each of the program's stacks is made.
const GROWTH: usize = 8;
/// The kernel keeps 128 MiB free below the main stack, whatever its limit.
const MOST_ADDED: usize = 112 << 20;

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

fn grown(size: usize) -> usize {
    size.saturating_add(size.saturating_mul(GROWTH - 1).min(MOST_ADDED))
}

/// Extends the main thread's stack beyond its limit, which stays as it was for the program and its children to see.
pub(crate) fn grow_main_stack() {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the calls get pointers to locals, but for the one write, which is into unused stack.
    unsafe {
        if libc::gettid() != libc::getpid() || libc::getrlimit(libc::RLIMIT_STACK, &mut limit) != 0 {
            return;
        }
        let size = grown(limit.rlim_cur as usize).min(limit.rlim_max as usize).min(MOST_ADDED);
        if size as u64 > limit.rlim_cur
            && libc::setrlimit(libc::RLIMIT_STACK, &libc::rlimit { rlim_cur: size as u64, ..limit }) == 0
        {
            // Letting the kernel write there grows the stack as a touch would, but fails without a signal.
            let margin = limit.rlim_cur as usize / 4;
            let lowest = (psm::stack_pointer() as usize - size + margin) / PAGE * PAGE;
            libc::syscall(libc::SYS_getrlimit, libc::RLIMIT_STACK, lowest);
            libc::setrlimit(libc::RLIMIT_STACK, &limit);
        }
    }
}

unsafe extern "C" {
    fn pthread_getattr_default_np(attributes: *mut libc::pthread_attr_t) -> i32;
    fn pthread_setattr_default_np(attributes: *const libc::pthread_attr_t) -> i32;
}

/// Enlarges the stacks of the threads that are made with no size given, by the program or by a library.
pub(crate) fn grow_default_stack() {
    let mut attributes = MaybeUninit::uninit();
    // SAFETY: the attributes are used only once they have been filled in.
    unsafe {
        if pthread_getattr_default_np(attributes.as_mut_ptr()) == 0 {
            pthread_setattr_default_np(&with_grown_stack(attributes.assume_init_ref()));
            libc::pthread_attr_destroy(attributes.as_mut_ptr());
        }
    }
}

/// A shallow copy of `attributes`, not to be destroyed, that asks for a larger stack unless it brings its own.
pub(crate) fn with_grown_stack(attributes: &libc::pthread_attr_t) -> libc::pthread_attr_t {
    let (mut copy, mut lowest, mut size) = (*attributes, std::ptr::null_mut(), 0);
    // SAFETY: the calls get pointers to locals.
    unsafe {
        libc::pthread_attr_getstack(&copy, &mut lowest, &mut size);
        // glibc keeps the top of a stack that was brought, and null otherwise; a size of zero means the default.
        if size > 0 && (lowest as usize).wrapping_add(size) == 0 {
            libc::pthread_attr_setstacksize(&mut copy, grown(size));
        }
    }
    copy
}
