//! Statements that loop.

use std::sync::Arc;

use super::Arms;
use super::body::{Body, Label};
use super::places::Place;
use super::world::{ARRAY_LEN, TABLE};
use crate::testing::Features;
use crate::{Constant, Detail, Flags, InstData, IntCond, Opcode, Scope, Scopes, Type, Value};

/// How a counter runs: it goes on while `counter cond end` holds.
pub struct Range {
    start: Value,
    end: Value,
    step: i128,
    cond: IntCond,
    /// What the step promises, truthfully.
    flags: Flags,
    /// The counter's greatest value in the body, if it is never negative.
    greatest: Option<u64>,
    /// Whether the loop may have to run no times at all.
    may_be_empty: bool,
}

/// A `for` or `do` loop over a range, which may touch the ends of its type.
pub fn counted(body: &mut Body, arms: Arms) {
    let wanted = body.dice.pick(&[1, 2, 3, 4, 4, 7, 7, 9, 17]);
    let trips = body.affordable(wanted);
    let range = if body.dice.one_in(4) { body.extreme_range(trips) } else { body.index_range(trips) };
    body.repeat(&range, trips, |body, counter, exits| {
        body.steps_within(&exits, &arms[0]);
        match body.dice.below(6) {
            0 => body.variables.swap(0, 1),
            1 => body.variables[1] = body.op_int(Opcode::Add, body.variables[1], 3),
            2 | 3 => body.consume(counter),
            _ => {}
        }
    });
}

/// A `while` loop with its test in the middle and perhaps several back edges, which halves a value until it is gone.
pub fn open_ended(body: &mut Body, arms: Arms) {
    let (exit, trips) = (body.label(), body.affordable(5));
    let start = body.cut_down((1 << (trips - 1)) - 1);
    let rest = body.add_counter(start);
    let header = body.label();
    body.enter(header);
    body.repeats *= trips;
    body.steps_within(&[exit], &arms[0]);
    let before = body.offer(body.variables[rest]);
    let is_done = body.compare_int(IntCond::Eq, before, 0);
    body.leave_if(is_done, true, exit);
    body.variables[rest] = if body.dice.one_in(2) {
        body.op_int(Opcode::LShr, before, 1)
    } else {
        let less = body.op_int(Opcode::Add, before, -1);
        body.op(Opcode::And, &[before, less])
    };
    body.steps_within(&[exit, header], &arms[1]);
    body.jump(header);
    body.repeats /= trips;
    body.bind(exit);
}

/// Shows a few formulas on many pairs of awkward numbers, so that a rule that is wrong for few is still caught.
pub fn drill(body: &mut Body, _: Arms) {
    let (table, ty, trips) = (body.global(TABLE), body.int_type(), body.affordable(10));
    let range = body.index_range(trips);
    let columns = [(); 2].map(|()| {
        let skipped = body.dice.below((ARRAY_LEN - trips) as usize);
        body.advance(table, skipped as u64)
    });
    body.repeat(&range, trips, |body, counter, _| {
        let leaves = columns.map(|column| {
            let element = body.element(column, counter);
            let word = body.load(element, Type::I32, None);
            body.convert(word, ty)
        });
        for _ in 0..3 {
            let value = body.formula(leaves);
            body.observe(value);
        }
    });
}

/// A loop that fills, copies, maps, reduces or searches arrays, which may overlap.
pub fn over_arrays(body: &mut Body, _: Arms) {
    let to = body.place(|place| place.is_writable && place.len >= 8);
    let from = body.place(|place| {
        place.len >= 8 && (place.element == to.element || place.element.is_int() && to.element.is_int())
    });
    let from = if body.dice.one_in(4) { to } else { from };
    let [to, from] = [to, from].map(|place| {
        let skipped = body.dice.pick(&[0, 0, 0, 1, 2, 4]);
        body.advance(place, skipped)
    });
    let wanted = body.dice.pick(&[4, 8, 16, 19, 33, ARRAY_LEN]);
    let trips = body.affordable(wanted.min(to.len).min(from.len));
    let range = body.index_range(trips);
    let invariant = body.sure_or_constant(to.element);
    let (kernel, is_strided) = (body.dice.below(9), body.dice.one_in(5) && range.step == 1);
    let cursor = is_strided.then(|| {
        let first = body.element(to, range.start);
        body.add_counter(first.base)
    });
    body.repeat(&range, trips, |body, counter, [exit, next]| {
        let [mut target, source] = [to, from].map(|place| body.element(place, counter));
        if let Some(cursor) = cursor {
            target.base = body.variables[cursor];
            body.variables[cursor] = body.advance(Place { len: 2, ..target }, 1).base;
        }
        let scopes = body.scopes_apart(to, from);
        if kernel < 2 {
            return body.store(target, invariant, None);
        }
        let mut value = body.load(source, source.element, scopes.clone().map(|[_, read]| read));
        match kernel {
            2 | 3 => return body.reduce(value),
            4 if source.element.is_int() => {
                let (cond, bound) = (body.dice.pick(&IntCond::ALL), body.sure_or_constant(source.element));
                let (found, label) = (body.compare(cond, value, bound), body.dice.pick(&[exit, next]));
                body.leave_if(found, true, label);
            }
            _ => {}
        }
        value = body.convert(value, to.element);
        if kernel > 5 {
            let other = if body.dice.one_in(2) { invariant } else { body.load(target, to.element, None) };
            value = body.operation([value, other], 2);
        }
        body.store(target, value, scopes.map(|[written, _]| written));
    });
    body.variables.truncate(cursor.unwrap_or(usize::MAX));
    body.show_element(to);
}

impl Body<'_> {
    /// A range of at most `trips` indices below `trips`, up or down, with a constant or a variable length.
    pub fn index_range(&mut self, trips: u64) -> Range {
        use IntCond::*;
        let ty = self.dice.pick(&[Type::I32, Type::I32, Type::I64, Type::I64, Type::I8]);
        let may_be_empty = self.dice.one_in(2);
        let length = if may_be_empty { self.varying_length(ty, trips) } else { self.int(ty, trips.into()) };
        let (zero, greatest) = (self.int(ty, 0), Some(trips - 1));
        let flags = self.dice.pick(&[Flags::empty(), Flags::NSW, Flags::NSW, Flags::NSW | Flags::NUW]);
        let upward = Range { start: zero, end: length, step: 1, cond: Slt, flags, greatest, may_be_empty };
        match self.dice.below(8) {
            0 => {
                let (start, (cond, end)) = (self.minus_one(length), self.dice.pick(&[(Sge, 0), (Sgt, -1), (Ne, -1)]));
                Range { start, end: self.int(ty, end), step: -1, cond, flags: flags & Flags::NSW, ..upward }
            }
            1 => Range { end: self.minus_one(length), cond: Sle, ..upward },
            2 => Range { step: self.dice.pick(&[2, 3, 4]), cond: self.dice.pick(&[Slt, Ult]), ..upward },
            3 => Range { start: self.small(ty, trips.min(3)), may_be_empty: true, ..upward },
            _ => Range { cond: self.dice.pick(&[Slt, Slt, Ult, Ne]), ..upward },
        }
    }

    /// The range of all indices below `trips`.
    pub fn every_index(&mut self, trips: u64) -> Range {
        let (start, end, greatest) = (self.int(Type::I32, 0), self.int(Type::I32, trips.into()), Some(trips - 1));
        Range { start, end, step: 1, cond: IntCond::Ult, flags: Flags::empty(), greatest, may_be_empty: false }
    }

    fn varying_length(&mut self, ty: Type, greatest: u64) -> Value {
        let short = self.cut_down(greatest);
        // Most values are small, so this makes long runs as common as short ones.
        let all = self.int(Type::I32, greatest.into());
        let length = if self.dice.one_in(2) { self.op(Opcode::Sub, &[all, short]) } else { short };
        self.convert(length, ty)
    }

    fn minus_one(&mut self, value: Value) -> Value {
        match self.func.as_constant(value).and_then(Constant::signed) {
            Some(constant) => self.int(self.func.ty(value), constant - 1),
            None => self.op_int(Opcode::Add, value, -1),
        }
    }

    /// A range that starts anywhere, ends at the edge of its type, or wraps round it.
    fn extreme_range(&mut self, trips: u64) -> Range {
        use IntCond::*;
        let ty = self.dice.pick(&[Type::I8, Type::I8, Type::I32, Type::I64]);
        let (step, most) = (self.dice.pick(&[1, 1, -1, 2, -3]), (1i128 << (ty.bits() - 1)) - 1);
        let span = step * i128::from(trips);
        let (cond, end) = match (self.dice.below(4), step > 0) {
            (0, true) => (Slt, most),
            (0, false) => (Sgt, !most),
            (1, true) => (Ult, -1),
            (1, false) => (Ugt, 0),
            _ => (Ne, self.dice.pick(&[1, !most + 1, 0])),
        };
        let (mut start, mut end) = (self.int(ty, end - span), self.int(ty, end));
        let mut cond = cond;
        if self.dice.one_in(3) {
            // An ordered test may now fail at once, because the end has wrapped.
            start = self.sure(ty);
            end = self.op_int(Opcode::Add, start, span);
            cond = if step.abs() == 1 { cond } else { Ne };
        }
        Range { start, end, step, cond, flags: Flags::empty(), greatest: None, may_be_empty: false }
    }

    /// Runs `inside` for each value of `range`. It gets the counter and the labels for `break` and `continue`.
    pub fn repeat(&mut self, range: &Range, trips: u64, inside: impl FnOnce(&mut Self, Value, [Label; 2])) {
        let (exit, is_top_tested) = (self.label(), self.dice.one_in(2));
        if !is_top_tested && (range.may_be_empty || range.greatest.is_none()) {
            self.leave_unless_in(range, range.start, exit);
        }
        let index = self.add_counter(range.start);
        let (header, latch) = (self.label(), self.label());
        self.enter(header);
        let counter = self.offer(self.variables[index]);
        if is_top_tested {
            self.leave_unless_in(range, counter, exit);
        }
        self.greatest.extend(range.greatest.map(|greatest| (counter, greatest)));
        self.repeats *= trips;
        self.cost += self.repeats;
        inside(self, counter, [exit, latch]);
        self.repeats /= trips;
        self.greatest.remove(&counter);
        if self.func.preds(latch.block).is_empty() && !self.dice.one_in(4) {
            self.func.remove_block(latch.block);
        } else {
            self.enter(latch);
        }

        let flags = if self.has(Features::POISON) { range.flags } else { Flags::empty() };
        let (ty, step) = (self.func.ty(counter), self.int(self.func.ty(counter), range.step));
        let next = self.at().add(InstData::new(Opcode::Add, ty, &[counter, step]).with_flags(flags));
        self.variables[index] = self.offer(next);
        if is_top_tested {
            self.jump(header);
        } else {
            let (goes_on, when) = self.test(range, next);
            if when { self.branch(goes_on, header, exit) } else { self.branch(goes_on, exit, header) }
        }
        self.bind(exit);
    }

    fn leave_unless_in(&mut self, range: &Range, counter: Value, exit: Label) {
        let (goes_on, when) = self.test(range, counter);
        self.leave_if(goes_on, !when, exit);
    }

    /// One of the ways to ask whether `counter` is in `range`, and the answer that means that it is.
    fn test(&mut self, range: &Range, counter: Value) -> (Value, bool) {
        match self.dice.below(6) {
            0 => (self.compare(range.cond.swapped(), range.end, counter), true),
            1 | 2 => (self.compare(range.cond.inverse(), counter, range.end), false),
            _ => (self.compare(range.cond, counter, range.end), true),
        }
    }

    pub fn reduce(&mut self, value: Value) {
        use Opcode::*;
        let ty = self.func.ty(value);
        if ty.is_float() {
            let wide = self.emit(InstData::new(FpExt, Type::F64, &[value]));
            return self.accumulate(wide);
        }
        let (index, opcode) =
            (self.dice.below(3), self.dice.pick(&[Add, Add, Add, Sub, Mul, Xor, Or, And, SMax, UMin]));
        let total = self.variables[index];
        let value = self.convert(value, self.func.ty(total));
        let flags = if self.dice.one_in(4) { self.promises(opcode) } else { Flags::empty() };
        self.variables[index] =
            self.emit(InstData::new(opcode, self.func.ty(total), &[total, value]).with_flags(flags));
    }

    /// Sometimes declares, for this one round, that equally numbered elements of two arrays do not overlap.
    fn scopes_apart(&mut self, first: Place, second: Place) -> Option<[Arc<Scopes>; 2]> {
        let ((first_object, first_at), (second_object, second_at)) = first.object.zip(second.object)?;
        if first_object == second_object && first_at == second_at || !self.dice.one_in(3) {
            return None;
        }
        let scope = Scope { domain: self.func.new_scope_number(), id: self.func.new_scope_number() };
        self.emit(InstData::new(Opcode::DeclareScope, Type::Void, &[]).with_detail(Detail::Scope(scope)));
        let within = Scopes { within: vec![scope], apart: Vec::new() };
        Some([within, Scopes { within: Vec::new(), apart: vec![scope] }].map(Arc::new))
    }
}
