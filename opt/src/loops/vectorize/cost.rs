//! Whether a plan pays, and how many iterations to run at once. Costs are in simple instructions.

use samovar_ir::{Function, Opcode, Type};

use super::VectorLoop;
use super::plan::{Kind, Node};
use crate::Limits;
use crate::analysis::LoopShape;
use crate::loops::visit::require;

/// The counting and the branch of one iteration.
const LOOP_COST: f64 = 2.0;
/// One comparison on entering the loop, or the combining of one reduction on leaving it.
const SETUP_COST: f64 = 6.0;
/// The most vectors that each element of a pack takes in one iteration.
const INTERLEAVING: u64 = 4;

/// The shape of one vector loop.
#[derive(Clone, Copy, Debug)]
pub struct Width {
    /// The lanes of every vector.
    pub lanes: usize,
    /// How many iterations run at once: a power of two that fills whole vectors for every pack.
    pub iterations: u64,
}

impl Width {
    /// The number of vectors that hold `node`.
    pub fn vectors(self, node: &Node) -> usize {
        node.width * self.iterations as usize / self.lanes
    }
}

/// The vector loops to make.
pub struct Schedule {
    /// The main loop, and perhaps a narrower one for most of its remainder.
    pub widths: Vec<Width>,
    /// Whether the last vector iteration steps back to end on the last scalar one, so that nothing remains.
    pub overlaps: bool,
    /// The expected number of scalar iterations.
    pub trips: f64,
    /// About how many instructions this adds.
    pub size: usize,
}

/// Chooses the vector loops for a loop that runs `average` iterations.
pub fn schedule(
    func: &Function,
    lp: &LoopShape,
    vector: &VectorLoop,
    average: f64,
    limits: &Limits,
) -> Result<Schedule, &'static str> {
    let constant = vector.trips.constant();
    let trips = constant.map_or(average.max(limits.vector_least_trips), |trips| trips as f64);
    // An average hides shorter runs, which should mostly get as far as the vector loop too.
    let most = (if constant.is_some() { trips } else { trips / 2.0 } as u64).min(vector.accesses.window);
    let mut main = widest(vector, limits.vector_bits, most)?;
    let most = most.min(main.iterations * INTERLEAVING).min(trips as u64 / 4);
    while main.iterations * 2 <= most && vector_cost(vector, main, limits) * 2.0 <= limits.vector_interleaved_size {
        main.iterations *= 2;
    }

    let scalar = scalar_cost(func, lp);
    let overlaps = vector.reductions.is_empty()
        && vector.lags.is_empty()
        && !vector.accesses.updates_in_place
        && constant.is_none_or(|trips| trips % main.iterations != 0);
    let remainder = |width: Width| constant.map_or(width.iterations as f64 / 2.0, |n| (n % width.iterations) as f64);
    let running = |width: Width, trips: f64| vector_cost(vector, width, limits) * trips / width.iterations as f64;
    let setup = SETUP_COST * (1 + vector.accesses.check_count() + vector.reductions.len()) as f64;
    let (mut widths, left) = (vec![main], if overlaps { 0.0 } else { remainder(main) });
    let mut cost = setup + running(main, trips) + left * scalar;
    if let Ok(narrow) = widest(vector, limits.vector_bits, (main.iterations / 8).max(4).min(main.iterations / 2)) {
        let saving = (left - remainder(narrow)) * scalar - running(narrow, left) - SETUP_COST;
        if saving > cost / 10.0 {
            widths.push(narrow);
            cost -= saving;
        }
    }
    require(cost * limits.vector_speedup <= scalar * trips, "vectors would not be enough faster")?;
    let size = widths.iter().map(|&width| setup + vector_cost(vector, width, limits)).sum::<f64>() as usize;
    Ok(Schedule { widths, overlaps, trips, size })
}

/// The widest vectors of up to `bits` that take no more than `most` iterations to fill.
fn widest(vector: &VectorLoop, bits: u32, most: u64) -> Result<Width, &'static str> {
    let nodes = || vector.plan.values();
    let lane_bits = nodes().map(|node| node.lane.bits()).max().ok_or("the loop computes nothing")?;
    let shared = 1 << nodes().fold(0, |all, node| all | node.width).trailing_zeros();
    let lanes = (u64::from(bits) / lane_bits.max(8)).min(most.saturating_mul(shared));
    let lanes = lanes.checked_ilog2().map_or(0, |log| 1 << log);
    require(lanes / shared >= 2, "the loop is too short, or as wide as the vectors already")?;
    let divides = |&(_, node): &(_, _)| (lanes as usize).is_multiple_of(vector.plan[node].width);
    require(vector.reductions.iter().all(divides), "a reduction does not fit a vector")?;
    Ok(Width { lanes: lanes as usize, iterations: lanes / shared })
}

fn scalar_cost(func: &Function, lp: &LoopShape) -> f64 {
    let block_cost = |&block| {
        let cost = |inst: samovar_ir::Inst| match func[inst].opcode {
            Opcode::Offset | Opcode::Jump | Opcode::Trunc | Opcode::ZExt | Opcode::SExt | Opcode::Freeze => 0.0,
            Opcode::UDiv | Opcode::SDiv | Opcode::URem | Opcode::SRem => 3.0,
            Opcode::FDiv | Opcode::Sqrt => 8.0,
            _ => 1.0,
        };
        let share = (func.count(block).value / func.count(lp.header).value).min(1.0);
        share * func.insts(block).map(cost).sum::<f64>()
    };
    lp.blocks().iter().map(block_cost).sum()
}

/// The cost of one iteration of a vector loop.
fn vector_cost(vector: &VectorLoop, width: Width, limits: &Limits) -> f64 {
    let nodes = vector.plan.values().map(|node| width.vectors(node) as f64 * node_cost(vector, node, width, limits));
    let stores = vector.stored.iter().map(|&node| width.vectors(&vector.plan[node]) as f64);
    LOOP_COST + nodes.chain(stores).sum::<f64>()
}

/// The cost of one vector of `node`.
fn node_cost(vector: &VectorLoop, node: &Node, width: Width, limits: &Limits) -> f64 {
    use Opcode::*;
    let shuffle = if node.lane.bits() < 32 { 2.0 } else { 1.0 };
    let by_lane = 3.0 * width.lanes as f64;
    // Hosts with narrower vectors lack most operations on 64-bit integers, and the counting of bits.
    let if_wide = |cost| if limits.vector_bits >= 512 { cost } else { by_lane };
    match &node.kind {
        Kind::Repeat(_) | Kind::Accumulator(_) => 0.0,
        Kind::Previous(..) => shuffle,
        Kind::Ramp(..) => 1.5,
        Kind::Weave(sources) => shuffle * sources.len().min(width.lanes) as f64,
        Kind::Load(stream, offsets) => {
            let (size, step) = (node.lane.store_size() as i64, vector.accesses.stream(*stream).step);
            let is_dense = step == size * node.width as i64 && offsets.windows(2).all(|pair| pair[1] - pair[0] == size);
            let loads = (step.abs() as f64 / size as f64 / node.width as f64).max(1.0);
            if is_dense { 1.0 } else { loads * (1.0 + shuffle) }
        }
        Kind::Apply(opcode, _, _, args) => {
            let is_long = node.lane == Type::I64 || vector.plan[args[0]].lane == Type::I64;
            match opcode {
                UDiv | SDiv | URem | SRem if is_long => 2.0 * by_lane,
                UDiv | SDiv | URem | SRem => {
                    if node.lane == Type::I16 {
                        3.0
                    } else {
                        7.0
                    }
                }
                Mul if is_long && limits.vector_bits < 512 => 6.0,
                FpToUi | FpToSi | UiToFp | SiToFp if is_long => if_wide(1.0),
                Ctpop | Ctlz | Cttz | Bitreverse => if_wide(3.0),
                Shl | LShr | AShr | Fshl | Fshr
                    if !matches!(vector.plan[args[args.len() - 1]].kind, Kind::Repeat(_)) =>
                {
                    if limits.vector_bits >= 256 { 2.0 * shuffle } else { by_lane }
                }
                FDiv | Sqrt => 10.0,
                _ => 1.0,
            }
        }
    }
}
