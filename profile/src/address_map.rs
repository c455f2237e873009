//! Which block of a canonical body each piece of machine code came from.
//!
//! [`Homes`] gives the instructions of each canonical block a tag, which inlining and duplication copy with them. Just
//! before code generation [`Labels`] refines the tags by what the optimiser thought of each copy. The code generator
//! says where each tag's code lies, and that makes an [`AddressMap`].

use std::ops::Range;

use indexmap::IndexMap;
use samovar_ir::{Block, Editor, Inst, Quality, Symbol};
use serde::{Deserialize, Serialize};

use crate::infer::{block_cost, cost_of};

/// The blocks that were compiled as cold are the least frequent ones that together have this share of the work.
const COLD_WORK: f64 = 0.01;
/// The same where the counts come from a few dozen samples, which cannot tell such a share from none at all.
const SAMPLED_COLD_WORK: f64 = 0.08;
/// The time that code takes is judged by its instructions in the IR, plus one for this many bytes of machine code.
const BYTES_PER_COST: f64 = 4.0;
/// What that sum is to the instructions alone, in typical baseline code.
const USUAL_BULK: f64 = 3.0;

/// The numbers of a function and of one of its canonical blocks.
type Home = (u32, u32);

/// The canonical block that each tag stands for.
#[derive(Debug, Default)]
pub struct Homes(Vec<(Symbol, Block)>);

impl Homes {
    /// Tags the instructions of `func`, the canonical body of `symbol`.
    pub fn tag(&mut self, symbol: Symbol, func: &mut Editor) {
        for block in func.blocks().collect::<Vec<_>>() {
            self.0.push((symbol, block));
            for inst in func.insts(block).collect::<Vec<_>>() {
                func.set_tag(inst, self.0.len() as u32);
            }
        }
    }

    fn home(&self, tag: u32) -> Option<Home> {
        self.0.get((tag as usize).checked_sub(1)?).map(|(symbol, block)| (symbol.as_u32(), block.as_u32()))
    }
}

/// What is known of a piece of machine code.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Label {
    home: Option<Home>,
    /// Whether it was compiled as cold, as the general path behind a guard is.
    pub is_cold: bool,
    /// How much work of the IR it does in a given time, where typical baseline code does 1.
    pub pace: f32,
}

impl Label {
    /// The function and canonical block that the code came from, if that body was [tagged](Homes::tag).
    pub fn home(self) -> Option<(Symbol, Block)> {
        self.home.map(|(symbol, block)| (Symbol::from_u32(symbol), Block::from_u32(block)))
    }
}

/// The labels of a function that is about to be compiled: by home and coldness, the cost of their instructions.
#[derive(Debug)]
pub struct Labels(IndexMap<(Option<Home>, bool), f64>);

impl Labels {
    /// Gives each instruction of `func` the tag of its label, in place of the one that it had from `homes`.
    pub fn assign(func: &mut Editor, homes: &Homes) -> Labels {
        let (mut labels, coldest_warm) = (IndexMap::new(), coldest_warm_count(func));
        for block in func.blocks().collect::<Vec<_>>() {
            let is_cold = func.count(block).value < coldest_warm;
            let insts: Vec<Inst> = func.insts(block).collect();
            // An instruction that a pass made belongs with its neighbours.
            let mut home = insts.iter().find_map(|&inst| homes.home(func[inst].tag));
            for inst in insts {
                home = homes.home(func[inst].tag).or(home);
                let label = labels.entry((home, is_cold));
                func.set_tag(inst, label.index() as u32 + 1);
                *label.or_insert(0.0) += cost_of(func[inst].opcode);
            }
        }
        Labels(labels)
    }

    /// The map of code in which each of the `runs`, in rising order, has these offsets and that tag.
    pub fn map(&self, runs: &[(Range<u32>, u32)]) -> AddressMap {
        let mut bytes = vec![0; self.0.len() + 1];
        let runs = runs.iter().filter(|(_, tag)| (1..=self.0.len()).contains(&(*tag as usize)));
        runs.clone().for_each(|(offsets, tag)| bytes[*tag as usize] += offsets.len());
        let label = |tag: usize| {
            let (&(home, is_cold), &cost) = self.0.get_index(tag - 1).expect("other tags were left out");
            let bulk = 1.0 + bytes[tag] as f64 / BYTES_PER_COST / cost.max(1.0);
            Label { home, is_cold, pace: (USUAL_BULK / bulk) as f32 }
        };
        AddressMap(runs.map(|(offsets, tag)| (offsets.start, label(*tag as usize))).collect())
    }
}

fn coldest_warm_count(func: &Editor) -> f64 {
    let mut blocks: Vec<_> = func.blocks().map(|block| (func.count(block).value, block_cost(func, block))).collect();
    blocks.sort_by(|(left, _), (right, _)| left.total_cmp(right));
    let share = if func.count(func.entry()).quality == Quality::Sampled { SAMPLED_COLD_WORK } else { COLD_WORK };
    let mut left = blocks.iter().map(|(count, cost)| count * cost).sum::<f64>() * share;
    let first_warm = blocks.iter().find(|(count, cost)| {
        left -= count * cost;
        left < 0.0
    });
    first_warm.map_or(0.0, |&(count, _)| count)
}

/// The labels of one function's machine code, by offset.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct AddressMap(Vec<(u32, Label)>);

impl AddressMap {
    /// The map of code that is cold all over.
    pub fn all_cold() -> AddressMap {
        AddressMap(vec![(0, Label { home: None, is_cold: true, pace: 1.0 })])
    }

    /// Whether it knows nothing.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The label of the code at `offset`.
    pub fn label(&self, offset: usize) -> Option<Label> {
        let runs_before = self.0.partition_point(|&(start, _)| start as usize <= offset);
        Some(self.0[runs_before.checked_sub(1)?].1)
    }
}
