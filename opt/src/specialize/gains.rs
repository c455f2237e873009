//! Estimating what a loop would save if the roots from outside it were constants. The unit is one instruction.

use indexmap::IndexMap;
use rustc_hash::FxHashSet;
use samovar_ir::analysis::{Loop, Loops};
use samovar_ir::{Block, Constant, Edge, Function, Inst, Opcode, Value};

use super::expected::Roots;
use super::{Expected, Known, average_trips};
use crate::Limits;

/// What a division costs beyond the multiplication or shift that takes its place.
pub const DIVISION: f64 = 16.0;
/// What a loop that unrolls fully saves in each iteration: its counter, test and branch, and some addressing.
const ITERATION: f64 = 4.0;
/// What a call of `memcpy` or `memset` costs beyond a few moves.
const LIBRARY_CALL: f64 = 15.0;
/// The most bytes for which that matters.
const SHORT_LENGTH: u128 = 128;
/// What any constant is worth in a loop that unrolls fully, where it may be needed to count the iterations.
const HELPS_UNROLLING: f64 = 0.25;

/// The savings in `lp` that rest on each list of roots.
pub fn estimate(
    func: &Function,
    loops: &Loops,
    lp: Loop,
    expected: &Expected,
    limits: &Limits,
) -> Vec<(Vec<Value>, f64)> {
    let is_outside = |root| func.def_block(root).is_some_and(|home| !loops.contains(lp, home));
    let mut known =
        Known::new(func, |root| Some(expected.values(root).first().filter(|_| is_outside(root))?.0.clone()));
    let blocks = || loops.blocks(lp).iter().copied().filter(|&block| func.count(block).value > 0.0);
    let mut gains: IndexMap<Roots, f64> = IndexMap::new();
    let mut credit =
        |roots: Roots, gain: f64, block: Block| *gains.entry(roots).or_default() += gain * func.count(block).value;

    let mut unrolling = FxHashSet::default();
    for block in blocks() {
        let Some((inner, operands)) = exit_test(func, loops, block) else { continue };
        let bounds: Vec<Roots> = operands.iter().filter_map(|&operand| Some(known.value(operand)?.1)).collect();
        if let [roots] = bounds[..]
            && average_trips(func, loops, inner) <= limits.full_unroll_trips as f64 + 1.0
        {
            credit(roots, ITERATION, block);
            unrolling.insert(inner);
        }
    }
    for block in blocks() {
        let unrolls = |block| loops.innermost(block).is_some_and(|inner| unrolling.contains(&inner));
        let least = if unrolls(block) { HELPS_UNROLLING } else { 0.0 };
        for inst in func.insts(block) {
            for (index, &arg) in func[inst].args.iter().enumerate() {
                if let Some((constant, roots)) = known.value(arg) {
                    credit(roots, operand_gain(func, inst, index, &constant).max(least), block);
                }
            }
        }
        // What comes in by one of several entries is not there to be tested in front of them all.
        let is_testable = |&&edge: &&Edge| loops.contains(lp, func.source(edge)) || loops.entries(func, lp) == [edge];
        for &edge in func.preds(block).iter().filter(|_| unrolls(block)).filter(is_testable) {
            let starts = func.edge_args(edge).iter().filter_map(|&arg| known.value(arg));
            starts.for_each(|(_, roots)| credit(roots, HELPS_UNROLLING, block));
        }
    }
    gains.retain(|&roots, &mut gain| roots != 0 && gain > 0.0);
    gains.into_iter().map(|(roots, gain)| (known.roots(roots).collect(), gain)).collect()
}

/// The loop that `block` may leave, and the operands of the comparison that decides it.
fn exit_test<'a>(func: &'a Function, loops: &Loops, block: Block) -> Option<(Loop, &'a [Value])> {
    let (lp, branch) = (loops.innermost(block)?, &func[func.terminator(block)]);
    let test = &func[func.as_inst(*branch.args.first().filter(|_| branch.opcode == Opcode::Branch)?)?];
    let leaves = |&edge: &_| func.probability(edge) > 0.0 && !loops.contains(lp, func.target(edge));
    (test.opcode == Opcode::ICmp && func.succs(block).iter().any(leaves)).then_some((lp, &test.args[..]))
}

/// What `inst` saves if its operand at `index` is `constant`.
fn operand_gain(func: &Function, inst: Inst, index: usize, constant: &Constant) -> f64 {
    use Opcode::*;
    match (func[inst].opcode, index) {
        (UDiv | SDiv | URem | SRem, 1) => DIVISION,
        (MemCopy | MemMove | MemSet, 2) if constant.unsigned().is_some_and(|bytes| bytes <= SHORT_LENGTH) => {
            LIBRARY_CALL
        }
        (Branch | Switch | Select, 0) => 2.0,
        (Mul, _) if constant.unsigned().is_some_and(|factor| factor.count_ones() <= 2) => 1.0,
        (Shl | LShr | AShr, 1) => 0.5,
        _ => 0.0,
    }
}
