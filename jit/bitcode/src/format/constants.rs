//! The tables of constants, of a module and of a function. All but the simplest are decoded only when they are used.

use samovar_ir::{Asm, AsmFlags, FloatKind, Type};
use smallvec::{SmallVec, smallvec};

use super::operations::Op;
use super::stream::{Block, Layout};
use super::{Fields, TypeId, ValueId, assembly_text, narrow, signed};
use crate::Lifted;
use crate::error::unsupported;

const SET_TYPE: u32 = 1;
const NULL: u32 = 2;
const UNDEF: u32 = 3;
const INTEGER: u32 = 4;
const WIDE_INTEGER: u32 = 5;
const FLOAT: u32 = 6;
const AGGREGATE: u32 = 7;
const STRING: u32 = 8;
const C_STRING: u32 = 9;
const BINARY: u32 = 10;
const CAST: u32 = 11;
const EXTRACT_LANE: u32 = 14;
const INSERT_LANE: u32 = 15;
const BLOCK_ADDRESS: u32 = 21;
const DATA: u32 = 22;
const POISON: u32 = 26;
const DSO_LOCAL_EQUIVALENT: u32 = 27;
const NO_CFI: u32 = 29;
const INLINE_ASM: u32 = 30;
const OFFSET_IN_RANGE: u32 = 31;
const OFFSET: u32 = 32;

pub type Operands = SmallVec<[ValueId; 12]>;

/// A decoded constant.
pub enum Form {
    Null,
    Undef,
    Poison,
    /// An integer of up to 64 bits, sign-extended. This and the next stand for every lane if the type is a vector.
    Int(i64),
    /// The bits of a float or of a wider integer, from the lowest word.
    Words(SmallVec<[u64; 2]>),
    /// The members of a vector, array or structure, whose number and types are still to be checked.
    Members(Operands),
    /// The bytes of an array or vector of plain numbers.
    Bytes(Vec<u8>),
    /// The address of a block, by its function and its place there.
    Label(ValueId, u32),
    /// Another way to name a function, which means nothing more here.
    Same(ValueId),
    Expression(Op, Operands),
    Asm(Box<Asm>),
}

#[derive(Clone, Copy)]
pub struct Entry {
    pub ty: TypeId,
    code: u32,
    /// The value of an integer, or else the position of the record.
    payload: u64,
}

impl Entry {
    /// Whether it has no bit set, or none that is defined.
    #[inline]
    pub fn is_blank(&self) -> bool {
        matches!(self.code, NULL | UNDEF | POISON)
    }

    /// The value, if this is a plain integer or has no bit set.
    #[inline]
    pub fn as_number(&self) -> Option<i64> {
        match self.code {
            NULL => Some(0),
            INTEGER => Some(signed(self.payload)),
            _ => None,
        }
    }
}

#[derive(Default)]
pub struct Constants {
    entries: Vec<Entry>,
    layout: Layout,
}

impl Constants {
    pub(super) fn read(&mut self, mut block: Block) -> Lifted<()> {
        if !self.entries.is_empty() {
            return Err("there are two blocks of constants".into());
        }
        let mut ty = TypeId::MAX;
        while let Some(record) = block.next_start()? {
            let mut payload = record.position as u64;
            match record.code {
                SET_TYPE | INTEGER => block.for_each(record, |operand| payload = operand)?,
                _ => block.skip(record)?,
            }
            match record.code {
                SET_TYPE => ty = narrow(payload),
                code => self.entries.push(Entry { ty, code, payload }),
            }
        }
        self.layout = block.layout;
        Ok(())
    }

    pub(super) fn clear(&mut self) {
        self.entries.clear();
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    #[inline]
    pub fn get(&self, index: usize) -> Option<&Entry> {
        self.entries.get(index)
    }

    /// Decodes an entry of this table, whose type is `ty`.
    pub fn decode(&self, bytes: &[u8], entry: &Entry, ty: Type) -> Lifted<Form> {
        let position = entry.payload as usize;
        Ok(match (entry.code, ty.lane()) {
            (_, Type::Void | Type::Metadata) => return Err(mismatch()),
            (NULL, _) => Form::Null,
            (UNDEF, _) => Form::Undef,
            (POISON, _) => Form::Poison,
            (INTEGER, Type::Int(bits @ ..=64)) => Form::Int(signed(entry.payload) << (64 - bits) >> (64 - bits)),
            (INTEGER, _) => return Err(mismatch()),
            (AGGREGATE, _) => {
                let mut members = Operands::new();
                self.layout.record_at(bytes, position, |member| members.push(narrow(member)))?;
                Form::Members(members)
            }
            (STRING | C_STRING | DATA, _) => Form::Bytes(self.elements(bytes, entry, ty)?),
            (code, _) => {
                let mut record = SmallVec::<[u64; 16]>::new();
                self.layout.record_at(bytes, position, |operand| record.push(operand))?;
                decode_record(code, Fields(&record), ty)?
            }
        })
    }

    fn elements(&self, bytes: &[u8], entry: &Entry, ty: Type) -> Lifted<Vec<u8>> {
        let element = ty.member(0).map(|(element, _)| element).filter(|_| !matches!(ty, Type::Struct(_)));
        let element = element.filter(|ty| (ty.is_int() || ty.is_float()) && matches!(ty.bits(), 8 | 16 | 32 | 64));
        let size = element.ok_or_else(mismatch)?.store_size() as usize;
        let mut data = Vec::new();
        if size == 1 {
            data = self.layout.bytes_at(bytes, entry.payload as usize)?;
        } else {
            // The type alone is not trusted with the size of an allocation.
            data.reserve((ty.store_size() as usize).min(bytes.len()) + size_of::<u64>());
            self.layout.record_at(bytes, entry.payload as usize, |number| {
                // A copy of a fixed size is quicker.
                data.extend_from_slice(&number.to_le_bytes());
                data.truncate(data.len() + size - size_of::<u64>());
            })?;
        }
        data.extend((entry.code == C_STRING).then_some(0));
        if data.len() as u64 == ty.store_size() { Ok(data) } else { Err(mismatch()) }
    }
}

pub fn mismatch() -> crate::Cause {
    "a constant does not match its type".into()
}

fn decode_record(code: u32, mut record: Fields, ty: Type) -> Lifted<Form> {
    // Skips the type that some operands have in front of them.
    let typed = |record: &mut Fields| record.next().and_then(|_| record.index());
    Ok(match (code, ty.lane()) {
        (WIDE_INTEGER, Type::Int(_)) => Form::Words(record.0.iter().map(|&word| signed(word) as u64).collect()),
        (FLOAT, Type::Float(FloatKind::F80)) => {
            let (high, low) = (record.next()?, record.next()?);
            Form::Words(smallvec![high << 16 | low & 0xffff, high >> 48])
        }
        (FLOAT, Type::Float(_)) => Form::Words(record.0.into()),
        (WIDE_INTEGER | FLOAT, _) => return Err(mismatch()),
        (BINARY, _) => {
            let op = Op::Binary { code: record.next()? as u8, flags: 0 };
            Form::Expression(op, smallvec![record.index()?, record.index()?])
        }
        (CAST, _) => {
            let op = Op::Cast { code: record.next()? as u8, flags: 0, to: None };
            Form::Expression(op, smallvec![typed(&mut record)?])
        }
        (OFFSET | OFFSET_IN_RANGE, _) => {
            let op = Op::Offset { indexed: record.index()?, flags: record.next()? as u8 };
            if code == OFFSET_IN_RANGE {
                let bits = record.next()?;
                record.skip_range(bits)?;
            }
            let mut operands = smallvec![typed(&mut record)?];
            while !record.is_empty() {
                Operands::push(&mut operands, typed(&mut record)?);
            }
            Form::Expression(op, operands)
        }
        (EXTRACT_LANE, _) => Form::Expression(Op::ExtractLane, smallvec![typed(&mut record)?, typed(&mut record)?]),
        (INSERT_LANE, _) => {
            Form::Expression(Op::InsertLane, smallvec![record.index()?, record.index()?, typed(&mut record)?])
        }
        (BLOCK_ADDRESS, _) => Form::Label(typed(&mut record)?, record.index()?),
        (DSO_LOCAL_EQUIVALENT | NO_CFI, _) => Form::Same(typed(&mut record)?),
        (INLINE_ASM, _) => {
            let flags = AsmFlags::from_bits_truncate(typed(&mut record)? as u8);
            let mut string = || record.next().and_then(|length| record.take(length)).and_then(assembly_text);
            Form::Asm(Box::new(Asm { text: string()?, constraints: string()?, flags }))
        }
        _ => return Err(unsupported(format_args!("constant, of record code {code}"))),
    })
}
