//! What counting code does besides the work of its body: counters, and polls at loop headers.
//!
//! This is a description, by the handles of one body. A code generator can emit it directly, which costs far less than
//! adding instructions. Words are 64 bits wide, and are numbered from the start of the function's table.

use crate::{Block, Edge, Value};

/// The counters and polls of one body.
#[derive(Clone, Debug, Default)]
pub struct Instrumentation {
    /// The counters. Several may share a site.
    pub counters: Vec<Counter>,
    /// Whether a counter only sets the low byte of its word to one.
    pub only_marks: bool,
    /// The polls, at most one for a header.
    pub polls: Vec<Poll>,
    /// The size in bytes of the buffer that the polls share. It is aligned to eight bytes.
    pub buffer_size: u64,
    /// The addresses of the slots that every poll hands over, each with its offset in the buffer.
    pub slots: Vec<(Value, u64)>,
    /// The word that counts how often a poll handed a frame over.
    pub handovers: u32,
}

/// Adds one to a word, without synchronisation, whenever control passes its site.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Counter {
    /// Where it counts.
    pub site: Site,
    /// The word that it counts in.
    pub word: u32,
}

/// A place that control passes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Site {
    /// The start of a block, after its poll.
    Block(Block),
    /// An edge.
    Edge(Edge),
}

/// Reads a word at the start of a loop header, and hands the frame over once that is not zero.
///
/// The word is then the address of a *continuation*. The frame stores the live values and the slots' addresses in a
/// buffer of its own, as `store` would, calls the continuation in the C convention with the buffer's address, and
/// returns what that returns. The first eight bytes of the buffer are free for the frame's own use.
#[derive(Clone, Debug)]
pub struct Poll {
    /// The header.
    pub header: Block,
    /// The word that it reads.
    pub word: u32,
    /// The header's parameters and all else that is live there, each with its offset in the buffer.
    pub live: Vec<(Value, u64)>,
}
