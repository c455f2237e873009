//! Adding, changing, moving and removing instructions, constants and slots.

use std::sync::Arc;

use crate::function::{InstNode, Origin, ValueNode};
use crate::{
    Block, CallInfo, Constant, Detail, Editor, Function, Inst, InstData, Scope, Slot, SlotData, Type, User, Value,
};

impl Editor {
    /// The value of `constant`; the same for equal constants.
    #[inline]
    pub fn constant(&mut self, constant: Constant) -> Value {
        let Function { constants, values, .. } = &mut self.func;
        let (ty, entry) = (constant.ty(), constants.entry(constant));
        let origin = Origin::Constant(entry.index() as u32);
        *entry.or_insert_with(|| values.push(ValueNode { ty, origin }))
    }

    /// The value of [`Constant::int`].
    pub fn int(&mut self, ty: Type, value: i128) -> Value {
        self.constant(Constant::int(ty, value))
    }

    /// Adds a stack slot, and gives its address.
    pub fn add_slot(&mut self, data: SlotData) -> Value {
        let address = self.func.values.push(ValueNode { ty: Type::PTR, origin: Origin::Slot(self.slots.next_key()) });
        self.func.slots.push((data, address));
        address
    }

    /// Changes the size or alignment of a slot.
    pub fn set_slot(&mut self, slot: Slot, data: SlotData) {
        self.func.slots[slot].0 = data;
    }

    /// A number that no alias scope or domain of this function has yet.
    pub fn new_scope_number(&mut self) -> u32 {
        self.func.scope_numbers += 1;
        self.func.scope_numbers - 1
    }

    /// Keeps [`new_scope_number`](Self::new_scope_number) from giving the numbers of a scope made elsewhere.
    pub(crate) fn reserve_scope(&mut self, scope: Scope) {
        self.func.scope_numbers = self.scope_numbers.max(scope.domain.max(scope.id).saturating_add(1));
    }

    /// Adds an instruction at the very end of `block`, which has no terminator yet. This is the quickest way to fill one.
    #[inline(always)]
    pub fn append(&mut self, block: Block, data: InstData) -> Inst {
        let Function { blocks, insts, values, size, .. } = &mut self.func;
        let (inst, home) = (insts.next_key(), &mut blocks[block]);
        self.uses.add_all(&data.args, User::Inst(inst));
        let result = values.push(ValueNode { ty: data.ty, origin: Origin::Inst(inst) });
        let prev = std::mem::replace(&mut home.last, inst.into());
        *prev.expand().map_or(&mut home.first, |prev| &mut insts[prev].next) = inst.into();
        *size += 1;
        insts.push(InstNode { data, result, block: block.into(), prev, next: None.into() })
    }

    /// Adds an instruction to `block`, in front of `before` or else at the very end.
    pub(crate) fn insert(&mut self, data: InstData, block: Block, before: Option<Inst>) -> Inst {
        let inst = self.create_detached(data);
        self.attach(inst, block, before);
        inst
    }

    pub(super) fn create_detached(&mut self, data: InstData) -> Inst {
        let result = self.func.values.push(ValueNode { ty: data.ty, origin: Origin::Inst(self.insts.next_key()) });
        self.func.insts.push(InstNode { data, result, block: None.into(), prev: None.into(), next: None.into() })
    }

    pub(super) fn attach(&mut self, inst: Inst, block: Block, before: Option<Inst>) {
        self.uses.add_all(&self.func[inst].args, User::Inst(inst));
        self.func.size += 1;
        self.link(inst, block, before);
    }

    pub(super) fn detach(&mut self, inst: Inst) {
        self.uses.remove_all(&self.func[inst].args);
        self.func.size -= 1;
        self.unlink(inst);
    }

    /// Changes an instruction in place. A terminator must keep its number of edges.
    pub fn update(&mut self, inst: Inst, change: impl FnOnce(&mut InstData)) {
        let node = &mut self.func.insts[inst];
        let old_args = node.data.args.clone();
        change(&mut node.data);
        self.func.values[node.result].ty = node.data.ty;
        if node.data.args != old_args {
            self.uses.remove_all(&old_args);
            self.uses.add_all(&node.data.args, User::Inst(inst));
        }
    }

    /// Changes the description of `inst`, if it is a call.
    pub fn update_call(&mut self, inst: Inst, change: impl FnOnce(&mut CallInfo)) {
        if let Detail::Call(call) = &mut self.func.insts[inst].data.detail {
            change(Arc::make_mut(call));
        }
    }

    /// Makes `inst` compute `data` instead, keeping its result, source location and tag.
    pub fn rewrite(&mut self, inst: Inst, data: InstData) {
        self.update(inst, |old| *old = InstData { location: old.location, tag: old.tag, ..data });
    }

    /// Sets the [tag](InstData::tag) of `inst`.
    pub fn set_tag(&mut self, inst: Inst, tag: u32) {
        self.func.insts[inst].data.tag = tag;
    }

    /// Removes an instruction that is not a terminator. Whatever still uses its result must be removed too.
    pub fn remove(&mut self, inst: Inst) {
        assert!(!self[inst].opcode.is_terminator(), "a terminator is replaced, not removed");
        self.detach(inst);
    }

    /// Removes `inst`, and uses `value` wherever its result was used.
    pub fn replace(&mut self, inst: Inst, value: Value) {
        self.replace_uses(self.result(inst), value);
        self.remove(inst);
    }

    /// Makes `value`, a result or a parameter, reach its users through a [note](InstData::note) of what was `seen`.
    pub fn add_note(&mut self, value: Value, seen: Vec<(Constant, f32)>) {
        let Some(home) = self.def_block(value) else { return };
        let following = self.as_inst(value).map_or(self.insts(home).next(), |inst| self.next_inst(inst));
        let users = self.users(value);
        let note = self.insert(InstData::note(self.ty(value), value, seen), home, following);
        users.into_iter().for_each(|user| self.replace_operand(user, value, self.result(note)));
    }

    /// Moves `inst` in front of `before`, in any block.
    pub fn move_before(&mut self, inst: Inst, before: Inst) {
        self.unlink(inst);
        self.link(inst, self.block_of(before), Some(before));
    }

    /// Moves `inst` in front of `before`, where it may run although it would not have, and so
    /// [drops](InstData::drop_conditional_promises) what held only where it stood.
    pub fn speculate(&mut self, inst: Inst, before: Inst) {
        self.func.insts[inst].data.drop_conditional_promises();
        self.move_before(inst, before);
    }

    /// Moves `first` and all that follows it in its block to the end of `to`.
    pub(super) fn move_tail(&mut self, first: Inst, to: Block) {
        let mut next = Some(first);
        while let Some(inst) = next {
            next = self.next_inst(inst);
            self.unlink(inst);
            self.link(inst, to, None);
        }
    }

    fn link(&mut self, inst: Inst, block: Block, next: Option<Inst>) {
        let prev = next.map_or(self.blocks[block].last.expand(), |next| self.prev_inst(next));
        self.func.insts[inst].block = block.into();
        self.join(block, prev, Some(inst));
        self.join(block, Some(inst), next);
    }

    fn unlink(&mut self, inst: Inst) {
        self.join(self.block_of(inst), self.prev_inst(inst), self.next_inst(inst));
        self.func.insts[inst].block = None.into();
    }

    fn join(&mut self, block: Block, prev: Option<Inst>, next: Option<Inst>) {
        match prev {
            Some(prev) => self.func.insts[prev].next = next.into(),
            None => self.func.blocks[block].first = next.into(),
        }
        match next {
            Some(next) => self.func.insts[next].prev = prev.into(),
            None => self.func.blocks[block].last = prev.into(),
        }
    }
}
