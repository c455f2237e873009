//! An object file in memory, in the form that both ways of linking read.

use std::borrow::Cow;

use indexmap::IndexMap;
use object::elf;

pub(super) const PAGE: u64 = 4096;

/// Sections, and names for places in them or elsewhere.
#[derive(Default)]
pub(super) struct Object<'a> {
    pub sections: IndexMap<Cow<'a, str>, Section<'a>, rustc_hash::FxBuildHasher>,
    /// First those of the program's symbols, in their order.
    pub names: Vec<Name<'a>>,
    pub needs_executable_stack: bool,
}

/// A place in one of an object's sections.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Place {
    pub section: usize,
    pub offset: u64,
}

impl Place {
    pub fn plus(self, bytes: impl TryInto<i64>) -> Place {
        Place { offset: self.offset.wrapping_add_signed(bytes.try_into().unwrap_or(i64::MAX)), ..self }
    }
}

/// An ELF section, whose long runs of zeroes take no room.
#[derive(Default)]
pub(super) struct Section<'a> {
    pub kind: u32,
    pub flags: u32,
    pub align: u64,
    pub size: u64,
    /// The offset and bytes of each piece, by rising offset.
    pub pieces: Vec<(u64, Cow<'a, [u8]>)>,
    pub relocations: Vec<Relocation>,
}

/// An ELF symbol.
#[derive(Clone, Default)]
pub(super) struct Name<'a> {
    pub text: Cow<'a, str>,
    /// `None` if the object does not define it.
    pub place: Option<Place>,
    pub size: u64,
    pub binding: u8,
    pub kind: u8,
    pub visibility: u8,
}

pub(super) struct Relocation {
    pub offset: u64,
    pub kind: u32,
    pub target: Target,
    pub addend: i64,
}

#[derive(Clone, Copy)]
pub(super) enum Target {
    Place(Place),
    /// By its position among the names.
    Name(usize),
}

impl<'a> Object<'a> {
    /// The section `name`, which gains `flags`, and is of that `kind` if it is new.
    pub fn section(&mut self, name: impl Into<Cow<'a, str>>, kind: u32, flags: u32) -> usize {
        let entry = self.sections.entry(name.into());
        let index = entry.index();
        entry.or_insert_with(|| Section { kind, align: 1, ..Section::default() }).flags |= elf::SHF_ALLOC | flags;
        index
    }

    /// Adds `size` zeroes to `section`.
    pub fn reserve(&mut self, section: usize, size: u64, align: u64) -> Place {
        let Section { align: most, size: end, .. } = &mut self.sections[section];
        let offset = end.checked_next_multiple_of(align).unwrap_or(u64::MAX);
        (*most, *end) = (align.max(*most), offset.saturating_add(size));
        Place { section, offset }
    }

    /// Adds `bytes` to `section`. If they are many, they are not copied.
    pub fn append(&mut self, section: usize, bytes: impl Into<Cow<'a, [u8]>>, align: u64) -> Place {
        let bytes = bytes.into();
        let place = self.reserve(section, bytes.len() as u64, align);
        if bytes.len() as u64 > PAGE {
            self.sections[section].pieces.push((place.offset, bytes))
        } else {
            self.write(place, &bytes)
        }
        place
    }

    /// Writes `bytes` at `place`, which lies past all that has been written to its section.
    pub fn write(&mut self, place: Place, bytes: &[u8]) {
        let pieces = &mut self.sections[place.section].pieces;
        match pieces.last_mut() {
            Some((start, Cow::Owned(piece))) if place.offset < *start + piece.len() as u64 + PAGE => {
                piece.resize((place.offset - *start) as usize, 0);
                piece.extend_from_slice(bytes);
            }
            _ => pieces.push((place.offset, bytes.to_vec().into())),
        }
    }

    /// Has the linker fill in the bytes at `place`, which must have been written.
    pub fn relocate(&mut self, place: Place, kind: u32, target: Target, addend: i64) {
        self.sections[place.section].relocations.push(Relocation { offset: place.offset, kind, target, addend });
    }

    /// Has the four bytes at `place`, which end an instruction, lead to `target`.
    pub fn displace(&mut self, place: Place, target: Place) {
        if place.section == target.section {
            let distance = target.offset.wrapping_sub(place.offset + 4) as u32;
            self.sections[place.section].overwrite(place.offset, &distance.to_le_bytes());
        } else {
            self.relocate(place, elf::R_X86_64_PC32, Target::Place(target), -4);
        }
    }

    /// Adds a word to `section` that holds the address of `target`.
    pub fn append_address(&mut self, section: usize, target: Target, addend: i64) -> Place {
        let word = self.append(section, &[0; 8], 8);
        self.relocate(word, elf::R_X86_64_64, target, addend);
        word
    }

    pub fn add_name(&mut self, name: Name<'a>) -> usize {
        self.names.push(name);
        self.names.len() - 1
    }

    /// Where `target` lies, if that is in this object.
    pub fn place_of(&self, target: Target) -> Option<Place> {
        match target {
            Target::Place(place) => Some(place),
            Target::Name(name) => self.names[name].place,
        }
    }
}

impl Section<'_> {
    /// Changes bytes that have been written.
    pub fn overwrite(&mut self, offset: u64, bytes: &[u8]) {
        let position = self.pieces.partition_point(|&(start, _)| start <= offset) - 1;
        let (start, piece) = &mut self.pieces[position];
        piece.to_mut()[(offset - *start) as usize..][..bytes.len()].copy_from_slice(bytes);
    }

    pub fn has(&self, flag: u32) -> bool {
        self.flags & flag != 0
    }
}

/// The sections that the engine's own parts of a program object go to.
#[derive(Clone, Copy)]
pub(super) struct Usual {
    pub text: usize,
    pub constants: usize,
    /// Constants that hold addresses.
    pub relocated: usize,
    pub zeroes: usize,
}

impl Usual {
    pub fn add_to(object: &mut Object) -> Usual {
        Usual {
            text: object.section(".text", elf::SHT_PROGBITS, elf::SHF_EXECINSTR),
            constants: object.section(".rodata", elf::SHT_PROGBITS, 0),
            relocated: object.section(".data.rel.ro", elf::SHT_PROGBITS, elf::SHF_WRITE),
            zeroes: object.section(".bss", elf::SHT_NOBITS, elf::SHF_WRITE),
        }
    }
}
