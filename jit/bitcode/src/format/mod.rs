//! The file format: from bits to tables of types, globals, constants, metadata and instructions.
//!
//! Each table is filled in one pass that takes time and memory in proportion to the bits that it covers. Numbers
//! that refer to other entries are checked where they are followed. The codes are those of `LLVMBitCodes.h`.

mod abbreviation;
pub mod attributes;
mod bits;
pub mod code;
pub mod constants;
pub mod container;
mod decoder;
pub mod globals;
pub mod metadata;
pub mod operations;
mod stream;
pub mod types;
mod unit;

use samovar_ir::{Align, Name};
pub use unit::Unit;

use crate::Lifted;

/// The number of a global, constant, argument or instruction's result. They are counted in that order.
pub type ValueId = u32;
/// A position in the table of types.
pub type TypeId = u32;
/// The number of a metadata string or node.
pub type NodeId = u32;

/// The operands of a record that are still to be taken.
#[derive(Clone, Copy)]
struct Fields<'a>(&'a [u64]);

impl<'a> Fields<'a> {
    #[inline]
    fn next(&mut self) -> Lifted<u64> {
        Ok(*self.0.split_off_first().ok_or("a record is too short")?)
    }

    /// An index into some table. One that is too large stays so.
    #[inline]
    fn index(&mut self) -> Lifted<u32> {
        self.next().map(narrow)
    }

    /// An operand that the writer leaves out if it is zero.
    #[inline]
    fn optional(&mut self) -> u64 {
        self.0.split_off_first().copied().unwrap_or(0)
    }

    fn take(&mut self, count: u64) -> Lifted<&'a [u64]> {
        Ok(self.0.split_off(..count as usize).ok_or("a record is too short")?)
    }

    fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Passes the two bounds of a range of integers of that width.
    fn skip_range(&mut self, bits: u64) -> Lifted<()> {
        let words = if bits > 64 { self.next().map(|both| (both >> 32) + (both & 0xffff_ffff))? } else { 2 };
        self.take(words).map(drop)
    }
}

#[inline]
fn narrow(number: u64) -> u32 {
    number.try_into().unwrap_or(u32::MAX)
}

/// A number whose sign is in its lowest bit.
#[inline]
fn signed(number: u64) -> i64 {
    match number {
        1 => i64::MIN,
        _ if number & 1 == 0 => (number >> 1) as i64,
        _ => -((number >> 1) as i64),
    }
}

/// An alignment that is given as its logarithm plus one, or as zero if there is none.
#[inline(always)]
fn alignment(encoded: u64) -> Lifted<Option<Align>> {
    match encoded {
        0 => Ok(None),
        1..=33 => Ok(Some(Align::new(1 << (encoded - 1)))),
        _ => Err("an alignment is too large".into()),
    }
}

fn bytes_of(characters: &[u64]) -> Vec<u8> {
    characters.iter().map(|&character| character as u8).collect()
}

fn text_of(characters: &[u64]) -> String {
    String::from_utf8_lossy(&bytes_of(characters)).into_owned()
}

fn assembly_text(characters: &[u64]) -> Lifted<String> {
    String::from_utf8(bytes_of(characters)).map_err(|_| crate::Cause::refusal("assembly text is not UTF-8"))
}

pub fn name(bytes: &[u8]) -> Name {
    Name::from_ref(&*String::from_utf8_lossy(bytes))
}
