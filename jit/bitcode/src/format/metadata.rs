//! The tables of metadata, of a module and of a function: where each string and node lies.

use smallvec::SmallVec;

use super::bits::Bits;
use super::stream::{Block, Layout, blob};
use crate::Lifted;

pub const VALUE: u32 = 2;
pub const TUPLE: u32 = 3;
const NAME: u32 = 4;
pub const DISTINCT_TUPLE: u32 = 5;
const KIND: u32 = 6;
pub const LOCATION: u32 = 7;
const NAMED_NODE: u32 = 10;
pub const FILE: u32 = 16;
pub const SUBPROGRAM: u32 = 21;
pub const LEXICAL_BLOCK: u32 = 22;
pub const LEXICAL_BLOCK_FILE: u32 = 23;
const STRINGS: u32 = 35;
const GLOBAL_ATTACHMENT: u32 = 36;
const INDEX_OFFSET: u32 = 38;
const INDEX: u32 = 39;

/// A record of metadata. Most references to other nodes are their numbers plus one, or zero for none.
pub struct Node {
    pub code: u32,
    pub fields: SmallVec<[u64; 24]>,
}

/// Strings, and then nodes, in the order of their numbers.
#[derive(Default)]
pub struct Nodes {
    /// The offset at which each string starts, and then that at which the last ends.
    bounds: Vec<usize>,
    positions: Vec<usize>,
    layout: Layout,
}

impl Nodes {
    pub(super) fn read(&mut self, bytes: &[u8], mut block: Block) -> Lifted<()> {
        let mut fields = Vec::new();
        while let Some(record) = block.next_start()? {
            match record.code {
                STRINGS => {
                    block.read(record, &mut fields)?;
                    self.read_strings(bytes, &fields)?;
                }
                INDEX_OFFSET => {
                    block.read(record, &mut fields)?;
                    self.read_index(&mut block, &fields)?;
                    break;
                }
                NAME | KIND | NAMED_NODE | GLOBAL_ATTACHMENT | INDEX => block.skip(record)?,
                _ => {
                    self.positions.push(record.position);
                    block.skip(record)?;
                }
            }
        }
        self.layout = block.layout;
        Ok(())
    }

    /// The blob holds the length of each string, and then the characters of all.
    fn read_strings(&mut self, bytes: &[u8], record: &[u64]) -> Lifted<()> {
        const MALFORMED: &str = "the metadata's strings are malformed";
        let &[count, characters, start, length] = record else { return Err(MALFORMED.into()) };
        let blob = blob(bytes, start, length)?;
        if characters > length || count > characters * 8 / 6 || self.len() != 0 {
            return Err(MALFORMED.into());
        }
        let (mut lengths, mut end) = (Bits::new(bytes, blob.start * 8), blob.start + characters as usize);
        self.bounds.clear();
        self.bounds.push(end);
        self.bounds.extend((0..count).map(|_| {
            end = end.saturating_add(lengths.variable(6) as usize);
            end
        }));
        if end <= blob.end { Ok(()) } else { Err(MALFORMED.into()) }
    }

    /// Takes the position of each node from the index that follows them, so that none need be read.
    fn read_index(&mut self, block: &mut Block, offset: &[u64]) -> Lifted<()> {
        const MISSING: &str = "the metadata's index is missing";
        let &[low, high] = offset else { return Err(MISSING.into()) };
        let mut position = block.position();
        block.advance(high << 32 | low)?;
        let index = block.next_start()?.filter(|record| record.code == INDEX).ok_or(MISSING)?;
        block.for_each(index, |distance| {
            position = position.saturating_add(distance as usize);
            self.positions.push(position);
        })
    }

    pub(super) fn clear(&mut self) {
        self.bounds.clear();
        self.positions.clear();
    }

    fn string_count(&self) -> usize {
        self.bounds.len().saturating_sub(1)
    }

    pub fn len(&self) -> usize {
        self.string_count() + self.positions.len()
    }

    pub fn string<'a>(&self, bytes: &'a [u8], index: usize) -> Option<&'a [u8]> {
        bytes.get(*self.bounds.get(index)?..*self.bounds.get(index + 1)?)
    }

    /// Where a node lies, which tells it apart from those of every other table of the file.
    #[inline]
    pub fn position(&self, index: usize) -> Option<usize> {
        self.positions.get(index.checked_sub(self.string_count())?).copied()
    }

    pub fn node(&self, bytes: &[u8], index: usize) -> Option<Node> {
        let mut fields = SmallVec::new();
        let code = self.layout.record_at(bytes, self.position(index)?, |field| fields.push(field)).ok()?;
        Some(Node { code, fields })
    }
}
