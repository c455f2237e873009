//! Lifting a function: its blocks, the values in them, and phis as block parameters.
//!
//! Blocks keep the source's layout but are filled in reverse postorder, so that each value is lifted before its uses.
//! Edge arguments come last, when every value is known. Unreachable blocks are left out.

use inkwell::llvm_sys::{LLVMOpcode, LLVMValueKind};
use rustc_hash::FxHashMap;
use samovar_ir::{
    Align, Block, Builder, Constant, Detail, Editor, Function, InstData, Intern, Location, Opcode, SecondaryMap, Type,
    Value,
};

use super::attributes::merged_attrs;
use super::constants::{has_members, members};
use super::metadata::ScopeCache;
use super::{Lifted, Reader, deeper, unsupported};
use crate::sys::{Bb, Val};

/// A function that is being lifted.
pub(super) struct Body<'a> {
    pub reader: &'a mut Reader,
    pub source: Val,
    pub func: Editor,
    /// Where instructions are added, and the place in the source that they get.
    pub block: Block,
    pub location: Option<Location>,
    /// Each reachable block of the source.
    pub blocks: FxHashMap<Bb, SourceBlock>,
    /// For a block that was put on an edge, the block that the edge left.
    pub origins: SecondaryMap<Block, Option<Block>>,
    pub values: FxHashMap<Val, Value>,
    /// The slots that hold the results of `callbr`, which reach their uses along several edges.
    pub spilled: FxHashMap<Val, Value>,
    /// For each `llvm.expect`, the value that it predicts and the probability of that.
    pub expectations: FxHashMap<Val, (u64, f64)>,
    pub scopes: ScopeCache,
    /// The constants that instructions have computed, each in the block that last needed it.
    computed: FxHashMap<Val, (Block, Value)>,
    /// How many such constants are being computed, one inside another.
    depth: u32,
    /// The phis and landing pads, in the order of their parameters.
    params: Vec<(Block, Val)>,
}

#[derive(Clone, Copy)]
pub(super) struct SourceBlock {
    pub block: Block,
    pub predecessors: u32,
}

pub(super) fn lift(reader: &mut Reader, source: Val, has_locations: bool) -> Lifted<Function> {
    if source.has_prefix_data() || source.has_prologue_data() {
        return Err("unsupported: prefix or prologue data".into());
    }
    let ty = source.value_type();
    let args = || (0..ty.param_count()).map(|index| source.param(index));
    let signature = reader.signature(ty, args(), source.convention(), &[source])?;
    let mut func = Editor::new(Function::new(Intern::new(signature)));
    func.set_attrs(merged_attrs(&[source], reader.counts_frames));
    if source.has_personality() {
        func.set_personality(Some(reader.named_symbol(source.personality())?));
    }
    let mut body = Body {
        values: args().zip(func.params(func.entry()).iter().copied()).collect(),
        block: func.entry(),
        reader,
        source,
        func,
        location: None,
        blocks: FxHashMap::default(),
        origins: SecondaryMap::new(),
        spilled: FxHashMap::default(),
        expectations: FxHashMap::default(),
        scopes: ScopeCache::default(),
        computed: FxHashMap::default(),
        depth: 0,
        params: Vec::new(),
    };
    for block in body.create_blocks()? {
        body.fill_block(block, has_locations)?;
    }
    body.pass_arguments()?;
    Ok(body.func.finish())
}

impl Body<'_> {
    /// Makes a block for each reachable one of the source, and gives those in reverse postorder.
    fn create_blocks(&mut self) -> Lifted<Vec<Bb>> {
        let entry = self.source.first_block().ok_or("the function has no blocks")?;
        let visit = |block: Bb| {
            let end = block.terminator().ok_or("a block has no terminator")?;
            Lifted::Ok((block, end, 0..end.successor_count()))
        };
        let unplaced = SourceBlock { block: self.func.entry(), predecessors: 0 };
        self.blocks.insert(entry, unplaced);
        let (mut order, mut stack) = (Vec::new(), vec![visit(entry)?]);
        while let Some((block, end, unvisited)) = stack.last_mut() {
            let Some(next) = unvisited.next_back().map(|index| end.successor(index)) else {
                order.push(*block);
                stack.pop();
                continue;
            };
            if next == entry {
                return Err("a branch leads to the entry block".into());
            }
            let predecessors = &mut self.blocks.entry(next).or_insert(unplaced).predecessors;
            *predecessors += 1;
            if *predecessors == 1 {
                stack.push(visit(next)?);
            }
        }
        for block in self.source.blocks().skip(1) {
            self.blocks.entry(block).and_modify(|reached| reached.block = self.func.add_block());
        }
        self.values.reserve(order.len() * 8);
        order.reverse();
        Ok(order)
    }

    fn fill_block(&mut self, source: Bb, has_locations: bool) -> Lifted<()> {
        let (block, end) = (self.blocks[&source].block, source.terminator());
        self.block = block;
        for inst in source.instructions() {
            if has_locations {
                self.location = self.reader.location(inst);
            }
            let result = match inst.opcode() {
                LLVMOpcode::LLVMPHI | LLVMOpcode::LLVMLandingPad => {
                    self.params.push((block, inst));
                    Some(self.func.add_param(block, self.reader.ty(inst.ty())?))
                }
                opcode if Some(inst) == end => return self.terminator(inst, opcode),
                opcode => self.instruction(inst, opcode)?,
            };
            if let Some(result) = result {
                self.values.insert(inst, result);
            }
        }
        Ok(())
    }

    /// Gives each edge an argument for each phi and landing pad of its target.
    fn pass_arguments(&mut self) -> Lifted<()> {
        self.location = None;
        // By predecessor: the phi that was last looked at, and its value from there.
        let mut incoming: SecondaryMap<Block, Option<(Val, Val)>> = SecondaryMap::new();
        for (block, inst) in std::mem::take(&mut self.params) {
            let is_phi = inst.opcode() == LLVMOpcode::LLVMPHI;
            for index in 0..if is_phi { inst.incoming_count() } else { 0 } {
                if let Some(from) = self.blocks.get(&inst.incoming_block(index)) {
                    incoming[from.block] = Some((inst, inst.incoming_value(index)));
                }
            }
            for position in 0..self.func.preds(block).len() {
                let edge = self.func.preds(block)[position];
                self.block = self.func.source(edge);
                let argument = match incoming[self.origins[self.block].unwrap_or(self.block)] {
                    Some((phi, value)) if phi == inst => self.value(value)?,
                    _ if !is_phi && self.func.is_unwind_edge(edge) => Value::OUTCOME,
                    _ => return Err("a phi or landing pad does not match its block's predecessors".into()),
                };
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

    /// A builder at the end of the current block.
    pub fn build(&mut self) -> Builder<'_> {
        self.func.at_end(self.block)
    }

    /// The lifted operand of `user` at that position.
    pub fn operand(&mut self, user: Val, position: u32) -> Lifted<Value> {
        self.value(user.operand(position))
    }

    #[inline]
    pub fn value(&mut self, value: Val) -> Lifted<Value> {
        match self.values.get(&value) {
            Some(&lifted) => Ok(lifted),
            None => self.new_value(value),
        }
    }

    fn new_value(&mut self, value: Val) -> Lifted<Value> {
        if let Some(&slot) = self.spilled.get(&value) {
            let ty = self.reader.ty(value.ty())?;
            return Ok(self.build().load(ty, slot, Align::BYTE));
        }
        if !value.is_constant() && value.kind() != LLVMValueKind::LLVMMetadataAsValueValueKind {
            return Err("a value is used before it is defined".into());
        }
        if let Some(&(_, known)) = self.computed.get(&value).filter(|&&(block, _)| block == self.block) {
            return Ok(known);
        }
        if let Some(constant) = self.reader.constant(value)? {
            let lifted = self.func.constant(constant);
            self.values.insert(value, lifted);
            return Ok(lifted);
        }
        self.depth = deeper(self.depth)?;
        let lifted = self.compute_constant(value)?;
        self.depth -= 1;
        self.computed.insert(value, (self.block, lifted));
        Ok(lifted)
    }

    /// Adds the instructions for a constant that the IR has no form for.
    fn compute_constant(&mut self, value: Val) -> Lifted<Value> {
        let ty = self.reader.ty(value.ty())?;
        if let Some(&symbol) = self.reader.symbols.get(&value) {
            let mut address = self.func.constant(Constant::Address(symbol, 0));
            if value.is_thread_local() {
                address = self.add(InstData::new(Opcode::ThreadLocal, Type::PTR, &[address]));
            }
            return Ok(self.build().cast(Opcode::SpaceCast, address, ty));
        }
        if has_members(value, ty) {
            let mut whole = self.func.constant(Constant::Poison(ty));
            for (member, index) in members(value, ty).zip(0u32..) {
                let member = self.value(member)?;
                let data = if ty.is_aggregate() {
                    InstData::new(Opcode::Insert, ty, &[whole, member]).with_detail(Detail::Member(index))
                } else {
                    InstData::new(Opcode::InsertLane, ty, &[whole, member, self.func.int(Type::I64, index.into())])
                };
                whole = self.add(data);
            }
            return Ok(whole);
        }
        let opcode = (value.kind() == LLVMValueKind::LLVMConstantExprValueKind).then(|| value.const_opcode());
        let lifted = match opcode {
            None | Some(LLVMOpcode::LLVMShuffleVector) => None,
            Some(opcode) => self.instruction(value, opcode)?,
        };
        lifted.ok_or_else(|| unsupported("constant", &value.describe()))
    }
}
