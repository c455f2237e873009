//! Hoisting guards: a loop goes round once with all its tests, and from then on without those that cannot change.
//!
//! The blocks that the profile saw go round are copied twice. The first copy runs once. The second is a loop of its
//! own, which takes invariant loads from the first and drops the invariant branches that the first has passed. Both
//! leave for the original blocks wherever the profile saw hardly anything go. So nothing is speculated, and what rare paths
//! write or call does not matter: after them, the first copy runs again.

use rustc_hash::{FxHashMap, FxHashSet};
use samovar_ir::analysis::{Loop, Loops, reverse_postorder};
use samovar_ir::{Block, Edge, Editor, Effects, Function, Inst, Opcode, Value};

use super::{average_trips, has_run, least_gain, size, work};
use crate::analysis::Aliases;
use crate::{Budget, Changed, Context};

/// The most loops of one function whose guards are hoisted.
const MOST_LOOPS: usize = 4;
/// An edge that is taken in no more than this share of a loop's iterations is rare.
const RARE: f64 = 0.001;
/// What an invariant with few values is worth, in instructions, as the loop can then be specialised on it.
const NOTE: f64 = 4.0;

/// Hoists the guards of the loops in which invariant loads, and what follows from them, are a good part of the work.
pub fn hoist_guards(func: &mut Editor, cx: &mut Context) -> Changed {
    let (mut budget, least_gain) = (Budget::new(cx.limits.special_growth), least_gain(func, cx.limits));
    let (mut done, mut changed) = (FxHashSet::default(), Changed::No);
    for _ in 0..MOST_LOOPS {
        let loops = func.loops();
        let open = loops.iter().filter(|&lp| !done.contains(&loops.header(lp)));
        let plans = open.filter_map(|lp| Plan::of(func, &loops, lp, least_gain, cx));
        let Some(plan) = plans.max_by(|one, other| one.gain.total_cmp(&other.gain)) else { break };
        let header = plan.round.blocks[0];
        if !budget.spend(2 * size(func, &plan.round.blocks)) {
            cx.declined(func, header, format_args!("left invariant guards in a loop: the function has grown enough"));
            break;
        }
        let (guards, values) = (plan.guards.len(), plan.invariants.len());
        cx.applied(func, header, format_args!("left {guards} guards and {values} values to the first iteration"));
        done.extend(plan.apply(func));
        func.remove_unreachable_blocks();
        func.rebalance();
        changed = Changed::Yes;
    }
    changed
}

/// The common ways round a loop.
struct Round {
    /// The blocks on them, in reverse postorder from the header.
    blocks: Vec<Block>,
    positions: FxHashMap<Block, usize>,
    back_edges: Vec<Edge>,
    /// The count up to which an edge is rare.
    rare: f64,
}

impl Round {
    fn of(func: &Function, loops: &Loops, lp: Loop) -> Round {
        let header = loops.header(lp);
        let rare = func.count(header).value * RARE;
        let is_seen = |&edge: &Edge| func.edge_count(edge).value > rare && loops.contains(lp, func.source(edge));
        let back_edges: Vec<Edge> = func.preds(header).iter().copied().filter(is_seen).collect();
        let (mut members, mut pending) = (FxHashSet::default(), back_edges.clone());
        while let Some(edge) = pending.pop() {
            if members.insert(func.source(edge)) {
                pending.extend(func.preds(func.source(edge)).iter().copied().filter(is_seen));
            }
        }
        let blocks = reverse_postorder(func, [header], |block| members.remove(&block));
        let positions: FxHashMap<Block, usize> = blocks.iter().copied().zip(0..).collect();
        let back_edges = back_edges.into_iter().filter(|&edge| positions.contains_key(&func.source(edge))).collect();
        Round { blocks, positions, back_edges, rare }
    }

    /// The edges out of `block` that stay on these ways.
    fn onward<'a>(&'a self, func: &'a Function, block: Block) -> impl Iterator<Item = Edge> {
        let stays =
            |&edge: &Edge| func.edge_count(edge).value > self.rare && self.positions.contains_key(&func.target(edge));
        func.succs(block).iter().copied().filter(stays)
    }

    /// The blocks that every way passes: those that no edge jumps over.
    fn unavoidable(&self, func: &Function) -> Vec<Block> {
        let (mut reach, mut found) = (0, Vec::new());
        for (position, &block) in self.blocks.iter().enumerate() {
            found.extend((reach <= position).then_some(block));
            let ends = self.onward(func, block).map(|edge| self.positions[&func.target(edge)]);
            reach = ends.map(|end| if end == 0 { usize::MAX } else { end }).fold(reach, usize::max);
        }
        found
    }

    /// The rare edges between its blocks, other than back edges.
    fn shortcuts(&self, func: &Function) -> Vec<Edge> {
        let edges = self.blocks.iter().flat_map(|&block| func.succs(block)).copied();
        let is_inside = |edge| self.positions.get(&func.target(edge)).is_some_and(|&position| position > 0);
        edges.filter(|&edge| is_inside(edge) && func.edge_count(edge).value <= self.rare).collect()
    }
}

struct Plan {
    round: Round,
    /// The results that are the same in every round.
    invariants: Vec<Value>,
    /// The edges that every round takes for that reason.
    guards: Vec<Edge>,
    gain: f64,
}

impl Plan {
    fn of(func: &Editor, loops: &Loops, lp: Loop, least_gain: f64, cx: &Context) -> Option<Plan> {
        let is_long = has_run(func, loops.header(lp)) && average_trips(func, loops, lp) >= cx.limits.guard_trips;
        let round =
            (is_long && loops.blocks(lp).len() <= cx.limits.special_size).then(|| Round::of(func, loops, lp))?;
        let can_copy = round.blocks.iter().all(|&block| func.can_duplicate(block));
        (can_copy && !round.back_edges.is_empty() && size(func, &round.blocks) <= cx.limits.special_size)
            .then_some(())?;
        let insts = round.blocks.iter().flat_map(|&block| func.insts(block));
        let writers: Vec<Inst> =
            insts.filter(|&it| func.effects(it).intersects(Effects::WRITES | Effects::ORDERED)).collect();
        let aliases = (writers.len() <= cx.limits.loop_accesses).then(|| Aliases::across(func, lp, cx))?;
        let is_unchanged = |load| {
            let place = aliases.place(func, load).filter(|_| !func.effects(load).contains(Effects::ORDERED));
            place.is_some_and(|place| !writers.iter().any(|&writer| aliases.may_write(func, writer, &place)))
        };

        let mut plan = Plan { round, invariants: Vec::new(), guards: Vec::new(), gain: 0.0 };
        let (mut fixed, mut has_load) = (FxHashSet::default(), false);
        for block in plan.round.unavoidable(func) {
            for inst in func.insts(block) {
                let is_fixed = |arg: &Value| {
                    fixed.contains(arg) || func.def_block(*arg).is_none_or(|home| !loops.contains(lp, home))
                };
                let (opcode, mut onward) = (func[inst].opcode, plan.round.onward(func, block));
                match opcode {
                    _ if !func[inst].args.iter().all(is_fixed) => continue,
                    Opcode::Branch | Opcode::Switch => {
                        plan.guards.extend(onward.next().filter(|_| onward.next().is_none()))
                    }
                    Opcode::Load if is_unchanged(inst) => has_load = true,
                    _ if opcode.is_terminator() || !func.effects(inst).is_pure() => continue,
                    _ => {}
                }
                if !opcode.is_terminator() {
                    fixed.insert(func.result(inst));
                    plan.invariants.push(func.result(inst));
                }
                plan.gain += func.count(block).value * if func[inst].is_note() { NOTE } else { 1.0 };
            }
        }
        // Without a load, unswitching and specialisation do as well with fewer copies.
        let work = work(func, plan.round.blocks.iter().copied());
        (has_load && plan.gain > least_gain.max(work * cx.limits.guard_gain)).then_some(plan)
    }

    /// Gives the headers of the two copies.
    fn apply(&self, func: &mut Editor) -> [Block; 2] {
        let Round { blocks, back_edges, .. } = &self.round;
        let (shortcuts, all_entries) = (self.round.shortcuts(func), func.preds(blocks[0]).to_vec());
        // The first copy becomes the loop's header, and its seen back edges are all that enter the old one.
        let first = func.duplicate_rejoining(blocks, &all_entries, &[&shortcuts[..], back_edges].concat());
        let passed: Vec<Edge> = back_edges.iter().filter_map(|&edge| first.edge(edge)).collect();
        let later = func.duplicate_rejoining(blocks, &passed, &shortcuts);
        let headers = [&first, &later].map(|copies| copies.block(blocks[0]).expect("the header was copied"));
        for edge in back_edges.iter().filter_map(|&edge| later.edge(edge)) {
            func.redirect(edge, headers[1], &func.edge_target(edge).args);
        }
        for (once, again) in self.invariants.iter().filter_map(|&value| first.value(value).zip(later.value(value))) {
            func.replace(func.as_inst(again).expect("the copy of an instruction is one"), once);
        }
        self.guards.iter().filter_map(|&edge| later.edge(edge)).for_each(|edge| func.fold_branch(edge));
        headers
    }
}
