//! Inferring edge counts from samples of blocks.
//!
//! A block's samples, divided by its cost, estimate its count: noisily, and not at all for a cheap block that no
//! sample hit. The counts are the circulation closest to those estimates, each weighted by how far it can be
//! trusted. A second round settles what the samples leave open by the static estimates.

use samovar_ir::analysis::estimate_probabilities;
use samovar_ir::{Block, Edge, Editor, EntityRef, EntitySet, Function, Opcode, Quality, SecondaryMap};

use crate::Profile;
use crate::network::{self, Arc};

/// The cost of a count that is off by one in a block of cost one with no samples, against 1 for a static estimate.
const EVIDENCE: f64 = 10_000.0;
/// The same in a block that is known not to have run.
const CERTAINTY: i64 = 1 << 40;
/// A block without samples may be taken to run often enough to expect this many.
const UNNOTICED: f64 = 0.25;
/// Keeps sums of counts from overflowing.
const MAX_COUNT: f64 = 1e13;

/// Roughly how many simple instructions one execution of `block` is worth.
pub fn block_cost(func: &Function, block: Block) -> f64 {
    func.insts(block).map(|inst| cost_of(func[inst].opcode)).sum()
}

pub(crate) fn cost_of(opcode: Opcode) -> f64 {
    use Opcode::*;
    match opcode {
        LifetimeStart | LifetimeEnd | Assume | DeclareScope | Freeze | Bitcast | PtrToInt | IntToPtr | Trunc => 0.0,
        UDiv | SDiv | URem | SRem | FDiv | Sqrt | AtomicRmw | CmpXchg | Fence => 15.0,
        Call | Invoke | Switch => 4.0,
        Load => 2.0,
        _ => 1.0,
    }
}

/// The profile of `func` that best explains how many `samples` hit each block.
///
/// One sample stands for `period` units of [`block_cost`]. Without any sample the profile is empty.
pub fn infer(func: &Function, samples: &SecondaryMap<Block, f64>, period: f64) -> Profile {
    infer_among(func, samples, period, &EntitySet::new())
}

/// As [`infer`], knowing that the `unreached` blocks have not run.
pub(crate) fn infer_among(
    func: &Function,
    samples: &SecondaryMap<Block, f64>,
    period: f64,
    unreached: &EntitySet<Block>,
) -> Profile {
    let mut func = Editor::new(func.clone());
    estimate_probabilities(&mut func);
    let inference = Inference { func: &func, samples, period, unreached };
    let rough = inference.closest_circulation(None);
    let mut profile = inference.closest_circulation(Some(&inference.guesses(&rough)));
    connect_to_entry(&func, &mut profile);
    profile.with_block_counts(&func)
}

struct Inference<'a> {
    func: &'a Editor,
    samples: &'a SecondaryMap<Block, f64>,
    period: f64,
    unreached: &'a EntitySet<Block>,
}

/// The counts that the static estimates give, starting from those of the blocks that have samples.
#[derive(Default)]
struct Guesses {
    blocks: SecondaryMap<Block, f64>,
    edges: SecondaryMap<Edge, f64>,
}

impl Inference<'_> {
    fn count_for(&self, block: Block, samples: f64) -> i64 {
        (samples * self.period / block_cost(self.func, block)).ceil().min(MAX_COUNT) as i64
    }

    fn guesses(&self, rough: &Profile) -> Guesses {
        let mut guesses = Guesses::default();
        guesses.blocks[self.func.entry()] = rough.entries() as f64;
        for &block in self.func.order().blocks() {
            let count = if self.samples[block] > 0.0 { rough.count(block) as f64 } else { guesses.blocks[block] };
            for &edge in self.func.succs(block) {
                guesses.edges[edge] = count * self.func.probability(edge);
                guesses.blocks[self.func.target(edge)] += guesses.edges[edge];
            }
        }
        guesses
    }

    fn block_arc(&self, block: Block, guess: f64) -> Arc {
        let samples = self.samples[block].max(0.0);
        // The standard error of `n` samples is the square root of `n`.
        let trust = (EVIDENCE * block_cost(self.func, block) / (samples + 1.0).sqrt()).ceil() as i64;
        let arc = |samples, lower| Arc::new(start(block), end(block), self.count_for(block, samples), trust, lower);
        if samples > 0.0 {
            return Arc { is_rough: true, ..arc(samples, trust) };
        }
        if self.unreached.contains(block) {
            return Arc::new(start(block), end(block), 0, CERTAINTY, 0);
        }
        let unseen = arc(UNNOTICED, 0);
        Arc { flow: unseen.wanted.min(guess as i64), ..unseen }
    }

    fn closest_circulation(&self, guesses: Option<&Guesses>) -> Profile {
        let (func, order) = (self.func, self.func.order());
        let edges: Vec<Edge> = order.blocks().iter().flat_map(|&block| func.succs(block)).copied().collect();
        let mut arcs = vec![Arc::new(0, start(func.entry()), 0, 0, 0)];
        for &edge in &edges {
            let (wanted, cost) = guesses.map_or((0.0, 0), |guesses| (guesses.edges[edge], 1));
            arcs.push(Arc::new(end(func.source(edge)), start(func.target(edge)), wanted as i64, cost, cost));
        }
        for &block in order.blocks() {
            arcs.push(self.block_arc(block, guesses.map_or(0.0, |guesses| guesses.blocks[block])));
            arcs.extend(func.succs(block).is_empty().then(|| Arc::new(end(block), 0, 0, 0, 0)));
        }
        network::balance(2 * func.block_limit() + 1, &mut arcs);
        let mut profile = Profile::new(Quality::Sampled);
        profile.entries = arcs[0].flow as u64;
        edges.iter().zip(&arcs[1..]).for_each(|(&edge, arc)| profile.edges[edge] = arc.flow as u64);
        profile.with_block_counts(func)
    }
}

/// Each block is an arc from this node to the next. Node 0 stands for the callers.
fn start(block: Block) -> usize {
    2 * block.index() + 1
}

fn end(block: Block) -> usize {
    start(block) + 1
}

/// Leads one frame, which is then still running, into each cycle that has flow but no way in.
fn connect_to_entry(func: &Editor, profile: &mut Profile) {
    let order = func.order();
    let mut frames: SecondaryMap<Block, u64> = SecondaryMap::new();
    for &block in order.blocks().iter().rev() {
        let is_forward = |edge: &Edge| order.is_reachable(func.source(*edge)) && !order.is_retreating(func, *edge);
        let ways_in = func.preds(block).iter().copied().filter(is_forward);
        match ways_in.max_by_key(|&edge| (profile.edge_count(edge), profile.count(func.source(edge)))) {
            None => profile.entries += frames[block],
            Some(edge) => {
                let needed = frames[block].max((profile.count(block) > 0 && profile.edge_count(edge) == 0).into());
                profile.edges[edge] += needed;
                frames[func.source(edge)] += needed;
            }
        }
    }
}
