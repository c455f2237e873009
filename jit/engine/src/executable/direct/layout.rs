//! Where each section lies, in memory and in the file, and the segments that they form.

use std::ops::Range;

use object::elf::*;

use crate::executable::object::{Object, PAGE, Place, Section};
use crate::executable::program::{HEADER, REGION, REGION_END};
use crate::executable::variables::SHF_X86_64_LARGE;

/// The loadable segments, in their order. Code reaches all but the last two with 32 bits.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Class {
    Constants,
    Code,
    Region,
    /// Read-only once the loader has relocated it.
    Relocated,
    Data,
    LargeConstants,
    LargeData,
}

impl Class {
    pub const COUNT: usize = Class::LargeData as usize + 1;

    fn of(name: &str, section: &Section) -> Class {
        let is_for_loader = matches!(section.kind, SHT_PREINIT_ARRAY | SHT_INIT_ARRAY | SHT_FINI_ARRAY | SHT_DYNAMIC);
        match (section.has(SHF_WRITE), section.has(SHF_X86_64_LARGE)) {
            _ if name == REGION || name == REGION_END => Class::Region,
            (false, false) if section.has(SHF_EXECINSTR) => Class::Code,
            (false, false) => Class::Constants,
            (false, true) => Class::LargeConstants,
            (true, true) => Class::LargeData,
            _ if is_for_loader || section.has(SHF_TLS) => Class::Relocated,
            _ if name.starts_with(".data.rel.ro") || [".got", HEADER].contains(&name) => Class::Relocated,
            _ => Class::Data,
        }
    }

    pub fn permissions(self) -> u32 {
        match self {
            Class::Constants | Class::LargeConstants => PF_R,
            Class::Code | Class::Region => PF_R | PF_X,
            Class::Relocated | Class::Data | Class::LargeData => PF_R | PF_W,
        }
    }
}

/// Some sections in a row.
#[derive(Clone, Default)]
pub(super) struct Extent {
    pub addresses: Range<u64>,
    pub offsets: Range<u64>,
    pub align: u64,
}

pub(super) struct Layout {
    pub addresses: Vec<u64>,
    pub offsets: Vec<u64>,
    /// The sections by rising address.
    pub order: Vec<usize>,
    pub segments: Vec<(Class, Extent)>,
    pub file_size: u64,
}

impl Layout {
    /// Lays the sections out after the file's first `reserved` bytes.
    pub fn new(object: &Object, reserved: u64) -> Layout {
        let rank = |index: usize| {
            let (name, section) = object.sections.get_index(index).expect("it is in range");
            // An array without a priority in its name comes after those with one.
            let priority =
                matches!(section.kind, SHT_INIT_ARRAY | SHT_FINI_ARRAY).then(|| (name.rfind('.') == Some(0), name));
            (Class::of(name, section), !section.has(SHF_TLS), section.kind == SHT_NOBITS, section.kind, priority)
        };
        let count = object.sections.len();
        let mut order: Vec<usize> = (0..count).collect();
        order.sort_by_key(|&index| rank(index));

        let (mut addresses, mut offsets, mut segments) = (vec![0; count], vec![0; count], Vec::new());
        let (mut address, mut file_size) = (0u64, 0u64);
        for members in order.chunk_by(|&first, &second| rank(first).0 == rank(second).0) {
            let align = members.iter().map(|&index| object.sections[index].align).fold(PAGE, u64::max);
            let (start, offset) = (address.next_multiple_of(align), file_size.next_multiple_of(PAGE));
            address = start + if segments.is_empty() { reserved } else { 0 };
            file_size = offset;
            for &index in members {
                let section = &object.sections[index];
                addresses[index] = address.next_multiple_of(section.align);
                offsets[index] = offset + addresses[index] - start;
                if section.kind != SHT_NOBITS {
                    file_size = offsets[index] + section.size;
                }
                // Each thread has its own zeroes.
                if !(section.kind == SHT_NOBITS && section.has(SHF_TLS)) {
                    address = addresses[index] + section.size;
                }
            }
            if rank(members[0]).0 == Class::Relocated {
                // The loader protects only whole pages.
                address = address.next_multiple_of(PAGE);
                file_size = offset + address - start;
            }
            segments
                .push((rank(members[0]).0, Extent { addresses: start..address, offsets: offset..file_size, align }));
        }
        Layout { addresses, offsets, order, segments, file_size: file_size.next_multiple_of(8) }
    }

    pub fn address(&self, place: Place) -> u64 {
        self.addresses[place.section].wrapping_add(place.offset)
    }

    /// The extent of the sections that are `chosen`, which lie in a row, if there are any.
    pub fn extent(&self, object: &Object, chosen: impl Fn(&str, &Section) -> bool) -> Option<Extent> {
        let members = self.order.iter().filter_map(|&index| {
            let (name, section) = object.sections.get_index(index).filter(|(name, section)| chosen(name, section))?;
            let (address, offset) = (self.addresses[index], self.offsets[index]);
            let in_file = if section.kind == SHT_NOBITS || name == REGION { 0 } else { section.size };
            Some(Extent {
                addresses: address..address + section.size,
                offsets: offset..offset + in_file,
                align: section.align,
            })
        });
        members.reduce(|first, next| Extent {
            addresses: first.addresses.start..next.addresses.end,
            offsets: first.offsets.start..if next.offsets.is_empty() { first.offsets.end } else { next.offsets.end },
            align: first.align.max(next.align),
        })
    }

    /// The image that each thread's storage starts as.
    pub fn thread_locals(&self, object: &Object) -> Option<Extent> {
        self.extent(object, |_, section| section.has(SHF_TLS))
    }
}
