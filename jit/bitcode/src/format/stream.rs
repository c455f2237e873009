//! The bitstream: nested blocks of records, each a code and some numbers, in a layout that an abbreviation may give.

use std::ops::Range;
use std::sync::Arc;

use super::abbreviation::{Abbreviation, Rest};
use super::bits::Bits;
use super::narrow;
use crate::Lifted;

const END_BLOCK: usize = 0;
const ENTER_BLOCK: usize = 1;
const DEFINE_ABBREVIATION: usize = 2;
const UNABBREVIATED: usize = 3;
const FIRST_ABBREVIATION: usize = 4;

const OVERRUN: &str = "a record runs past the end of its block";

/// Where a block lies.
#[derive(Clone, Copy)]
pub struct Span {
    pub kind: u32,
    width: u8,
    start: usize,
    end: usize,
}

impl Span {
    /// The outermost level of a file, which has only blocks.
    pub fn outermost(bytes: Range<usize>) -> Span {
        Span { kind: u32::MAX, width: 2, start: bytes.start * 8, end: bytes.end * 8 }
    }

    /// The offset of the first byte after the block.
    pub fn end(&self) -> usize {
        self.end / 8
    }
}

/// The abbreviations with which each kind of block starts.
#[derive(Default)]
pub struct BlockInfo([Arc<Vec<Abbreviation>>; 32]);

impl BlockInfo {
    pub fn read(bytes: &[u8], span: Span) -> Lifted<BlockInfo> {
        const SET_KIND: u32 = 1;
        let (mut info, mut record) = (BlockInfo::default(), Vec::new());
        let (mut block, mut kind) = (info.enter(bytes, span), usize::MAX);
        loop {
            let code = block.next_record(&mut record)?;
            let defined = std::mem::take(Arc::make_mut(&mut block.layout.abbreviations));
            if let Some(known) = info.0.get_mut(kind) {
                Arc::make_mut(known).extend(defined);
            }
            match (code, record.first()) {
                (None, _) => return Ok(info),
                (Some(SET_KIND), Some(&next)) => kind = next as usize,
                _ => {}
            }
        }
    }

    pub fn enter<'a>(&self, bytes: &'a [u8], span: Span) -> Block<'a> {
        let abbreviations = self.0.get(span.kind as usize).cloned().unwrap_or_default();
        Block { bits: Bits::new(bytes, span.start), layout: Layout { width: span.width, end: span.end, abbreviations } }
    }
}

/// All that is needed to read a record of a block, once its position is known.
#[derive(Clone, Default)]
pub struct Layout {
    width: u8,
    end: usize,
    abbreviations: Arc<Vec<Abbreviation>>,
}

impl Layout {
    /// Gives each operand of the record at `position` to `take`, and returns its code.
    #[inline]
    pub fn record_at(&self, bytes: &[u8], position: usize, take: impl FnMut(u64)) -> Lifted<u32> {
        let mut bits = Bits::new(bytes, position.min(self.end));
        let form = bits.fixed(self.width) as usize;
        let code = self.code(&mut bits, form)?;
        self.operands::<false>(&mut bits, form, take).map(|()| code)
    }

    /// The low byte of each operand of the record at `position`, with room for one more.
    pub fn bytes_at(&self, bytes: &[u8], position: usize) -> Lifted<Vec<u8>> {
        let mut bits = Bits::new(bytes, position.min(self.end));
        let form = bits.fixed(self.width) as usize;
        self.code(&mut bits, form)?;
        let mut data = Vec::new();
        match self.abbreviation(form).ok().and_then(Abbreviation::plain_array) {
            Some(width) => {
                let length = self.length(&mut bits, width.into())?;
                data.reserve_exact(length + 1);
                data.extend((0..length).map(move |_| bits.fixed(width) as u8));
            }
            None => self.operands::<false>(&mut bits, form, |operand| data.push(operand as u8))?,
        }
        Ok(data)
    }

    #[inline(always)]
    fn abbreviation(&self, form: usize) -> Lifted<&Abbreviation> {
        Ok(self.abbreviations.get(form.wrapping_sub(FIRST_ABBREVIATION)).ok_or("an abbreviation is not defined")?)
    }

    #[inline(always)]
    fn code(&self, bits: &mut Bits, form: usize) -> Lifted<u32> {
        Ok(narrow(if form == UNABBREVIATED { bits.variable(6) } else { self.abbreviation(form)?.code.read(bits) }))
    }

    /// Reads the length of an array, each of whose elements takes at least that many bits.
    #[inline(always)]
    fn length(&self, bits: &mut Bits, width: usize) -> Lifted<usize> {
        let length = bits.variable(6) as usize;
        if length.saturating_mul(width) <= self.end.saturating_sub(bits.position()) {
            Ok(length)
        } else {
            Err(OVERRUN.into())
        }
    }

    #[inline(always)]
    fn operands<const SKIP: bool>(&self, cursor: &mut Bits, form: usize, mut take: impl FnMut(u64)) -> Lifted<()> {
        // A copy can stay in registers.
        let mut bits = *cursor;
        if form == UNABBREVIATED {
            for _ in 0..self.length(&mut bits, 6)? {
                take(bits.variable(6));
            }
        } else {
            let abbreviation = self.abbreviation(form)?;
            for field in &abbreviation.fields {
                take(field.read(&mut bits));
            }
            match abbreviation.rest {
                Rest::Nothing => {}
                Rest::Array(element) => {
                    let length = self.length(&mut bits, element.width.into())?;
                    if SKIP && element.more == 0 {
                        bits.seek(bits.position() + length * usize::from(element.width));
                    } else {
                        (0..length).for_each(|_| take(element.read(&mut bits)));
                    }
                }
                Rest::Blob => {
                    let length = self.length(&mut bits, 8)?;
                    bits.align();
                    take(bits.position() as u64 / 8);
                    take(length as u64);
                    bits.seek(bits.position() + length * 8);
                    bits.align();
                }
            }
        }
        *cursor = bits;
        if bits.position() <= self.end { Ok(()) } else { Err(OVERRUN.into()) }
    }
}

/// The start of a record, whose operands must be read or skipped before anything else.
#[derive(Clone, Copy)]
pub struct Record {
    pub code: u32,
    pub position: usize,
    form: usize,
}

/// The next thing in a block.
pub enum Entry {
    Record(Record),
    /// An inner block, which has been passed over.
    Block(Span),
    End,
}

/// A block that is being read from start to end.
pub struct Block<'a> {
    bits: Bits<'a>,
    pub layout: Layout,
}

impl Block<'_> {
    #[inline(always)]
    pub fn next(&mut self) -> Lifted<Entry> {
        loop {
            let position = self.bits.position();
            match self.bits.fixed(self.layout.width) as usize {
                END_BLOCK => return self.finish().map(|()| Entry::End),
                ENTER_BLOCK => return self.pass_block().map(Entry::Block),
                DEFINE_ABBREVIATION => self.define_abbreviation()?,
                form => {
                    return Ok(Entry::Record(Record { code: self.layout.code(&mut self.bits, form)?, position, form }));
                }
            }
        }
    }

    /// The start of the next record, past any inner blocks.
    #[inline(always)]
    pub fn next_start(&mut self) -> Lifted<Option<Record>> {
        loop {
            match self.next()? {
                Entry::Record(record) => return Ok(Some(record)),
                Entry::Block(_) => {}
                Entry::End => return Ok(None),
            }
        }
    }

    /// Reads the next record into `operands`, and gives its code.
    pub fn next_record(&mut self, operands: &mut Vec<u64>) -> Lifted<Option<u32>> {
        let Some(record) = self.next_start()? else { return Ok(None) };
        self.read(record, operands).map(|()| Some(record.code))
    }

    /// Reads the operands of `record`. It is not inlined, so that its loops have the registers to themselves.
    #[inline(never)]
    pub fn read(&mut self, record: Record, operands: &mut Vec<u64>) -> Lifted<()> {
        operands.clear();
        self.for_each(record, |operand| operands.push(operand))
    }

    #[inline(always)]
    pub fn for_each(&mut self, record: Record, take: impl FnMut(u64)) -> Lifted<()> {
        self.layout.operands::<false>(&mut self.bits, record.form, take)
    }

    pub fn skip(&mut self, record: Record) -> Lifted<()> {
        self.layout.operands::<true>(&mut self.bits, record.form, drop)
    }

    pub fn position(&self) -> usize {
        self.bits.position()
    }

    /// Passes over that many bits.
    pub fn advance(&mut self, distance: u64) -> Lifted<()> {
        let position = self.bits.position().checked_add(distance as usize).filter(|&to| to <= self.layout.end);
        self.bits.seek(position.ok_or("an offset leads out of its block")?);
        Ok(())
    }

    fn define_abbreviation(&mut self) -> Lifted<()> {
        Arc::make_mut(&mut self.layout.abbreviations).push(Abbreviation::read(&mut self.bits)?);
        if self.bits.position() <= self.layout.end { Ok(()) } else { Err(OVERRUN.into()) }
    }

    fn finish(&mut self) -> Lifted<()> {
        self.bits.align();
        if self.bits.position() == self.layout.end { Ok(()) } else { Err("a block is not as long as it says".into()) }
    }

    fn pass_block(&mut self) -> Lifted<Span> {
        let (kind, width) = (narrow(self.bits.variable(8)), self.bits.variable(4));
        self.bits.align();
        let (words, start) = (self.bits.fixed(32), self.bits.position());
        self.advance(words * 32).map_err(|_| "a block is cut off")?;
        let width = u8::try_from(width).ok().filter(|width| (2..=32).contains(width));
        Ok(Span { kind, width: width.ok_or("a block's header is malformed")?, start, end: self.bits.position() })
    }
}

/// The part of the file that the two operands of a blob stand for.
pub fn blob(bytes: &[u8], start: u64, length: u64) -> Lifted<Range<usize>> {
    let end = start.checked_add(length).filter(|&end| end <= bytes.len() as u64).ok_or("a string is cut off")?;
    Ok(start as usize..end as usize)
}
