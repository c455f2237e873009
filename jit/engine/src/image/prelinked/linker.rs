//! Linking stored code for the region, in a buffer. Nothing that the running program has is copied.

use std::ops::Range;

use indexmap::IndexSet;
use rustc_hash::FxHashMap;
use samovar_ir::{Linkage, Symbol, SymbolKind};

use super::{Base, IfMissing, Pairs, Piece, Prelinked};
use crate::image::machine::CODE_ALIGN;
use crate::image::slab::Area;
use crate::image::stubs::{JUMP_FAR, is_patchable};
use crate::image::unwind_index::frames_in;
use crate::image::{Code, Contents, Image, Kind, Machine, RelocationKind, Resident, Target};
use crate::link::Link;
use crate::process::Wrappers;

/// What fills the gaps: `int3`.
const TRAP: u8 = 0xcc;
/// Where a frame description holds the distance to its code.
const START_IN_DESCRIPTION: usize = 8;

/// Makes [`Prelinked`] code, a piece at a time. One that it cannot link gives `None`, and leaves only unused bytes.
pub(crate) struct Prelinker<'a> {
    resident: &'a Resident,
    pub(super) link: &'a Link,
    wrappers: Wrappers,
    /// The addresses of the code and of the tables in this process.
    start: usize,
    tables_start: usize,
    table_words: u32,
    pub(super) bytes: Vec<u8>,
    bases: IndexSet<Base>,
    /// The place of the jump to each far address, which the word that holds that address follows.
    jumps: FxHashMap<(Base, usize), usize>,
    fixups: Vec<[u8; 8]>,
    frames: Vec<[u32; 2]>,
    calls: Vec<[u32; 2]>,
    entries: FxHashMap<u32, u32>,
    pieces: Vec<(Symbol, String, Range<u32>)>,
    debug_frames: Vec<u8>,
}

/// What a relocation refers to.
#[derive(Clone)]
pub(super) enum Address {
    /// That far from the start of the code.
    Near(isize),
    /// The same for a function's stub.
    Stub(isize, Symbol),
    Far(Base),
}

/// What one piece is linked with: its function, and the indices of the first words of its two tables.
#[derive(Clone, Copy)]
pub(super) struct Binding {
    pub owner: Symbol,
    pub table: u32,
    pub regions: u32,
}

impl Image {
    /// `None` unless the program is an executable.
    pub fn prelinker<'a>(&self, link: &'a Link) -> Option<Prelinker<'a>> {
        let (bytes, jumps, fixups, frames, calls, entries, pieces, debug_frames) = Default::default();
        Some(Prelinker {
            resident: self.resident?,
            link,
            wrappers: self.libraries.wrappers,
            start: self.slab.start(Area::Code),
            tables_start: self.slab.start(Area::Data),
            table_words: 0,
            bytes,
            bases: IndexSet::from([Base::Code]),
            jumps,
            fixups,
            frames,
            calls,
            entries,
            pieces,
            debug_frames,
        })
    }
}

impl Prelinker<'_> {
    /// Sets a table of `len` words aside, and gives the index of its first.
    pub fn new_table(&mut self, len: usize) -> u32 {
        self.table_words += len as u32;
        self.table_words - len as u32
    }

    /// Adds `code` of the function `owner` under `name`, and gives the places of its instructions.
    pub fn add(
        &mut self,
        code: &Code,
        (owner, name): (Symbol, String),
        [table, regions]: [u32; 2],
    ) -> Option<Range<u32>> {
        let binding = Binding { owner, table, regions };
        let places = match &code.contents {
            Contents::Machine(machine) => self.add_machine(machine, binding)?,
            Contents::Object(object) => self.add_object(object, binding)?.remove(0),
        };
        Some(self.name(owner, name, places))
    }

    /// Makes the calls of `symbol` go to the code at `place`, if the executable has a stub for it.
    pub fn enter(&mut self, symbol: Symbol, place: u32) -> Option<()> {
        (self.resident.kind(symbol) == Kind::Stub).then(|| _ = self.entries.insert(symbol.as_u32(), place))
    }

    /// Shows `keep` the code, and all else that a later run needs.
    pub fn finish<T>(mut self, keep: impl FnOnce(&[u8], Prelinked) -> T) -> T {
        for &[callee, site] in &self.calls {
            if let Some(entry) = self.entries.get(&callee) {
                self.bytes[site as usize..][..4].copy_from_slice(&entry.wrapping_sub(site + 4).to_le_bytes());
            }
        }
        let [frames, calls] = [self.frames, self.calls].map(|mut pairs| {
            pairs.sort_unstable_by_key(|&[first, second]| u64::from(first) << 32 | u64::from(second));
            pairs.into_iter().map(Pairs::encode).collect::<Vec<_>>()
        });
        let pieces = self.pieces.iter();
        let pieces = pieces.map(|(owner, name, places)| Piece { owner: owner.as_u32(), name, places: places.clone() });
        let prelinked = Prelinked {
            table_words: self.table_words,
            bases: self.bases.into_iter().collect(),
            fixups: Pairs(self.fixups.as_flattened()),
            frames: Pairs(frames.as_flattened()),
            calls: Pairs(calls.as_flattened()),
            entries: self.entries.into_iter().collect(),
            pieces: pieces.collect(),
            debug_frames: &self.debug_frames,
        };
        keep(&self.bytes, prelinked)
    }

    fn name(&mut self, owner: Symbol, name: String, places: Range<usize>) -> Range<u32> {
        let places = places.start as u32..places.end as u32;
        self.pieces.push((owner, name, places.clone()));
        places
    }

    fn add_machine(&mut self, code: &Machine, binding: Binding) -> Option<Range<usize>> {
        let mut helpers = Vec::new();
        if let Some(object) = &code.helpers {
            for (places, name) in self.add_object(object, binding)?.into_iter().zip(&object.names) {
                helpers.push(self.name(binding.owner, name.clone(), places).start as isize);
            }
        }
        let start = self.append(&code.bytes, CODE_ALIGN);
        for relocation in &code.relocations {
            let address = match relocation.target {
                Target::Symbol(number) => self.symbol(Symbol::from_u32(number))?,
                Target::Table => self.table(binding.table),
                Target::Regions => self.table(binding.regions),
                Target::Routine(ref name) => self.routine(name, self.link.routine(name))?,
                Target::Helper(index) => Address::Near(helpers[index as usize]),
            };
            self.relocate(start + relocation.offset as usize, relocation.kind, address, relocation.addend as isize)?;
        }
        self.add_frames(start + code.eh_frame as usize..start + code.bytes.len())?;
        Some(start..start + code.code_len as usize)
    }

    pub(super) fn append(&mut self, bytes: &[u8], align: usize) -> usize {
        let start = self.bytes.len().next_multiple_of(align.max(1));
        self.bytes.resize(start, TRAP);
        self.bytes.extend_from_slice(bytes);
        start
    }

    pub(super) fn table(&self, first_word: u32) -> Address {
        Address::Near((self.tables_start - self.start + first_word as usize * size_of::<u64>()) as isize)
    }

    pub(super) fn symbol(&self, symbol: Symbol) -> Option<Address> {
        let distance = || Some(self.resident.address(symbol)?.wrapping_sub(self.start) as isize);
        let declaration = &self.link.symbols()[symbol];
        let if_missing = match (declaration.linkage, declaration.kind) {
            (Linkage::WeakImport, _) => IfMissing::Null,
            (_, SymbolKind::Function) => IfMissing::Stub,
            _ => IfMissing::Error,
        };
        match (self.resident.kind(symbol), self.link.alias_target(symbol)) {
            (Kind::Stub, _) => Some(Address::Stub(distance()?, symbol)),
            (Kind::Data, (target, 0)) if target != symbol => self.symbol(target),
            (Kind::Data, _) => distance().map(Address::Near),
            (Kind::Import, _) if self.link.is_import(symbol) && (self.wrappers)(&declaration.name).is_some() => {
                Some(Address::Far(Base::Wrapper(declaration.name.clone())))
            }
            (Kind::Import, _) => Some(Address::Far(Base::Far(symbol.as_u32(), if_missing))),
            (Kind::Absent | Kind::ThreadLocal, _) => None,
        }
    }

    /// The routine `name`, unless the program has its `own` symbol for that.
    pub(super) fn routine(&self, name: &str, own: Option<Symbol>) -> Option<Address> {
        own.map_or_else(|| Some(Address::Far(Base::Routine(name.into()))), |symbol| self.symbol(symbol))
    }

    pub(super) fn relocate(&mut self, place: usize, kind: RelocationKind, to: Address, addend: isize) -> Option<()> {
        let distance = match (kind, to) {
            (RelocationKind::Absolute, to) => {
                let (base, offset) = to.split();
                self.fix_up(place, base, offset.wrapping_add_signed(addend));
                return Some(());
            }
            (RelocationKind::Call, Address::Far(base)) => self.jump_to(base, addend as usize) as isize - 4,
            (RelocationKind::Call, Address::Stub(stub, callee)) if addend == 0 && is_patchable(place) => {
                self.calls.push([callee.as_u32(), place as u32]);
                stub - 4
            }
            (RelocationKind::Call, Address::Near(near) | Address::Stub(near, _)) => near + addend - 4,
            (RelocationKind::Relative, Address::Near(near) | Address::Stub(near, _)) => near + addend,
            (RelocationKind::Relative, Address::Far(_)) => return None,
        };
        self.bytes[place..][..4].copy_from_slice(&i32::try_from(distance - place as isize).ok()?.to_le_bytes());
        Some(())
    }

    /// A word that holds `address`.
    pub(super) fn word_with(&mut self, address: Address) -> Address {
        let (base, offset) = address.split();
        Address::Near((self.jump_to(base, offset) + JUMP_FAR.len()) as isize)
    }

    fn jump_to(&mut self, base: Base, offset: usize) -> usize {
        let key = (base, offset);
        if let Some(&jump) = self.jumps.get(&key) {
            return jump;
        }
        let jump = self.append([JUMP_FAR, [0; 8]].as_flattened(), CODE_ALIGN);
        self.fix_up(jump + JUMP_FAR.len(), key.0.clone(), offset);
        *self.jumps.entry(key).or_insert(jump)
    }

    fn fix_up(&mut self, place: usize, base: Base, offset: usize) {
        self.bytes[place..][..8].copy_from_slice(&offset.to_le_bytes());
        self.fixups.push(Pairs::encode([place as u32, self.bases.insert_full(base).0 as u32]));
    }

    /// Indexes the `.eh_frame` at `places`, which has been relocated, and copies it for debuggers.
    pub(super) fn add_frames(&mut self, places: Range<usize>) -> Option<()> {
        let (frames, copy) = (frames_in(&self.bytes[places.clone()], places.start).ok()?, self.debug_frames.len());
        self.debug_frames.extend_from_slice(&self.bytes[places.clone()]);
        for (code, description) in frames {
            self.frames.push([code as u32, description as u32]);
            let field = copy + description - places.start + START_IN_DESCRIPTION;
            self.debug_frames[field..][..4].copy_from_slice(&(code.wrapping_sub(field) as u32).to_le_bytes());
        }
        Some(())
    }
}

impl Address {
    fn split(self) -> (Base, usize) {
        match self {
            Address::Near(distance) | Address::Stub(distance, _) => (Base::Code, distance as usize),
            Address::Far(base) => (base, 0),
        }
    }
}
