//! Lifting a function: its blocks, the values in them, and phis as block parameters.
//!
//! Blocks keep the source's layout but are filled in reverse postorder, so that each value is lifted before its uses.
//! Edge arguments come last, when every value is known. Unreachable blocks are left out.

use rustc_hash::FxHashMap;
use samovar_ir::{Block, Builder, Editor, EntitySet, Function, Inst, InstData, Location, SecondaryMap, Type, Value};
use smallvec::SmallVec;

use super::intrinsics::unsplit_coroutine;
use super::metadata::ScopeCache;
use super::values::Values;
use super::{Reader, locations};
use crate::Lifted;
use crate::error::unsupported;
use crate::format::ValueId;
use crate::format::code::Instruction;
use crate::format::globals::BodyHeader;
use crate::format::operations::Op;

/// A function that is being lifted.
pub(super) struct Body<'a> {
    pub reader: Reader<'a>,
    pub source: ValueId,
    pub func: Editor,
    /// Where instructions are added, and the place in the source that they get.
    pub block: Block,
    pub location: Option<Location>,
    /// Whether the blocks have their terminators.
    is_filled: bool,
    pub blocks: Vec<SourceBlock>,
    /// For a block that was put on an edge, the block that the edge left.
    pub origins: SecondaryMap<Block, Option<Block>>,
    pub values: &'a mut Values,
    /// The slots that hold the results of `callbr`, which reach their uses along several edges, and their types.
    pub spilled: FxHashMap<ValueId, (Value, Type)>,
    /// For each `llvm.expect`, the value that it predicts and the probability of that.
    pub expectations: FxHashMap<ValueId, (u64, f64)>,
    pub scopes: ScopeCache,
    /// Whether something uses each of the function's own values, once that has been asked.
    pub used: Vec<bool>,
    /// The constants that instructions have computed, each in the block that last needed it.
    pub computed: FxHashMap<ValueId, (Block, Value)>,
    /// How many such constants are being computed, one inside another.
    pub depth: u32,
    /// The instructions whose types were checked as they were added.
    pub sound: EntitySet<Inst>,
    /// The phis and landing pads, in the order of their parameters.
    params: Vec<(Block, &'a Instruction)>,
}

#[derive(Clone, Copy)]
pub(super) struct SourceBlock {
    pub block: Block,
    /// The number of edges that reach it from the entry's side; one for the entry itself.
    pub predecessors: u32,
}

pub(super) fn lift(mut reader: Reader, values: &mut Values, source: ValueId, header: &BodyHeader) -> Lifted<Function> {
    let (unit, code) = (reader.unit, reader.code);
    let global = &unit.globals[source as usize];
    if header.has_prefix {
        return Err(unsupported("prefix or prologue data"));
    } else if unit.attributes.of_function(global.attributes).is_some_and(|group| group.is_unsplit_coroutine) {
        return Err(unsplit_coroutine());
    }
    let (signature, attrs) = reader.interface(global, header.convention)?;
    let mut func = Function::new(signature);
    func.attrs = attrs;
    let mut func = Editor::new(func);
    // Some instructions become several, and probes are added later. Growing the tables would copy them.
    func.reserve(code.block_count(), code.instructions.len() * 5 / 4 + 16, code.constants.len());
    values.reset(unit.value_count(), code.value_limit);
    (unit.value_count()..).zip(func.params(func.entry())).for_each(|(id, &param)| values.set(id, param, func.entry()));
    let mut body = Body {
        block: func.entry(),
        reader,
        source,
        func,
        location: None,
        is_filled: false,
        blocks: Vec::new(),
        origins: SecondaryMap::new(),
        values,
        spilled: FxHashMap::default(),
        expectations: FxHashMap::default(),
        scopes: ScopeCache::default(),
        used: Vec::new(),
        computed: FxHashMap::default(),
        depth: 0,
        sound: EntitySet::with_capacity(code.instructions.len()),
        params: Vec::new(),
    };
    let personality = header.personality.map(|personality| body.reader.named_symbol(personality)).transpose()?;
    body.func.set_personality(personality);
    // A damaged index is reported here, as hints that cannot be read are only left out.
    unit.metadata()?;
    let mut places = locations::Places::default();
    for block in body.create_blocks()? {
        body.fill_block(block as usize, &mut places)?;
    }
    body.pass_arguments()?;
    body.check_soundness()?;
    body.link_roots(header)?;
    Ok(body.func.finish())
}

impl<'a> Body<'a> {
    /// Makes a block for each reachable one of the source, and gives those in reverse postorder.
    fn create_blocks(&mut self) -> Lifted<Vec<u32>> {
        let code = self.reader.code;
        let visit = |block: u32| (block, code.indices(code.terminator(block as usize)).iter());
        self.blocks = vec![SourceBlock { block: self.func.entry(), predecessors: 0 }; code.block_count()];
        self.blocks[0].predecessors = 1;
        let (mut order, mut stack) = (Vec::with_capacity(code.block_count()), SmallVec::<[_; 32]>::new());
        stack.push(visit(0));
        while let Some((block, unvisited)) = stack.last_mut() {
            let Some(&next) = unvisited.next_back() else {
                order.push(*block);
                stack.pop();
                continue;
            };
            let reached = self.blocks.get_mut(next as usize).filter(|_| next != 0);
            let reached = reached.ok_or("a branch leads to the entry block or out of its function")?;
            reached.predecessors += 1;
            if reached.predecessors == 1 {
                stack.push(visit(next));
            }
        }
        for reached in self.blocks.iter_mut().skip(1).filter(|block| block.predecessors > 0) {
            reached.block = self.func.add_block();
        }
        order.reverse();
        Ok(order)
    }

    fn fill_block(&mut self, source: usize, places: &mut locations::Places) -> Lifted<()> {
        let (block, code) = (self.blocks[source].block, self.reader.code);
        self.block = block;
        for inst in &code.instructions[code.block(source)] {
            if code.has_debug_info {
                self.location = places.location(&mut self.reader, inst.place);
            }
            let result = match inst.op {
                Op::Phi(_) | Op::LandingPad { .. } if source == 0 => return Err("the entry block has a phi".into()),
                Op::Phi(ty) | Op::LandingPad { ty, .. } => {
                    self.params.push((block, inst));
                    Some(self.func.add_param(block, self.reader.value_type(ty)?))
                }
                op if op.is_terminator() => return self.terminator(inst),
                _ => self.instruction(inst)?,
            };
            if let Some(result) = result.filter(|_| inst.has_result) {
                self.values.set(inst.result, result, block);
            }
        }
        Ok(())
    }

    /// Gives each edge an argument for each phi and landing pad of its target.
    fn pass_arguments(&mut self) -> Lifted<()> {
        (self.location, self.is_filled) = (None, true);
        let code = self.reader.code;
        // By predecessor: the phi that was last looked at, and its value from there.
        let mut incoming: SecondaryMap<Block, Option<(ValueId, ValueId)>> = SecondaryMap::new();
        incoming.resize(if self.params.is_empty() { 0 } else { self.func.block_limit() });
        for (block, inst) in std::mem::take(&mut self.params) {
            let (is_phi, ty) = (matches!(inst.op, Op::Phi(_)), self.type_of(inst.result)?);
            for (&from, &value) in code.indices(inst).iter().zip(code.operands(inst)) {
                if let Some(from) = self.blocks.get(from as usize).filter(|from| from.predecessors > 0) {
                    incoming[from.block] = Some((inst.result, value));
                }
            }
            for position in 0..self.func.preds(block).len() {
                let edge = self.func.preds(block)[position];
                self.block = self.func.source(edge);
                let argument = match incoming[self.origins[self.block].unwrap_or(self.block)] {
                    Some((phi, value)) if phi == inst.result => self.value(value)?,
                    _ if !is_phi && self.func.is_unwind_edge(edge) => Value::OUTCOME,
                    _ => return Err("a phi or landing pad does not match its block's predecessors".into()),
                };
                if is_phi && self.func.ty(argument) != ty {
                    return Err(format!("a phi of type {ty} gets a value of type {}", self.func.ty(argument)).into());
                }
                self.func.push_edge_arg(edge, argument);
            }
        }
        Ok(())
    }

    /// Adds an instruction at the end of the current block.
    pub fn add(&mut self, mut data: InstData) -> Value {
        data.location = self.location;
        self.build().add(data)
    }

    /// The same, inline. The verifier sees the instruction unless it `is_sound`.
    #[inline(always)]
    pub fn append(&mut self, mut data: InstData, is_sound: bool) -> Value {
        if self.is_filled {
            return self.add(data);
        }
        data.location = self.location;
        let inst = self.func.append(self.block, data);
        if is_sound {
            self.sound.insert(inst);
        }
        self.func.result(inst)
    }

    /// A builder at the end of the current block.
    #[inline]
    pub fn build(&mut self) -> Builder<'_> {
        self.func.at_end(self.block)
    }
}
