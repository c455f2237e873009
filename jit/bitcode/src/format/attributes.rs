//! The tables of attributes: groups, each for one parameter, result or function, and the lists that join them.

use std::ops::Range;

use rustc_hash::FxHashMap;
use samovar_ir::{Align, FnFlags, Memory, Name, ParamFlags, Pointee, Type};

use super::stream::Block;
use super::{Fields, TypeId, bytes_of, name, narrow};
use crate::Lifted;

/// The index of a function's own attributes. Its result has index 0, and its parameters follow.
pub const FUNCTION_INDEX: u32 = u32::MAX;

type PointeeKind = fn(Type) -> Pointee;

/// What a group of attributes says that the IR keeps.
#[derive(Default)]
pub struct Group {
    pub index: u32,
    pub param_flags: ParamFlags,
    pub align: Option<Align>,
    pub dereferenceable: Option<u64>,
    pub pointee: Option<(PointeeKind, TypeId)>,
    /// The name of a way of passing that the IR does not have.
    pub unsupported: Option<&'static str>,
    pub flags: FnFlags,
    pub memory: Memory,
    pub settings: Vec<(Name, Name)>,
    pub is_optnone: bool,
    pub is_builtin: bool,
    pub is_unsplit_coroutine: bool,
}

#[derive(Default)]
pub struct Attributes {
    groups: FxHashMap<u64, Group>,
    /// The groups of each list, as a range of `members`.
    lists: Vec<Range<usize>>,
    members: Vec<u64>,
}

impl Attributes {
    pub(super) fn read_groups(&mut self, mut block: Block) -> Lifted<()> {
        let mut record = Vec::new();
        while block.next_record(&mut record)?.is_some() {
            let mut record = Fields(&record);
            let (id, mut group) = (record.next()?, Group { index: record.index()?, ..Group::default() });
            while !record.is_empty() {
                group.read_attribute(&mut record)?;
            }
            self.groups.insert(id, group);
        }
        Ok(())
    }

    pub(super) fn read_lists(&mut self, mut block: Block) -> Lifted<()> {
        while let Some(record) = block.next_start()? {
            let start = self.members.len();
            block.for_each(record, |group| self.members.push(group))?;
            self.lists.push(start..self.members.len());
        }
        Ok(())
    }

    /// The groups of a list. Lists are numbered from one, and zero stands for none.
    pub fn list(&self, list: u32) -> impl Iterator<Item = &Group> {
        let members = self.lists.get((list as usize).wrapping_sub(1)).cloned().unwrap_or_default();
        self.members[members].iter().filter_map(|group| self.groups.get(group))
    }

    /// The attributes that a list gives to the function or call itself.
    pub fn of_function(&self, list: u32) -> Option<&Group> {
        self.list(list).find(|group| group.index == FUNCTION_INDEX)
    }
}

impl Group {
    fn read_attribute(&mut self, record: &mut Fields) -> Lifted<()> {
        match record.next()? {
            // A plain attribute, or one whose type is left out.
            0 | 5 => self.add(record.next()?, 0),
            // One with a number, or with a type.
            1 | 6 => self.add(record.next()?, record.next()?),
            3 => self.settings.push((terminated(record)?, name(b""))),
            4 => self.settings.push((terminated(record)?, terminated(record)?)),
            // A range of integers, and a list of them.
            7 => {
                let (_, bits) = (record.next()?, record.next()?);
                record.skip_range(bits)?;
            }
            8 => {
                let (_, count, bits) = (record.next()?, record.next()?, record.next()?);
                (0..count).try_for_each(|_| record.skip_range(bits))?;
            }
            _ => return Err("an attribute is of an unknown form".into()),
        }
        Ok(())
    }

    fn add(&mut self, kind: u64, value: u64) {
        match kind {
            1 => self.align = Some(Align::new(value)),
            3 => self.pointee = Some((Pointee::ByVal, narrow(value))),
            29 => self.pointee = Some((Pointee::StructReturn, narrow(value))),
            35 => self.is_builtin = true,
            37 => self.is_optnone = true,
            38 => self.unsupported = Some("inalloca"),
            41 => self.dereferenceable = Some(value),
            47 => self.unsupported = Some("swifterror"),
            65 => self.unsupported = Some("preallocated"),
            77 => self.pointee = Some((Pointee::Element, narrow(value))),
            83 => self.is_unsplit_coroutine = true,
            86 => self.memory = memory(value),
            // `captures`, whose value says what may be captured.
            102 => self.param_flags.set(ParamFlags::NOCAPTURE, value == 0),
            _ => {
                self.param_flags |= param_flags(kind);
                self.flags |= function_flag(kind);
            }
        }
    }
}

/// A string that ends with a zero.
fn terminated(record: &mut Fields) -> Lifted<Name> {
    let length = record.0.iter().position(|&character| character == 0).ok_or("an attribute's text has no end")?;
    Ok(name(&bytes_of(&record.take(length as u64 + 1)?[..length])))
}

/// LLVM has a read and a write bit for arguments, inaccessible memory, `errno` and other memory, in that order.
fn memory(bits: u64) -> Memory {
    Memory::from_bits_retain((bits & 0x3f | bits >> 2 & 0x30) as u8)
}

fn param_flags(kind: u64) -> ParamFlags {
    match kind {
        5 => ParamFlags::INREG,
        8 => ParamFlags::NEST,
        9 => ParamFlags::NOALIAS,
        20 => ParamFlags::NOREAD | ParamFlags::NOWRITE,
        21 => ParamFlags::NOWRITE,
        22 => ParamFlags::RETURNED,
        24 => ParamFlags::SIGNEXT,
        34 => ParamFlags::ZEROEXT,
        39 => ParamFlags::NONNULL,
        46 => ParamFlags::SWIFTSELF,
        52 => ParamFlags::NOREAD,
        60 => ParamFlags::IMMARG,
        68 => ParamFlags::NOUNDEF,
        75 => ParamFlags::SWIFTASYNC,
        _ => ParamFlags::empty(),
    }
}

fn function_flag(kind: u64) -> FnFlags {
    match kind {
        2 => FnFlags::ALWAYSINLINE,
        4 => FnFlags::INLINEHINT,
        7 => FnFlags::NAKED,
        10 => FnFlags::NOBUILTIN,
        12 => FnFlags::NODUPLICATE,
        13 => FnFlags::NOIMPLICITFLOAT,
        14 => FnFlags::NOINLINE,
        16 => FnFlags::NOREDZONE,
        17 => FnFlags::NORETURN,
        18 => FnFlags::NOUNWIND,
        23 => FnFlags::RETURNS_TWICE,
        26 => FnFlags::SSP,
        27 => FnFlags::SSPREQ,
        28 => FnFlags::SSPSTRONG,
        36 => FnFlags::COLD,
        48 => FnFlags::NORECURSE,
        53 => FnFlags::SPECULATABLE,
        54 => FnFlags::STRICTFP,
        61 => FnFlags::WILLRETURN,
        62 => FnFlags::NOFREE,
        63 => FnFlags::NOSYNC,
        66 => FnFlags::NOMERGE,
        67 => FnFlags::NULL_IS_VALID,
        70 => FnFlags::MUSTPROGRESS,
        71 => FnFlags::NOCALLBACK,
        _ => FnFlags::empty(),
    }
}
