//! The successive control-flow graphs of one function, with each distinct block and instruction stored once.
//!
//! A pass leaves most blocks as they were, so a graph is a list of positions in a pool. Of a large function only the
//! hottest blocks are kept.

use indexmap::{IndexMap, IndexSet};
use samovar_ir::analysis::Order;
use samovar_ir::text::Listing;
use samovar_ir::{Block, EntitySet, Function, Module, SecondaryMap};
use samovar_opt::select_traces;
use serde::{Serialize, Serializer};

use super::sources::Sources;
use super::{readable, whole};

/// The most blocks, and the most instructions, that are kept of one graph.
const MAX_BLOCKS: usize = 500;
const MAX_LINES: usize = 6000;
/// The most instructions that are kept of one block.
const MAX_BLOCK_LINES: usize = 300;
/// Blocks that never ran are kept only in graphs up to this size.
const MAX_BLOCKS_WITH_COLD: usize = 200;
const LINE_WIDTH: usize = 300;

#[derive(Serialize)]
pub struct Graphs<'a> {
    #[serde(skip)]
    module: &'a Module,
    blocks: IndexSet<Node>,
    /// Each instruction's text and its position in `sources`.
    #[serde(serialize_with = "readable_lines")]
    lines: IndexSet<(String, Option<usize>)>,
    pub sources: Sources,
}

#[derive(Serialize, PartialEq, Eq, Hash)]
struct Node {
    /// The block's handle, which no pass changes.
    id: u32,
    count: u64,
    size: usize,
    /// Its label, then its instructions.
    lines: Vec<usize>,
    /// Each successor and how often it followed.
    edges: Vec<(u32, u64)>,
    /// The block before this one in its trace.
    follows: Option<u32>,
    /// Whether nothing else leads here, so that the two are in one superblock.
    sealed: bool,
}

impl<'a> Graphs<'a> {
    pub fn new(module: &'a Module) -> Self {
        Graphs { module, blocks: IndexSet::new(), lines: IndexSet::new(), sources: Sources::default() }
    }

    /// Gives the positions of the blocks of `func` in the pool, in layout order.
    pub fn add(&mut self, func: &Function) -> Vec<usize> {
        let mut follows = SecondaryMap::new();
        for trace in select_traces(func, &Order::new(func)) {
            trace.windows(2).for_each(|pair| follows[pair[1]] = Some(pair[0]));
        }
        let kept = worth_keeping(func);
        let blocks = func.blocks().filter(|&block| kept.contains(block));
        Listing::with(func, self.module, |listing| {
            let add_block = |block| {
                let node = self.node(func, listing, block, follows[block]);
                self.blocks.insert_full(node).0
            };
            blocks.map(add_block).collect()
        })
    }

    fn node(&mut self, func: &Function, listing: &Listing, block: Block, follows: Option<Block>) -> Node {
        let mut lines = vec![self.lines.insert_full((listing.label(block), None)).0];
        for inst in func.insts(block).take(MAX_BLOCK_LINES) {
            let source = func[inst].location.map(|location| self.sources.add(location));
            lines.push(self.lines.insert_full((listing.inst(inst), source)).0);
        }
        let mut edges: IndexMap<u32, f64> = IndexMap::new();
        for &edge in func.succs(block) {
            *edges.entry(func.target(edge).as_u32()).or_default() += func.edge_count(edge).value;
        }
        Node {
            id: block.as_u32(),
            count: whole(func.count(block).value),
            size: func.insts(block).count(),
            lines,
            edges: edges.into_iter().map(|(target, count)| (target, whole(count))).collect(),
            follows: follows.map(Block::as_u32),
            sealed: follows.is_some_and(|before| func.preds(block).iter().all(|&edge| func.source(edge) == before)),
        }
    }
}

/// The entry, and the hottest blocks that fit the limits.
fn worth_keeping(func: &Function) -> EntitySet<Block> {
    let mut blocks: Vec<Block> = func.blocks().collect();
    if blocks.len() > MAX_BLOCKS_WITH_COLD {
        blocks.retain(|&block| block == func.entry() || func.count(block).value > 0.0);
    }
    blocks[1..].sort_by(|&first, &second| func.count(second).value.total_cmp(&func.count(first).value));
    let mut lines = 0;
    let fits = |&block: &Block| {
        lines += func.insts(block).take(MAX_BLOCK_LINES).count();
        lines <= MAX_LINES
    };
    let mut kept = EntitySet::new();
    kept.extend(blocks.into_iter().take(MAX_BLOCKS).take_while(fits));
    kept
}

/// Demangling waits until here, so that it is done once for each line and not once for each pass.
fn readable_lines<S: Serializer>(lines: &IndexSet<(String, Option<usize>)>, out: S) -> Result<S::Ok, S::Error> {
    out.collect_seq(lines.iter().map(|(text, source)| (readable(text, LINE_WIDTH), source)))
}
