//! The iterations of a loop that can run without its tests, several at a time, before the loop itself does the rest.

use samovar_ir::{Builder, Editor, Function, Opcode, Type, Value};

use super::visit::set_probability;
use crate::analysis::{CountedExit, Induction, LoopShape};

/// How often a check that the profile gives no reason to doubt is taken to pass.
pub const LIKELY: f64 = 0.999;

/// The counted exits of a loop that has one back edge, with one of them on its branch.
pub struct Trips {
    /// The test that ends each iteration.
    pub latch: CountedExit,
    /// Tests earlier in the iteration, such as bounds checks.
    pub sides: Vec<CountedExit>,
}

impl Trips {
    /// Counts the exits of `lp`.
    pub fn of(func: &Function, lp: &LoopShape) -> Result<Trips, &'static str> {
        let mut sides = Induction::new(func, lp).counted_exits(func);
        let latch = sides.iter().position(|exit| lp.back_edges == [exit.stay]);
        let latch = sides.remove(latch.ok_or("the trip count is not known on entering the loop")?);
        Ok(Trips { latch, sides })
    }

    /// The number of iterations, if it is a constant.
    pub fn constant(&self) -> Option<u64> {
        self.sides.iter().try_fold(self.latch.passes?.checked_add(1)?, |least, side| Some(least.min(side.passes?)))
    }

    /// Computes a number of iterations in which no counted exit is taken, but perhaps the latch's in the last.
    pub fn build(&self, at: &mut Builder) -> Value {
        if let Some(trips) = self.constant() {
            return at.int(Type::I64, trips.into());
        }
        // A limit may be poison if the loop is left before its test, which must not spoil the other counts.
        let build_passes = |at: &mut Builder, exit: &CountedExit| {
            let passes = exit.build_passes(at);
            at.op(Opcode::Freeze, &[passes])
        };
        let passes = build_passes(at, &self.latch);
        let trips = at.op_int(Opcode::Add, passes, 1);
        self.sides.iter().fold(trips, |least, side| {
            let passes = build_passes(at, side);
            at.op(Opcode::UMin, &[least, passes])
        })
    }

    /// Gives the loop the trip count of a remainder, now that `group` iterations at a time come before it.
    ///
    /// Gives the probability that there is a remainder.
    pub fn leave_remainder(&self, func: &mut Editor, group: u64) -> f64 {
        let (probability, trips) = match self.constant().map(|trips| trips % group) {
            Some(left) => (f64::from(left > 0), left as f64),
            None => (1.0 - 1.0 / group as f64, group as f64 / 2.0),
        };
        set_probability(func, self.latch.exit, (1.0 / trips).min(LIKELY));
        probability
    }
}
