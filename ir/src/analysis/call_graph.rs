//! Who calls whom directly, and how often.

use cranelift_entity::EntityRef;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::EdgeRef;

use crate::{Function, Module, Symbol};

/// The direct calls between functions, weighted by the counts of their call sites.
#[derive(Clone, Debug, Default)]
pub struct CallGraph {
    /// A node's index is its symbol's; its weight says whether the body was seen.
    graph: DiGraph<bool, f64>,
}

impl CallGraph {
    /// The calls that the bodies in `module` make.
    pub fn of(module: &Module) -> CallGraph {
        let mut graph = CallGraph::default();
        module.functions().for_each(|(symbol, func)| graph.add(symbol, func));
        graph
    }

    /// Adds the calls that `caller` makes.
    pub fn add(&mut self, caller: Symbol, func: &Function) {
        let from = self.node(caller);
        self.graph[from] = true;
        for inst in func.all_insts() {
            if let Some(callee) = func.direct_callee(inst) {
                let to = self.node(callee);
                self.graph.add_edge(from, to, func.count(func.block_of(inst)).value);
            }
        }
    }

    fn node(&mut self, symbol: Symbol) -> NodeIndex {
        while self.graph.node_count() <= symbol.index() {
            self.graph.add_node(false);
        }
        NodeIndex::new(symbol.index())
    }

    /// Each call site's caller, callee and count.
    pub fn calls(&self) -> impl Iterator<Item = (Symbol, Symbol, f64)> {
        self.graph.edge_references().map(|call| (symbol(call.source()), symbol(call.target()), *call.weight()))
    }

    /// The functions with bodies, in groups that call one another, callees before their callers.
    pub fn bottom_up(&self) -> Vec<Vec<Symbol>> {
        let groups = petgraph::algo::kosaraju_scc(&self.graph).into_iter();
        groups.filter(|group| self.graph[group[0]]).map(|group| group.into_iter().map(symbol).collect()).collect()
    }
}

fn symbol(node: NodeIndex) -> Symbol {
    Symbol::new(node.index())
}
