//! The memory that the running calls have promised to leave alone.
//!
//! Promises are checked object by object: an object counts as argument memory if some argument points into it.
//! Objects made during a call are its own.

use smallvec::SmallVec;

use crate::{Memory, ParamFlags};

/// The promise of one call. Each set of rights also takes those of the calls around it into account.
struct Promise {
    /// The serial number of the first object made during the call.
    first_own: u32,
    /// The rights to each object that an argument points into.
    arguments: SmallVec<[(u32, Memory); 4]>,
    /// What this call alone allows.
    memory: Memory,
    /// What this call and all around it allow.
    common: Memory,
}

/// Rights to an object are written as the `OTHER` bits of [`Memory`].
pub(super) const READ: Memory = Memory::READS_OTHER;
pub(super) const WRITE: Memory = Memory::WRITES_OTHER;

#[derive(Default)]
pub(super) struct Permissions {
    promises: Vec<Promise>,
}

impl Permissions {
    /// A mark to [`restore`](Self::restore) when the next call ends.
    pub fn mark(&self) -> usize {
        self.promises.len()
    }

    pub fn restore(&mut self, mark: usize) {
        self.promises.truncate(mark);
    }

    /// Starts a call that may touch `memory`, given the object and attributes of each pointer that it is passed.
    pub fn restrict(&mut self, memory: Memory, first_own: u32, pointers: &[(u32, ParamFlags)]) {
        let rights = |&(serial, flags): &(u32, ParamFlags)| {
            let mut rights = memory;
            if memory.contains(Memory::READS_ARGS) && !flags.contains(ParamFlags::NOREAD) {
                rights |= READ;
            }
            if memory.contains(Memory::WRITES_ARGS) && !flags.contains(ParamFlags::NOWRITE) {
                rights |= WRITE;
            }
            (
                serial,
                [READ, WRITE]
                    .into_iter()
                    .filter(|&right| rights.contains(right) && self.allows(serial, right))
                    .collect(),
            )
        };
        let (arguments, common) = (pointers.iter().map(rights).collect(), memory & self.common());
        self.promises.push(Promise { first_own, arguments, memory, common });
    }

    /// What every running call allows.
    pub fn common(&self) -> Memory {
        self.promises.last().map_or(Memory::all(), |promise| promise.common)
    }

    /// Whether the object with this serial number may be accessed in that way.
    #[inline]
    pub fn allows(&self, serial: u32, right: Memory) -> bool {
        for promise in self.promises.iter().rev() {
            if promise.common.contains(right) || serial >= promise.first_own {
                return true;
            }
            let granted = promise.arguments.iter().filter(|argument| argument.0 == serial);
            if let Some(rights) = granted.map(|argument| argument.1).reduce(Memory::union) {
                return rights.contains(right);
            }
            if !promise.memory.contains(right) {
                return false;
            }
        }
        true
    }
}
