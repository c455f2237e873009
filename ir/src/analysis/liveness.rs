//! Which values are still needed on entry to each block.

use std::iter::successors;

use cranelift_entity::{EntityRef, SecondaryMap};

use crate::{Block, Function, Value};

/// The instruction results and parameters that are live into each block, found by walking back from their uses.
#[derive(Clone, Debug)]
pub struct Liveness {
    live_in: SecondaryMap<Block, Vec<Value>>,
}

impl Liveness {
    /// Computes liveness for `func`.
    pub fn new(func: &Function) -> Liveness {
        Liveness::at(func, |_| true)
    }

    /// The same, but keeps the answer only for the blocks that `is_wanted` accepts, which costs much less.
    pub fn at(func: &Function, is_wanted: impl Fn(Block) -> bool) -> Liveness {
        // The blocks that use each value away from its own, as linked lists.
        let (mut last_use, mut uses) = (vec![u32::MAX; func.value_limit()], Vec::new());
        for block in func.blocks() {
            let operands = func.insts(block).map(|inst| &func[inst].args[..]);
            for &value in operands.chain(func.succs(block).iter().map(|&edge| func.edge_args(edge))).flatten() {
                if func.def_block(value).is_some_and(|home| home != block) {
                    let earlier = std::mem::replace(&mut last_use[value.index()], uses.len() as u32);
                    uses.push((block, earlier));
                }
            }
        }

        let mut live_in: SecondaryMap<Block, Vec<Value>> = SecondaryMap::new();
        // The value whose walk came to each block last.
        let (mut visitor, mut pending) = (vec![usize::MAX; func.block_limit()], Vec::new());
        for (index, &last) in last_use.iter().enumerate().filter(|&(_, &last)| last != u32::MAX) {
            let value = Value::new(index);
            func.def_block(value).inspect(|home| visitor[home.index()] = index);
            let mut is_new = |block: &Block| std::mem::replace(&mut visitor[block.index()], index) != index;
            let users = successors(uses.get(last as usize), |&&(_, earlier)| uses.get(earlier as usize));
            pending.extend(users.map(|&(block, _)| block).filter(&mut is_new));
            while let Some(block) = pending.pop() {
                if is_wanted(block) {
                    live_in[block].push(value);
                }
                func.sources(block).filter(&mut is_new).for_each(|source| pending.push(source));
            }
        }
        Liveness { live_in }
    }

    /// The values defined elsewhere that `block` or a block after it uses, in ascending order.
    pub fn live_in(&self, block: Block) -> &[Value] {
        &self.live_in[block]
    }
}
