//! Where no loop can be entered: wherever it leads to code that is tied to the frame that it started in.

use samovar_ir::{Block, EntitySet, Function};

use crate::analysis::{can_return_again, needs_own_frame};

/// The blocks from which the rest of the function cannot run in another frame.
pub fn closed_blocks(func: &Function) -> EntitySet<Block> {
    let mut pending = Vec::new();
    for (inst, _) in func.unordered_insts() {
        if can_return_again(func, inst) {
            pending.extend(func.blocks());
            break;
        }
        pending.extend(needs_own_frame(func, inst).then(|| func.block_of(inst)));
    }
    let mut closed = EntitySet::new();
    while let Some(block) = pending.pop() {
        if closed.insert(block) {
            pending.extend(func.sources(block));
        }
    }
    closed
}
