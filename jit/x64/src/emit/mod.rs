//! Emission: encodes the operations, now that each virtual register has its place.
//!
//! `rax` and `xmm15` stand in for a result that has no register. `r11` and `xmm14` hold a second operand or an address.

mod code;
mod control;
mod frame;
mod moves;
mod operands;
mod operations;
mod unwind;

use gimli::write::CallFrameInstruction;

pub use self::code::Code;
use self::frame::Frame;
use self::moves::Pending;
use self::unwind::CallSite;
use crate::allocate::Allocation;
use crate::machine::{Body, Kind, NONE, Span};
use crate::{MachineCode, Relocation, RelocationKind, RelocationTarget};

/// The memory that emission reuses.
#[derive(Default)]
pub struct Tables {
    code: Code,
    /// The label of each exit: that of its target, if it has nothing to do on the way.
    exit_labels: Vec<u32>,
    /// The exits whose own code has been jumped to, and may not have been emitted.
    detours: Vec<u32>,
    /// The offset in the pool of each jump table, and its entries.
    jump_tables: Vec<(u32, Span)>,
    call_sites: Vec<CallSite>,
    unwinding: Vec<(u32, CallFrameInstruction)>,
    moves: Vec<Pending>,
}

struct Emitter<'a> {
    body: &'a Body,
    allocation: &'a Allocation,
    code: &'a mut Code,
    tables: &'a mut Tables,
    frame: Frame,
    /// The size of the pool, with the jump tables so far.
    pool_size: u32,
    /// The block that follows the current operation at once, or [`NONE`].
    next_block: u32,
    /// Whether control can run on from the last instruction.
    is_reachable: bool,
}

pub fn emit(body: &Body, allocation: &Allocation, tables: &mut Tables) -> MachineCode {
    let mut code = std::mem::take(&mut tables.code);
    code.clear(body.blocks.len() + body.exits.len() + body.local_labels as usize);
    tables.jump_tables.clear();
    tables.call_sites.clear();
    let (frame, pool_size) = (Frame::new(&body.needs, allocation), body.pool.len() as u32);
    let mut emitter =
        Emitter { body, allocation, code: &mut code, tables, frame, pool_size, next_block: 0, is_reachable: true };
    let starts = emitter.blocks();
    let code_len = emitter.code.offset();
    let pool = emitter.pool();
    let eh_frame = emitter.unwind_tables(code_len, pool);

    let ends = starts.iter().skip(1).copied().chain([code_len]);
    let runs = starts.iter().zip(ends).zip(&body.tags).map(|((&start, end), &(_, tag))| (start..end, tag));
    let tags = runs.filter(|(range, tag)| *tag != 0 && !range.is_empty()).collect();
    let (bytes, relocations) = (code.bytes.clone(), code.relocations.clone());
    tables.code = code;
    MachineCode { bytes, code_len, eh_frame, relocations, helpers: Vec::new(), tags }
}

impl Emitter<'_> {
    /// Emits all the code, and gives the offset of each run of a tag.
    fn blocks(&mut self) -> Vec<u32> {
        let body = self.body;
        let mut starts = Vec::with_capacity(body.tags.len());
        self.label_exits();
        self.prologue();
        for (block, index) in body.blocks.iter().zip(0..) {
            if !self.is_reachable {
                self.detours();
            }
            self.assume_extension(block.extension);
            if block.is_aligned {
                self.code.align();
            }
            self.code.bind(index);
            (self.next_block, self.is_reachable) = (NONE, true);
            for position in block.ops.range() {
                while body.tags.get(starts.len()).is_some_and(|&(start, _)| start as usize <= position) {
                    starts.push(self.code.offset());
                }
                if position as u32 + 1 == block.ops.end {
                    self.next_block = index + 1;
                }
                let op = &body.ops[position];
                if self.is_reachable || matches!(op.kind, Kind::Mark(_)) {
                    self.operation(op, position);
                }
            }
        }
        self.detours();
        self.landings();
        starts
    }

    /// Appends the constants and the jump tables, and gives their offset.
    fn pool(&mut self) -> u32 {
        let body = self.body;
        let start = self.code.offset().next_multiple_of(if self.pool_size == 0 { 1 } else { 16 });
        self.code.resolve(start);
        self.code.bytes.resize(start as usize, 0);
        self.code.bytes.extend(&body.pool);
        for &(table, cases) in &self.tables.jump_tables {
            for &case in &body.cases[cases.range()] {
                let distance = self.code.labels[self.label(case) as usize].wrapping_sub(start + table);
                self.code.bytes.extend(distance.to_le_bytes());
            }
        }
        self.code.relocations.extend(body.pool_symbols.iter().map(|&(offset, symbol, addend)| Relocation {
            offset: start + offset,
            kind: RelocationKind::Absolute,
            target: RelocationTarget::Symbol(symbol),
            addend,
        }));
        start
    }
}
