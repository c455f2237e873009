//! Successive tests of one value against constants.

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use samovar_ir::{Block, Edge, Editor, Inst, IntCond, Opcode, Target, Type, Value};
use smallvec::SmallVec;

use super::is_plain_switch;
use crate::analysis::Patterns;
use crate::scalar::cfg::is_same_way;
use crate::scalar::remove_if_unused;

/// Fewer tests than this do as well as a switch.
const LEAST_CASES: usize = 3;

/// A branch or switch that compares `operand` with constants.
struct Test {
    operand: Value,
    cases: SmallVec<[(u128, Edge); 1]>,
    otherwise: Edge,
}

impl Test {
    fn ending(func: &Editor, block: Block) -> Option<Test> {
        let succs = func.succs(block);
        if is_plain_switch(func, block) {
            let cases = succs[1..].iter().map(|&edge| (func.case(edge), edge)).collect();
            return Some(Test { operand: func[func.terminator(block)].args[0], cases, otherwise: succs[0] });
        }
        let compare = func.comparison(func.edge_condition(*succs.first()?)?.0)?;
        let equal = [IntCond::Eq, IntCond::Ne].iter().position(|&cond| cond == compare.cond)?;
        Some(Test {
            operand: compare.left,
            cases: [(func.unsigned(compare.right)?, succs[equal])].into(),
            otherwise: succs[1 - equal],
        })
    }
}

/// The instructions before the terminator of the target of `edge`, if nothing else enters it and they are at most
/// `most` additions and comparisons, each of which serves only the next.
fn bare_test(func: &Editor, edge: Edge, most: usize) -> Option<SmallVec<[Inst; 2]>> {
    let block = func.target(edge);
    (func.preds(block).len() == 1 && func.params(block).is_empty()).then_some(())?;
    let insts: SmallVec<[Inst; 2]> =
        func.insts(block).take_while(|&inst| !func[inst].opcode.is_terminator()).take(most + 1).collect();
    let serves_next = |&inst: &Inst| {
        let is_used_next = func.next_inst(inst).is_some_and(|next| func[next].args.contains(&func.result(inst)));
        matches!(func[inst].opcode, Opcode::Add | Opcode::ICmp)
            && is_used_next
            && func.use_count(func.result(inst)) == 1
    };
    (insts.len() <= most && insts.iter().all(serves_next)).then_some(insts)
}

/// Makes one switch of a chain of tests for equality that starts at `block`. Gives the number of tests.
pub(super) fn join_equalities(func: &mut Editor, block: Block) -> Option<usize> {
    let mut test = Test::ending(func, block)?;
    let (operand, mut share) = (test.operand, 1.0);
    let mut cases: IndexMap<u128, Target, FxBuildHasher> = IndexMap::default();
    let mut absorbed = Vec::new();
    let default = loop {
        let weighted = |edge| func.edge_target(edge).with_weight(share * func.probability(edge));
        for &(case, edge) in &test.cases {
            cases.entry(case).or_insert_with(|| weighted(edge).with_case(case));
        }
        let next = bare_test(func, test.otherwise, 1).and_then(|_| Test::ending(func, func.target(test.otherwise)));
        let Some(next) = next.filter(|next| next.operand == operand) else { break weighted(test.otherwise) };
        absorbed.push(func.target(test.otherwise));
        share *= func.probability(test.otherwise);
        test = next;
    };
    (!absorbed.is_empty() && cases.len() >= LEAST_CASES).then_some(())?;
    let old = func.terminator(block);
    func.before(old).switch(operand, default, cases.into_values());
    absorbed.iter().for_each(|&block| func.remove_block(block));
    let condition = func[old].args[0];
    remove_if_unused(func, condition);
    Some(absorbed.len() + 1)
}

/// Makes one branch of two that share a target and that together test for one range, as in `'0' <= c && c <= '9'`.
pub(super) fn join_ranges(func: &mut Editor, block: Block) -> Option<usize> {
    let &[yes, no] = func.succs(block) else { return None };
    [(yes, no), (no, yes)].into_iter().find_map(|(inner, shared)| join_through(func, inner, shared))
}

fn join_through(func: &mut Editor, inner: Edge, shared: Edge) -> Option<usize> {
    let (block, second) = (func.source(inner), func.target(inner));
    let insts = bare_test(func, inner, 2)?;
    let &[yes, no] = func.succs(second) else { return None };
    let onward = [(yes, no), (no, yes)].into_iter().find(|&(_, other)| is_same_way(func, other, shared))?.0;
    let tests = [func.edge_condition(inner)?, func.edge_condition(onward)?];
    let [one, other] = tests.map(|(condition, truth)| func.range_test(func.comparison(condition)?.being(truth)));
    let ((value, one), (same, other)) = (one?, other?);
    (value == same && func.ty(value).is_int() && one.overlaps(other).contains(&None)).then_some(())?;

    let (branch, weight) = (func.terminator(block), func.probability(inner) * func.probability(onward));
    insts.into_iter().for_each(|inst| func.speculate(inst, branch));
    let targets = [(onward, weight), (shared, (1.0 - weight).max(0.0))];
    let [inside, outside] = targets.map(|(edge, weight)| func.edge_target(edge).with_weight(weight));
    let mut at = func.before(branch);
    let [first, then] =
        tests.map(|(condition, truth)| if truth { condition } else { at.op_int(Opcode::Xor, condition, -1) });
    let never = at.int(Type::BOOL, 0);
    let both = at.select(first, then, never);
    at.branch(both, inside, outside);
    func.remove_block(second);
    Some(2)
}
