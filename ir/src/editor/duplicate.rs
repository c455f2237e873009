//! Duplicating a region: clone its blocks, share out their counts, repair SSA.
//!
//! Tail duplication, peeling, unrolling, unswitching, jump threading and loop versioning all call this.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::{reverse_postorder, solve_flow};
use crate::{Block, Copies, Edge, Editor, Effects, Function, User, Value};

/// A block that runs this often for each entry into its region is in a cycle that all but never ends.
const ENDLESS: f64 = 1e10;

impl Function {
    /// Whether every instruction of `block` may be copied.
    pub fn can_duplicate(&self, block: Block) -> bool {
        block != self.entry() && self.insts(block).all(|inst| !self.effects(inst).contains(Effects::UNIQUE))
    }
}

impl Editor {
    /// Clones `region`, and makes `entries`, which enter it, enter the clone instead.
    ///
    /// Edges within the region stay within the clone. A block's count is shared with its copy by the flow that each
    /// now gets, and values used beyond the region meet their copies in new block parameters. An alias scope that
    /// the region declares is renewed in the clone, and dropped from the accesses that either declaration may precede.
    pub fn duplicate(&mut self, region: &[Block], entries: &[Edge]) -> Copies {
        self.duplicate_rejoining(region, entries, &[])
    }

    /// As [`duplicate`](Self::duplicate), but the copies of the `rejoining` edges lead back to the original blocks.
    ///
    /// With a loop's back edges as `rejoining`, entering by its entry edges peels it, and by its back edges unrolls it.
    pub fn duplicate_rejoining(&mut self, region: &[Block], entries: &[Edge], rejoining: &[Edge]) -> Copies {
        let mut copies = Copies::default();
        let Some(&last) = region.last() else { return copies };
        let is_conserved = self.conserving_flow(|func| {
            func.create_blocks(None, region, last, &mut copies);
            let has_one_door = func.has_one_door(region, &copies, entries.iter().chain(rejoining));
            let insts = func.fill_blocks(None, region, &mut copies);
            for &edge in rejoining {
                let copy = copies.edge(edge).expect("a rejoining edge starts in the region");
                func.redirect(copy, func.target(edge), &func.edge_target(copy).args);
            }
            for &edge in entries {
                let copy = copies.block(func.target(edge)).expect("an entry edge ends in the region");
                func.redirect(edge, copy, &func.edge_target(edge).args);
            }
            func.renew_scopes(region, &copies, &insts);
            func.repair_ssa(region, &copies, has_one_door);
            func.share_counts(region, &copies)
        });
        self.is_unbalanced |= !is_conserved;
        copies
    }

    /// Whether both the region and its clone can be entered at only one block, the same in each.
    fn has_one_door<'a>(&self, region: &[Block], copies: &Copies, crossing: impl Iterator<Item = &'a Edge>) -> bool {
        let is_outside = |&edge: &Edge| copies.block(self.source(edge)).is_none();
        let doors = region.iter().copied().filter(|&block| self.preds(block).iter().any(is_outside));
        let mut doors = doors.chain(crossing.map(|&edge| self.target(edge)));
        let first = doors.next();
        doors.all(|door| Some(door) == first)
    }

    /// Gives false if the region holds a cycle that nothing leaves, whose counts do not follow from what enters it.
    fn share_counts(&mut self, region: &[Block], copies: &Copies) -> bool {
        let pairs = || region.iter().map(|&block| (block, copies.block(block).expect("copied")));
        let both: FxHashSet<Block> = pairs().flat_map(<[Block; 2]>::from).collect();
        let entering = pairs().flat_map(<[Block; 2]>::from).flat_map(|block| self.preds(block));
        let inflow: Vec<(Block, f64)> = entering
            .filter(|&&edge| !both.contains(&self.source(edge)))
            .map(|&edge| (self.target(edge), self.edge_count(edge).value))
            .collect();
        let mut unvisited = both;
        let order = reverse_postorder(self, inflow.iter().map(|&(block, _)| block), |block| unvisited.remove(&block));
        let flow: FxHashMap<Block, f64> = order.iter().copied().zip(solve_flow(self, &order, &inflow)).collect();
        for (block, copy) in pairs() {
            let [kept, moved] = [block, copy].map(|block| flow.get(&block).copied().unwrap_or(0.0));
            let [kept, moved] = if moved > 0.0 { [kept, moved].map(|flow| flow / (kept + moved)) } else { [1.0, 0.0] };
            let count = self.count(block);
            self.set_count(block, count * kept);
            self.set_count(copy, count * moved);
        }
        let entering: f64 = inflow.iter().map(|(_, count)| count).sum();
        flow.values().all(|&count| count <= entering * ENDLESS)
    }

    fn repair_ssa(&mut self, region: &[Block], copies: &Copies, has_one_door: bool) {
        // Behind one door, a definition still dominates the uses on its own side.
        let sides = region.iter().flat_map(|&block| [Some(block), copies.block(block)]).flatten();
        let settled: FxHashSet<Block> = sides.filter(|_| has_one_door).collect();
        let values: Vec<Value> = region.iter().flat_map(|&block| self.defined_in(block)).collect();
        for value in values {
            let versions = [value, copies.value(value).expect("copied")];
            let defs = versions.map(|version| (self.def_block(version).expect("defined in the region"), version));
            let mut uses: Vec<(User, Value)> = Vec::new();
            for (home, version) in defs {
                let is_open = |&user: &User| {
                    let block = self.user_block(user);
                    block != home && !settled.contains(&block)
                };
                uses.extend(self.users(version).into_iter().filter(is_open).map(|user| (user, version)));
            }
            self.use_reaching_definitions(&defs, &uses);
        }
    }
}
