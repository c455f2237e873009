//! The places where the semantics allow more than one result, and how one is picked.

bitflags::bitflags! {
    /// Kinds of choice. A run that made none had only one possible behaviour.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Choice: u8 {
        /// `undef` or poison was frozen.
        const FREEZE = 1 << 0;
        /// An operation on `undef` had a set of results that a mask of unknown bits only approximates.
        const UNDEF = 1 << 1;
        /// The sign and payload of a NaN, the sign of a zero, or a rounding that depends on the CPU.
        const FLOAT = 1 << 2;
        /// An operation was computed exactly although its flags allow other results.
        const FAST_MATH = 1 << 3;
        /// The program saw where an object lies.
        const ADDRESS = 1 << 4;
        /// A copy moved poison along with other bytes. Made by loading and storing integers, it would spread to those.
        const COPY = 1 << 5;
    }
}

/// A seeded source of choices, which remembers the kinds that it was asked for.
pub(crate) struct Choices {
    state: u64,
    pub made: Choice,
}

impl Choices {
    /// With a seed of zero, every pick is zero.
    pub fn new(seed: u64) -> Choices {
        Choices { state: seed, made: Choice::empty() }
    }

    pub fn note(&mut self, choice: Choice) {
        self.made |= choice;
    }

    pub fn pick(&mut self, choice: Choice) -> u64 {
        self.note(choice);
        self.state = self.state.wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29);
        self.state
    }
}
