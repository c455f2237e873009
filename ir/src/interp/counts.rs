//! The exact profile of a run.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use crate::{Block, Constant, Count, Edge, Editor, Function, Inst, Module, Observed, SecondaryMap, Symbol};

/// How often each block and edge ran, and what each indirect call called.
#[derive(Clone, Debug, Default)]
pub struct Counts {
    pub(super) functions: SecondaryMap<Symbol, Tally>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Tally {
    pub blocks: SecondaryMap<Block, u64>,
    pub edges: SecondaryMap<Edge, u64>,
    pub callees: BTreeMap<Inst, BTreeMap<Symbol, u64>>,
}

impl Counts {
    /// How often `block` of `function` was entered.
    pub fn block(&self, function: Symbol, block: Block) -> u64 {
        self.functions[function].blocks[block]
    }

    /// How often `edge` of `function` was taken.
    pub fn edge(&self, function: Symbol, edge: Edge) -> u64 {
        self.functions[function].edges[edge]
    }

    /// What the indirect call `inst` of `function` called and how often, commonest first.
    pub fn callees(&self, function: Symbol, inst: Inst) -> Vec<(Symbol, u64)> {
        let callees = self.functions[function].callees.get(&inst).into_iter().flatten();
        let mut callees: Vec<_> = callees.map(|(&callee, &count)| (callee, count)).collect();
        callees.sort_by_key(|&(_, count)| Reverse(count));
        callees
    }

    /// Writes the counts, as measured ones, and the callees onto the module that was run.
    ///
    /// A block that was left by an exception, an exit or a fault has more flow coming in than going out.
    pub fn apply(&self, module: &mut Module) {
        module.map_functions(|symbol, func| self.counted(symbol, func));
    }

    fn counted(&self, symbol: Symbol, func: Function) -> Function {
        let mut func = Editor::new(func);
        for block in func.blocks().collect::<Vec<_>>() {
            let weights: Vec<f64> = func.succs(block).iter().map(|&edge| self.edge(symbol, edge) as f64).collect();
            func.set_weights(block, &weights);
            func.set_count(block, Count::measured(self.block(symbol, block) as f64));
        }
        for &inst in self.functions[symbol].callees.keys() {
            let callees = self.callees(symbol, inst);
            let total: u64 = callees.iter().map(|&(_, count)| count).sum();
            let shares =
                callees.iter().map(|&(callee, count)| (Constant::Address(callee, 0), count as f32 / total as f32));
            func.update(inst, |data| data.observed = Some(Arc::new(Observed::Values(shares.collect()))));
        }
        func.finish_as_counted()
    }
}
