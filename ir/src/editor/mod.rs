//! The one way to change a function.
//!
//! The editor keeps use lists, drops cached analyses when the control-flow graph changes, and keeps counts right:
//! splitting, merging and duplicating conserve flow where they act, and any other change to the graph marks the
//! counts for [`Editor::rebalance`].

mod cfg;
mod copy;
mod counts;
mod duplicate;
mod insts;
mod scopes;
mod ssa;
mod uses;

use std::cell::OnceCell;
use std::ops::Deref;
use std::rc::Rc;

pub use cfg::Target;
pub use copy::Copies;
pub use uses::User;

use crate::analysis::{Dominators, Loops, Order};
use crate::{Attrs, Function, Intern, Symbol};

/// A function that is being changed. It reads as the [`Function`] itself.
#[derive(Clone)]
pub struct Editor {
    func: Function,
    uses: uses::Uses,
    cache: Cache,
    is_unbalanced: bool,
}

#[derive(Clone, Default)]
struct Cache {
    order: OnceCell<Rc<Order>>,
    dominators: OnceCell<Rc<Dominators>>,
    loops: OnceCell<Rc<Loops>>,
}

impl Editor {
    /// Starts changing `func`.
    pub fn new(func: Function) -> Editor {
        Editor { uses: uses::Uses::of(&func), func, cache: Cache::default(), is_unbalanced: false }
    }

    /// Makes room for about that many more blocks, instructions and constants.
    pub fn reserve(&mut self, blocks: usize, insts: usize, constants: usize) {
        let Function { blocks: block_nodes, edges, insts: inst_nodes, values, constants: table, .. } = &mut self.func;
        block_nodes.reserve(blocks);
        edges.reserve(blocks + blocks / 2);
        inst_nodes.reserve(insts);
        values.reserve(insts + constants * 2);
        table.reserve(constants * 2);
        self.uses.reserve(values.len() + insts + constants * 2);
    }

    /// Gives the function back, with its counts rebalanced if need be.
    pub fn finish(mut self) -> Function {
        self.rebalance();
        self.func
    }

    /// Gives the function back with its counts as they stand, for callers that set every count themselves.
    pub fn finish_as_counted(self) -> Function {
        self.func
    }

    /// Replaces the function's attributes.
    pub fn set_attrs(&mut self, attrs: Attrs) {
        self.func.attrs = Intern::new(attrs);
    }

    /// Replaces the function's personality.
    pub fn set_personality(&mut self, personality: Option<Symbol>) {
        self.func.personality = personality;
    }

    /// The reachable blocks in reverse postorder. Cached until the graph changes, as are the next two.
    pub fn order(&self) -> Rc<Order> {
        self.cache.order.get_or_init(|| Rc::new(Order::new(self))).clone()
    }

    /// The dominator tree.
    pub fn dominators(&self) -> Rc<Dominators> {
        self.cache.dominators.get_or_init(|| Rc::new(Dominators::new(self, &self.order()))).clone()
    }

    /// The natural loops.
    pub fn loops(&self) -> Rc<Loops> {
        self.cache.loops.get_or_init(|| Rc::new(Loops::new(self, &self.order(), &self.dominators()))).clone()
    }

    #[inline]
    fn graph_changed(&mut self) {
        // The others are derived from the order.
        if self.cache.order.get().is_some() {
            self.cache = Cache::default();
        }
    }

    /// Runs an edit that leaves the counts as balanced as it found them.
    fn conserving_flow<T>(&mut self, edit: impl FnOnce(&mut Editor) -> T) -> T {
        let was_unbalanced = self.is_unbalanced;
        let result = edit(self);
        self.is_unbalanced = was_unbalanced;
        result
    }
}

impl Deref for Editor {
    type Target = Function;

    #[inline]
    fn deref(&self) -> &Function {
        &self.func
    }
}
