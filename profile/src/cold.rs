//! The only counting in optimised code: how much work it does where its profile said that next to none would be.

use samovar_ir::analysis::TailPosition;
use samovar_ir::{Block, Constant, Edge, Editor, Opcode, SecondaryMap};

/// A block is cold if it ran at most this often for each time that the function's hottest block did.
const COLD_SHARE: f64 = 1e-4;

/// Makes `func` add to the word at `counter` roughly how many instructions it runs in cold blocks.
///
/// That is where failed guards and cold exits lead. Only the blocks that begin such a region, or a cycle in it, count.
pub fn count_cold_work(func: &mut Editor, counter: &Constant) {
    let (order, dominators) = (func.order(), func.dominators());
    let coldest_warm = func.highest_count() * COLD_SHARE;
    // A counter between a tail call and its return would make the stack grow.
    let tails = TailPosition::blocks(func);
    let follows_tail_call = |func: &Editor, &edge: &Edge| {
        tails.contains(func.source(edge)) && func[func.terminator(func.source(edge))].opcode == Opcode::Jump
    };
    let mut work: SecondaryMap<Block, f64> = SecondaryMap::new();
    for &block in order.blocks().iter().rev() {
        let is_warm = |block| func.count(block).value > coldest_warm;
        // Blocks that end the program or throw are not worth a new version, however often they run.
        if is_warm(block) || matches!(func[func.terminator(block)].opcode, Opcode::Unreachable | Opcode::Resume) {
            continue;
        }
        let own = work[block] + func.insts(block).count() as f64;
        let begins =
            |&edge: &Edge| is_warm(func.source(edge)) && !func.is_unwind_edge(edge) || order.is_retreating(func, edge);
        if func.preds(block).iter().any(begins) && !func.preds(block).iter().any(|edge| follows_tail_call(func, edge)) {
            func.at_start(block).count(counter.clone(), own as u64);
        } else if let Some(parent) = dominators.parent(block) {
            // The block that dominates it counts for it, by how likely it is to follow.
            work[parent] += own * func.preds(block).iter().map(|&edge| func.probability(edge)).sum::<f64>().min(1.0);
        }
    }
}
