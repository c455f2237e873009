//! A function's block, decoded into flat lists in the order of the file.

use std::ops::Range;

use super::constants::Constants;
use super::decoder::Decoder;
use super::globals::BodyHeader;
use super::metadata::Nodes;
use super::operations::Op;
use super::stream::{Block, Entry};
use super::unit::{ATTACHMENTS, CONSTANTS, METADATA};
use super::{Fields, NodeId, Unit, ValueId, narrow};
use crate::Lifted;

const BLOCK_COUNT: u32 = 1;
const SAME_LOCATION: u32 = 33;
const LOCATION: u32 = 35;
const BUNDLE: u32 = 55;
/// The users of the function's labels, and debug records, none of which the IR keeps.
const IGNORED: std::ops::RangeInclusive<u32> = 60..=66;

/// The kind of the attachment that gives a function its debug information.
const DEBUG_INFO: u64 = 0;

pub struct Instruction {
    pub op: Op,
    /// The number of its result, or of the next result if it has none.
    pub result: ValueId,
    pub has_result: bool,
    /// Its place in [`Code::places`], plus one; zero if it has none.
    pub place: u32,
    operands: Range<u32>,
    indices: Range<u32>,
    attachments: Range<u32>,
}

/// A debug location. The scope and the call that it was inlined at are node numbers plus one.
#[derive(Clone, Copy)]
pub struct Place {
    pub line: u32,
    pub column: u32,
    pub scope: NodeId,
    pub call: NodeId,
}

/// One body. The lists keep their memory from one body to the next.
#[derive(Default)]
pub struct Code {
    pub instructions: Vec<Instruction>,
    /// The operands of all instructions and of their bundles.
    pub operands: Vec<ValueId>,
    pub places: Vec<Place>,
    /// For each operand bundle, the position of its call, and its tag.
    pub bundles: Vec<(u32, u32)>,
    pub constants: Constants,
    pub metadata: Nodes,
    pub has_debug_info: bool,
    /// The number of the first constant, and one more than that of the last result.
    pub first_constant: ValueId,
    pub value_limit: ValueId,
    /// The position of the instruction after each block.
    block_ends: Vec<u32>,
    indices: Vec<u32>,
    attachments: Vec<(u32, NodeId)>,
}

impl Code {
    /// Forgets the body.
    pub fn clear(&mut self) {
        self.instructions.clear();
        self.operands.clear();
        self.places.clear();
        self.bundles.clear();
        self.constants.clear();
        self.metadata.clear();
        self.block_ends.clear();
        self.indices.clear();
        self.attachments.clear();
        self.has_debug_info = false;
    }

    /// Decodes the body of a function that has that many parameters.
    pub fn read(&mut self, unit: &Unit, header: &BodyHeader, params: usize) -> Lifted<()> {
        self.clear();
        self.first_constant = unit.value_count() + params as ValueId;
        self.value_limit = self.first_constant;
        let (mut block, mut record, mut block_count) =
            (unit.enter(unit.bodies[header.position]), Vec::with_capacity(64), 0);
        loop {
            match block.next()? {
                Entry::Record(start) if IGNORED.contains(&start.code) => block.skip(start)?,
                Entry::Record(start) => {
                    block.read(start, &mut record)?;
                    match start.code {
                        BLOCK_COUNT => block_count = Fields(&record).next()?,
                        code => self.read_record(unit, code, Fields(&record))?,
                    }
                }
                Entry::Block(span) if span.kind == CONSTANTS && self.instructions.is_empty() => {
                    self.constants.read(unit.enter(span))?;
                    self.value_limit = self.first_constant + self.constants.len() as ValueId;
                }
                Entry::Block(span) if span.kind == METADATA => self.metadata.read(&unit.bytes, unit.enter(span))?,
                Entry::Block(span) if span.kind == ATTACHMENTS => {
                    self.read_attachments(unit.enter(span), &mut record)?
                }
                Entry::Block(_) => {}
                Entry::End => break,
            }
        }
        let is_whole = self.block_ends.last().is_some_and(|&end| end as usize == self.instructions.len());
        match is_whole && block_count == self.block_count() as u64 {
            true => Ok(()),
            false => Err("a function does not have the blocks that it declares".into()),
        }
    }

    #[inline(never)]
    fn read_record(&mut self, unit: &Unit, code: u32, mut record: Fields) -> Lifted<()> {
        if matches!(code, LOCATION | SAME_LOCATION) {
            if code == LOCATION {
                let (line, column) = (record.index()?, record.index()?);
                self.places.push(Place { line, column, scope: record.index()?, call: record.index()? });
            }
            self.instructions.last_mut().ok_or("a location has no instruction")?.place = self.places.len() as u32;
            return Ok(());
        }
        let (first_operand, first_index) = (self.operands.len() as u32, self.indices.len() as u32);
        let (operands, indices) = (&mut self.operands, &mut self.indices);
        let mut decoder = Decoder { record, types: &unit.types, next_value: self.value_limit, operands, indices };
        if code == BUNDLE {
            let tag = decoder.record.index()?;
            // The operands matter only as uses, and metadata among them has a form of its own.
            decoder.rest_as_operands().ok();
            self.bundles.push((self.instructions.len() as u32, tag));
            return Ok(());
        }
        let (op, has_result) = decoder.decode(code)?;
        let (operands, indices) = (first_operand..self.operands.len() as u32, first_index..self.indices.len() as u32);
        let result = self.value_limit;
        self.instructions.push(Instruction { op, result, has_result, place: 0, operands, indices, attachments: 0..0 });
        self.value_limit += ValueId::from(has_result);
        if op.is_terminator() {
            self.block_ends.push(self.instructions.len() as u32);
        }
        Ok(())
    }

    /// Each record has pairs of a kind and a node, after the position of an instruction unless they are the function's.
    fn read_attachments(&mut self, mut block: Block, record: &mut Vec<u64>) -> Lifted<()> {
        while block.next_record(record)?.is_some() {
            let (owner, pairs) = record.as_rchunks::<2>();
            let &[position] = owner else {
                self.has_debug_info |= pairs.iter().any(|&[kind, _]| kind == DEBUG_INFO);
                continue;
            };
            let start = self.attachments.len() as u32;
            self.attachments.extend(pairs.iter().map(|&[kind, node]| (narrow(kind), narrow(node))));
            let owner = self.instructions.get_mut(position as usize).ok_or("metadata is attached to nothing")?;
            owner.attachments = start..self.attachments.len() as u32;
        }
        Ok(())
    }

    pub fn block_count(&self) -> usize {
        self.block_ends.len()
    }

    /// The positions of a block's instructions, of which the last is its terminator.
    #[inline]
    pub fn block(&self, block: usize) -> Range<usize> {
        block.checked_sub(1).map_or(0, |previous| self.block_ends[previous] as usize)..self.block_ends[block] as usize
    }

    #[inline]
    pub fn terminator(&self, block: usize) -> &Instruction {
        &self.instructions[self.block_ends[block] as usize - 1]
    }

    #[inline]
    pub fn operands(&self, inst: &Instruction) -> &[ValueId] {
        part(&self.operands, &inst.operands)
    }

    /// The successors of a terminator, the blocks that a phi's operands come from, or the path to a member.
    #[inline]
    pub fn indices(&self, inst: &Instruction) -> &[u32] {
        part(&self.indices, &inst.indices)
    }

    /// The kind and the node of each attachment.
    #[inline]
    pub fn attachments(&self, inst: &Instruction) -> &[(u32, NodeId)] {
        part(&self.attachments, &inst.attachments)
    }

    /// The tags of a call's operand bundles.
    pub fn bundle_tags(&self, call: &Instruction) -> impl Iterator<Item = u32> {
        let first_operand = |&(position, _): &(u32, u32)| {
            self.instructions.get(position as usize).map_or(u32::MAX, |owner| owner.operands.start)
        };
        let from = &self.bundles[self.bundles.partition_point(|bundle| first_operand(bundle) < call.operands.start)..];
        from.iter().take_while(move |bundle| first_operand(bundle) == call.operands.start).map(|&(_, tag)| tag)
    }

    /// The instruction whose result `value` is.
    pub fn definition(&self, value: ValueId) -> Option<&Instruction> {
        let up_to = &self.instructions[..self.instructions.partition_point(|inst| inst.result <= value)];
        up_to.last().filter(|inst| inst.has_result && inst.result == value)
    }
}

#[inline]
fn part<'a, T>(list: &'a [T], range: &Range<u32>) -> &'a [T] {
    &list[range.start as usize..range.end as usize]
}
