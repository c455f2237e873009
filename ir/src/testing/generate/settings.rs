//! Loops that are steered by something fixed, or nearly so: a divisor, a setting in memory, or a program.

use super::Arms;
use super::body::{Body, Label};
use super::places::Place;
use super::values::DIVISIONS;
use crate::{IntCond, Opcode, Type, Value};

/// A loop that divides by a value from outside it, whenever that is safe.
pub fn dividing(body: &mut Body, _: Arms) {
    let ty = body.dice.pick(&[Type::I32, Type::I64, Type::I64, Type::I8]);
    let (place, trips) = (body.place(|place| place.element.is_int()), body.affordable(5));
    let divisor = if body.dice.one_in(2) { body.sure(ty) } else { body.setting(place, ty) };
    let range = body.index_range(trips);
    body.repeat(&range, trips, |body, _, [_, next]| {
        for unsafe_divisor in [0, -1] {
            let is_unsafe = body.compare_int(IntCond::Eq, divisor, unsafe_divisor);
            body.leave_if(is_unsafe, true, next);
        }
        for opcode in DIVISIONS {
            let dividend = body.sure_or_constant(ty);
            let result = body.op(opcode, &[dividend, divisor]);
            body.consume(result);
        }
    });
}

/// A loop that reads a setting each time round and tests it. Some rounds may change the setting.
pub fn steered(body: &mut Body, arms: Arms) {
    let (array, trips) = (body.place(|place| place.element.is_int() && place.is_writable), body.affordable(7));
    let (place, range) = (body.any_element(array), body.index_range(trips));
    body.repeat(&range, trips, |body, counter, [exit, next]| {
        let setting = body.load(place, place.element, None);
        body.consume(setting);
        let (bound, cond) = (body.dice.integer(8), body.dice.pick(&[IntCond::Eq, IntCond::Eq, IntCond::Slt]));
        let (is_special, label) = (body.compare_int(cond, setting, bound), body.dice.pick(&[exit, next]));
        body.leave_if(is_special, true, label);
        body.steps_within(&[exit, next], &arms[0]);
        let round = body.dice.pick(&[1, 3, 100]);
        let is_due = body.compare_int(IntCond::Eq, counter, round);
        body.leave_if(is_due, false, next);
        let changed = body.op_int(Opcode::Add, setting, 1);
        body.store(place, changed, None);
    });
}

/// An interpreter: a loop that fetches from an array, and switches on what it finds.
pub fn interpreter(body: &mut Body, arms: Arms) {
    let program = body.place(|place| place.element.is_int() && place.len >= 8);
    let trips = body.affordable(7);
    let (range, period) = (body.index_range(trips), body.dice.pick(&[1, 3, 7]));
    body.repeat(&range, trips, |body, counter, [exit, next]| {
        let position = body.op_int(Opcode::And, counter, period);
        body.greatest.insert(position, period as u64);
        let place = body.element(program, position);
        let word = body.load(place, place.element, None);
        let word = body.op(Opcode::Freeze, &[word]);
        let operation = body.op_int(Opcode::And, word, 3);
        let cases: Vec<Label> = arms.iter().map(|_| body.label()).collect();
        let default = body.dice.pick(&[exit, next, next, cases[0]]);
        let default = body.target(default);
        let targets: Vec<_> =
            cases.iter().zip(0..).map(|(&case, number)| body.target(case).with_case(number)).collect();
        body.at().switch(operation, default, targets);
        let join = body.label();
        for (&case, steps) in cases.iter().zip(arms) {
            body.bind(case);
            body.accumulate(word);
            body.steps_within(&[exit, next], steps);
            body.jump(join);
        }
        body.bind(join);
    });
}

impl Body<'_> {
    /// An element of `array`, as a value of `ty`.
    fn setting(&mut self, array: Place, ty: Type) -> Value {
        let place = self.any_element(array);
        let value = self.load(place, place.element, None);
        self.convert(value, ty)
    }
}
