//! Path specialisation: lays out the sequence of cases that a dispatch loop keeps repeating as one long superblock.
//!
//! Each step tests the switch's operand and runs a copy of that case; if the test fails, the loop itself takes over.
//! Along the superblock the program counter and the stack pointer are known, so later passes fold them away.
//! Where the profile has the whole instruction words, a step tests that first, and the decoding folds too.

use rustc_hash::{FxHashMap, FxHashSet};
use samovar_ir::analysis::{Loop, Loops, fetch_of, reverse_postorder};
use samovar_ir::{Block, Constant, Def, Edge, Editor, Function, Inst, IntCond, Observed, Opcode, Path, Target, Value};

use super::expected::DOMINANT;
use super::{build_guard, has_run, least_gain, size};
use crate::{Budget, Changed, Context};

/// What one step saves, in instructions: the fetch, the jump through a table, and moving two pointers.
const DISPATCH: f64 = 8.0;
/// What it saves besides if the whole instruction word is known.
const DECODING: f64 = 6.0;
/// The least probability of leaving a cycle in one round. The profile sees too little of a run to say that it is zero.
const LEAST_LEAVING: f64 = 1e-3;

/// Lays out the path of each hot switch that has a dominant one.
pub fn trace_paths(func: &mut Editor, cx: &mut Context) -> Changed {
    let path_at = |block| {
        let switch = func.terminator(block);
        let Observed::Path(path) = func[switch].observed.as_deref()? else { return None };
        (func[switch].opcode == Opcode::Switch && has_run(func, block)).then(|| (switch, path.clone()))
    };
    let (mut budget, mut changed) = (Budget::new(cx.limits.path_growth), Changed::No);
    for (switch, path) in func.blocks().filter_map(path_at).take(cx.limits.paths).collect::<Vec<_>>() {
        // The path of another switch may have replaced this one by copies.
        if !func.has_inst(switch) {
            continue;
        }
        let (loops, block) = (func.loops(), func.block_of(switch));
        let Some(lp) = loops.innermost(block) else { continue };
        match Interpreter::of(func, &loops, lp, switch, &path, &mut budget, cx) {
            Err(reason) => cx.declined(func, block, format_args!("left a path to its switch: {reason}")),
            Ok(interpreter) => {
                let kind = if path.repeats { "cycle" } else { "path" };
                cx.applied(func, block, format_args!("laid out a {kind} of {} cases", path.steps.len()));
                interpreter.lay_out(func, &path);
                func.remove_unreachable_blocks();
                func.rebalance();
                changed = Changed::Yes;
            }
        }
    }
    cx.memo.is_specialized |= changed == Changed::Yes;
    changed
}

/// A loop whose every round passes one switch.
struct Interpreter {
    switch: Inst,
    /// The load of the word that the operand is decoded from, if the path has words and decoding can be done twice.
    word: Option<Inst>,
    entries: Vec<Edge>,
    /// The blocks from the header to the switch.
    fetch: Vec<Block>,
    /// For each step, the blocks from its case to the end of the round.
    cases: FxHashMap<u32, Vec<Block>>,
}

impl Interpreter {
    fn of(
        func: &Editor,
        loops: &Loops,
        lp: Loop,
        switch: Inst,
        path: &Path,
        budget: &mut Budget,
        cx: &Context,
    ) -> Result<Interpreter, &'static str> {
        let require = |condition: bool, reason| if condition { Ok(()) } else { Err(reason) };
        let (block, dominators, ty) = (func.block_of(switch), func.dominators(), func.ty(func[switch].args[0]));
        require(f64::from(path.share) >= DOMINANT, "no path is dominant")?;
        require(path.steps.len() >= cx.limits.path_steps.max(1), "the path is too short")?;
        let fits = |&step: &u32| Constant::int(ty, step.into()).unsigned() == Some(step.into());
        require(path.steps.iter().all(fits), "the path is not one of this switch")?;
        require(func.count(block).value * DISPATCH > least_gain(func, cx.limits), "the loop is not hot")?;
        let (fetch, handling): (Vec<Block>, Vec<Block>) =
            loops.blocks(lp).iter().partition(|&&other| other == block || !dominators.dominates(block, other));
        let handling: FxHashSet<Block> = handling.into_iter().collect();
        let is_passed = |&edge: &Edge| !handling.contains(&func.source(edge)) && func.source(edge) != block;
        let is_in_order = fetch[1..].iter().all(|&later| func.preds(later).iter().all(is_passed));
        require(is_in_order && !loops.back_edges(func, lp).iter().any(is_passed), "a round can avoid the switch")?;

        let (mut cases, mut copied, mut running) = (FxHashMap::default(), 0, 0);
        for &step in &path.steps {
            let case = cases.entry(step).or_insert_with(|| {
                let mut seen = FxHashSet::default();
                let first = func.target(case_edge(func, block, step));
                reverse_postorder(func, [first], |next| handling.contains(&next) && seen.insert(next))
            });
            require(case.iter().chain(&fetch).all(|&block| func.can_duplicate(block)), "a case must not be copied")?;
            copied += size(func, case) + size(func, &fetch);
            let seen: Vec<Block> =
                case.iter().chain(&fetch).copied().filter(|&it| func.count(it).value > 0.0).collect();
            running += size(func, &seen);
            require(copied <= cx.limits.path_growth, "the path is too long")?;
        }
        let word = fetch_of(func, switch)
            .filter(|&load| path.words.len() == path.steps.len() && only_decodes(func, load, switch));
        let saved = (DISPATCH + word.map_or(0.0, |_| DECODING)) * path.steps.len() as f64;
        require(saved >= running as f64 * cx.limits.path_gain, "dispatch is too small a part of the cases")?;
        require(budget.spend(copied), "the function has grown enough")?;
        Ok(Interpreter { switch, word, entries: loops.entries(func, lp), fetch, cases })
    }

    fn lay_out(&self, func: &mut Editor, path: &Path) {
        let positions = self.position_values(func);
        func.update(self.switch, |data| data.observed = None);
        // With the first fetch in front, the switch heads the loop, and side exits enter the loop by its header.
        let dispatch = func.split_block(self.word.and_then(|load| func.next_inst(load)).unwrap_or(self.switch));
        let fetched = func.preds(dispatch)[0];
        let first = func.duplicate(&self.fetch, &self.entries).edge(fetched).expect("the fetch was copied");
        let word = self.word.and_then(|load| func.edge_args(fetched).iter().position(|&arg| arg == func.result(load)));
        let start = if path.repeats { add_entrance(func, dispatch) } else { func.source(first) };
        let leaving = 1.0 - f64::from(path.share.min(1.0));
        let leaving = if path.repeats { leaving.max(LEAST_LEAVING) } else { leaving };
        let failing = leaving / path.steps.len() as f64;

        let mut next = Some(func.succs(start)[0]);
        for (index, &step) in path.steps.iter().enumerate() {
            let Some(entry) = next else { break };
            let (blocks, onward) = self.add_step(func, entry, fetched, step, failing);
            if let Some(position) = word {
                expect_word(func, func.target(entry), position, path.words[index], dispatch, failing);
            }
            if !path.repeats {
                predict_exits(func, &blocks, dispatch, index + 1 == path.steps.len(), failing);
            }
            next = onward;
        }
        if path.repeats {
            let args = func.edge_args(fetched).iter().enumerate();
            let fixed: Vec<usize> = args.filter(|(_, arg)| positions.contains(arg)).map(|(index, _)| index).collect();
            next.into_iter().for_each(|last| close_cycle(func, last, start, &fixed, failing));
            enter_from_switch(
                func,
                dispatch,
                path.steps[0],
                word.map(|position| (position, path.words[0])),
                start,
                &fixed,
            );
        }
    }

    /// Makes `entry` lead to a copy of the round that `step` takes. Gives its blocks, and its edge to the next round.
    fn add_step(
        &self,
        func: &mut Editor,
        entry: Edge,
        fetched: Edge,
        step: u32,
        failing: f64,
    ) -> (Vec<Block>, Option<Edge>) {
        let dispatch = func.target(entry);
        let (case, blocks) = (case_edge(func, dispatch, step), &self.cases[&step]);
        let goes_on = !blocks.is_empty() || func.target(case) == self.fetch[0];
        let fetch = if goes_on { &self.fetch[..] } else { &[] };
        let region = [&[dispatch], &blocks[..], fetch].concat();
        let copies = func.duplicate_rejoining(&region, &[entry], goes_on.then_some(fetched).as_slice());

        let test = func.target(entry);
        let (operand, params) = (func[func.terminator(test)].args[0], func.params(test).to_vec());
        let hit = func.edge_target(copies.edge(case).expect("the switch was copied")).with_case(0);
        let constant = func.int(func.ty(operand), step.into());
        let mut at = func.at_end(test);
        let holds = at.icmp(IntCond::Eq, operand, constant);
        at.branch(holds, hit.with_weight(1.0 - failing), Target::new(dispatch, &params).with_weight(failing));
        (region[1..].iter().filter_map(|&block| copies.block(block)).collect(), copies.edge(fetched))
    }

    /// The values of the fetch that depend on nothing but the program counter, which is whatever gives the operand.
    fn position_values(&self, func: &Function) -> FxHashSet<Value> {
        let is_fetching = |value| func.def_block(value).is_some_and(|home| self.fetch.contains(&home));
        let (mut found, mut pending) = (FxHashSet::default(), vec![func[self.switch].args[0]]);
        while let Some(value) = pending.pop() {
            if is_fetching(value)
                && found.insert(value)
                && let Def::Inst(inst) = func.def(value)
            {
                pending.extend(&func[inst].args);
            }
        }
        for inst in self.fetch.iter().flat_map(|&block| func.insts(block)) {
            let follows = |&arg: &Value| found.contains(&arg) || func.as_constant(arg).is_some();
            if func.effects(inst).is_pure() && func[inst].args.iter().all(follows) {
                found.insert(func.result(inst));
            }
        }
        found.retain(|&value| func.ty(value).is_int() || func.ty(value).is_ptr());
        found
    }
}

/// The edge that the switch at the end of `block` takes for `operand`.
fn case_edge(func: &Function, block: Block, operand: u32) -> Edge {
    let edges = func.succs(block);
    edges[1..].iter().copied().find(|&edge| func.case(edge) == operand.into()).unwrap_or(edges[0])
}

/// Whether `load` gives an integer, and nothing that has an effect lies between it and `switch`.
fn only_decodes(func: &Function, load: Inst, switch: Inst) -> bool {
    let mut between = std::iter::successors(func.next_inst(load), |&inst| func.next_inst(inst));
    let is_near = func[load].ty.is_int() && func.block_of(load) == func.block_of(switch);
    is_near && between.all(|inst| func.effects(inst).is_removable())
}

/// Makes `step` begin by leaving for `dispatch` unless its parameter at `position` is `word`.
fn expect_word(func: &mut Editor, step: Block, position: usize, word: u32, dispatch: Block, failing: f64) {
    let (params, rest) = (func.params(step).to_vec(), func.split_after_params(step));
    let expected = Constant::int(func.ty(params[position]), word.into());
    let constant = func.constant(expected.clone());
    func.replace_uses(params[position], constant);
    let mut at = func.at_end(step);
    let holds = build_guard(&mut at, &[(params[position], expected)]);
    at.branch(
        holds,
        Target::new(rest, &[]).with_weight(1.0 - failing),
        Target::new(dispatch, &params).with_weight(failing),
    );
}

/// A path ends with its last step and no sooner, whatever the loop's exits do on average.
fn predict_exits(func: &mut Editor, step: &[Block], dispatch: Block, is_last: bool, failing: f64) {
    let is_exit = |func: &Function, edge| func.target(edge) != dispatch && !step.contains(&func.target(edge));
    let mut tests = step.to_vec();
    tests.retain(|&block| func.succs(block).iter().any(|&edge| is_exit(func, edge) && func.probability(edge) > 0.0));
    for &block in &tests[if is_last { tests.len().saturating_sub(1) } else { 0 }..] {
        let weight = |&edge: &Edge| func.probability(edge) * if is_exit(func, edge) == is_last { 1.0 } else { failing };
        func.set_weights(block, &func.succs(block).iter().map(weight).collect::<Vec<_>>());
    }
}

/// Adds a block that nothing enters yet, and that passes its parameters on to `dispatch`.
fn add_entrance(func: &mut Editor, dispatch: Block) -> Block {
    let block = func.add_block_after(dispatch);
    let params: Vec<Value> =
        func.params(dispatch).to_vec().iter().map(|&it| func.add_param(block, func.ty(it))).collect();
    func.at_end(block).jump(Target::new(dispatch, &params));
    block
}

/// Makes the `last` edge of a cycle go back to its `start`, if the parameters at the `fixed` places are what they were.
///
/// That makes the program counter an invariant of the new loop.
fn close_cycle(func: &mut Editor, last: Edge, start: Block, fixed: &[usize], failing: f64) {
    let (general, params) = (func.edge_target(last), func.params(start).to_vec());
    let (mut at, mut again) = (func.at_end(func.source(last)), Target::new(start, &general.args));
    let mut holds = at.constant(Constant::bool(true));
    for &index in fixed {
        let is_same = at.icmp(IntCond::Eq, std::mem::replace(&mut again.args[index], params[index]), params[index]);
        holds = at.op(Opcode::And, &[holds, is_same]);
    }
    let holds = at.op(Opcode::Freeze, &[holds]);
    at.branch(holds, again.with_weight(1.0 - failing), general.with_weight(failing));
}

/// Makes the switch that ends `dispatch` go to `start` for `operand`, and for the `word` at a parameter's place.
/// Anything that the first step would send back must stay out, or it would go back and forth for ever.
///
/// The parameters at the `fixed` places will stand in for values that only compare equal, so they must not be poison.
fn enter_from_switch(
    func: &mut Editor,
    dispatch: Block,
    operand: u32,
    word: Option<(usize, u32)>,
    start: Block,
    fixed: &[usize],
) {
    let (old, switch) = (case_edge(func, dispatch, operand), func.terminator(dispatch));
    let (door, mut args) = (func.add_block_after(dispatch), func.params(dispatch).to_vec());
    let mut at = func.at_end(door);
    fixed.iter().for_each(|&index| args[index] = at.op(Opcode::Freeze, &[args[index]]));
    let expected = word.map(|(position, word)| (args[position], Constant::int(at.ty(args[position]), word.into())));
    let (holds, case) = (build_guard(&mut at, expected.as_slice()), at.edge_target(old).with_case(0));
    at.branch(holds, Target::new(start, &args), case.with_weight(f64::from(word.is_some())));
    let new = Target::new(door, &[]).with_case(operand.into()).with_weight(func.probability(old));
    let kept = func.succs(dispatch).iter().enumerate().filter(|&(index, &edge)| index == 0 || edge != old);
    let targets: Vec<Target> = kept.map(|(_, &edge)| func.edge_target(edge)).chain([new]).collect();
    func.terminate(dispatch, func[switch].clone(), targets);
}
