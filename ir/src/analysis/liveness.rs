//! Which values are still needed on entry to each block.

use std::iter::successors;

use cranelift_entity::{EntityRef, SecondaryMap};

use super::{LiveSets, Order};
use crate::{Block, Function, Value};

/// The instruction results and parameters that are live into each reachable block.
#[derive(Clone, Debug)]
pub struct Liveness {
    live_in: SecondaryMap<Block, Vec<Value>>,
}

impl Liveness {
    /// Computes liveness for `func`.
    pub fn new(func: &Function) -> Liveness {
        Liveness::at(func, &Order::new(func), |_| true)
    }

    /// The same, but keeps the answer only for the blocks that `is_wanted` accepts, which costs much less.
    pub fn at(func: &Function, order: &Order, is_wanted: impl Fn(Block) -> bool) -> Liveness {
        // The positions of the blocks that use each value away from its own, as linked lists.
        let (mut last_use, mut uses) = (vec![u32::MAX; func.value_limit()], Vec::with_capacity(func.size()));
        func.for_each_user(|values, user| {
            let block = func.user_block(user);
            let Some(position) = order.position(block) else { return };
            for &value in values.iter().filter(|&&value| func.def_block(value).is_some_and(|home| home != block)) {
                let earlier = std::mem::replace(&mut last_use[value.index()], uses.len() as u32);
                uses.push((position as u32, earlier));
            }
        });
        let values: Vec<Value> = (0..last_use.len()).filter(|&it| last_use[it] != u32::MAX).map(Value::new).collect();

        let (mut live_in, mut sets) = (SecondaryMap::<Block, Vec<Value>>::new(), LiveSets::default());
        sets.reset(order.blocks().len());
        for batch in values.chunks(LiveSets::BATCH) {
            for (index, &value) in batch.iter().enumerate() {
                let Some(home) = func.def_block(value).and_then(|home| order.position(home)) else { continue };
                let find = |link: u32| uses.get(link as usize);
                let users = successors(find(last_use[value.index()]), |&&(_, earlier)| find(earlier));
                sets.add(index, home, users.map(|&(position, _)| position as usize));
            }
            sets.solve(|position| func.sources(order.blocks()[position]).filter_map(|source| order.position(source)));
            sets.drain(|position, set| {
                let block = order.blocks()[position];
                if is_wanted(block) {
                    live_in[block].extend(LiveSets::members(set.live_in).map(|index| batch[index]));
                }
            });
        }
        Liveness { live_in }
    }

    /// The values defined elsewhere that `block` or a block after it uses, in ascending order.
    pub fn live_in(&self, block: Block) -> &[Value] {
        &self.live_in[block]
    }
}
