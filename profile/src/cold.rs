//! The only counting in optimised code: how much work it does where its profile said that none would be.

use samovar_ir::analysis::Order;
use samovar_ir::{Block, Constant, Editor, Function, Opcode};

/// Makes `func` add to the word at `counter` roughly how many instructions it runs in blocks whose count is zero.
///
/// That is where failed guards and cold exits lead. Only the blocks that begin such a region, or a cycle in it, count.
pub fn count_cold_work(func: &mut Editor, counter: &Constant) {
    let (order, dominators) = (func.order(), func.dominators());
    let mut work = vec![0; func.block_limit()];
    for &block in order.blocks().iter().rev() {
        if !is_cold(func, block) {
            continue;
        }
        // A block passes its work up to the block that counts for it, by how likely it is to follow.
        work[block.as_u32() as usize] += func.insts(block).count() as u64;
        let own = work[block.as_u32() as usize];
        if counts_for_itself(func, &order, block) {
            func.at_start(block).count(counter.clone(), own);
        } else if let Some(parent) = dominators.parent(block) {
            let ways =
                func.succs(parent).len() as u64 / (func.preds(block).len() as u64).min(func.succs(parent).len() as u64);
            work[parent.as_u32() as usize] += own / ways;
        }
    }
}

/// Blocks that end the program or throw are not worth a new version however often they run.
fn is_cold(func: &Function, block: Block) -> bool {
    let goes_on = !matches!(func[func.terminator(block)].opcode, Opcode::Unreachable | Opcode::Resume);
    func.count(block).value == 0.0 && goes_on
}

fn counts_for_itself(func: &Function, order: &Order, block: Block) -> bool {
    let begins = |&edge: &_| func.count(func.source(edge)).value > 0.0 && !func.is_unwind_edge(edge);
    func.preds(block).iter().any(|edge| begins(edge) || order.is_retreating(func, *edge))
}
