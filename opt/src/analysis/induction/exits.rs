//! Trip counts: how often a loop's test of a counter against a limit passes before it fails.

use samovar_ir::{Builder, Detail, Edge, Function, IntCond, Opcode, Type, Value};

use super::{Induction, Linear, Recurrence, View};

/// An exit that every iteration passes, and that compares a counter with an invariant limit.
#[derive(Clone, Debug)]
pub struct CountedExit {
    /// The edge that leaves the loop.
    pub exit: Edge,
    /// The other edge of its branch.
    pub stay: Edge,
    /// Whether the test fails once it has [passed](Self::build_passes) so often, if no other exit is ever taken.
    pub is_exact: bool,
    /// How often the test passes, if that is a constant. It is then exact whatever the other exits do.
    pub passes: Option<u64>,
    counter: Recurrence,
    limit: Linear,
    /// The loop goes on while the counter stands in this relation to the limit.
    cond: IntCond,
    /// The integer type in which they are compared.
    ty: Type,
}

impl Induction<'_> {
    /// The exits whose tests can be counted.
    pub fn counted_exits(&mut self, func: &Function) -> Vec<CountedExit> {
        self.shape.exits.iter().filter_map(|&exit| self.counted_exit(func, exit)).collect()
    }

    fn counted_exit(&mut self, func: &Function, exit: Edge) -> Option<CountedExit> {
        let block = func.source(exit);
        let branch = &func[func.terminator(block)];
        if branch.opcode != Opcode::Branch || !self.shape.always_runs(func, block) {
            return None;
        }
        let test = &func[func.as_inst(branch.args[0])?];
        let (&Detail::IntCond(cond), &[first, second]) = (&test.detail, func.succs(block)) else { return None };
        let (stay, cond) = if first == exit { (second, cond.inverse()) } else { (first, cond) };
        let (tested, bound, cond) = match self.recurrence(func, test.args[0])?.step {
            0 => (test.args[1], test.args[0], cond.swapped()),
            _ => (test.args[0], test.args[1], cond),
        };
        let bits = func.ty(tested).bits();
        let mut counter = self.recurrence(func, tested)?;
        counter.step = View::Signed.wrap(counter.step.into(), bits) as i64;
        let limit = self.recurrence(func, bound).filter(|limit| limit.step == 0)?.start;
        let approaches = match cond {
            IntCond::Eq => false,
            IntCond::Ne => counter.step != 0,
            IntCond::Ult | IntCond::Ule | IntCond::Slt | IntCond::Sle => counter.step > 0,
            IntCond::Ugt | IntCond::Uge | IntCond::Sgt | IntCond::Sge => counter.step < 0,
        };
        if !approaches {
            return None;
        }
        let ty = Type::Int(bits as u32);
        let mut counted = CountedExit { exit, stay, is_exact: false, passes: None, counter, limit, cond, ty };
        counted.passes = counted.constant_passes().or_else(|| self.passes_by_distance(func, &counted, tested, bound));
        counted.is_exact = counted.passes.is_some() || self.cannot_skip_limit(func, &counted, tested);
        Some(counted)
    }

    /// The passes of a counter that starts a constant distance from its limit, where neither wraps.
    fn passes_by_distance(&mut self, func: &Function, exit: &CountedExit, tested: Value, bound: Value) -> Option<u64> {
        let view = View::exact(exit.cond.is_signed());
        if exit.cond == IntCond::Ne || exit.ty.bits() > 32 {
            return None;
        }
        let counter = self.viewed(func, tested, view).filter(|counter| counter.step == exit.counter.step)?;
        let distance = self.viewed(func, bound, view)?.start.minus(&counter.start).as_constant()?;
        exit.passes_within(distance.into()).try_into().ok()
    }

    fn cannot_skip_limit(&self, func: &Function, exit: &CountedExit, tested: Value) -> bool {
        let never_wraps = |is_signed| self.never_wraps(func, tested, View::exact(is_signed));
        match exit.cond {
            _ if exit.stride() == 1 && !exit.is_inclusive() => true,
            IntCond::Ne => never_wraps(true) || never_wraps(false),
            cond => never_wraps(cond.is_signed()),
        }
    }
}

impl CountedExit {
    fn stride(&self) -> i128 {
        self.counter.step.unsigned_abs().into()
    }

    fn is_inclusive(&self) -> bool {
        matches!(self.cond, IntCond::Ule | IntCond::Sle | IntCond::Uge | IntCond::Sge)
    }

    /// How far the counter has to go, in the low bits.
    fn distance(&self) -> Linear {
        Linear::from(0).plus_times(&self.limit.minus(&self.counter.start), self.counter.step.signum())
    }

    /// The passes of an ordering test whose limit is `difference` above the counter's start.
    fn passes_within(&self, difference: i128) -> i128 {
        let room = difference * i128::from(self.counter.step.signum()) - i128::from(!self.is_inclusive());
        if room < 0 { 0 } else { room / self.stride() + 1 }
    }

    fn constant_passes(&self) -> Option<u64> {
        let bits = self.ty.bits();
        if self.cond == IntCond::Ne {
            let distance = View::Unsigned.wrap(self.distance().as_constant()?.into(), bits);
            return (distance % self.stride() == 0).then(|| (distance / self.stride()) as u64);
        }
        let view = View::exact(self.cond.is_signed());
        let start = view.wrap(self.counter.start.as_constant()?.into(), bits);
        let passes = self.passes_within(view.wrap(self.limit.as_constant()?.into(), bits) - start);
        let last = start + passes * i128::from(self.counter.step);
        passes.try_into().ok().filter(|_| view.range(bits).contains(&last))
    }

    /// Computes, as an `i64`, a number of times that the test is sure to pass. It is poison if the first test's is.
    pub fn build_passes(&self, at: &mut Builder) -> Value {
        if let Some(passes) = self.passes {
            return at.int(Type::I64, passes.into());
        }
        let strides = |at: &mut Builder, distance: Linear| {
            let narrow = distance.build(at, self.ty);
            let wide = at.cast(Opcode::ZExt, narrow, Type::I64);
            if self.stride() == 1 { wide } else { at.op_int(Opcode::UDiv, wide, self.stride()) }
        };
        if self.cond == IntCond::Ne {
            return strides(at, self.distance());
        }
        let passes = if self.stride() == 1 && !self.is_inclusive() {
            strides(at, self.distance())
        } else {
            let further = strides(at, self.distance().plus(-i64::from(!self.is_inclusive())));
            at.op_int(Opcode::Add, further, 1)
        };
        let (passes_once, zero) = (self.build_test(at, &0.into()), at.int(Type::I64, 0));
        at.select(passes_once, passes, zero)
    }

    /// Computes whether the test passes in the iteration that `earlier` others came before.
    pub fn build_test(&self, at: &mut Builder, earlier: &Linear) -> Value {
        let (counter, limit) = (self.counter.at(earlier).build(at, self.ty), self.limit.build(at, self.ty));
        at.icmp(self.cond, counter, limit)
    }
}
