//! Which values are still needed on entry to each block.

use cranelift_entity::SecondaryMap;

use crate::{Block, Function, Value};

/// The instruction results and parameters that are live into each block, found by walking back from their uses.
#[derive(Clone, Debug)]
pub struct Liveness {
    live_in: SecondaryMap<Block, Vec<Value>>,
}

impl Liveness {
    /// Computes liveness for `func`.
    pub fn new(func: &Function) -> Liveness {
        let mut uses = Vec::new();
        for user in func.all_users() {
            let block = func.user_block(user);
            let is_foreign = |&&value: &&Value| func.def_block(value).is_some_and(|home| home != block);
            uses.extend(func.operands(user).iter().filter(is_foreign).map(|&value| (value, block)));
        }
        uses.sort_unstable();

        let mut live_in: SecondaryMap<Block, Vec<Value>> = SecondaryMap::new();
        let mut pending = Vec::new();
        for (value, block) in uses {
            let home = func.def_block(value);
            pending.push(block);
            while let Some(block) = pending.pop() {
                if Some(block) != home && live_in[block].last() != Some(&value) {
                    live_in[block].push(value);
                    pending.extend(func.sources(block));
                }
            }
        }
        Liveness { live_in }
    }

    /// The values defined elsewhere that `block` or a block after it uses, in ascending order.
    pub fn live_in(&self, block: Block) -> &[Value] {
        &self.live_in[block]
    }
}
