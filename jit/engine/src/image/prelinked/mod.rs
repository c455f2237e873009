//! Code that has been linked for one executable's region, and that a later run only has to read into place.
//!
//! The region lies at a fixed distance from the executable's stubs and variables, so only absolute addresses differ
//! from run to run. The code holds none: each is a fix-up. Places are offsets from the start of the code area.

mod linker;
mod objects;

use std::ops::Range;

pub(crate) use linker::Prelinker;
use samovar_ir::{Align, Symbol};
use serde::{Deserialize, Serialize};

use super::debugger::Listed;
use super::slab::Area;
use super::{Image, Kind, Resident, Table};
use crate::{Error, Result};

/// All that it takes to make prelinked code run, apart from its bytes.
#[derive(Serialize, Deserialize)]
pub(crate) struct Prelinked<'a> {
    /// The number of words in its tables, which lie at the start of the data area.
    table_words: u32,
    bases: Vec<Base>,
    /// Pairs of a word's place and of the index of the base to add to it.
    fixups: Pairs<'a>,
    /// Pairs of the places of a function and of its frame description.
    frames: Pairs<'a>,
    /// Pairs of a function's handle and the place of a call of it, in rising order.
    calls: Pairs<'a>,
    /// The place of the code that each function's calls go to.
    entries: Vec<(u32, u32)>,
    pieces: Vec<Piece<'a>>,
    /// An `.eh_frame` for debuggers, as if it lay at the start of the code.
    #[serde(serialize_with = "serde_bytes::serialize")]
    debug_frames: &'a [u8],
}

/// An address that differs from run to run.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
enum Base {
    Code,
    /// That of an import or large variable, by its handle, and what it is if nothing defines that.
    Far(u32, IfMissing),
    Routine(String),
    /// That of the engine's function which stands for this import.
    Wrapper(String),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
enum IfMissing {
    Null,
    /// A stub, whose first call reports it.
    Stub,
    Error,
}

/// One function of the code.
#[derive(Serialize, Deserialize)]
struct Piece<'a> {
    owner: u32,
    name: &'a str,
    places: Range<u32>,
}

/// A table that is used where it lies, without being decoded.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Pairs<'a>(#[serde(serialize_with = "serde_bytes::serialize")] &'a [u8]);

impl Pairs<'_> {
    fn encode([first, second]: [u32; 2]) -> [u8; 8] {
        (u64::from(first) << 32 | u64::from(second)).to_le_bytes()
    }

    fn decode(bytes: &[u8; 8]) -> [usize; 2] {
        let both = u64::from_le_bytes(*bytes) as usize;
        [both >> 32, both & u32::MAX as usize]
    }

    fn iter(self) -> impl Iterator<Item = [usize; 2]> {
        self.0.as_chunks().0.iter().map(Pairs::decode)
    }

    /// The second numbers of the pairs that start with `first`, in a sorted table.
    pub(super) fn find(self, first: usize) -> impl Iterator<Item = usize> {
        let pairs = self.0.as_chunks().0;
        let from_there = pairs[pairs.partition_point(|pair| Pairs::decode(pair)[0] < first)..].iter();
        from_there.map(Pairs::decode).take_while(move |pair| pair[0] == first).map(|pair| pair[1])
    }
}

impl Image {
    /// The first `len` bytes of the code area, for prelinked code to be read into, if there is no other code yet.
    ///
    /// They can be written until the image is sealed. They last as long as the process, like the executable.
    pub fn room_for_prelinked(&mut self, len: usize) -> Option<&'static mut [u8]> {
        let is_fresh = [Area::Code, Area::Data].iter().all(|&area| self.slab.is_unused(area));
        self.resident.filter(|_| is_fresh)?;
        let start = self.slab.allocate_unsealed(Area::Code, len, 1).ok()?;
        // SAFETY: the allocation is new and of this size. Filling it in one go spares a fault for each page.
        unsafe {
            libc::madvise(start as *mut _, len, libc::MADV_POPULATE_WRITE);
            Some(std::slice::from_raw_parts_mut(start as *mut u8, len))
        }
    }

    /// Makes `code`, which is still writable, ready to run, and gives its tables. No stub leads to it yet.
    pub fn bind_prelinked(&mut self, code: &mut [u8], prelinked: &Prelinked<'static>) -> Result<Table> {
        let (start, resident) = (code.as_ptr() as usize, self.resident.expect("only an executable has room"));
        let bases = prelinked.bases.iter().map(|base| self.address_of_base(resident, base, start));
        let bases: Vec<usize> = bases.collect::<Result<_>>()?;
        let tables = self.new_table(prelinked.table_words as usize)?;
        for [place, base] in prelinked.fixups.iter() {
            let word = code[place..].first_chunk_mut().expect("a fix-up lies in the code");
            *word = usize::from_le_bytes(*word).wrapping_add(bases[base]).to_le_bytes();
        }
        self.slab.add_frames(prelinked.frames.iter().map(|[code, description]| (start + code, start + description)))?;
        let at = |places: &Range<u32>| start + places.start as usize..start + places.end as usize;
        let pieces = prelinked.pieces.iter();
        self.code
            .extend(pieces.clone().map(|it| (at(&it.places).start, (at(&it.places).end, Symbol::from_u32(it.owner)))));
        let functions = pieces.map(|piece| (piece.name, at(&piece.places)));
        self.listed.push(Listed::new(start..start + code.len(), functions, (start, prelinked.debug_frames)));
        Ok(tables)
    }

    /// Leads the stubs of the functions in `prelinked`, which has been bound, into it.
    pub fn enter_prelinked(&mut self, prelinked: &Prelinked<'static>) -> Result<()> {
        let (start, resident) = (self.slab.start(Area::Code), self.resident.expect("only an executable has room"));
        let entry = |&(symbol, place): &(u32, u32)| {
            let symbol = Symbol::from_u32(symbol);
            Some((symbol, resident.address(symbol)?, start + place as usize))
        };
        // SAFETY: the prelinker enters only functions that have stubs, and lists only calls that can be patched.
        unsafe { self.stubs.inherit(prelinked.entries.iter().filter_map(entry), (start, prelinked.calls)) }
    }

    fn address_of_base(&mut self, resident: &Resident, base: &Base, start: usize) -> Result<usize> {
        let missing = || Error::Internal("cached code needs a symbol that is gone".into());
        let (symbol, if_missing) = match *base {
            Base::Code => return Ok(start),
            Base::Routine(ref name) => return self.libraries.find_support(name).ok_or_else(missing),
            Base::Wrapper(ref name) => return self.libraries.wrapper(name).ok_or_else(missing),
            Base::Far(symbol, if_missing) => (Symbol::from_u32(symbol), if_missing),
        };
        match (resident.address(symbol), if_missing) {
            (Some(address), _) => Ok(address),
            (None, IfMissing::Null) => Ok(0),
            (None, IfMissing::Stub) => {
                let stub = self.stubs.create(symbol, Align::new(1))?;
                Ok(*self.addresses[symbol].insert(stub))
            }
            (None, IfMissing::Error) => Err(missing()),
        }
    }

    /// The address of the function `symbol`, if the executable has a stub for it. This needs no link.
    pub fn resident_stub(&mut self, symbol: Symbol) -> Option<usize> {
        let stub = self.resident.filter(|it| it.kind(symbol) == Kind::Stub)?.address(symbol)?;
        // SAFETY: the executable's table says that the stub lies there.
        unsafe { self.stubs.adopt(symbol, stub) };
        Some(stub)
    }
}
