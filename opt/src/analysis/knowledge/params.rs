//! What is known about block parameters. For those of a loop's header it is shown by induction.

use samovar_ir::analysis::Dominators;
use samovar_ir::{Block, Def, Edge, Flags, Function, IntCond, Opcode, Value};
use smallvec::SmallVec;

use super::Knowledge;
use crate::analysis::{Comparison, Patterns, Range, consequences, limits, tracked_width};

/// Nothing is worked out for the parameters of a header with more back edges than this.
const BACK_EDGES: usize = 8;
/// How many definitions are looked at to find that a parameter only moves one way.
const STEPS: usize = 12;

impl Knowledge<'_> {
    pub(super) fn pass_arguments(&mut self, func: &Function, edge: Edge) {
        for (&param, &arg) in func.params(func.target(edge)).iter().zip(func.edge_args(edge)) {
            let Some(width) = tracked_width(func.ty(param)) else { continue };
            if !self.incoming[param].is_some_and(Range::is_full) {
                let range = self.range(func, arg).unwrap_or(Range::full(width));
                self.incoming[param] = Some(self.incoming[param].map_or(range, |others| others.union(range)));
            }
        }
    }

    pub(super) fn learn_params(
        &mut self,
        func: &Function,
        dominators: &Dominators,
        block: Block,
        entrance: Option<Edge>,
    ) {
        let is_later = |&edge: &Edge| !self.left.contains(func.source(edge));
        let later: SmallVec<[Edge; 2]> = func.preds(block).iter().copied().filter(is_later).collect();
        if later.len() > BACK_EDGES {
            return;
        }
        for (index, &param) in func.params(block).iter().enumerate() {
            let Some(first) = self.incoming[param] else { continue };
            let brought =
                later.iter().map(|&edge| self.range_brought(func, edge, index).unwrap_or(Range::full(first.width())));
            self.ranges.set(param, brought.fold(first, Range::union));
            if !later.is_empty() && later.iter().all(|&edge| dominators.dominates(block, func.source(edge))) {
                let start = entrance.map(|edge| func.edge_args(edge)[index]).filter(|&start| start != Value::OUTCOME);
                let args: SmallVec<[Value; 2]> = later.iter().map(|&edge| func.edge_args(edge)[index]).collect();
                self.learn_direction(func, param, first, start, &args);
                if let (Some(start), &[back]) = (start, &later[..]) {
                    self.learn_bound(func, dominators, back, index, start);
                }
            }
        }
    }

    /// The range of an argument of an edge that the walk has not come to.
    fn range_brought(&self, func: &Function, edge: Edge, index: usize) -> Option<Range> {
        let arg = func.edge_args(edge)[index];
        let allowed =
            tests_on(func, edge, arg).filter_map(|test| Range::satisfying(test.cond, self.range(func, test.right)?));
        Some(allowed.fold(self.range(func, arg)?, |range, allowed| range.intersection(allowed).unwrap_or(range)))
    }

    /// A parameter that only rises stays at or above where it started, and one that only falls at or below.
    fn learn_direction(&mut self, func: &Function, param: Value, first: Range, start: Option<Value>, args: &[Value]) {
        let directions = [(IntCond::Sge, Flags::NSW, 1), (IntCond::Uge, Flags::NUW, 1), (IntCond::Sle, Flags::NSW, -1)];
        for (cond, no_wrap, sign) in directions {
            if only_steps(func, param, args, |step, flags| flags.contains(no_wrap) && step.signum() == sign) {
                let ((low, high), (least, greatest)) =
                    (first.bounds(cond.is_signed()), limits(first.width(), cond.is_signed()));
                self.restrict(
                    func,
                    param,
                    Range::between(first.width(), if sign > 0 { (low, greatest) } else { (least, high) }),
                );
                if let Some(start) = start.filter(|&start| func.as_constant(start).is_none()) {
                    self.relate(func, Comparison { cond, left: param, right: start });
                }
            }
        }
    }

    /// What the loop tests of the next value before going round holds for the parameter, if it holds at the start.
    fn learn_bound(&mut self, func: &Function, dominators: &Dominators, back: Edge, index: usize, start: Value) {
        let header = func.target(back);
        let (param, next) = (func.params(header)[index], func.edge_args(back)[index]);
        let is_fixed = |value| func.def_block(value).is_none_or(|block| !dominators.dominates(header, block));
        for test in tests_on(func, back, next).filter(|test| is_fixed(test.right)) {
            // Steps of one cannot pass a bound without meeting it.
            let conds = match (test.cond, func.with_constant(next, Opcode::Add)) {
                (IntCond::Ne, Some((from, 1))) if from == param => &[IntCond::Ult, IntCond::Slt][..],
                (IntCond::Ne, Some((from, -1))) if from == param => &[IntCond::Ugt, IntCond::Sgt],
                _ => &[test.cond],
            };
            for &cond in conds {
                if self.decide(func, Comparison { cond, left: start, ..test }) == Some(true) {
                    self.relate(func, Comparison { cond, left: param, ..test });
                }
            }
        }
    }
}

/// The comparisons of `value` that hold when `edge` is taken, each with `value` on the left.
fn tests_on(func: &Function, edge: Edge, value: Value) -> impl Iterator<Item = Comparison> {
    // A latch that only jumps is decided by the branch before it.
    let deciding = match *func.preds(func.source(edge)) {
        [before] if func.succs(func.source(edge)).len() == 1 => before,
        _ => edge,
    };
    let parts =
        func.edge_condition(deciding).into_iter().flat_map(|(condition, truth)| consequences(func, condition, truth));
    parts.filter_map(move |(part, truth)| func.comparison(part)?.being(truth).about(value))
}

/// Whether all of `args` come from `param` by nothing but additions of constants that `is_allowed` accepts.
fn only_steps(func: &Function, param: Value, args: &[Value], is_allowed: impl Fn(i128, Flags) -> bool) -> bool {
    let mut values: SmallVec<[Value; STEPS]> = SmallVec::from_slice(args);
    for next in 0..STEPS {
        let Some(&value) = values.get(next) else { return true };
        match func.def(value) {
            _ if value == param || values[..next].contains(&value) => {}
            Def::Inst(inst) => match func.with_constant(value, Opcode::Add) {
                Some((from, step)) if is_allowed(step, func[inst].flags) => values.push(from),
                None if func[inst].opcode == Opcode::Select => values.extend_from_slice(&func[inst].args[1..]),
                _ => return false,
            },
            // A parameter from before the loop is refused in the end: something besides `param` must have started it.
            Def::Param(block, index)
                if Some(block) != func.def_block(param) && (1..STEPS).contains(&func.preds(block).len()) =>
            {
                values.extend(func.incoming(block, index));
            }
            _ => return false,
        }
    }
    false
}
