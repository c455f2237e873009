//! A piece of optimised code that has been loaded.

use std::sync::atomic::{AtomicU64, Ordering};

use samovar_ir::Symbol;

use crate::compile::{Job, Word};
use crate::image::Table;

/// The optimised code that a job made.
pub(crate) struct Version {
    pub job: Job,
    /// How many changes of phase the same job followed before.
    pub generation: u32,
    /// The instructions that went to the code generator.
    pub size: usize,
    pub inlined: Vec<Symbol>,
    /// Whether it was made without this run's values, and may gain from them.
    pub awaits_values: bool,
    /// Has the words of [`Word`].
    pub table: Table,
}

impl Version {
    /// The instructions that it has run in paths which it took to be cold.
    pub fn cold_work(&self) -> u64 {
        self.word(Word::ColdWork).load(Ordering::Relaxed)
    }

    pub fn word(&self, word: Word) -> &AtomicU64 {
        &self.table.words()[word as usize]
    }

    /// Sends the frames of a continuation on into another at the same entry, or with zero lets them stay.
    pub fn set_successor(&self, code: usize) {
        self.word(Word::Successor).store(code as u64, Ordering::Release);
    }
}
