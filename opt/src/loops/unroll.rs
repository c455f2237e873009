//! Run-time unrolling: a small, long-running loop does several iterations for each test, and then the remainder.
//!
//! The counted tests within an iteration, such as bounds checks, go as well.

use samovar_ir::{Block, Edge, Editor, Function, Inst, IntCond, Opcode, Target, Type, Value};

use super::trips::{LIKELY, Trips};
use super::visit::{Candidate, Edit, Verdict, Visit, require, set_probability, visit_loops};
use crate::analysis::LoopShape;
use crate::{Budget, Changed, Context};

/// Unrolls the hot loops whose tests are a good part of their work.
pub fn unroll_loops(func: &mut Editor, cx: &mut Context) -> Changed {
    let mut budget = Budget::for_growth(func, cx.limits.loop_growth);
    visit_loops(func, cx, Visit::HotInnermost, |func, lp, cx| unroll(func, lp, &mut budget, cx))
}

fn unroll(func: &mut Editor, lp: &Candidate, budget: &mut Budget, cx: &mut Context) -> Verdict {
    require(lp.average_trips(func) >= cx.limits.unroll_trips, "the loop is too short to unroll")?;
    let trips = Trips::of(func, lp)?;
    let factor = choose_factor(func, lp, &trips, cx.limits.unroll_size)?;
    lp.pay_for_copies(func, budget, lp.size(func) * factor as usize)?;
    cx.applied(func, lp.header, format_args!("unrolled {factor} times"));

    let mut at = func.at_end(lp.preheader);
    let total = trips.build(&mut at);
    let (grouped, zero) = (at.op_int(Opcode::And, total, -i128::from(factor)), at.int(Type::I64, 0));
    let is_worthwhile = at.icmp(IntCond::Ne, grouped, zero);
    let exit_probability = func.probability(trips.latch.exit) * factor as f64;
    let (copies, entry) = lp.version(func, is_worthwhile, LIKELY);
    let copy = |edge| copies.edge(edge).expect("the loop was copied");
    let mut body = Body {
        blocks: lp.blocks().iter().filter_map(|&block| copies.block(block)).collect(),
        passing: trips.sides.iter().map(|side| copy(side.stay)).collect(),
        back_edge: copy(trips.latch.stay),
    };
    (0..factor.ilog2()).for_each(|_| body.double(func));
    body.passing.iter().for_each(|&edge| func.fold_branch(edge));
    body.count_down(func, entry, lp.header, grouped, factor, exit_probability);
    let has_remainder = trips.leave_remainder(func, factor);
    set_probability(func, body.back_edge, has_remainder);
    Ok(Edit::Graph)
}

fn choose_factor(func: &Function, lp: &LoopShape, trips: &Trips, limit: usize) -> Result<u64, &'static str> {
    let is_heavy = |inst: Inst| func[inst].call().is_some() || func[inst].ty.lanes().is_some();
    require(!lp.insts(func).any(is_heavy), "the loop calls, or works on vectors")?;
    // Each test that goes saves as much as the latch's does, so it pays for as large a body.
    let size = lp.size(func) / (1 + trips.sides.len());
    [4, 2].into_iter().find(|&factor| size * factor as usize <= limit).ok_or("the loop is too large to unroll")
}

/// The unrolled version of a loop.
struct Body {
    blocks: Vec<Block>,
    /// The edges on which tests that cannot fail go on.
    passing: Vec<Edge>,
    back_edge: Edge,
}

impl Body {
    fn double(&mut self, func: &mut Editor) {
        let copies = func.duplicate_rejoining(&self.blocks, &[self.back_edge], &[self.back_edge]);
        let copy = |edge| copies.edge(edge).expect("the loop was copied");
        self.blocks.extend(self.blocks.clone().into_iter().filter_map(|block| copies.block(block)));
        self.passing.extend(self.passing.clone().into_iter().map(copy));
        self.passing.push(self.back_edge);
        self.back_edge = copy(self.back_edge);
    }

    /// Goes round until `iterations` are done. The last test then chooses between the exit and the `remainder` loop.
    fn count_down(&self, func: &mut Editor, entry: Edge, remainder: Block, iterations: Value, factor: u64, exit: f64) {
        let (latch, mut again) = (func.source(self.back_edge), func.edge_target(self.back_edge));
        let last_test = func.split_block(func.terminator(latch));
        func.redirect(self.back_edge, remainder, &again.args);
        let left = func.add_param(again.block, Type::I64);
        func.push_edge_arg(entry, iterations);
        let mut at = func.at_end(latch);
        let (left, zero) = (at.op_int(Opcode::Add, left, -i128::from(factor)), at.int(Type::I64, 0));
        again.args.push(left);
        let (goes_on, exit) = (at.icmp(IntCond::Ne, left, zero), exit.min(LIKELY));
        at.branch(goes_on, again.with_weight(1.0 - exit), Target::new(last_test, &[]).with_weight(exit));
    }
}
