//! Use lists. Counts are exact. The lists are made when they are first read, and then only grow: stale entries are
//! dropped when they are read.

use std::cell::OnceCell;
use std::iter::successors;

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use crate::{Block, Edge, Editor, Function, Inst, Value};

/// Something that has values as operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum User {
    /// An instruction.
    Inst(Inst),
    /// An edge, which uses its arguments at the end of its source.
    Edge(Edge),
}

#[derive(Clone, Default)]
pub(super) struct Uses {
    counts: SecondaryMap<Value, u32>,
    lists: OnceCell<Lists>,
}

#[derive(Clone, Default)]
struct Lists {
    heads: SecondaryMap<Value, Option<u32>>,
    links: Vec<(User, Option<u32>)>,
}

impl Lists {
    fn of(func: &Function) -> Lists {
        let mut lists = Lists { links: Vec::with_capacity(func.size() * 2), ..Lists::default() };
        lists.heads.resize(func.value_limit());
        func.for_each_user(|values, user| lists.add_all(values, user));
        lists
    }

    fn add_all(&mut self, values: &[Value], user: User) {
        for &value in values {
            let next = self.heads[value].replace(self.links.len() as u32);
            self.links.push((user, next));
        }
    }
}

impl Uses {
    pub fn of(func: &Function) -> Uses {
        let mut uses = Uses::default();
        uses.reserve(func.value_limit());
        func.for_each_user(|values, _| values.iter().for_each(|&value| uses.counts[value] += 1));
        uses
    }

    pub fn reserve(&mut self, value_limit: usize) {
        self.counts.resize(value_limit);
    }

    #[inline]
    pub fn add_all(&mut self, values: &[Value], user: User) {
        values.iter().for_each(|&value| self.counts[value] += 1);
        if let Some(lists) = self.lists.get_mut() {
            lists.add_all(values, user);
        }
    }

    #[inline]
    pub fn remove_all(&mut self, values: &[Value]) {
        for &value in values {
            self.counts[value] -= 1;
            if let Some(lists) = self.lists.get_mut().filter(|_| self.counts[value] == 0) {
                lists.heads[value] = None;
            }
        }
    }
}

impl Function {
    /// Visits the operands of every instruction and edge in the order in which they are stored, which is quickest.
    #[inline]
    pub(crate) fn for_each_user(&self, mut visit: impl FnMut(&[Value], User)) {
        for (inst, node) in self.insts.iter().filter(|(_, node)| node.block.is_some()) {
            visit(&node.data.args, User::Inst(inst));
        }
        for (edge, node) in self.edges.iter().filter(|(_, node)| node.pred_index.is_some()) {
            visit(&node.args, User::Edge(edge));
        }
    }

    /// The instructions of `block`, and then the edges that leave it.
    pub fn users_in(&self, block: Block) -> impl Iterator<Item = User> {
        self.insts(block).map(User::Inst).chain(self.succs(block).iter().copied().map(User::Edge))
    }

    /// The operands of an instruction, or the arguments of an edge.
    #[inline]
    pub fn operands(&self, user: User) -> &[Value] {
        match user {
            User::Inst(inst) => &self[inst].args,
            User::Edge(edge) => self.edge_args(edge),
        }
    }

    /// The block in which `user` reads its operands.
    #[inline]
    pub fn user_block(&self, user: User) -> Block {
        match user {
            User::Inst(inst) => self.block_of(inst),
            User::Edge(edge) => self.source(edge),
        }
    }
}

impl Editor {
    /// How many operands and edge arguments are `value`.
    #[inline]
    pub fn use_count(&self, value: Value) -> usize {
        self.uses.counts[value] as usize
    }

    /// The addresses of the slots that something uses.
    pub fn used_slots(&self) -> impl Iterator<Item = Value> {
        self.slots().map(|slot| self.slot_address(slot)).filter(|&address| self.use_count(address) > 0)
    }

    /// Everything that uses `value`, once each.
    pub fn users(&self, value: Value) -> SmallVec<[User; 8]> {
        let lists = self.uses.lists.get_or_init(|| Lists::of(self));
        let link = |index: Option<u32>| index.map(|index| lists.links[index as usize]);
        let listed = successors(link(lists.heads[value]), |&(_, next)| link(next));
        let mut users: SmallVec<[User; 8]> = listed.map(|(user, _)| user).collect();
        users.sort_unstable();
        users.dedup();
        users.retain(|&mut user| self.has_user(user) && self.operands(user).contains(&value));
        users
    }

    fn has_user(&self, user: User) -> bool {
        match user {
            User::Inst(inst) => self.has_inst(inst),
            User::Edge(edge) => self.has_edge(edge),
        }
    }

    /// Sets one operand of an instruction or argument of an edge.
    pub fn set_operand(&mut self, user: User, index: usize, value: Value) {
        let operand = match user {
            User::Inst(inst) => &mut self.func.insts[inst].data.args[index],
            User::Edge(edge) => &mut self.func.edges[edge].args[index],
        };
        let old = std::mem::replace(operand, value);
        if old != value {
            self.uses.remove_all(&[old]);
            self.uses.add_all(&[value], user);
        }
    }

    /// Makes `user` use `new` wherever it uses `old`.
    pub fn replace_operand(&mut self, user: User, old: Value, new: Value) {
        for index in 0..self.operands(user).len() {
            if self.operands(user)[index] == old {
                self.set_operand(user, index, new);
            }
        }
    }

    /// Makes everything that uses `old` use `new`.
    pub fn replace_uses(&mut self, old: Value, new: Value) {
        assert!(old != Value::OUTCOME && new != Value::OUTCOME, "an outcome cannot leave its edge");
        for user in self.users(old) {
            self.replace_operand(user, old, new);
        }
    }
}
