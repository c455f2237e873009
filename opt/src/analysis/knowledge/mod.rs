//! What is known about integers and addresses at one point: their ranges, and how they compare with one another.
//!
//! It is kept up along a preorder walk of the dominator tree, from definitions and from the conditions of the edges
//! that lead there. What is known about a value holds unless the value is poison.

mod order;
mod params;

use samovar_ir::analysis::Dominators;
use samovar_ir::{
    Block, Constant, Def, Detail, Edge, EntitySet, Flags, FnFlags, Function, Inst, InstData, IntCond, Linkage, Module,
    Opcode, Param, ParamFlags, SecondaryMap, Type, Value,
};

use super::{Comparison, Patterns, Range, Scoped, consequences, edge_case, sole_entrance, tracked_width};

/// How many definitions deep a range is worked out for a value that the walk has not met.
const ESTIMATE_DEPTH: u32 = 2;
/// The default edge of a switch with no more cases than this shows what the operand is not.
const EXCLUDED_CASES: usize = 8;

/// The state of the walk.
pub struct Knowledge<'a> {
    symbols: &'a Module,
    ranges: Scoped<Range>,
    /// For each value, the index in `facts` of the latest comparison that has it on the left.
    latest: Scoped<u32>,
    /// Comparisons that hold, each with the index of the one before it.
    facts: Vec<(Comparison, Option<u32>)>,
    /// For each parameter, the range of what the edges out of `left` give it.
    incoming: SecondaryMap<Value, Option<Range>>,
    left: EntitySet<Block>,
}

impl<'a> Knowledge<'a> {
    /// Knows only what definitions show, which holds anywhere.
    pub fn new(symbols: &'a Module) -> Knowledge<'a> {
        let (ranges, latest, facts, incoming, left) = Default::default();
        Knowledge { symbols, ranges, latest, facts, incoming, left }
    }

    /// Moves to the start of `block`, the next in preorder.
    pub fn enter(&mut self, func: &Function, dominators: &Dominators, block: Block) {
        self.ranges.enter(block, dominators);
        self.latest.enter(block, dominators);
        let entrance = sole_entrance(func, dominators, block);
        entrance.inspect(|&edge| self.take(func, edge));
        if block != func.entry() {
            self.learn_params(func, dominators, block, entrance);
        }
    }

    /// Moves past `inst`, and gives the range of its result.
    pub fn pass(&mut self, func: &Function, inst: Inst) -> Option<Range> {
        let data = &func[inst];
        match data.opcode {
            Opcode::Assume => self.assume(func, data.args[0], true),
            Opcode::Load | Opcode::Store => self.note_access(func, data),
            _ => {}
        }
        let width = tracked_width(data.ty).filter(|_| !data.opcode.is_terminator())?;
        let range = match func.comparison(func.result(inst)) {
            Some(compare) => self.decide(func, compare).map_or(Range::full(1), |truth| Range::single(1, truth.into())),
            None => self.derive(func, data, width, 0),
        };
        self.ranges.set(func.result(inst), range);
        Some(range)
    }

    /// Ends the visit to `block`.
    pub fn leave(&mut self, func: &Function, block: Block) {
        self.left.insert(block);
        for &edge in func.succs(block) {
            if !func.edge_args(edge).is_empty() && !self.left.contains(func.target(edge)) {
                self.along(func, edge, |known| known.pass_arguments(func, edge));
            }
        }
    }

    /// Asks something as if `edge`, which leaves the present block, had been taken.
    pub fn along<T>(&mut self, func: &Function, edge: Edge, ask: impl FnOnce(&mut Self) -> T) -> T {
        let marks = (self.ranges.mark(), self.latest.mark(), self.facts.len());
        self.take(func, edge);
        let answer = ask(self);
        self.ranges.forget_since(marks.0);
        self.latest.forget_since(marks.1);
        self.facts.truncate(marks.2);
        answer
    }

    /// The range of `value`, if its type has one.
    pub fn range(&self, func: &Function, value: Value) -> Option<Range> {
        Some(self.estimate(func, value, tracked_width(func.ty(value))?, ESTIMATE_DEPTH))
    }

    fn estimate(&self, func: &Function, value: Value, width: u32, depth: u32) -> Range {
        let non_null = |is_non_null: bool| is_non_null.then(|| Range::nonzero(width));
        let range = self.ranges.get(value).or_else(|| match func.def(value) {
            Def::Constant(&Constant::Address(symbol, offset)) => {
                non_null((0..1 << 62).contains(&offset) && self.symbols[symbol].linkage != Linkage::WeakImport)
            }
            Def::Constant(constant) => Range::of_constant(constant),
            Def::Slot(_) => non_null(true),
            Def::Param(block, index) => {
                non_null(block == func.entry() && is_non_null(func, &func.signature.params[index]))
            }
            Def::Inst(inst) => depth.checked_sub(1).map(|depth| self.derive(func, &func[inst], width, depth)),
            Def::Outcome => None,
        });
        range.unwrap_or(Range::full(width))
    }

    fn derive(&self, func: &Function, data: &InstData, width: u32, depth: u32) -> Range {
        match &data.detail {
            Detail::Call(call) if is_non_null(func, &call.signature.result) => Range::nonzero(width),
            _ => Range::of_result(func, data, width, |operand| {
                self.estimate(func, operand, func.ty(operand).bits() as u32, depth)
            }),
        }
    }

    /// An address that was accessed is not null, and nor is the base that it is a small offset from.
    fn note_access(&mut self, func: &Function, data: &InstData) {
        let offset = func.made_by(data.args[0], Opcode::Offset).filter(|offset| offset.flags.contains(Flags::INBOUNDS));
        let base = offset.map_or(data.args[0], |offset| offset.args[0]);
        let may_be_null = data.flags.contains(Flags::VOLATILE) || func.attrs.flags.contains(FnFlags::NULL_IS_VALID);
        if !may_be_null && func.ty(base) == Type::PTR && self.ranges.get(base).is_none_or(Range::is_full) {
            self.narrow(func, base, Range::nonzero(64));
        }
    }

    fn take(&mut self, func: &Function, edge: Edge) {
        let (switch, succs) = (&func[func.terminator(func.source(edge))], func.succs(func.source(edge)));
        let single = |value, case: u128| Some(Range::single(tracked_width(func.ty(value))?, case as i128));
        if let Some((condition, truth)) = func.edge_condition(edge) {
            self.assume(func, condition, truth);
        } else if let Some((operand, case)) = edge_case(func, edge) {
            single(operand, case).inspect(|&range| self.narrow(func, operand, range));
        } else if switch.opcode == Opcode::Switch && succs.len() <= EXCLUDED_CASES + 1 {
            let others = succs[1..].iter().filter_map(|&case| single(switch.args[0], func.case(case))?.complement());
            others.for_each(|range| self.narrow(func, switch.args[0], range));
        }
    }

    fn assume(&mut self, func: &Function, condition: Value, truth: bool) {
        for (part, truth) in consequences(func, condition, truth) {
            self.narrow(func, part, Range::single(1, truth.into()));
            if let Some(compare) = func.comparison(part) {
                self.relate(func, compare.being(truth));
            }
        }
    }

    fn relate(&mut self, func: &Function, compare: Comparison) {
        for fact in [compare, compare.swapped()] {
            if let Some(range) = self.range(func, fact.right).and_then(|right| Range::satisfying(fact.cond, right)) {
                self.narrow(func, fact.left, range);
            }
            if func.as_constant(fact.left).is_none() && func.as_constant(fact.right).is_none() {
                self.facts.push((fact, self.latest.get(fact.left)));
                self.latest.set(fact.left, self.facts.len() as u32 - 1);
            }
        }
    }

    /// Notes that `value` lies in `range`, and what that says of the operand that it was made from.
    fn narrow(&mut self, func: &Function, value: Value, range: Range) {
        let Some(range) = self.restrict(func, value, range) else { return };
        if let Some((operand, term)) = func.with_constant(value, Opcode::Add) {
            self.restrict(func, operand, range.shifted(-term));
        } else if let Some(operand) = func.unary(value, Opcode::ZExt).or(func.unary(value, Opcode::SExt)) {
            let bounds = range.bounds(func.made_by(value, Opcode::SExt).is_some());
            self.restrict(func, operand, Range::between(func.ty(operand).bits() as u32, bounds));
        }
    }

    fn restrict(&mut self, func: &Function, value: Value, range: Range) -> Option<Range> {
        let narrowed = self.range(func, value).filter(|_| func.as_constant(value).is_none())?.intersection(range)?;
        self.ranges.set(value, narrowed);
        Some(narrowed)
    }

    /// Whether a comparison is sure to hold, or sure not to.
    pub fn decide(&self, func: &Function, compare: Comparison) -> Option<bool> {
        let Comparison { cond, left, right } = compare;
        let by_range = self.fresh_range(func, left)?.decides(cond, self.fresh_range(func, right)?);
        if by_range.is_some() || func.as_constant(left).is_some() || func.as_constant(right).is_some() {
            return by_range;
        }
        self.relation(func, left, right).decides(cond).or_else(|| {
            let is_order = !matches!(cond, IntCond::Eq | IntCond::Ne);
            [true, false].into_iter().find(|&truth| is_order && self.proves(func, compare.being(truth)))
        })
    }

    /// The range of `value`, with what has been learnt about its operands since it was defined.
    fn fresh_range(&self, func: &Function, value: Value) -> Option<Range> {
        let range = self.range(func, value)?;
        let anew = func.producer(value).and_then(|data| self.derive(func, data, range.width(), 0).intersection(range));
        anew.or(Some(range))
    }
}

fn is_non_null(func: &Function, param: &Param) -> bool {
    let can_be_read = param.dereferenceable > 0 && !func.attrs.flags.contains(FnFlags::NULL_IS_VALID);
    param.ty == Type::PTR && (param.flags.contains(ParamFlags::NONNULL) || can_be_read)
}
