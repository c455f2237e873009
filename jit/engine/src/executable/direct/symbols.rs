//! Tables of symbols and of their names.

use object::elf::{self, STT_TLS, Sym64};
use object::{LittleEndian as LE, U16, U32, U64};

use super::layout::Layout;
use crate::executable::object::{Name, Object};

/// A string table.
pub(super) struct Strings(pub Vec<u8>);

impl Strings {
    pub fn new() -> Strings {
        Strings(vec![0])
    }

    /// Adds `text`, and gives its offset.
    pub fn add(&mut self, text: &str) -> u32 {
        let offset = self.0.len() as u32;
        self.0.extend_from_slice(text.as_bytes());
        self.0.push(0);
        offset
    }
}

/// What the entries of a symbol table are worked out from.
pub(super) struct Values<'a> {
    layout: &'a Layout,
    thread_locals: u64,
}

impl Values<'_> {
    pub fn new<'a>(object: &Object, layout: &'a Layout) -> Values<'a> {
        Values { layout, thread_locals: layout.thread_locals(object).map_or(0, |image| image.addresses.start) }
    }

    /// The address of `name`, or for a thread-local its offset in each thread's storage.
    pub fn of(&self, name: &Name) -> u64 {
        name.place
            .map_or(0, |place| self.layout.address(place) - if name.kind == STT_TLS { self.thread_locals } else { 0 })
    }

    /// The entry for `name`, whose text starts at that offset. Section headers are in the object's order.
    pub fn entry(&self, name: &Name, text: u32) -> Sym64<LE> {
        Sym64 {
            st_name: U32::new(LE, text),
            st_info: name.binding << 4 | name.kind,
            st_other: name.visibility,
            st_shndx: U16::new(LE, name.place.map_or(elf::SHN_UNDEF, |place| place.section as u16 + 1)),
            st_value: U64::new(LE, self.of(name)),
            st_size: U64::new(LE, name.place.map_or(0, |_| name.size)),
        }
    }
}

/// The number of buckets for a hash table of `count` names.
pub(super) fn bucket_count(count: usize) -> u32 {
    count as u32 / 2 + 1
}

/// The GNU hash table of symbols with `hashes`, which are in the order of their buckets and start at index `first`.
pub(super) fn hash_table(first: u32, hashes: &[u32]) -> Vec<u8> {
    const SHIFT: u32 = 26;
    let mut buckets = vec![0u32; bucket_count(hashes.len()) as usize];
    let (mut filter, count) = (vec![0u64; (hashes.len() / 8).next_power_of_two()], buckets.len() as u32);
    let mut chains = Vec::new();
    for (position, &hash) in hashes.iter().enumerate().rev() {
        let (bucket, word) = (&mut buckets[(hash % count) as usize], hash as usize / 64 % filter.len());
        // The lowest bit ends a bucket's chain.
        chains.push(hash & !1 | u32::from(*bucket == 0));
        *bucket = first + position as u32;
        filter[word] |= 1 << (hash % 64) | 1 << ((hash >> SHIFT) % 64);
    }
    let header = [count, first, filter.len() as u32, SHIFT].into_iter().flat_map(u32::to_le_bytes);
    let words = buckets.into_iter().chain(chains.into_iter().rev()).flat_map(u32::to_le_bytes);
    header.chain(filter.into_iter().flat_map(u64::to_le_bytes)).chain(words).collect()
}
