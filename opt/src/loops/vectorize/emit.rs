//! The blocks around the vector loops: the checks before them, and the way from them to the exit or the scalar loop.

use rustc_hash::FxHashMap;
use samovar_ir::{Block, Builder, Constant, Def, Editor, IntCond, Opcode, Target, Type, Value};

use super::VectorLoop;
use super::carried::Reduction;
use super::cost::{Schedule, Width};
use super::lanes::{Writer, gather, scalar};
use crate::analysis::{Linear, LoopShape};
use crate::loops::indvars::users_after;
use crate::loops::trips::LIKELY;

/// Puts the vector loops of `schedule` in front of `lp`, which keeps whatever iterations they leave.
pub fn emit(func: &mut Editor, lp: &LoopShape, vector: &VectorLoop, schedule: &Schedule) {
    let (widest, narrowest) = (schedule.widths[0], schedule.widths[schedule.widths.len() - 1]);
    let mut at = func.at_end(lp.preheader);
    let trips = vector.trips.build(&mut at);
    let least = at.int(Type::I64, narrowest.iterations.into());
    let is_long = at.icmp(IntCond::Uge, trips, least);
    let is_safe = vector.accesses.build_checks(&mut at, trips, widest.iterations);
    let is_worthwhile = at.op(Opcode::And, &[is_long, is_safe]);

    let (scalar_loop, start) = (func.edge_target(lp.entry), func.add_block_after(lp.preheader));
    let mut progress = Progress { block: start, done: func.int(Type::I64, 0), carried: Vec::new() };
    let reduced = vector.reductions.iter().flat_map(|(reduction, _)| reduction.params.iter().copied());
    for param in vector.lags.iter().map(|(lag, _)| lag.param).chain(reduced) {
        let Def::Param(_, index) = func.def(param) else { unreachable!("only parameters are carried") };
        progress.carried.push(scalar_loop.args[index]);
    }
    for &(result, _) in &vector.results {
        progress.carried.push(func.constant(Constant::Poison(func.ty(result))));
    }
    let vector_loops = Target::new(start, &[]).with_weight(LIKELY);
    func.at_end(lp.preheader).branch(is_worthwhile, vector_loops, scalar_loop.with_weight(1.0 - LIKELY));

    let mut expected = schedule.trips;
    for &width in &schedule.widths {
        progress = Stage { vector, schedule, width, trips }.emit(func, progress, expected);
        expected = width.iterations as f64 / 2.0;
    }
    let has_remainder = vector.trips.leave_remainder(func, if schedule.overlaps { 1 } else { narrowest.iterations });
    finish(func, lp, vector, &progress, has_remainder);
}

/// How far the vector loops have come.
struct Progress {
    /// The block, still without a terminator, that comes next.
    block: Block,
    /// The number of scalar iterations that are done.
    done: Value,
    /// The value of each lag, of each parameter of each reduction, and of each result.
    carried: Vec<Value>,
}

/// One vector loop.
struct Stage<'a> {
    vector: &'a VectorLoop,
    schedule: &'a Schedule,
    width: Width,
    trips: Value,
}

impl Stage<'_> {
    /// Goes on from `before`, where `expected` scalar iterations are left.
    fn emit(&self, func: &mut Editor, before: Progress, expected: f64) -> Progress {
        let preheader = func.add_block_after(before.block);
        let body = func.add_block_after(preheader);
        let exit = func.add_block_after(body);
        let next = func.add_block_after(exit);
        let step = i128::from(self.width.iterations);
        let end = match self.vector.trips.constant() {
            _ if self.schedule.overlaps => self.trips,
            Some(trips) => func.int(Type::I64, i128::from(trips) & -step),
            None => func.at_end(before.block).op_int(Opcode::And, self.trips, -step),
        };
        let counter = func.add_param(body, Type::I64);
        let writer = Writer::write(func, self.vector, self.width, [preheader, body], &before.carried);

        let (goes_on, following) = self.advance(func, preheader, body, counter, end);
        let (mut first, mut again) = (Target::new(body, &[before.done]), Target::new(body, &[following]));
        for &(initial, node, part) in &writer.params {
            first.args.push(initial);
            again.args.push(writer.vectors[node][part]);
        }
        func.at_end(preheader).jump(first);
        let leaving = (self.width.iterations as f64 / expected).min(LIKELY);
        func.at_end(body).branch(
            goes_on,
            again.with_weight(1.0 - leaving),
            Target::new(exit, &[]).with_weight(leaving),
        );

        let mut at = func.at_end(exit);
        let carried = self.carry(&mut at, &writer, &before.carried);
        if self.schedule.widths.len() == 1 {
            at.jump(Target::new(next, &[]));
            func.at_end(before.block).jump(Target::new(preheader, &[]));
            return Progress { block: next, done: end, carried };
        }
        at.jump(Target::new(next, &carried));
        let mut at = func.at_end(before.block);
        let (has_work, skipping) = (at.icmp(IntCond::Ne, end, before.done), leaving / 2.0);
        let (entering, skip) = (Target::new(preheader, &[]), Target::new(next, &before.carried));
        at.branch(has_work, entering.with_weight(1.0 - skipping), skip.with_weight(skipping));
        let carried = carried.into_iter().map(|value| func.add_param(next, func.ty(value))).collect();
        Progress { block: next, done: end, carried }
    }

    /// Whether another vector iteration follows, and its `counter`.
    fn advance(&self, func: &mut Editor, preheader: Block, body: Block, counter: Value, end: Value) -> (Value, Value) {
        let step = i128::from(self.width.iterations);
        let following = func.at_end(body).op_int(Opcode::Add, counter, step);
        if !self.schedule.overlaps {
            return (func.at_end(body).icmp(IntCond::Ne, following, end), following);
        }
        let last = func.at_end(preheader).op_int(Opcode::Add, end, -step);
        let mut at = func.at_end(body);
        (at.icmp(IntCond::Ne, counter, last), at.op(Opcode::UMin, &[following, last]))
    }

    /// The values that are carried on, given those `before` this loop.
    fn carry(&self, at: &mut Builder, writer: &Writer, before: &[Value]) -> Vec<Value> {
        let last = |at: &mut Builder, node| {
            let (vector, lane) = writer.element(node, self.width.iterations as usize - 1, 0);
            scalar(at, vector, lane as u32, at.ty(vector).lane())
        };
        let mut carried: Vec<Value> = self.vector.lags.iter().map(|&(_, node)| last(at, node)).collect();
        for (reduction, total) in &self.vector.reductions {
            let parts = combine(at, reduction, &writer.vectors[*total], self.vector.plan[*total].width);
            for (index, &param) in reduction.params.iter().enumerate() {
                let part = match at.ty(param).lanes().map(|lanes| lanes as usize) {
                    Some(lanes) => slice(at, parts, index * lanes, lanes),
                    None => scalar(at, parts, 0, at.ty(param)),
                };
                carried.push(at.op(reduction.opcode, &[before[carried.len()], part]));
            }
        }
        carried.extend(self.vector.results.iter().map(|&(_, node)| last(at, node)));
        carried
    }
}

/// Folds `vectors` into one of `lanes`.
fn combine(at: &mut Builder, reduction: &Reduction, vectors: &[Value], lanes: usize) -> Value {
    let mut total = vectors[1..].iter().fold(vectors[0], |total, &vector| at.op(reduction.opcode, &[total, vector]));
    while at.ty(total).member_count() as usize > lanes {
        let half = at.ty(total).member_count() as usize / 2;
        let halves = [0, half].map(|first| slice(at, total, first, half));
        total = at.op(reduction.opcode, &halves);
    }
    total
}

fn slice(at: &mut Builder, vector: Value, first: usize, lanes: usize) -> Value {
    gather(at, &(first..first + lanes).map(|lane| (vector, lane)).collect::<Vec<_>>())
}

/// Ends the vector loops as their last scalar iteration would have ended: by the latch's test.
fn finish(func: &mut Editor, lp: &LoopShape, vector: &VectorLoop, progress: &Progress, has_remainder: f64) {
    let latch = &vector.trips.latch;
    let done = Linear::of(func, progress.done);
    let (mut resume, mut exit) = (func.edge_target(latch.stay), func.edge_target(latch.exit));
    let nexts = vector.reductions.iter().flat_map(|(reduction, _)| reduction.nexts.iter().copied());
    let carried = nexts.chain(vector.results.iter().map(|&(result, _)| result));
    let mut last: Vec<(Value, Value)> = carried.zip(progress.carried[vector.lags.len()..].iter().copied()).collect();
    let mut following: FxHashMap<Value, Value> =
        vector.lags.iter().map(|(lag, _)| lag.param).zip(progress.carried.iter().copied()).collect();
    for (counter, recurrence) in &vector.counters {
        let (ty, is_used_after) = (func.ty(*counter), !users_after(func, lp, *counter).is_empty());
        let mut at = func.at_end(progress.block);
        last.extend(is_used_after.then(|| (*counter, recurrence.at(&done.plus(-1)).build(&mut at, ty))));
        if at.params(lp.header).contains(counter) {
            following.insert(*counter, recurrence.at(&done).build(&mut at, ty));
        }
    }
    let in_last = |value: Value| last.iter().find(|pair| pair.0 == value).map_or(value, |pair| pair.1);
    for (arg, param) in resume.args.iter_mut().zip(func.params(lp.header)) {
        *arg = following.get(param).copied().unwrap_or_else(|| in_last(*arg));
    }
    exit.args.iter_mut().for_each(|arg| *arg = in_last(*arg));
    let mut at = func.at_end(progress.block);
    let goes_on = latch.build_test(&mut at, &done.plus(-1));
    at.branch(goes_on, resume.with_weight(has_remainder), exit.with_weight(1.0 - has_remainder));

    for (original, value) in last {
        let outside = users_after(func, lp, original).into_iter().filter(|&user| !lp.contains(func.user_block(user)));
        let uses: Vec<_> = outside.map(|user| (user, original)).collect();
        let mut defs = vec![(progress.block, value)];
        defs.extend(func.def_block(original).map(|home| (home, original)));
        func.use_reaching_definitions(&defs, &uses);
    }
}
