//! Where an instruction came from in the source.

use std::iter::successors;

use crate::{Intern, Name};

/// A place in a source file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Location {
    /// The file's path.
    pub file: Name,
    /// The line, from 1.
    pub line: u32,
    /// The column, from 1; zero if unknown.
    pub column: u32,
    /// The function that the place is in, if that is known. Only debuggers use it, and the text form leaves it out.
    pub frame: Option<Intern<SourceFrame>>,
}

/// A function of the source, and the call through which it was inlined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SourceFrame {
    /// The function's name as the source spells it.
    pub name: Name,
    /// Its symbol.
    pub symbol: Name,
    /// The line on which it is declared.
    pub line: u32,
    /// The call, unless this is the outermost frame.
    pub call: Option<Location>,
}

impl SourceFrame {
    /// The most frames that are kept of one place. Those further out are dropped.
    pub const MAX_DEPTH: usize = 64;

    /// This frame and those that it was inlined into, from the inside out.
    pub fn chain(self) -> impl Iterator<Item = SourceFrame> {
        successors(Some(self), |frame| frame.call?.frame.map(|outer| *outer)).take(Self::MAX_DEPTH)
    }

    /// The same frame once its outermost function has been inlined at `call`.
    pub fn inlined_at(self, mut call: Location) -> Intern<SourceFrame> {
        for outer in self.chain().collect::<Vec<_>>().windows(2).rev() {
            let frame = Some(Intern::new(SourceFrame { call: Some(call), ..outer[1] }));
            call = Location { frame, ..outer[0].call.unwrap_or(call) };
        }
        Intern::new(SourceFrame { call: Some(call), ..self })
    }
}
