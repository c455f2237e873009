//! Statements that are defined only because of the test in front of them, to catch passes that speculate.

use super::Arms;
use super::body::Body;
use super::places::Place;
use super::world::TABLE;
use crate::testing::Features;
use crate::{Constant, Flags, InstData, IntCond, Intern, Opcode, Type, Value};

/// An access that would otherwise be out of bounds, through null, or a write to a constant; perhaps in a loop.
pub fn access(body: &mut Body, _: Arms) {
    let (place, is_safe) = body.unchecked_place();
    body.guarded(is_safe, |body, is_safe| {
        let join = body.label();
        body.leave_if(is_safe, false, join);
        body.read_or_update(place);
        body.enter(join);
    });
}

/// Loads of one place, of which some promise what holds only by chance, or only where they stand.
pub fn promising_loads(body: &mut Body, _: Arms) {
    let array = body.place(|place| place.element == Type::I32 && !place.is_doubtful);
    let place = body.any_element(array);
    let first = body.load(place, Type::I32, None);
    if body.dice.one_in(2) {
        let flags = body.dice.pick(&[Flags::empty(), Flags::NONZERO]);
        body.promise_small(first, flags);
        body.doubt_if(true, first);
        let second = body.load(place, Type::I32, None);
        return [first, second].into_iter().for_each(|value| body.observe(value));
    }
    let (join, is_small) = (body.label(), body.compare_int(IntCond::Ult, first, 4));
    body.leave_if(is_small, false, join);
    let second = body.load(place, Type::I32, None);
    body.promise_small(second, Flags::NOUNDEF);
    body.emit(InstData::new(Opcode::Assume, Type::Void, &[is_small]));
    body.accumulate(second);
    body.enter(join);
    let third = body.load(place, Type::I32, None);
    body.consume(third);
}

impl Body<'_> {
    /// Makes an `attempt` once, twice or in a loop. It gets a condition that holds only if `is_safe` does.
    pub fn guarded(&mut self, is_safe: Value, attempt: impl Fn(&mut Self, Value)) {
        if self.dice.one_in(2) || !self.has(Features::LOOPS) {
            return (0..=self.dice.below(2)).for_each(|_| attempt(self, is_safe));
        }
        let trips = self.affordable(4);
        let range = self.index_range(trips);
        self.repeat(&range, trips, |body, counter, _| {
            // A test that varies cannot be unswitched, which leaves the access to code motion.
            let varying = body.compare_int(IntCond::Ne, counter, 2);
            let both = body.op(Opcode::And, &[is_safe, varying]);
            let guard = body.dice.pick(&[is_safe, both]);
            attempt(body, guard);
        });
    }

    /// An `i32` in memory, and the condition on which it may be accessed.
    pub fn unchecked_place(&mut self) -> (Place, Value) {
        let array = self.place(|place| place.is_writable && place.element == Type::I32);
        if self.dice.one_in(2) { self.unchecked_element(array) } else { self.unchecked_pointer(array) }
    }

    pub fn read_or_update(&mut self, place: Place) {
        if self.dice.one_in(3) {
            let value = self.sure_or_constant(Type::I32);
            self.add_to_memory(place, value);
        } else {
            let value = self.load(place, Type::I32, None);
            self.accumulate(value);
        }
    }

    fn unchecked_element(&mut self, array: Place) -> (Place, Value) {
        let index = self.sure(Type::I32);
        (self.element(array, index), self.compare_int(IntCond::Ult, index, array.len.into()))
    }

    fn unchecked_pointer(&mut self, array: Place) -> (Place, Value) {
        let (null, table) = (self.func.constant(Constant::zero(Type::PTR)), self.global(TABLE).base);
        let (condition, other) = (self.condition(), self.dice.pick(&[null, table]));
        let base = self.select(condition, array.base, other);
        let is_safe = if other == null { self.compare(IntCond::Ne, base, null) } else { condition };
        (Place { base, len: 1, object: None, ..array }, is_safe)
    }

    /// Makes the load that gives `value` promise that it is below four.
    fn promise_small(&mut self, value: Value, flags: Flags) {
        let load = self.func.as_inst(value).expect("it was loaded");
        self.func.update(load, |data| {
            data.flags |= flags;
            data.access_mut().expect("a load has one").range = Some(Intern::new((0, 4)));
        });
    }
}
