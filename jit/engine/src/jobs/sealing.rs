//! When the pages that a job has written are protected again.

use std::cell::Cell;
use std::ops::{Deref, DerefMut};
use std::sync::MutexGuard;

use super::Core;
use crate::image::Image;

thread_local! {
    static SEALS_AT_END: Cell<bool> = const { Cell::new(false) };
}

/// The image, whose code is sealed when the lock is released.
pub(crate) struct LockedImage<'a>(pub(super) MutexGuard<'a, Image>);

impl Deref for LockedImage<'_> {
    type Target = Image;

    fn deref(&self) -> &Image {
        &self.0
    }
}

impl DerefMut for LockedImage<'_> {
    fn deref_mut(&mut self) -> &mut Image {
        &mut self.0
    }
}

impl Drop for LockedImage<'_> {
    fn drop(&mut self) {
        if !SEALS_AT_END.get() {
            self.0.seal();
        }
    }
}

/// Puts off this thread's sealing until it is dropped, so that the steps of a first call share their system calls.
pub(super) struct SealsAtEnd<'a>(&'a Core);

impl SealsAtEnd<'_> {
    pub fn new(core: &Core) -> SealsAtEnd<'_> {
        SEALS_AT_END.set(true);
        SealsAtEnd(core)
    }
}

impl Drop for SealsAtEnd<'_> {
    fn drop(&mut self) {
        SEALS_AT_END.set(false);
        drop(self.0.image());
    }
}
