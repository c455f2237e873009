//! Control-flow graphs in Graphviz's language.

use std::fmt;

use petgraph::dot::Dot;
use petgraph::graph::{DiGraph, EdgeReference};
use samovar_ir::text::Listing;
use samovar_ir::{Block, Function, Module, SecondaryMap};

use super::{readable, whole};

/// Graphviz refuses a label of more than 16 KiB.
const MAX_BLOCK_LINES: usize = 100;
const LINE_WIDTH: usize = 120;

/// A node or an edge.
struct Item {
    label: String,
    /// From 0 for what never ran to 1 for the hottest of its function.
    heat: f64,
}

impl fmt::Display for Item {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.label)
    }
}

/// One graph, in which each function of `module` is a component. Blocks are coloured by their counts.
pub fn to_dot(module: &Module) -> String {
    let mut graph = DiGraph::new();
    for (symbol, func) in module.functions() {
        Listing::with(func, module, |listing| add_function(&mut graph, &module[symbol].name, func, listing));
    }
    let edge_style = |_, edge: EdgeReference<Item>| format!("penwidth = {:.1} ", 0.5 + 2.5 * edge.weight().heat);
    let node_style = |_, (_, node): (_, &Item)| {
        format!("shape = box fontname = monospace style = filled fillcolor = \"0.06 {:.2} 1\" ", 0.7 * node.heat)
    };
    Dot::with_attr_getters(&graph, &[], &edge_style, &node_style).to_string()
}

fn add_function(graph: &mut DiGraph<Item, Item>, name: &str, func: &Function, listing: &Listing) {
    let hottest = func.blocks().map(|block| func.count(block).value).fold(1.0, f64::max);
    let heat = |count: f64| count.ln_1p() / hottest.ln_1p();
    let mut nodes = SecondaryMap::new();
    for block in func.blocks() {
        let heading = (block == func.entry()).then(|| name.to_owned());
        let lines = heading.into_iter().chain(block_lines(func, listing, block));
        let label = lines.map(|line| readable(&line, LINE_WIDTH) + "\n").collect();
        nodes[block] = graph.add_node(Item { label, heat: heat(func.count(block).value) });
    }
    for edge in func.edges() {
        let count = func.edge_count(edge).value;
        let item = Item { label: whole(count).to_string(), heat: heat(count) };
        graph.add_edge(nodes[func.source(edge)], nodes[func.target(edge)], item);
    }
}

fn block_lines(func: &Function, listing: &Listing, block: Block) -> Vec<String> {
    let mut lines = vec![format!("{} count {}", listing.label(block), whole(func.count(block).value))];
    let mut insts = func.insts(block);
    lines.extend(insts.by_ref().take(MAX_BLOCK_LINES).map(|inst| format!("  {}", listing.inst(inst))));
    lines.extend(Some(insts.count()).filter(|&rest| rest > 0).map(|rest| format!("  … {rest} more")));
    lines
}
