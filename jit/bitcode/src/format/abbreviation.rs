//! Abbreviations: the layouts that a file defines for its records.

use super::bits::Bits;
use crate::Lifted;

/// Literal fields take no room in a record, so their number must be bounded. LLVM's longest abbreviation has 12.
const MAX_FIELDS: u64 = 64;
const CHAR6: &[u8; 64] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";

/// How one number is written. Literal, fixed and variable fields have one form, so that reading need not tell them apart.
#[derive(Clone, Copy)]
pub struct Field {
    literal: u64,
    mask: u64,
    /// The bit that says that another chunk follows.
    pub more: u64,
    pub width: u8,
    is_char6: bool,
}

impl Field {
    fn literal(literal: u64) -> Field {
        Field { literal, ..Field::fixed(0) }
    }

    fn fixed(width: u8) -> Field {
        Field { literal: 0, mask: (1 << width) - 1, more: 0, width, is_char6: false }
    }

    fn variable(width: u8) -> Field {
        Field { more: 1 << (width - 1), ..Field::fixed(width) }
    }

    #[inline(always)]
    pub fn read(&self, bits: &mut Bits) -> u64 {
        let number = bits.chunks(self.width, self.mask, self.more);
        if self.is_char6 { CHAR6[number as usize % 64].into() } else { number | self.literal }
    }
}

/// What follows the single fields of a record.
#[derive(Clone, Copy)]
pub enum Rest {
    Nothing,
    Array(Field),
    /// Bytes, which are given as two operands: their offset in the file and their number.
    Blob,
}

#[derive(Clone)]
pub struct Abbreviation {
    pub code: Field,
    pub fields: Vec<Field>,
    pub rest: Rest,
}

impl Abbreviation {
    /// The width of the elements, if the operands are only an array of numbers of a fixed width.
    pub fn plain_array(&self) -> Option<u8> {
        let Rest::Array(element) = self.rest else { return None };
        (self.fields.is_empty() && element.more == 0 && !element.is_char6).then_some(element.width)
    }

    pub fn read(bits: &mut Bits) -> Lifted<Abbreviation> {
        let count = bits.variable(5);
        let (mut fields, mut rest, mut has_array) = (Vec::new(), Rest::Nothing, false);
        for left in (0..count.min(MAX_FIELDS)).rev() {
            let kind = if bits.fixed(1) == 1 { None } else { Some(bits.fixed(3)) };
            let width = if matches!(kind, Some(1 | 2)) { bits.variable(5) } else { 0 };
            match (kind, width) {
                (None, _) => fields.push(Field::literal(bits.variable(8))),
                (Some(1 | 2), 0) => fields.push(Field::literal(0)),
                (Some(1), ..=32) => fields.push(Field::fixed(width as u8)),
                (Some(2), 2..=32) => fields.push(Field::variable(width as u8)),
                (Some(3), _) if left == 1 => has_array = true,
                (Some(4), _) => fields.push(Field { is_char6: true, ..Field::fixed(6) }),
                (Some(5), _) if left == 0 && !has_array => rest = Rest::Blob,
                _ => return Err("an abbreviation is malformed".into()),
            }
        }
        if has_array {
            let element = fields.pop().filter(|element| element.width > 0);
            rest = Rest::Array(element.ok_or("an array's elements take no room")?);
        }
        if fields.is_empty() || count > MAX_FIELDS {
            return Err("an abbreviation is malformed".into());
        }
        Ok(Abbreviation { code: fields.remove(0), fields, rest })
    }
}
