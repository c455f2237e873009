//! Copying blocks, within a function or from another. Duplication, inlining and compaction all start here.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::{Block, Def, Detail, Edge, Editor, Function, Inst, InstData, Scope, Target, Value};

/// Which copy stands for which original.
#[derive(Clone, Debug, Default)]
pub struct Copies {
    blocks: FxHashMap<Block, Block>,
    edges: FxHashMap<Edge, Edge>,
    values: FxHashMap<Value, Value>,
}

impl Copies {
    /// The copy of `block`, if it was copied.
    pub fn block(&self, block: Block) -> Option<Block> {
        self.blocks.get(&block).copied()
    }

    /// The copy of `edge`, if its source was copied.
    pub fn edge(&self, edge: Edge) -> Option<Edge> {
        self.edges.get(&edge).copied()
    }

    /// What stands for `value` in the copy, if anything does.
    pub fn value(&self, value: Value) -> Option<Value> {
        self.values.get(&value).copied()
    }

    /// Before an [import](Editor::import), chooses what stands for a slot's address or a value defined elsewhere.
    pub fn substitute(&mut self, original: Value, copy: Value) {
        self.values.insert(original, copy);
    }
}

impl Editor {
    /// Copies `blocks` of `source`, with their counts, to follow `after` in the layout. Nothing enters them yet.
    ///
    /// Their edges must stay among them. Constants, slots and alias scopes come along; any other value from outside
    /// needs a substitute in `copies`.
    pub fn import(&mut self, source: &Function, blocks: &[Block], after: Block, copies: &mut Copies) {
        let first_scope = self.scope_numbers;
        self.func.scope_numbers = first_scope.saturating_add(source.scope_numbers);
        self.create_blocks(Some(source), blocks, after, copies);
        let insts = self.fill_blocks(Some(source), blocks, copies);
        if first_scope > 0 && source.scope_numbers > 0 {
            let shift = |number: u32| number.saturating_add(first_scope);
            self.rename_scopes(&insts, |scope| Scope { domain: shift(scope.domain), id: shift(scope.id) });
        }
    }

    /// Makes a block with the same parameters and count for each of `blocks` that has no copy yet.
    ///
    /// Here and below, no `source` means this function.
    pub(super) fn create_blocks(
        &mut self,
        source: Option<&Function>,
        blocks: &[Block],
        mut after: Block,
        copies: &mut Copies,
    ) {
        for &block in blocks {
            after = *copies.blocks.entry(block).or_insert_with(|| self.add_block_after(after));
            self.set_count(after, source.unwrap_or(self).count(block));
            for index in 0..source.unwrap_or(self).params(block).len() {
                let param = source.unwrap_or(self).params(block)[index];
                let existing = self.params(after).get(index).copied();
                let copy = existing.unwrap_or_else(|| self.add_param(after, source.unwrap_or(self).ty(param)));
                copies.values.insert(param, copy);
            }
        }
    }

    /// Copies the instructions and edges of `blocks` into the blocks made for them, and gives the new instructions.
    pub(super) fn fill_blocks(
        &mut self,
        source: Option<&Function>,
        blocks: &[Block],
        copies: &mut Copies,
    ) -> Vec<Inst> {
        // Operands are mapped afterwards, as the blocks may come in any order.
        let mut insts = Vec::new();
        for &block in blocks {
            let mut next = source.unwrap_or(self).insts(block).next();
            while let Some(inst) = next {
                let original = source.unwrap_or(self);
                let (data, result) = (original[inst].clone(), original.result(inst));
                next = original.next_inst(inst);
                let copy = self.create_detached(data);
                copies.values.insert(result, self.result(copy));
                insts.push((copy, copies.blocks[&block]));
            }
        }
        for &(inst, block) in &insts {
            for index in 0..self[inst].args.len() {
                self.func.insts[inst].data.args[index] = self.copy_value(source, self[inst].args[index], copies);
            }
            self.attach(inst, block, None);
        }
        for &block in blocks {
            for index in 0..source.unwrap_or(self).succs(block).len() {
                let edge = source.unwrap_or(self).succs(block)[index];
                let mut target = source.unwrap_or(self).edge_target(edge);
                target.args.iter_mut().for_each(|arg| *arg = self.copy_value(source, *arg, copies));
                let to = copies.block(target.block).or(source.is_none().then_some(target.block));
                let target = Target { block: to.expect("edges stay among the imported blocks"), ..target };
                copies.edges.insert(edge, self.add_edge(copies.blocks[&block], target));
            }
        }
        insts.into_iter().map(|(inst, _)| inst).collect()
    }

    fn copy_value(&mut self, source: Option<&Function>, value: Value, copies: &mut Copies) -> Value {
        let Some(source) = source else { return copies.value(value).unwrap_or(value) };
        *copies.values.entry(value).or_insert_with(|| match source.def(value) {
            Def::Constant(constant) => self.constant(constant.clone()),
            Def::Slot(slot) => self.add_slot(source[slot]),
            Def::Outcome => Value::OUTCOME,
            Def::Inst(_) | Def::Param(..) => panic!("{value} is defined outside the imported blocks"),
        })
    }

    pub(super) fn rename_scopes(&mut self, insts: &[Inst], rename: impl Fn(Scope) -> Scope) {
        for &inst in insts {
            let data: &mut InstData = &mut self.func.insts[inst].data;
            if let Detail::Scope(scope) = &mut data.detail {
                *scope = rename(*scope);
            } else if let Some(scopes) = data.access_mut().and_then(|access| access.scopes.as_mut()) {
                let scopes = Arc::make_mut(scopes);
                scopes.within.iter_mut().chain(&mut scopes.apart).for_each(|scope| *scope = rename(*scope));
            }
        }
    }
}

impl Function {
    /// The same function without the room that removed entities take, and numbered in layout order.
    pub fn compacted(&self) -> Function {
        let mut copy = Editor::new(Function { attrs: self.attrs, ..Function::new(self.signature) });
        copy.set_personality(self.personality);
        let mut copies = Copies::default();
        copies.values.reserve(self.value_limit());
        copies.blocks.insert(self.entry(), copy.entry());
        copy.import(self, &self.blocks().collect::<Vec<_>>(), copy.entry(), &mut copies);
        copy.finish_as_counted()
    }
}
