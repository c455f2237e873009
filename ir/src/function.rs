//! A function's body, and the ways to read it. Changes go through an [`Editor`](crate::Editor).

use std::iter::successors;
use std::ops::Index;
use std::sync::Arc;

use cranelift_entity::PrimaryMap;
use cranelift_entity::packed_option::PackedOption;
use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

use crate::{
    Align, Attrs, Block, Constant, Count, Detail, Edge, Inst, InstData, Intern, Observed, Opcode, Signature, Slot,
    Symbol, Type, Value,
};

/// A control-flow graph in SSA form, with a count on each block and a probability on each edge.
///
/// The entry block's parameters are the function's, and no edge leads to it.
#[derive(Clone, Debug)]
pub struct Function {
    /// How the function is called.
    pub signature: Intern<Signature>,
    /// What it promises and asks for.
    pub attrs: Intern<Attrs>,
    /// The function that reads its handlers while an exception unwinds.
    pub personality: Option<Symbol>,
    pub(crate) blocks: PrimaryMap<Block, BlockNode>,
    pub(crate) edges: PrimaryMap<Edge, EdgeNode>,
    pub(crate) insts: PrimaryMap<Inst, InstNode>,
    pub(crate) values: PrimaryMap<Value, ValueNode>,
    pub(crate) slots: PrimaryMap<Slot, (SlotData, Value)>,
    pub(crate) constants: IndexMap<Constant, Value, FxBuildHasher>,
    pub(crate) last_block: Block,
    pub(crate) size: usize,
    pub(crate) scope_numbers: u32,
}

/// The size and alignment of a stack slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SlotData {
    /// The size in bytes.
    pub size: u64,
    /// The alignment.
    pub align: Align,
}

/// Where a value comes from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Def<'a> {
    /// An instruction's result.
    Inst(Inst),
    /// The block's parameter at that position.
    Param(Block, usize),
    /// A constant.
    Constant(&'a Constant),
    /// A slot's address.
    Slot(Slot),
    /// [`Value::OUTCOME`].
    Outcome,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct BlockNode {
    pub params: SmallVec<[Value; 4]>,
    pub preds: SmallVec<[Edge; 4]>,
    pub succs: SmallVec<[Edge; 4]>,
    pub count: Count,
    pub first: PackedOption<Inst>,
    pub last: PackedOption<Inst>,
    pub prev: PackedOption<Block>,
    pub next: PackedOption<Block>,
    pub removed: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct EdgeNode {
    pub from: Block,
    pub to: Block,
    pub args: SmallVec<[Value; 4]>,
    pub probability: f64,
    pub case: u128,
    /// The place among the target's predecessors, so that leaving them takes constant time. `None` once removed.
    pub pred_index: Option<u32>,
}

#[derive(Clone, Debug)]
pub(crate) struct InstNode {
    pub data: InstData,
    pub result: Value,
    pub block: PackedOption<Block>,
    pub prev: PackedOption<Inst>,
    pub next: PackedOption<Inst>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct ValueNode {
    pub ty: Type,
    pub origin: Origin,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Origin {
    Inst(Inst),
    Param(Block, u32),
    Constant(u32),
    Slot(Slot),
    Outcome,
}

impl Function {
    /// A function with only an empty entry block, guessed to run once.
    pub fn new(signature: Intern<Signature>) -> Function {
        let (mut blocks, mut values) = (PrimaryMap::new(), PrimaryMap::new());
        let entry: Block = blocks.push(BlockNode { count: Count::guessed(1.0), ..BlockNode::default() });
        values.push(ValueNode { ty: Type::Void, origin: Origin::Outcome });
        for (param, index) in signature.params.iter().zip(0..) {
            blocks[entry].params.push(values.push(ValueNode { ty: param.ty, origin: Origin::Param(entry, index) }));
        }
        Function {
            signature,
            attrs: Intern::default(),
            personality: None,
            blocks,
            edges: PrimaryMap::new(),
            insts: PrimaryMap::new(),
            values,
            slots: PrimaryMap::new(),
            constants: IndexMap::default(),
            last_block: entry,
            size: 0,
            scope_numbers: 0,
        }
    }

    /// The number of instructions.
    #[inline]
    pub fn size(&self) -> usize {
        self.size
    }

    /// How many instructions ran, by the counts.
    pub fn work(&self) -> f64 {
        self.blocks().map(|block| self.count(block).value * self.insts(block).count() as f64).sum()
    }

    /// The count of the block that ran most.
    pub fn highest_count(&self) -> f64 {
        self.blocks().map(|block| self.count(block).value).fold(0.0, f64::max)
    }

    /// The block that runs first.
    #[inline]
    pub fn entry(&self) -> Block {
        Block::from_u32(0)
    }

    /// The blocks in layout order, from the entry.
    #[inline]
    pub fn blocks(&self) -> impl Iterator<Item = Block> + Clone {
        successors(Some(self.entry()), |&block| self.blocks[block].next.expand())
    }

    /// A bound on the index of every block, for sizing tables.
    pub fn block_limit(&self) -> usize {
        self.blocks.len()
    }

    /// A bound on the index of every value, for sizing tables.
    pub fn value_limit(&self) -> usize {
        self.values.len()
    }

    /// Whether `block` is still part of the function.
    #[inline]
    pub fn has_block(&self, block: Block) -> bool {
        self.blocks.get(block).is_some_and(|node| !node.removed)
    }

    /// How often `block` ran.
    #[inline]
    pub fn count(&self, block: Block) -> Count {
        self.blocks[block].count
    }

    /// The parameters of `block`.
    #[inline]
    pub fn params(&self, block: Block) -> &[Value] {
        &self.blocks[block].params
    }

    /// The edges into `block`, in no meaningful order.
    #[inline]
    pub fn preds(&self, block: Block) -> &[Edge] {
        &self.blocks[block].preds
    }

    /// The edges out of `block`, in the order that its terminator gives them.
    #[inline]
    pub fn succs(&self, block: Block) -> &[Edge] {
        &self.blocks[block].succs
    }

    /// The instructions of `block` in order, the terminator included.
    #[inline]
    pub fn insts(&self, block: Block) -> impl Iterator<Item = Inst> + Clone {
        successors(self.blocks[block].first.expand(), |&inst| self.next_inst(inst))
    }

    /// The instructions of `block` from last to first.
    pub fn insts_rev(&self, block: Block) -> impl Iterator<Item = Inst> + Clone {
        successors(self.blocks[block].last.expand(), |&inst| self.prev_inst(inst))
    }

    /// Every instruction, in layout order.
    pub fn all_insts(&self) -> impl Iterator<Item = Inst> + Clone {
        self.blocks().flat_map(|block| self.insts(block))
    }

    /// Every instruction, in the order in which they were made. That is much quicker to walk.
    #[inline]
    pub fn unordered_insts(&self) -> impl Iterator<Item = (Inst, &InstData)> {
        self.insts.iter().filter(|(_, node)| node.block.is_some()).map(|(inst, node)| (inst, &node.data))
    }

    /// The terminator of `block`, unless it is still being built.
    #[inline]
    pub fn try_terminator(&self, block: Block) -> Option<Inst> {
        self.blocks[block].last.expand().filter(|&inst| self[inst].opcode.is_terminator())
    }

    /// The terminator of `block`.
    #[inline]
    pub fn terminator(&self, block: Block) -> Inst {
        self.try_terminator(block).expect("the block has a terminator")
    }

    /// Whether `inst` is still part of the function.
    #[inline]
    pub fn has_inst(&self, inst: Inst) -> bool {
        self.insts[inst].block.is_some()
    }

    /// The block that holds `inst`.
    #[inline]
    pub fn block_of(&self, inst: Inst) -> Block {
        self.insts[inst].block.expect("the instruction is in a block")
    }

    /// The instruction after `inst` in its block.
    #[inline]
    pub fn next_inst(&self, inst: Inst) -> Option<Inst> {
        self.insts[inst].next.expand()
    }

    /// The instruction before `inst` in its block.
    #[inline]
    pub fn prev_inst(&self, inst: Inst) -> Option<Inst> {
        self.insts[inst].prev.expand()
    }

    /// The result of `inst`. That of a terminator, or of type `Void`, is never used.
    #[inline]
    pub fn result(&self, inst: Inst) -> Value {
        self.insts[inst].result
    }

    /// The symbol that `inst` calls, if it is a direct call.
    pub fn direct_callee(&self, inst: Inst) -> Option<Symbol> {
        if let Constant::Address(symbol, 0) = self.as_constant(self[inst].callee()?)? { Some(*symbol) } else { None }
    }

    /// Whether `edge` is still part of the function.
    #[inline]
    pub fn has_edge(&self, edge: Edge) -> bool {
        self.edges[edge].pred_index.is_some()
    }

    /// Every edge, by source in layout order.
    pub fn edges(&self) -> impl Iterator<Item = Edge> + Clone {
        self.blocks().flat_map(|block| self.succs(block).iter().copied())
    }

    /// The block that `edge` leaves.
    #[inline]
    pub fn source(&self, edge: Edge) -> Block {
        self.edges[edge].from
    }

    /// The block that `edge` enters.
    #[inline]
    pub fn target(&self, edge: Edge) -> Block {
        self.edges[edge].to
    }

    /// The values that `edge` gives its target's parameters. One may be [`Value::OUTCOME`].
    #[inline]
    pub fn edge_args(&self, edge: Edge) -> &[Value] {
        &self.edges[edge].args
    }

    /// The block that each edge into `block` comes from.
    #[inline]
    pub fn sources(&self, block: Block) -> impl Iterator<Item = Block> {
        self.preds(block).iter().map(|&edge| self.source(edge))
    }

    /// The parameters of `block`, and then the results of its instructions.
    pub fn defined_in(&self, block: Block) -> impl Iterator<Item = Value> {
        self.params(block).iter().copied().chain(self.insts(block).map(|inst| self.result(inst)))
    }

    /// What each edge into `block` gives its parameter at `index`.
    #[inline]
    pub fn incoming(&self, block: Block, index: usize) -> impl Iterator<Item = Value> {
        self.preds(block).iter().map(move |&edge| self.edge_args(edge)[index])
    }

    /// The value, zero-extended, for which a `switch` takes `edge`. Meaningless for the default edge.
    pub fn case(&self, edge: Edge) -> u128 {
        self.edges[edge].case
    }

    /// The share of its source's executions that take `edge`. It has a meaning even while the source's count is zero.
    #[inline]
    pub fn probability(&self, edge: Edge) -> f64 {
        self.edges[edge].probability
    }

    /// How often `edge` was taken.
    #[inline]
    pub fn edge_count(&self, edge: Edge) -> Count {
        let count = self.count(self.source(edge));
        Count { value: count.value * self.probability(edge), ..count }
    }

    /// Whether `edge` is the one that an `invoke` takes for an exception.
    pub fn is_unwind_edge(&self, edge: Edge) -> bool {
        let source = self.source(edge);
        self[self.terminator(source)].opcode == Opcode::Invoke && self.succs(source)[1] == edge
    }

    /// The type of [`Value::OUTCOME`] on `edge`; `Void` if it has none.
    pub(crate) fn outcome_type(&self, edge: Edge) -> Type {
        if self.is_unwind_edge(edge) { Type::exception() } else { self[self.terminator(self.source(edge))].ty }
    }

    /// The type of `value`.
    #[inline]
    pub fn ty(&self, value: Value) -> Type {
        self.values[value].ty
    }

    /// Where `value` comes from.
    #[inline]
    pub fn def(&self, value: Value) -> Def<'_> {
        match self.values[value].origin {
            Origin::Inst(inst) => Def::Inst(inst),
            Origin::Param(block, index) => Def::Param(block, index as usize),
            Origin::Constant(index) => Def::Constant(self.constants.get_index(index as usize).expect("interned").0),
            Origin::Slot(slot) => Def::Slot(slot),
            Origin::Outcome => Def::Outcome,
        }
    }

    /// The block that defines `value`, if it is an instruction's result or a parameter.
    #[inline]
    pub fn def_block(&self, value: Value) -> Option<Block> {
        match self.values[value].origin {
            Origin::Inst(inst) => self.insts[inst].block.expand(),
            Origin::Param(block, _) => Some(block),
            _ => None,
        }
    }

    /// The instruction whose result `value` is.
    #[inline]
    pub fn as_inst(&self, value: Value) -> Option<Inst> {
        if let Origin::Inst(inst) = self.values[value].origin { Some(inst) } else { None }
    }

    /// The constant that `value` is.
    #[inline]
    pub fn as_constant(&self, value: Value) -> Option<&Constant> {
        if let Def::Constant(constant) = self.def(value) { Some(constant) } else { None }
    }

    /// The slot whose address `value` is.
    #[inline]
    pub fn as_slot(&self, value: Value) -> Option<Slot> {
        if let Origin::Slot(slot) = self.values[value].origin { Some(slot) } else { None }
    }

    /// Every slot, used or not. An unused slot takes no room in the frame.
    pub fn slots(&self) -> impl ExactSizeIterator<Item = Slot> + use<> {
        self.slots.keys()
    }

    /// The address of `slot`.
    pub fn slot_address(&self, slot: Slot) -> Value {
        self.slots[slot].1
    }

    /// Replaces each symbol that the function refers to; also the way to list them.
    ///
    /// Constants that are no longer used are included until the function is [compacted](Self::compacted).
    pub fn map_symbols(&mut self, map: &mut dyn FnMut(Symbol) -> Symbol) {
        self.personality = self.personality.map(&mut *map);
        for (constant, value) in std::mem::take(&mut self.constants) {
            let entry = self.constants.entry(constant.map_symbols(map));
            self.values[value].origin = Origin::Constant(entry.index() as u32);
            entry.or_insert(value);
        }
        for InstNode { data, .. } in self.insts.values_mut() {
            if let Detail::Call(call) = &mut data.detail
                && !call.handlers.clauses.is_empty()
            {
                Arc::make_mut(call).handlers.clauses.iter_mut().for_each(|clause| clause.map_symbols(map));
            }
            if let Some(Observed::Values(values)) = data.observed.as_mut().map(Arc::make_mut) {
                values.iter_mut().for_each(|(constant, _)| *constant = constant.map_symbols(map));
            }
        }
    }
}

impl Index<Inst> for Function {
    type Output = InstData;

    #[inline]
    fn index(&self, inst: Inst) -> &InstData {
        &self.insts[inst].data
    }
}

impl Index<Slot> for Function {
    type Output = SlotData;

    #[inline]
    fn index(&self, slot: Slot) -> &SlotData {
        &self.slots[slot].0
    }
}
