//! Choosing the probes: a spanning tree keeps counters off the edges where they would cost most.

use std::sync::OnceLock;

use petgraph::unionfind::UnionFind;
use samovar_ir::analysis::{Dominators, Loops, Order, TailPosition};
use samovar_ir::{Block, Edge, Editor, EntityRef, Flags, Function, Opcode, SecondaryMap};

use super::dispatch::choose_dispatches;
use super::instrument::needs_split;
use super::roots::choose_roots;
use super::{Link, OUTSIDE, Probes, Shape, Site};

/// How often a cycle is guessed to run for each time that it is entered.
const TRIPS: f32 = 8.0;
/// The cost of a counter that needs a block of its own, against one that does not.
const SPLIT_FACTOR: f32 = 3.0;
/// What compiling that block costs, in counter updates a call.
const SPLIT_COST: f32 = 0.5;
/// The cost of a link that is the only one out of its node and leads towards an exit. Such links close no cycle.
const NEVER_COUNTED: f32 = f32::INFINITY;

impl Probes {
    /// Plans the probes of `func`, in a few walks over it and one sort of its edges.
    pub fn plan(func: &Function) -> Probes {
        let order = Order::new(func);
        Probes::plan_with(func, &order, || {
            let dominators = Dominators::new(func, &order);
            let loops = Loops::new(func, &order, &dominators);
            (dominators.into(), loops.into())
        })
    }

    /// As [`plan`](Self::plan), with the analyses that the editor keeps.
    pub fn plan_edited(func: &Editor) -> Probes {
        Probes::plan_with(func, &func.order(), || (func.dominators(), func.loops()))
    }

    fn plan_with(func: &Function, order: &Order, shape: impl FnOnce() -> Shape) -> Probes {
        let mut planner = Planner::new(func, order);
        order.blocks().iter().for_each(|&block| planner.add_block(block));
        let Planner { mut probes, mut candidates, .. } = planner;
        candidates.sort_by(|(left, _), (right, _)| right.total_cmp(left));
        let mut trees = UnionFind::new(probes.nodes);
        for (_, link) in candidates {
            if trees.union(link.from, link.to) { probes.derived.push(link) } else { probes.counted.push(link) }
        }
        probes.counted.sort_unstable_by_key(|link| link.site);
        let shape = (probes.headers > 0).then(shape);
        probes.roots = choose_roots(func, shape.as_ref());
        probes.dispatches = shape.map(|shape| choose_dispatches(func, &shape)).unwrap_or_default();
        probes
    }
}

/// The node at which edges enter `block`.
pub fn node_of(block: Block) -> u32 {
    block.index() as u32 + 1
}

struct Planner<'a> {
    func: &'a Function,
    blocks: SecondaryMap<Block, BlockFacts>,
    probes: Probes,
    /// The links that may go uncounted, each with the cost of counting it.
    candidates: Vec<(f32, Link)>,
}

#[derive(Clone, Copy, Default)]
struct BlockFacts {
    size: u32,
    is_header: bool,
    /// Whether leaving it is part of the way from a tail call to its return, where a counter would keep the frame.
    ends_tail_call: bool,
    /// The guessed flow from the blocks before it in reverse postorder.
    inflow: f32,
}

impl<'a> Planner<'a> {
    fn new(func: &'a Function, order: &Order) -> Self {
        let mut blocks: SecondaryMap<Block, BlockFacts> = SecondaryMap::new();
        blocks.resize(func.block_limit());
        let (mut watched, mut headers) = (Vec::new(), 0);
        for &block in order.blocks() {
            for inst in func.insts(block) {
                blocks[block].size += 1;
                let Some(callee) = func[inst].callee() else { continue };
                if func.as_constant(callee).is_none() {
                    watched.push((inst, callee));
                }
                for edge in TailPosition::of(func, inst).into_iter().flat_map(|tail| tail.edges) {
                    blocks[func.source(edge)].ends_tail_call = true;
                    blocks[func.target(edge)].ends_tail_call = true;
                }
            }
            blocks[block].is_header = func.preds(block).iter().any(|&edge| order.is_retreating(func, edge));
            headers += usize::from(blocks[block].is_header);
        }
        let entry = &mut blocks[func.entry()];
        entry.inflow = 1.0;
        let counted =
            vec![Link { site: Site::Entry, from: OUTSIDE as u32, to: node_of(func.entry()), work: entry.size }];
        let (nodes, derived) = (func.block_limit() + 1, Vec::with_capacity(order.blocks().len()));
        let (roots, dispatches, work_weights) = (Vec::new(), Vec::new(), OnceLock::new());
        let probes = Probes { nodes, counted, headers, tallies: 0, derived, watched, roots, dispatches, work_weights };
        Planner { func, blocks, probes, candidates: Vec::with_capacity(order.blocks().len() * 2) }
    }

    fn add_block(&mut self, block: Block) {
        let BlockFacts { size, is_header, ends_tail_call, inflow: mut flow } = self.blocks[block];
        let mut from = node_of(block);
        if is_header {
            let to = self.probes.nodes as u32;
            self.probes.nodes += 1;
            self.probes.counted.push(Link { site: Site::Header(block), from, to, work: size });
            (from, flow) = (to, (flow * TRIPS).min(1e20));
        }
        if self.func.succs(block).is_empty() {
            let link = Link { site: Site::Exit(block), from, to: OUTSIDE as u32, work: 0 };
            match self.probes.headers {
                _ if ends_tail_call => self.candidates.push((NEVER_COUNTED, link)),
                0 => self.candidates.push((flow, link)),
                _ => self.probes.counted.push(link),
            }
        }
        for &edge in self.func.succs(block) {
            let (target, flow) = (self.func.target(edge), flow * self.func.probability(edge) as f32);
            let facts = &mut self.blocks[target];
            facts.inflow += flow;
            let work = if facts.is_header { 0 } else { facts.size };
            let link = Link { site: Site::Edge(edge), from, to: node_of(target), work };
            self.candidates
                .push((if ends_tail_call { NEVER_COUNTED } else { counter_cost(self.func, edge, flow) }, link));
        }
    }
}

fn counter_cost(func: &Function, edge: Edge, flow: f32) -> f32 {
    if !needs_split(func, edge) {
        return flow;
    }
    // A block on one of these edges is a second landing pad, or a second jump after an indirect one.
    let terminator = &func[func.terminator(func.source(edge))];
    let is_special = terminator.flags.contains(Flags::COMPUTED) || terminator.opcode == Opcode::CallBr;
    if is_special || func.is_unwind_edge(edge) { f32::MAX } else { flow * SPLIT_FACTOR + SPLIT_COST }
}
