//! Guessing which functions a body goes on to call, from its entry or from one of its calls.

use std::collections::BTreeMap;

use samovar_ir::analysis::Estimates;
use samovar_ir::{Constant, Editor, Symbol};
use smallvec::SmallVec;

/// The chance that a function is called if its address is passed on or stored.
const HANDED_ON: f32 = 0.5;
/// How many chances an edge in a loop is taken to have.
const ROUNDS: i32 = 4;
/// The least chance of a loop's exit, unless that is cold: loops end.
const EXIT: f64 = 0.8;
const COLD: f64 = 0.01;

/// A body cut down to its calls and its forward edges. Blocks are numbered in reverse postorder.
pub(super) struct Reach {
    blocks: Vec<Step>,
}

#[derive(Default)]
struct Step {
    /// The functions that the block calls or hands on, each with the chance that this makes it run.
    callees: SmallVec<[(Symbol, f32); 2]>,
    /// The later blocks that follow it, each with the chance that it does so at some time.
    next: SmallVec<[(u32, f32); 2]>,
}

impl Reach {
    /// Only the functions that `is_wanted` accepts are kept.
    pub fn new(func: &Editor, is_wanted: impl Fn(Symbol) -> bool) -> Reach {
        let (order, loops) = (func.order(), func.loops());
        let estimates = Estimates::new(func, &order, &loops);
        let step = |&block| {
            let mut step = Step::default();
            for inst in func.insts(block) {
                let callee = func.direct_callee(inst);
                for &arg in &func[inst].args {
                    if let Some(&Constant::Address(symbol, 0)) = func.as_constant(arg)
                        && is_wanted(symbol)
                    {
                        step.callees.push((symbol, if callee == Some(symbol) { 1.0 } else { HANDED_ON }));
                    }
                }
            }
            for (&edge, chance) in func.succs(block).iter().zip(estimates.probabilities(block)) {
                let is_in_loop = loops.innermost(block).is_some();
                let chance = if is_in_loop { 1.0 - (1.0 - chance).powi(ROUNDS) } else { chance };
                let is_exit = loops.innermost(block).is_some_and(|lp| !loops.contains(lp, func.target(edge)));
                let chance = if is_exit && chance > COLD { chance.max(EXIT) } else { chance };
                let target = order.position(func.target(edge)).filter(|_| !order.is_retreating(func, edge));
                step.next.extend(target.map(|target| (target as u32, chance as f32)));
            }
            step
        };
        Reach { blocks: order.blocks().iter().map(step).collect() }
    }

    /// Tells `found` of each callee that a frame in the block `start` reaches with at least the chance `least`:
    /// its symbol, its block and that chance.
    pub fn spread(&self, start: usize, least: f64, mut found: impl FnMut(Symbol, usize, f64)) {
        let mut pending = BTreeMap::from([(start, 1.0f64)]);
        while let Some((block, chance)) = pending.pop_first() {
            if chance >= least {
                let (Step { callees, next }, chance) = (&self.blocks[block], chance.min(1.0));
                callees.iter().for_each(|&(symbol, runs)| found(symbol, block, chance * f64::from(runs)));
                next.iter().for_each(|&(target, follows)| {
                    *pending.entry(target as usize).or_default() += chance * f64::from(follows)
                });
            }
        }
    }
}
