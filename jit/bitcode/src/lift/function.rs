//! Lifting a function: its blocks, the values in them, and phis as block parameters.
//!
//! Blocks keep the source's layout but are filled in reverse postorder, so that each value is lifted before its uses.
//! Edge arguments come last, when every value is known. Unreachable blocks are left out.

use rustc_hash::FxHashMap;
use samovar_ir::{
    Align, Block, Builder, Constant, Detail, Editor, Function, InstData, Intern, Location, Opcode, SecondaryMap, Type,
    Value,
};

use super::constants::undefined;
use super::intrinsics::unsplit_coroutine;
use super::metadata::ScopeCache;
use super::{Reader, locations};
use crate::Lifted;
use crate::error::{deeper, unsupported};
use crate::format::ValueId;
use crate::format::code::Instruction;
use crate::format::constants::Form;
use crate::format::globals::BodyHeader;
use crate::format::operations::{METADATA_OPERAND, Op};

/// What each value of the source has been lifted to. The table outlives a function, as most of it is the module's.
#[derive(Default)]
pub(super) struct Values {
    /// [`Value::OUTCOME`] stands for none.
    lifted: Vec<Value>,
    /// The module's values that are set.
    shared: Vec<ValueId>,
    shared_limit: ValueId,
}

impl Values {
    fn reset(&mut self, shared_limit: ValueId, limit: ValueId) {
        self.shared.drain(..).for_each(|id| self.lifted[id as usize] = Value::OUTCOME);
        self.lifted.truncate(self.shared_limit as usize);
        self.lifted.resize(limit as usize, Value::OUTCOME);
        self.shared_limit = shared_limit;
    }

    #[inline]
    pub fn get(&self, id: ValueId) -> Option<Value> {
        self.lifted.get(id as usize).copied().filter(|&value| value != Value::OUTCOME)
    }

    #[inline]
    pub fn set(&mut self, id: ValueId, value: Value) {
        self.lifted[id as usize] = value;
        if id < self.shared_limit {
            self.shared.push(id);
        }
    }
}

/// A function that is being lifted.
pub(super) struct Body<'a> {
    pub reader: Reader<'a>,
    pub source: ValueId,
    pub func: Editor,
    /// Where instructions are added, and the place in the source that they get.
    pub block: Block,
    pub location: Option<Location>,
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
    computed: FxHashMap<ValueId, (Block, Value)>,
    /// How many such constants are being computed, one inside another.
    depth: u32,
    /// The phis and landing pads, in the order of their parameters.
    params: Vec<(Block, &'a Instruction)>,
}

#[derive(Clone, Copy)]
pub(super) struct SourceBlock {
    pub block: Block,
    /// The number of edges that reach it from the entry's side; one for the entry itself.
    pub predecessors: u32,
}

pub(super) fn lift(reader: Reader, values: &mut Values, source: ValueId, header: &BodyHeader) -> Lifted<Function> {
    let (unit, code) = (reader.unit, reader.code);
    let global = &unit.globals[source as usize];
    if header.has_prefix {
        return Err(unsupported("prefix or prologue data"));
    } else if unit.attributes.of_function(global.attributes).is_some_and(|group| group.is_unsplit_coroutine) {
        return Err(unsplit_coroutine());
    }
    let signature = reader.signature(unit.types.function(global.ty)?, &[], header.convention, &[global.attributes])?;
    let mut func = Editor::new(Function::new(Intern::new(signature)));
    func.reserve(code.block_count(), code.instructions.len(), code.constants.len());
    func.set_attrs(reader.merged_attrs(&[global.attributes]));
    values.reset(unit.value_count(), code.value_limit);
    (unit.value_count()..).zip(func.params(func.entry())).for_each(|(id, &param)| values.set(id, param));
    let mut body = Body {
        block: func.entry(),
        reader,
        source,
        func,
        location: None,
        blocks: Vec::new(),
        origins: SecondaryMap::new(),
        values,
        spilled: FxHashMap::default(),
        expectations: FxHashMap::default(),
        scopes: ScopeCache::default(),
        used: Vec::new(),
        computed: FxHashMap::default(),
        depth: 0,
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
    body.verify()?;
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
        let (mut order, mut stack) = (Vec::with_capacity(code.block_count()), vec![visit(0)]);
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
                Op::Phi(ty) | Op::LandingPad { ty, .. } => {
                    self.params.push((block, inst));
                    Some(self.func.add_param(block, self.reader.ty(ty)?))
                }
                op if op.is_terminator() => return self.terminator(inst),
                _ => self.instruction(inst)?,
            };
            if let Some(result) = result.filter(|_| inst.has_result) {
                self.values.set(inst.result, result);
            }
        }
        Ok(())
    }

    /// Gives each edge an argument for each phi and landing pad of its target.
    fn pass_arguments(&mut self) -> Lifted<()> {
        self.location = None;
        let code = self.reader.code;
        // By predecessor: the phi that was last looked at, and its value from there.
        let mut incoming: SecondaryMap<Block, Option<(ValueId, ValueId)>> = SecondaryMap::new();
        for (block, inst) in std::mem::take(&mut self.params) {
            let is_phi = matches!(inst.op, Op::Phi(_));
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
                self.func.push_edge_arg(edge, argument);
            }
        }
        Ok(())
    }

    pub fn verify(&self) -> Lifted<()> {
        samovar_ir::verify(&self.func).map_err(|error| format!("invalid IR: {error}").into())
    }

    /// Adds an instruction at the end of the current block.
    #[inline]
    pub fn add(&mut self, mut data: InstData) -> Value {
        data.location = self.location;
        self.build().add(data)
    }

    /// A builder at the end of the current block.
    #[inline]
    pub fn build(&mut self) -> Builder<'_> {
        self.func.at_end(self.block)
    }

    #[inline]
    pub fn value(&mut self, value: ValueId) -> Lifted<Value> {
        match self.values.get(value) {
            Some(lifted) => Ok(lifted),
            None => self.new_value(value),
        }
    }

    #[inline]
    pub fn push_values(&mut self, data: &mut InstData, values: &[ValueId]) -> Lifted<()> {
        values.iter().try_for_each(|&value| self.value(value).map(|lifted| data.args.push(lifted)))
    }

    /// The type of `value`, without adding what computes it.
    #[inline]
    pub fn type_of(&self, value: ValueId) -> Lifted<Type> {
        match self.values.get(value) {
            Some(lifted) => Ok(self.func.ty(lifted)),
            None => self.spilled.get(&value).map_or_else(|| self.reader.constant_type(value), |&(_, ty)| Ok(ty)),
        }
    }

    fn new_value(&mut self, value: ValueId) -> Lifted<Value> {
        if value & METADATA_OPERAND != 0 {
            let constant = self.reader.metadata_operand(value ^ METADATA_OPERAND)?;
            return Ok(self.func.constant(constant));
        } else if let Some(&(slot, ty)) = self.spilled.get(&value) {
            return Ok(self.build().load(ty, slot, Align::BYTE));
        } else if let Some(&(_, known)) = self.computed.get(&value).filter(|&&(block, _)| block == self.block) {
            return Ok(known);
        } else if let Some(constant) = self.reader.constant(value)? {
            let lifted = self.func.constant(constant);
            self.values.set(value, lifted);
            return Ok(lifted);
        }
        self.depth = deeper(self.depth)?;
        let lifted = self.compute_constant(value)?;
        self.depth -= 1;
        self.computed.insert(value, (self.block, lifted));
        Ok(lifted)
    }

    /// Adds the instructions for a constant that the IR has no form for.
    fn compute_constant(&mut self, value: ValueId) -> Lifted<Value> {
        if let Some(global) = self.reader.unit.globals.get(value as usize) {
            let symbol = self.reader.symbol(value).ok_or("the address of an intrinsic or a special list is taken")?;
            let mut address = self.func.constant(Constant::Address(symbol, 0));
            if self.reader.is_thread_local(symbol) {
                address = self.add(InstData::new(Opcode::ThreadLocal, Type::PTR, &[address]));
            }
            return Ok(self.build().cast(Opcode::SpaceCast, address, Type::Ptr(global.address_space)));
        }
        match self.reader.form(value)? {
            (ty, Form::Members(members)) => {
                let mut whole = self.func.constant(Constant::Poison(ty));
                for (member, index) in members.into_iter().zip(0u32..) {
                    let member = self.value(member)?;
                    let data = if ty.is_aggregate() {
                        InstData::new(Opcode::Insert, ty, &[whole, member]).with_detail(Detail::Member(index))
                    } else {
                        InstData::new(Opcode::InsertLane, ty, &[whole, member, self.func.int(Type::I64, index.into())])
                    };
                    whole = self.add(data);
                }
                Ok(whole)
            }
            (ty, Form::Expression(Op::Cast { code, .. }, operands)) => self.cast(code, 0, &operands, ty),
            (_, Form::Expression(op, operands)) => self.expression(op, &operands),
            _ => Err(undefined()),
        }
    }
}
