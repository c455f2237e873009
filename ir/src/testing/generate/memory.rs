//! Statements that use memory.

use super::Arms;
use super::body::{Body, Item};
use super::places::Place;
use super::world::WORDS;
use crate::testing::{Features, externals};
use crate::{Access, Align, Attrs, Constant, Detail, Flags, FnFlags, InstData, IntCond, Opcode, SymbolFlags, Type};

pub fn load(body: &mut Body, _: Arms) {
    let array = body.place(|_| true);
    let (place, ty) = body.cell(array);
    let value = body.load(place, ty, None);
    body.consume(value);
}

pub fn store(body: &mut Body, _: Arms) {
    let array = body.place(|place| place.is_writable);
    let (place, ty) = body.cell(array);
    let value = if body.dice.one_in(3) {
        let (old, change) = (body.load(place, ty, None), body.sure_or_constant(ty));
        body.op(if ty.lane().is_float() { Opcode::FAdd } else { Opcode::Add }, &[old, change])
    } else {
        body.sure_or_constant(ty)
    };
    body.store(place, value, None);
}

/// Accesses to a few cells that are likely to overlap, before, within and after other statements.
pub fn traffic(body: &mut Body, arms: Arms) {
    let array = body.place(|place| place.is_writable);
    let near = Place { len: array.len.min(2), ..array };
    let mut cells = vec![body.cell(near), body.cell(near)];
    let disguised = body.disguise(near);
    cells.push(body.cell(disguised));
    let burst = |body: &mut Body| {
        for _ in 0..1 + body.dice.below(3) {
            let (place, ty) = body.dice.pick(&cells);
            if body.dice.one_in(2) {
                let value = body.load(place, ty, None);
                body.consume(value);
            } else {
                let value = body.sure_or_constant(ty);
                body.store(place, value, None);
            }
        }
    };
    burst(body);
    if body.dice.one_in(3) {
        let (join, condition) = (body.label(), body.condition());
        body.leave_if(condition, true, join);
        burst(body);
        body.enter(join);
    }
    burst(body);
    body.steps(&arms[0]);
    burst(body);
}

/// A local variable or array, perhaps with a limited life.
pub fn slot(body: &mut Body, arms: Arms) {
    let element = body.dice.pick(&[Type::I32, Type::I32, Type::I32, Type::I64, Type::I8]);
    let (len, life) = (body.dice.pick(&[1, 1, 1, 2, 4, 4, 8]), body.dice.below(12));
    let mut place = body.new_slot(element, len);
    let outer = body.keys();
    let end = match life {
        0..5 => {
            body.emit(InstData::new(Opcode::LifetimeStart, Type::Void, &[place.base]));
            Some(InstData::new(Opcode::LifetimeEnd, Type::Void, &[place.base]))
        }
        5 => {
            let (saved, size) = (
                body.emit(InstData::new(Opcode::StackSave, Type::PTR, &[])),
                body.int(Type::I64, place.bytes().into()),
            );
            let access = Detail::Access(Access::aligned(Align::new(16)));
            place = Place::behind(
                body.emit(InstData::new(Opcode::Alloca, Type::PTR, &[size]).with_detail(access)),
                element,
                len,
            );
            Some(InstData::new(Opcode::StackRestore, Type::Void, &[saved]))
        }
        _ => None,
    };
    place.is_doubtful = body.dice.one_in(10) && body.has(Features::POISON);
    if !place.is_doubtful {
        body.initialize(place);
    }
    body.offer_item(Item::Place(place));
    body.steps(&arms[0]);
    body.show_element(place);
    if let Some(end) = end {
        body.emit(end);
        body.forget_places_but(&outer);
    }
}

/// An array on the heap, which is perhaps never read, and is freed unless an early exit leaks it.
pub fn allocation(body: &mut Body, arms: Arms) {
    let (len, outer) = (body.dice.pick(&[1, 2, 8]), body.keys());
    let size = body.int(Type::I64, i128::from(len) * 4);
    let attrs = Attrs { flags: FnFlags::NOUNWIND, ..Attrs::default() };
    let place = Place::behind(body.call_external(externals::MALLOC, &[size], Type::PTR, attrs.clone()), Type::I32, len);
    body.initialize(place);
    body.offer_item(Item::Place(place));
    body.steps(&arms[0]);
    if body.dice.one_in(2) {
        body.show_element(place);
    }
    body.call_external(externals::FREE, &[place.base], Type::Void, attrs);
    body.forget_places_but(&outer);
}

/// A loop that moves a pointer through an array until it meets another, as C++ iterators do.
pub fn iteration(body: &mut Body, arms: Arms) {
    let array = body.place(|place| place.len >= 8);
    let trips = body.affordable(array.len.min(if arms[0].is_empty() { 24 } else { 6 }));
    let (length, exit) = (body.small(Type::I64, trips), body.label());
    let (end, cond) = (body.element(array, length).base, body.dice.pick(&[IntCond::Ne, IntCond::Ult]));
    let cursor = body.add_counter(array.base);
    let (header, latch) = (body.label(), body.label());
    body.enter(header);
    let here = Place { base: body.variables[cursor], len: 1, object: None, ..array };
    let goes_on = body.compare(cond, here.base, end);
    body.leave_if(goes_on, false, exit);
    body.offer_item(Item::Place(here));
    body.repeats *= trips;
    body.steps_within(&[exit, latch], &arms[0]);
    if array.is_writable && body.dice.one_in(2) {
        let value = body.sure_or_constant(array.element);
        body.store(here, value, None);
    } else {
        body.show_element(here);
    }
    body.repeats /= trips;
    body.enter(latch);
    let one = body.int(Type::I64, 1);
    body.variables[cursor] = body.element(here, one).base;
    body.jump(header);
    body.bind(exit);
}

/// Moves two neighbours as one structure, reaching the second place by stepping back.
pub fn pair(body: &mut Body, _: Arms) {
    let from = body.place(|place| place.element == Type::I32 && place.len >= 2 && !place.is_doubtful);
    let to = body.place(|place| place.element == Type::I32 && place.len >= 2 && place.is_writable);
    let mut pair = body.load(from, Type::structure(vec![Type::I32, Type::I32], false), None);
    if body.dice.one_in(2) {
        let (index, member) = (body.dice.below(2) as u32, body.sure_or_constant(Type::I32));
        pair = body.at().insert_member(pair, index, member);
    }
    let (end, back) = (body.advance(to, to.len).base, body.int(Type::I64, -2));
    let last = Place { base: body.at().offset(end, back, 4, Flags::INBOUNDS | Flags::NSW), len: 2, object: None, ..to };
    body.store(last, pair, None);
    body.show_element(last);
    body.consume_members(pair);
}

/// A pointer that may be one of two, by a `select`, a block parameter or a trip through memory.
pub fn pointer(body: &mut Body, _: Arms) {
    let first = body.place(|place| place.is_writable && place.element == Type::I32);
    let second = body.place(|place| place.is_writable && place.element == Type::I32);
    let condition = body.condition();
    let base = match body.dice.below(5) {
        0 => {
            let index = body.add_counter(first.base);
            let join = body.label();
            body.leave_if(condition, true, join);
            body.variables[index] = second.base;
            body.enter(join);
            body.variables.remove(index)
        }
        1 => {
            let words = body.world.global(WORDS);
            let global = body.world.addresses("cell", SymbolFlags::empty(), &[words]);
            let cells = [body.func.constant(Constant::Address(global, 0)), body.new_slot(Type::PTR, 1).base];
            let cell = body.dice.pick(&cells);
            body.at().store(cell, first.base, Align::new(8));
            body.at().load(Type::PTR, cell, Align::new(8))
        }
        _ => body.select(condition, first.base, second.base),
    };
    if body.dice.one_in(3) {
        let is_same = body.compare(IntCond::Eq, base, second.base);
        body.observe(is_same);
    }
    let is_doubtful = first.is_doubtful || second.is_doubtful;
    body.offer_item(Item::Place(Place { is_doubtful, ..Place::behind(base, Type::I32, first.len.min(second.len)) }));
}

/// `memset`, `memcpy` or `memmove`, and perhaps a copy to a temporary, which mostly goes on.
pub fn bulk(body: &mut Body, arms: Arms) {
    let to = body.place(|place| place.is_writable && place.element.is_int());
    let from = body.place(|place| place.element.is_int() && !place.is_doubtful);
    let [to, from] = [to, from].map(|place| {
        let skipped = body.dice.pick(&[0, 0, 1, 2]).min(place.len - 1);
        body.advance(place, skipped)
    });
    let most = to.bytes().min(from.bytes()).min(32);
    let size = match body.dice.below(3) {
        0 => body.small(Type::I64, most),
        _ => {
            let size = body.dice.pick(&[4, 8, 16, most, most]).min(most);
            body.int(Type::I64, size.into())
        }
    };
    if body.dice.one_in(3) {
        body.fill(to, size)
    } else {
        body.copy(to, from, size)
    }
    if body.dice.one_in(2) {
        let (temporary, size) = (body.new_slot(Type::I8, most), body.int(Type::I64, most.into()));
        if body.dice.one_in(4) {
            body.fill(temporary, size)
        } else {
            body.copy(temporary, from, size)
        }
        if body.dice.one_in(2) {
            store(body, arms);
        }
        if !body.dice.one_in(3) {
            body.copy(to, temporary, size);
        }
    }
}

/// Lets code outside the module read and write memory: at once, or later through a pointer that it keeps.
pub fn escape(body: &mut Body, _: Arms) {
    let array = body.place(|place| place.is_writable && place.element == Type::I32);
    let (place, value) = (body.any_element(array), body.sure_or_constant(Type::I32));
    let name = body.dice.pick(&[Some(externals::TOUCH), Some(externals::KEEP), None]);
    if let Some(name) = name {
        body.call_external(name, &[place.base], Type::Void, Attrs::default());
    }
    body.store(place, value, None);
    let (name, args) =
        if name == Some(externals::TOUCH) { (externals::TOUCH, &[place.base][..]) } else { (externals::STIR, &[][..]) };
    body.call_external(name, args, Type::Void, Attrs::default());
    let value = body.load(place, Type::I32, None);
    body.consume(value);
}

/// A volatile access, or two that are alike.
pub fn volatile(body: &mut Body, _: Arms) {
    let array = body.global(WORDS);
    let (address, value) = (body.any_element(array).base, body.sure_or_constant(Type::I32));
    let data = if body.dice.one_in(3) {
        InstData::new(Opcode::Store, Type::Void, &[address, value])
    } else {
        InstData::new(Opcode::Load, Type::I32, &[address])
    };
    body.once_or_twice(data.with_detail(Detail::Access(Access::aligned(Align::new(4)))).with_flags(Flags::VOLATILE));
}

impl Body<'_> {
    /// Adds an access that must stay although it may be repeated, and its result unused.
    pub fn once_or_twice(&mut self, data: InstData) {
        for _ in 0..1 + self.dice.below(2) {
            let result = self.emit(data.clone());
            if !self.dice.one_in(3) {
                self.consume_result(result);
            }
        }
    }
}
