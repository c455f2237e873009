//! Choosing what to outline: subtrees of the dominator tree, less what has to stay in the function's own frame.

use rustc_hash::FxHashSet;
use samovar_ir::analysis::{Dominators, TailPosition};
use samovar_ir::{Block, Editor, Flags, Function, Inst, Opcode, SecondaryMap};

use crate::Limits;
use crate::analysis::{can_return_again, is_walked, needs_own_frame};

/// A block is unseen if it ran at most this often for each time that the hottest did. Running frames leave such traces.
const UNSEEN_SHARE: f64 = 1e-7;

/// What is known about each block's subtree.
#[derive(Clone, Copy, Default)]
struct Subtree {
    /// The instructions in the part that can move.
    size: usize,
    hottest: f64,
    has_cycle: bool,
    is_pinned: bool,
}

/// Disjoint regions, each with the block by which it is entered first.
pub(super) fn select(func: &Editor, limits: &Limits) -> Vec<Vec<Block>> {
    if func.size() < limits.outline_total
        || is_walked(func)
        || func.all_insts().any(|inst| can_return_again(func, inst))
    {
        return Vec::new();
    }
    let (dominators, loops) = (func.dominators(), func.loops());
    let subtrees = survey(func, &dominators);
    let unseen = (func.highest_count() * UNSEEN_SHARE).min(0.5);
    // A frame has no way out of a loop in slow code. That is risked only where it saves much, and for one step of a
    // loop that has gone round very often, such as an instruction of an interpreter.
    let is_brief = |root: Block| {
        let is_busy = |lp| func.count(loops.header(lp)).value >= limits.outline_loop_rounds;
        func.size() >= limits.outline_loops_from && loops.around(root).any(is_busy)
    };
    let (mut regions, mut rest) = (Vec::new(), &dominators.subtree(func.entry())[1..]);
    while let Some(&root) = rest.first() {
        let Subtree { size, hottest, has_cycle, .. } = subtrees[root];
        let is_wanted = size >= limits.outline_size && hottest <= unseen && (!has_cycle || is_brief(root));
        let region = is_wanted.then(|| movable_part(func, &dominators, &subtrees, root)).flatten();
        rest = &rest[if region.is_some() { dominators.subtree(root).len() } else { 1 }..];
        regions.extend(region);
    }
    let total: usize = regions.iter().map(|blocks| subtrees[blocks[0]].size).sum();
    if total < limits.outline_total { Vec::new() } else { regions }
}

fn survey(func: &Editor, dominators: &Dominators) -> SecondaryMap<Block, Subtree> {
    // Selectors are numbered for each function, so whatever makes or tests one must stay together.
    let has_selectors = func.all_insts().any(|inst| func[inst].opcode == Opcode::TypeId);
    // A program may depend on a tail call reusing the frame.
    let (order, tails) = (func.order(), TailPosition::blocks(func));
    let mut subtrees: SecondaryMap<Block, Subtree> = SecondaryMap::new();
    for &block in dominators.subtree(func.entry()).iter().rev() {
        let own = &mut subtrees[block];
        own.is_pinned = tails.contains(block) || func.insts(block).any(|inst| is_pinned(func, inst, has_selectors));
        own.size = if own.is_pinned { 0 } else { own.size + func.insts(block).count() };
        own.has_cycle |= func.preds(block).iter().any(|&edge| order.is_retreating(func, edge));
        own.hottest = own.hottest.max(func.count(block).value);
        let own = *own;
        if let Some(parent) = dominators.parent(block) {
            let outer = &mut subtrees[parent];
            (outer.size, outer.hottest) = (outer.size + own.size, outer.hottest.max(own.hottest));
            outer.has_cycle |= own.has_cycle;
        }
    }
    subtrees
}

fn is_pinned(func: &Function, inst: Inst, has_selectors: bool) -> bool {
    let data = &func[inst];
    match data.opcode {
        Opcode::Return | Opcode::Alloca | Opcode::StackSave | Opcode::StackRestore | Opcode::CallBr => true,
        Opcode::Invoke | Opcode::TypeId if has_selectors => true,
        Opcode::Switch => data.flags.contains(Flags::COMPUTED),
        _ => needs_own_frame(func, inst),
    }
}

/// The subtree of `root` without the pinned blocks and what they dominate, unless those lead back into the rest.
fn movable_part(
    func: &Function,
    dominators: &Dominators,
    subtrees: &SecondaryMap<Block, Subtree>,
    root: Block,
) -> Option<Vec<Block>> {
    let (mut blocks, mut rest) = (Vec::new(), dominators.subtree(root));
    while let Some(&block) = rest.first() {
        blocks.extend((!subtrees[block].is_pinned).then_some(block));
        rest = &rest[if subtrees[block].is_pinned { dominators.subtree(block).len() } else { 1 }..];
    }
    let inside: FxHashSet<Block> = blocks.iter().copied().collect();
    let is_closed =
        blocks[1..].iter().flat_map(|&block| func.preds(block)).all(|&edge| inside.contains(&func.source(edge)));
    is_closed.then_some(blocks)
}
