//! A loop over records of a few fields, in the shapes that a vectoriser and scalar promotion look for.

use super::Arms;
use super::body::{Body, Label};
use super::places::Place;
use crate::testing::{Dice, Features};
use crate::{Flags, IntCond, Opcode, Type, Value};

/// An array of records, of which a loop reads or writes one in each iteration.
#[derive(Clone, Copy)]
struct Records {
    place: Place,
    /// The elements from one record to the next.
    stride: u64,
    /// The index of the last record, if the loop walks down from it.
    last: Option<u64>,
}

/// Computes each field of a record from fields of another, as a rule alike, and stores or reduces it.
pub fn over_records(body: &mut Body, _: Arms) {
    let [to, from] = [true, false].map(|is_written| {
        let place = body.place(|place| (place.is_writable || !is_written) && place.len >= 40 && place.element.is_int());
        let skipped = body.dice.pick(&[0, 0, 1, 4]);
        body.advance(place, skipped)
    });
    let mut from = if body.dice.one_in(5) { to } else { from };
    if body.dice.one_in(3) {
        let skipped = body.small(Type::I32, 7);
        from = Place { len: from.len - 7, ..body.element(from, skipped) };
    }
    let is_vector = body.has(Features::VECTORS) && body.dice.one_in(6);
    let (fields, lanes) = if is_vector { (body.dice.pick(&[1, 2]), 2) } else { (body.dice.pick(&[1, 1, 2, 3]), 1) };
    let strides = [fields * lanes, if body.dice.one_in(4) { 3 } else { fields * lanes }];
    let trips = body.affordable((to.len.min(from.len) - 6) / strides[0].max(strides[1]));
    let [to, from] = [(to, strides[0]), (from, strides[1])].map(|(place, stride)| Records {
        place,
        stride,
        last: body.dice.one_in(6).then_some(trips - 1),
    });

    let (range, bound) = (body.index_range(trips), body.cut_down(63));
    let wide = body.dice.pick(&[Type::I16, Type::I32, Type::I32, Type::I64]);
    let wide = if is_vector { Type::vector(wide, 2) } else { wide };
    let (invariant, total) =
        (body.sure_or_constant(wide), body.place(|place| place.is_writable && place.element.is_int()));
    let (sum, ending) = (body.add_counter(invariant), body.dice.below(8));
    let setting = body.dice.pick(&[to.place, from.place, total]);
    let setting = body.any_element(setting);
    let (lags, first) = (ending > 0 && body.dice.one_in(4), invariant);
    body.repeat(&range, trips, |body, counter, [exit, _]| {
        if body.dice.one_in(5) {
            body.check_bound(counter, bound, exit);
        }
        let mut invariant = invariant;
        if !is_vector && body.dice.one_in(3) {
            let setting = body.load(setting, setting.element, None);
            invariant = body.convert(setting, wide);
        }
        if lags {
            invariant = body.variables[sum];
        }
        let (mut dice, mut values) = (body.dice, Vec::new());
        for field in 0..fields {
            body.dice = dice;
            values.push(body.compute_field(from, counter, field * lanes, invariant));
            dice = if Dice::new(body.dice.roll() ^ field).one_in(8) { body.dice } else { dice };
        }
        if lags {
            body.variables[sum] = body.compute_field(from, counter, 0, first);
        }
        for (value, field) in values.into_iter().zip(0..) {
            match ending {
                0 => body.variables[sum] = body.op(Opcode::Add, &[body.variables[sum], value]),
                1 if !is_vector => body.reduce(value),
                2 if !is_vector => body.add_to_memory(total, value),
                _ => body.store_field(to, counter, field * lanes, value),
            }
        }
        if body.dice.one_in(3) {
            body.variables[0] = body.convert(counter, body.func.ty(body.variables[0]));
        }
    });
    let sum = body.variables.pop().expect("the sum is the last variable");
    body.consume(sum);
}

impl Body<'_> {
    fn check_bound(&mut self, counter: Value, bound: Value, exit: Label) {
        let bound = self.convert(bound, self.func.ty(counter));
        let is_within = self.compare(IntCond::Ult, counter, bound);
        self.leave_if(is_within, false, exit);
    }

    fn field(&mut self, records: Records, counter: Value, field: u64) -> Place {
        let mut index = self.convert(counter, Type::I32);
        if let Some(last) = records.last {
            let last = self.int(Type::I32, last.into());
            index = self.op(Opcode::Sub, &[last, index]);
        }
        let flags = if self.has(Features::POISON) && !self.dice.one_in(3) { Flags::NSW } else { Flags::empty() };
        for (opcode, amount) in [(Opcode::Mul, records.stride), (Opcode::Add, field)] {
            index = self.op_int(opcode, index, amount.into());
            let inst = self.func.as_inst(index).expect("it was just computed");
            self.func.update(inst, |data| data.flags = flags);
        }
        self.element(records.place, index)
    }

    /// A value of the type of `invariant`, from two fields.
    fn compute_field(&mut self, from: Records, counter: Value, field: u64, invariant: Value) -> Value {
        let ty = self.func.ty(invariant);
        let [first, second] = [0, self.dice.pick(&[0, 1, 2])].map(|further| {
            let place = self.field(from, counter, field + further);
            let value = self.load(place, ty.with_lane(place.element), None);
            let extend = self.dice.pick(&[Opcode::ZExt, Opcode::ZExt, Opcode::SExt]);
            let wide = self.at().resize(extend, value, ty);
            self.doubt_if(place.is_doubtful, wide)
        });
        let second = match self.dice.below(5) {
            0 => invariant,
            1 => self.convert(counter, ty),
            _ => second,
        };
        match self.dice.below(4) {
            0 => self.operation([first, second], 2),
            1 if ty.is_int() => self.branch_between(first, second),
            _ => {
                use Opcode::*;
                let opcode = self.dice.pick(&[Add, Add, Mul, Sub, Or, And]);
                let combined = self.op(opcode, &[first, second]);
                let (opcode, amount) =
                    (self.dice.pick(&[SDiv, UDiv, SRem, LShr, AShr, Shl, SMin, UMax]), self.dice.pick(&[1, 3, 9]));
                self.op_int(opcode, combined, amount)
            }
        }
    }

    /// One of the two values or a constant, chosen by branches.
    fn branch_between(&mut self, first: Value, second: Value) -> Value {
        let chosen = self.add_counter(first);
        let join = self.label();
        for next in [second, self.constant(self.func.ty(first))].into_iter().take(1 + self.dice.below(2)) {
            let (cond, when) = (self.dice.pick(&IntCond::ALL), self.dice.one_in(2));
            let condition = self.compare(cond, self.variables[chosen], next);
            self.leave_if(condition, when, join);
            self.variables[chosen] = next;
        }
        self.enter(join);
        self.variables.pop().expect("the choice is the last variable")
    }

    fn store_field(&mut self, to: Records, counter: Value, field: u64, value: Value) {
        let place = self.field(to, counter, field);
        let ty = self.func.ty(value).with_lane(place.element);
        let stored = self.at().resize(Opcode::SExt, value, ty);
        self.store(place, stored, None);
    }

    pub fn add_to_memory(&mut self, total: Place, value: Value) {
        let (before, value) = (self.load(total, total.element, None), self.convert(value, total.element));
        let after = self.op(Opcode::Add, &[before, value]);
        self.store(total, after, None);
    }
}
