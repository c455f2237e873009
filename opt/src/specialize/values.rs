//! Value specialisation: a version of a hot loop nest for the values that the profile saw come into it.
//!
//! The guard stands in front of the outermost loop that the values come from outside of, and tests values, never
//! memory: a load is outside a loop only where moving it there was sound. Later passes do the folding.

use indexmap::IndexMap;
use rustc_hash::FxHashSet;
use samovar_ir::analysis::{Loop, Loops};
use samovar_ir::{Block, Constant, Edge, Editor, Function, User, Value};

use super::divisors::guard_divisors;
use super::{Expected, Known, build_guard, entry_count, gains, has_run, least_gain, size, work};
use crate::{Budget, Changed, Context};

/// The most loops of one function that get versions.
const MOST_LOOPS: usize = 8;
/// What testing one root costs, in instructions.
const GUARD: f64 = 2.0;
/// The least share of its entries for which a loop must be expected to find a version.
const LEAST_COVERAGE: f64 = 0.75;

/// Makes versions of the loops that gain from it, and guards the hot divisions that are left where they stand.
pub fn specialize(func: &mut Editor, cx: &mut Context) -> Changed {
    let mut expected = Expected::of(func);
    let had_notes = Changed::from(Expected::remove_notes(func));
    if expected.is_empty() {
        return had_notes;
    }
    let mut changed = Changed::No;
    let (mut budget, least_gain) = (Budget::new(cx.limits.special_growth), least_gain(func, cx.limits));
    // The blocks that run when a guard has failed, or that were refused: what is expected does not help them.
    let mut general = FxHashSet::default();
    for _ in 0..MOST_LOOPS {
        let loops = func.loops();
        let open = loops.iter().filter(|&lp| !general.contains(&loops.header(lp)));
        let plans = open.filter_map(|lp| Plan::of(func, &loops, lp, &expected, least_gain, cx));
        let Some(plan) = plans.max_by(|one, other| one.gain.total_cmp(&other.gain)) else { break };
        let (header, blocks) = (loops.header(plan.lp), loops.blocks(plan.lp));
        if !budget.spend(size(func, blocks) * plan.versions.len()) {
            cx.declined(func, header, format_args!("made no version for constants: the function has grown enough"));
            break;
        }
        cx.applied(func, header, format_args!("made a version of the loop for {}", plan.describe()));
        plan.apply(func, &loops, &mut expected);
        func.rebalance();
        general.extend(blocks);
        changed = Changed::Yes;
    }
    changed |= guard_divisors(func, &expected, &general, least_gain, cx);
    cx.memo.is_specialized |= changed == Changed::Yes;
    changed | had_notes
}

/// The versions that one loop is to get.
struct Plan {
    lp: Loop,
    versions: Vec<Version>,
    /// The instructions that are saved, less those of the guards.
    gain: f64,
}

struct Version {
    values: Vec<(Value, Constant)>,
    /// The share of the loop's entries that have them.
    share: f64,
}

impl Plan {
    fn of(
        func: &Function,
        loops: &Loops,
        lp: Loop,
        expected: &Expected,
        least_gain: f64,
        cx: &Context,
    ) -> Option<Plan> {
        let blocks = loops.blocks(lp);
        let is_small = blocks.len() <= cx.limits.special_size && size(func, blocks) <= cx.limits.special_size;
        (is_small && has_run(func, blocks[0]) && blocks.iter().all(|&block| func.can_duplicate(block))).then_some(())?;
        let gains = gains::estimate(func, loops, lp, expected, cx.limits);
        let guard_cost = entry_count(func, loops, lp) * GUARD * cx.limits.special_guard_weight;
        let roots = choose_roots(&gains, expected, guard_cost);
        let saved = gains.iter().filter(|(needed, _)| needed.iter().all(|root| roots.contains(root)));
        let gain = saved.map(|(_, gain)| gain).sum::<f64>() - guard_cost * roots.len() as f64;
        let versions = versions(&roots, expected);
        let pays = gain > least_gain
            && gain > work(func, blocks.iter().copied()) * cx.limits.special_loop_gain * versions.len() as f64;
        pays.then_some(Plan { lp, versions, gain })
    }

    fn describe(&self) -> String {
        let number = |(_, value): &(Value, Constant)| value.signed().unwrap_or_default().to_string();
        let numbers = |version: &Version| version.values.iter().map(number).collect::<Vec<_>>().join(", ");
        self.versions.iter().map(|version| format!("({})", numbers(version))).collect::<Vec<_>>().join(" and ")
    }

    fn apply(&self, func: &mut Editor, loops: &Loops, expected: &mut Expected) {
        let (blocks, mut entries, mut left) = (loops.blocks(self.lp), loops.entries(func, self.lp), 1.0);
        for Version { values, share } in &self.versions {
            let test = match entries[..] {
                [entry] => func.split_edge(entry),
                _ => func.funnel(&entries),
            };
            let onward = func.edge_target(func.succs(test)[0]);
            left = Some(left - share).filter(|&left| left > f64::from(f32::EPSILON)).unwrap_or(0.0);
            let mut at = func.at_end(test);
            let holds = build_guard(&mut at, values);
            at.branch(holds, onward.clone().with_weight(*share), onward.with_weight(left));
            let (passing, failing) = (func.succs(test)[0], func.succs(test)[1]);
            let copies = func.duplicate(blocks, &[passing]);
            assume(func, passing, &blocks.iter().filter_map(|&block| copies.block(block)).collect::<Vec<_>>(), values);
            expected.extend_to(&copies);
            entries = vec![failing];
        }
    }
}

/// The roots that are worth their tests, best first. At most one has several values.
fn choose_roots(gains: &[(Vec<Value>, f64)], expected: &Expected, guard_cost: f64) -> Vec<Value> {
    let mut worth: IndexMap<Value, f64> = IndexMap::new();
    for (roots, gain) in gains {
        roots.iter().for_each(|&root| *worth.entry(root).or_default() += gain);
    }
    worth.sort_by(|_, one, _, other| other.total_cmp(one));
    let (mut chosen, mut coverage, mut has_choice) = (Vec::new(), 1.0, false);
    for (root, _) in worth.into_iter().filter(|&(_, gain)| gain > guard_cost) {
        let values = expected.values(root);
        let (share, is_choice) = (values.iter().map(|(_, share)| share).sum::<f64>(), values.len() > 1);
        if coverage * share >= LEAST_COVERAGE && !(has_choice && is_choice) {
            (coverage, has_choice) = (coverage * share, has_choice || is_choice);
            chosen.push(root);
        }
    }
    chosen
}

/// A version for each value of the root that has most. Roots are taken to change together.
fn versions(roots: &[Value], expected: &Expected) -> Vec<Version> {
    let count = roots.iter().map(|&root| expected.values(root).len()).max().unwrap_or(0);
    let version = |index: usize| {
        let seen = |&root: &Value| expected.values(root).get(index).unwrap_or(&expected.values(root)[0]);
        let values = roots.iter().map(|root| (*root, seen(root).0.clone())).collect();
        Version { values, share: roots.iter().map(|root| seen(root).1).fold(1.0, f64::min) }
    };
    (0..count).map(version).collect()
}

/// Puts constants on `entry` and in `blocks` for the roots that have these `values`, and for what follows from them.
fn assume(func: &mut Editor, entry: Edge, blocks: &[Block], values: &[(Value, Constant)]) {
    let mut known = Known::new(func, |value| Some(values.iter().find(|(root, _)| *root == value)?.1.clone()));
    let insts = blocks.iter().flat_map(|&block| func.insts(block)).map(User::Inst);
    let edges = blocks.iter().flat_map(|&block| func.succs(block)).chain([&entry]).map(|&edge| User::Edge(edge));
    let mut replacements = Vec::new();
    for user in insts.chain(edges) {
        let operands = func.operands(user).iter().enumerate();
        replacements.extend(operands.filter_map(|(index, &operand)| Some((user, index, known.value(operand)?.0))));
    }
    for (user, index, constant) in replacements {
        let constant = func.constant(constant);
        func.set_operand(user, index, constant);
    }
}
