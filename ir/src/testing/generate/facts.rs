//! Loads and calls that could run anywhere, but whose promises hold only behind the test in front of them.
//!
//! A pass may speculate these. It must then drop what they promise.

use super::Arms;
use super::body::Body;
use super::places::Place;
use super::world::{RECORD, WORDS};
use crate::{
    Access, Align, CallInfo, Constant, Detail, Flags, InstData, IntCond, Intern, Opcode, ParamFlags, Signature, Type,
    Value,
};

/// A load with a promise, and the condition on which that holds.
type Promise = (InstData, Value);

/// A few of [`guarded_load`].
pub fn guarded_loads(body: &mut Body, arms: Arms) {
    (0..3).for_each(|_| guarded_load(body, arms));
}

/// A load that promises much where a test has passed, and perhaps a plain one where it has not, or afterwards.
pub fn guarded_load(body: &mut Body, _: Arms) {
    let array = match body.dice.below(3) {
        0 => body.global(RECORD),
        1 => body.global(WORDS),
        _ => {
            let len = body.dice.pick(&[1, 4]);
            let slot = body.new_slot(Type::I32, len);
            body.initialize(slot);
            slot
        }
    };
    let skipped = body.dice.pick(&[0, 0, 1]).min(array.len - 1);
    let (place, fitting) = (body.advance(array, skipped), body.dice.pick(&[1, 2, 3]));
    let fitting = body.int(Type::I32, fitting);
    let (load, holds) =
        if body.dice.one_in(3) { body.promise_of_alignment(place) } else { body.promise_of_value(place, fitting) };
    let plain = InstData::new(Opcode::Load, Type::I32, &load.args).with_detail(Detail::Access(Access::default()));
    let look = |body: &mut Body| {
        let value = body.emit(plain.clone());
        body.observe(value);
    };
    body.guarded(holds, |body, holds| {
        let (otherwise, join) = (body.label(), body.label());
        let has_else = body.dice.one_in(2);
        body.leave_if(holds, false, if has_else { otherwise } else { join });
        let value = body.emit(load.clone());
        body.accumulate(value);
        body.jump(join);
        if has_else {
            body.bind(otherwise);
            look(body);
            body.jump(join);
        } else {
            body.func.remove_block(otherwise.block);
        }
        body.bind(join);
    });
    if body.dice.one_in(2) {
        look(body);
    }
    // Later statements take the place to hold a value.
    body.store(place, fitting, None);
}

/// A call that may be speculated, whose argument or result is `noundef` only where it stands.
pub fn guarded_call(body: &mut Body, _: Arms) {
    let (holds, sure) = (body.toss(), body.sure(Type::I32));
    let poison = body.func.constant(Constant::Poison(Type::I32));
    let argument = body.select(holds, sure, poison);
    let mut signature = Signature::new(&[Type::I32], Type::I32);
    let promising = if body.dice.one_in(2) { &mut signature.result } else { &mut signature.params[0] };
    promising.flags = ParamFlags::NOUNDEF;
    let (symbol, attrs) = body.world.identity();
    let (info, callee) = (CallInfo { attrs, ..CallInfo::new(Intern::new(signature)) }, body.address(symbol));
    body.guarded(holds, |body, holds| {
        let join = body.label();
        body.leave_if(holds, false, join);
        let result = body.at().call(info.clone(), callee, &[argument]);
        body.accumulate(result);
        body.enter(join);
    });
}

impl Body<'_> {
    /// Stores `fitting`, which keeps every promise, or else a value that breaks the one that is drawn.
    fn promise_of_value(&mut self, place: Place, fitting: Value) -> Promise {
        let (small, word) = (Some(Intern::new((0, 4))), |value| Constant::int(Type::I32, value));
        let (flags, range, breaking) = self.dice.pick(&[
            (Flags::NOUNDEF, None, Constant::Poison(Type::I32)),
            (Flags::NOUNDEF, None, Constant::Undef(Type::I32)),
            (Flags::NOUNDEF, small, word(9)),
            (Flags::NOUNDEF | Flags::NONZERO, None, word(0)),
            (Flags::empty(), small, word(-1)),
            (Flags::NONZERO, None, word(0)),
        ]);
        let (holds, breaking) = (self.toss(), self.func.constant(breaking));
        let value = self.select(holds, fitting, breaking);
        self.store(place, value, None);
        let access = Detail::Access(Access { range, ..Access::aligned(Align::new(4)) });
        (InstData::new(Opcode::Load, Type::I32, &[place.base]).with_detail(access).with_flags(flags), holds)
    }

    /// The address is in bounds in any case. Either a test finds it aligned, or it is not and the load never runs.
    fn promise_of_alignment(&mut self, place: Place) -> Promise {
        let (address, align, holds) = match self.dice.below(if place.len > 1 { 3 } else { 1 }) {
            2 => {
                let any = self.sure(Type::I32);
                let skew = self.op_int(Opcode::And, any, 3);
                let address = self.element(Place { element: Type::I8, ..place }, skew).base;
                (address, 4, self.compare_int(IntCond::Eq, skew, 0))
            }
            skew => {
                let (address, zero) = (self.at().offset_by(place.base, skew as i64), self.hidden_zero());
                (address, if skew == 0 { 32 } else { 4 }, self.compare_int(IntCond::Ne, zero, 0))
            }
        };
        let access = Detail::Access(Access::aligned(Align::new(align)));
        (InstData::new(Opcode::Load, Type::I32, &[address]).with_detail(access), holds)
    }
}
