//! Instruction selection: one pass over the blocks that turns the IR into a [`Body`].
//!
//! Each value becomes an [`Operand`]; see `values` for their shapes. A constant, a slot's address or a cast that changes
//! no bits needs no operation, and addresses and comparisons are computed by the instructions that use them.

mod abi;
mod atomics;
mod bits;
mod calls;
mod conditions;
mod control;
mod conversions;
mod division;
mod exceptions;
mod floats;
mod helpers;
mod instructions;
mod integers;
mod intrinsic_types;
mod intrinsics;
mod lanes;
mod layout;
mod memory;
mod packed;
mod probes;
mod returns;
mod shuffles;
mod switches;
mod uses;
mod values;
mod wide;
mod x87;

use samovar_ir::analysis::FrameLayout;
use samovar_ir::instrumentation::Instrumentation;
use samovar_ir::{Block, Editor, EntityRef, FnFlags, Function, Type, Value};

use self::layout::Layout;
use self::uses::Uses;
use crate::allocate::reset;
use crate::machine::{self, Body, Kind, NONE, Op, Operand, Span, Virtual, Weight};
use crate::{Features, Target, Unsupported};

type Outcome<T = ()> = Result<T, Unsupported>;

fn unsupported<T>(reason: impl Into<String>) -> Outcome<T> {
    Err(Unsupported(reason.into()))
}

/// The largest frame, so that every offset in it fits an instruction.
const MAX_FRAME: u64 = 1 << 29;

/// The memory that selection reuses.
#[derive(Default)]
pub struct Tables {
    layout: Layout,
    uses: Vec<Uses>,
    /// The operand for each value that has one yet.
    values: Vec<Operand>,
    /// The index in the body of each block.
    blocks: Vec<u32>,
    sites: probes::Sites,
    /// The address of each of the frame's places that has one yet.
    places: Vec<Operand>,
    masks: Vec<packed::Mask>,
}

struct Selector<'a> {
    func: &'a Function,
    instrumentation: &'a Instrumentation,
    target: &'a Target<'a>,
    features: Features,
    tables: &'a mut Tables,
    body: &'a mut Body,
    frame: FrameLayout,
    entry: returns::Entry,
    exceptions: exceptions::Actions<'a>,
    helpers: Vec<Function>,
    /// The offset of 16 bytes among the locals that hold nothing from one instruction to the next.
    scratch: Option<i32>,
}

/// Fills `body`, and gives the helpers that it calls.
pub fn select(
    func: &Editor,
    instrumentation: &Instrumentation,
    target: &Target,
    tables: &mut Tables,
    body: &mut Body,
) -> Outcome<Vec<Function>> {
    if func.attrs.flags.contains(FnFlags::NAKED) {
        return unsupported("it is naked");
    }
    let types = (0..func.value_limit()).map(|index| func.ty(Value::new(index)));
    types.filter(|ty| !matches!(ty, Type::Void | Type::Int(..=128) | Type::Ptr(_))).try_for_each(values::check_size)?;
    body.clear();
    tables.layout.arrange(func);
    uses::find(func, instrumentation, &tables.layout.order, &mut tables.uses);
    reset(&mut tables.values, func.value_limit(), Operand::None);
    reset(&mut tables.places, func.slots().len(), Operand::None);
    tables.masks.clear();

    let (features, frame, (entry, exceptions, helpers)) = (target.features, FrameLayout::new(func), Default::default());
    let mut selector = Selector {
        func,
        instrumentation,
        target,
        features,
        tables,
        body,
        frame,
        entry,
        exceptions,
        helpers,
        scratch: None,
    };
    selector.function()?;
    Ok(selector.helpers)
}

impl Selector<'_> {
    fn function(&mut self) -> Outcome {
        self.find_sites();
        reset(&mut self.tables.blocks, self.func.block_limit(), NONE);
        let mut count = 0;
        for &block in &self.tables.layout.order {
            self.tables.blocks[block.index()] = count;
            count += 1 + u32::from(self.tables.sites.poll(block).is_some());
        }
        for index in 0..self.tables.layout.order.len() {
            self.block(self.tables.layout.order[index], count)?;
        }
        self.hand_overs()?;
        self.guard_failure()?;
        let needs = &self.body.needs;
        if needs.locals.max(needs.outgoing).max(self.instrumentation.buffer_size) > MAX_FRAME {
            return unsupported("its frame is too large");
        }
        Ok(())
    }

    /// Selects a block. The code of the polls starts at the block `first_poll` of the body.
    fn block(&mut self, block: Block, first_poll: u32) -> Outcome {
        let (func, weight) = (self.func, self.tables.layout.weight(block));
        self.start_block(weight).is_aligned = self.tables.layout.starts_inner_loop(block);
        if block == func.entry() {
            self.enter()?;
        } else if !self.has_sole_edge(block) {
            for &param in func.params(block) {
                let operand = self.param(param);
                self.define_here(operand);
            }
        }
        self.poll_and_count(block, first_poll);
        for inst in func.insts(block) {
            let (data, result) = (&func[inst], func.result(inst));
            if uses::is_dead(func, inst, data, self.uses(result)) {
                continue;
            }
            if self.target.wants_tags && self.body.tags.last().is_none_or(|&(_, tag)| tag != data.tag) {
                self.body.tags.push((self.body.ops.len() as u32, data.tag));
            }
            self.tables.values[result.index()] = self.instruction(inst, data, block)?;
        }
        self.end_block();
        Ok(())
    }

    fn start_block(&mut self, weight: Weight) -> &mut machine::Block {
        let [ops, exits] = [self.body.ops.len(), self.body.exits.len()].map(|len| Span::new(len, len));
        self.effect(Op::bare(Kind::Nothing));
        self.body.blocks.push_mut(machine::Block { ops, exits, weight, extension: 0, is_aligned: false })
    }

    fn end_block(&mut self) {
        let block = self.body.blocks.last_mut().expect("a block was started");
        (block.ops.end, block.exits.end) = (self.body.ops.len() as u32, self.body.exits.len() as u32);
    }

    #[inline]
    fn uses(&self, value: Value) -> Uses {
        self.tables.uses[value.index()]
    }

    /// A new virtual register, which the next operation defines.
    #[inline]
    fn new_reg(&mut self, is_sse: bool, bits: u32) -> u32 {
        let reg = self.body.virtuals.len() as u32;
        self.body.virtuals.push(Virtual { defined: self.body.ops.len() as u32, is_sse, bits: bits as u8 });
        reg
    }

    /// Adds an operation whose result is in a general register, and has at most `bits` significant bits.
    #[inline]
    fn general(&mut self, op: Op, bits: u32) -> Operand {
        let result = self.new_reg(false, bits);
        self.body.ops.push(Op { result, ..op });
        Operand::Reg(result)
    }

    /// Adds an operation whose result is in an SSE register.
    #[inline]
    fn sse(&mut self, op: Op) -> Operand {
        let result = self.new_reg(true, 128);
        self.body.ops.push(Op { result, ..op });
        Operand::Reg(result)
    }

    /// Adds an operation that has no result.
    #[inline]
    fn effect(&mut self, op: Op) {
        self.body.ops.push(op.kept());
    }

    fn new_label(&mut self) -> u32 {
        self.body.local_labels += 1;
        self.body.local_labels - 1
    }

    /// The operation that defines `operand`, if it is one of the last few and nothing since has had an effect.
    #[inline]
    fn recent(&self, operand: Operand) -> Option<&Op> {
        const REACH: usize = 8;
        let Operand::Reg(reg) = operand else { return None };
        let since = self.body.ops.get(self.body.virtuals[reg as usize].defined as usize..)?;
        (since.len() <= REACH && since.iter().all(|op| !op.is_kept)).then(|| &since[0])
    }
}
