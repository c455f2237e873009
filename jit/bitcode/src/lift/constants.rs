//! Lifting constants, and numbering labels.

use std::sync::Arc;

use num_bigint::BigUint;
use samovar_ir::{Constant, LABEL_BASE, Type};

use super::Reader;
use super::sums::Sum;
use crate::error::unsupported;
use crate::format::ValueId;
use crate::format::code::Code;
use crate::format::constants::{Constants, Entry, Form, mismatch};
use crate::format::operations::Op;
use crate::{Cause, Lifted};

/// Sharing lets a small file describe any amount of data. One definition may stand for this many bytes, or for as
/// many as the file could spell out member by member.
const MAX_EXPANSION: u64 = 1 << 30;
/// What a member is taken to cost, in bytes.
const MEMBER_BYTES: u64 = size_of::<Constant>() as u64;

impl<'a> Reader<'a> {
    /// The table that `value` is in, and its entry there, if it is a constant other than a global.
    #[inline]
    pub(super) fn entry(&self, value: ValueId) -> Option<(&'a Constants, &'a Entry)> {
        let (table, first) = match value < self.unit.value_count() {
            true => (&self.unit.constants, self.unit.globals.len()),
            false => (&self.code.constants, self.code.first_constant as usize),
        };
        Some((table, table.get((value as usize).wrapping_sub(first))?))
    }

    #[inline(always)]
    pub(super) fn constant_type(&self, value: ValueId) -> Lifted<Type> {
        match self.unit.globals.get(value as usize) {
            Some(global) => Ok(Type::Ptr(global.address_space)),
            None => self.ty(self.entry(value).ok_or_else(undefined)?.1.ty),
        }
    }

    /// The type and form of a constant other than a global. Members are sure to have the types that they should.
    pub(super) fn form(&mut self, value: ValueId) -> Lifted<(Type, Form)> {
        let (table, entry) = self.entry(value).ok_or_else(undefined)?;
        let ty = self.ty(entry.ty)?;
        let form = table.decode(&self.unit.bytes, entry, ty)?;
        match &form {
            Form::Members(members) => {
                self.expand(members.len() as u64 * MEMBER_BYTES)?;
                if members.len() as u64 != ty.member_count() {
                    return Err(mismatch());
                }
                let first = ty.member(0).map(|(first, _)| first);
                for (index, &member) in members.iter().enumerate() {
                    let wanted = if let Type::Struct(structure) = ty { Some(structure.fields[index]) } else { first };
                    if Some(self.constant_type(member)?) != wanted {
                        return Err(mismatch());
                    }
                }
            }
            Form::Bytes(bytes) => self.expand(bytes.len() as u64)?,
            _ => {}
        }
        Ok((ty, form))
    }

    /// Counts memory that constants are about to take.
    pub(super) fn expand(&mut self, bytes: u64) -> Lifted<()> {
        self.expansion = self.expansion.saturating_add(bytes);
        let limit = MAX_EXPANSION.max(self.unit.bytes.len() as u64 * 8 * MEMBER_BYTES);
        if self.expansion <= limit { Ok(()) } else { Err(Cause::refusal(format!("constants take over {limit} bytes"))) }
    }

    /// The value of a constant integer of up to 64 bits, sign-extended, with the number of bits above its own.
    #[inline(always)]
    pub(super) fn small_int(&self, value: ValueId) -> Option<(i64, u32)> {
        let (_, entry) = self.entry(value)?;
        let number = entry.as_number()?;
        if let Ok(Type::Int(bits @ ..=64)) = self.ty(entry.ty) { Some((number, 64 - bits)) } else { None }
    }

    #[inline]
    pub(super) fn signed(&self, value: ValueId) -> Option<i64> {
        self.small_int(value).map(|(number, above)| number << above >> above)
    }

    #[inline]
    pub(super) fn unsigned(&self, value: ValueId) -> Option<u64> {
        self.small_int(value).map(|(number, above)| (number as u64) << above >> above)
    }

    /// The constant that `value` is, or `None` if instructions must compute it.
    pub(super) fn constant(&mut self, value: ValueId) -> Lifted<Option<Constant>> {
        if let Some((number, above)) = self.small_int(value) {
            return Ok(Some(Constant::Bits(Type::Int(64 - above), ((number as u64) << above >> above).into())));
        } else if self.role(value).is_some() {
            return self.evaluated(value);
        }
        let (ty, form) = self.form(value)?;
        self.expand(u64::from(ty.lanes().unwrap_or(0)) * MEMBER_BYTES)?;
        Ok(Some(match form {
            Form::Poison => Constant::Poison(ty),
            Form::Undef => Constant::Undef(ty),
            Form::Null => Constant::zero(ty),
            Form::Int(number) => Constant::int(ty, number.into()),
            Form::Words(words) => {
                let lane = number(ty.lane(), &words);
                ty.lanes().map_or(lane.clone(), |lanes| Constant::splat(lane, lanes))
            }
            Form::Bytes(bytes) => {
                self.expand(ty.member_count() * MEMBER_BYTES)?;
                let (element, _) = ty.member(0).ok_or_else(mismatch)?;
                let bits = |bytes: &[u8]| bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u128::from(byte));
                let elements = bytes.chunks(element.store_size() as usize);
                Constant::members(ty, elements.map(|bytes| Constant::Bits(element, bits(bytes))).collect())
            }
            Form::Members(members) => {
                // The depth of the type bounds this recursion.
                let members = members.into_iter().map(|member| self.constant(member));
                let members: Option<Vec<Constant>> = members.collect::<Lifted<_>>()?;
                return Ok(members.map(|members| Constant::members(ty, members)));
            }
            Form::Asm(_) => return Err(unsupported("constant: assembly that is not called")),
            Form::Label(..) | Form::Same(_) | Form::Expression(..) => return self.evaluated(value),
        }))
    }

    fn evaluated(&mut self, value: ValueId) -> Lifted<Option<Constant>> {
        let ty = self.constant_type(value)?;
        Ok(match self.sum(value)? {
            Some(Sum { plus: None, minus: None, addend }) => Some(Constant::int(ty, addend.into())),
            Some(Sum { plus: Some(symbol), minus: None, addend })
                if ty == Type::PTR && !self.is_thread_local(symbol) =>
            {
                Some(Constant::Address(symbol, addend))
            }
            _ => None,
        })
    }

    /// The number that stands for the address of a block of `function`.
    pub(super) fn label(&mut self, function: ValueId, block: u32) -> Lifted<u64> {
        if !self.cache.labels.contains_key(&function) {
            self.cache.labels.insert(function, number_labels(&self.part.body_of(function)?));
        }
        let number = self.cache.labels[&function].get(block as usize).ok_or("a label is not in its function")?;
        Ok(LABEL_BASE + u64::from(*number))
    }
}

/// Numbers the blocks from one. Those that a computed goto reaches come first, for a dense table.
fn number_labels(code: &Code) -> Vec<u32> {
    let gotos = code.instructions.iter().filter(|inst| matches!(inst.op, Op::ComputedGoto));
    let (mut numbers, mut count) = (vec![0; code.block_count()], 0);
    for block in gotos.flat_map(|goto| code.indices(goto)).map(|&block| block as usize).chain(0..code.block_count()) {
        if let Some(number @ 0) = numbers.get_mut(block) {
            count += 1;
            *number = count;
        }
    }
    numbers
}

pub(super) fn undefined() -> Cause {
    "a value is used before it is defined".into()
}

/// The integer or float of type `ty` that has the low bits of these words.
fn number(ty: Type, words: &[u64]) -> Constant {
    if ty.bits() <= 128 {
        let bits = words.iter().take(2).rev().fold(0, |bits, &word| bits << 64 | u128::from(word));
        return Constant::int(ty, bits as i128);
    }
    let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
    let mut bits = BigUint::from_bytes_le(&bytes);
    if bits.bits() > ty.bits() {
        bits &= (BigUint::from(1u8) << ty.bits()) - 1u8;
    }
    Constant::Wide(ty, Arc::new(bits))
}
