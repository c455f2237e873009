//! Statements that use memory.
//!
//! Every object is an array of one type, so the type-based tag of an access follows from its place.

use std::sync::Arc;

use super::Arms;
use super::body::{Body, Item};
use super::world::{GLOBALS, Global, RECORD, TABLE, WORDS, tbaa};
use crate::testing::{Features, externals};
use crate::{
    Access, Align, AtomicOp, Attrs, Constant, Detail, Flags, InstData, IntCond, Opcode, Ordering, Scopes, SlotData,
    SymbolFlags, Type, Value,
};

/// An array, or a part of one, that can be accessed.
#[derive(Clone, Copy)]
pub struct Place {
    pub base: Value,
    pub element: Type,
    pub len: u64,
    pub is_writable: bool,
    /// The address of the whole object and the offset into it, where both are known.
    pub object: Option<(Value, u64)>,
    /// Whether it may hold `undef`.
    pub is_doubtful: bool,
}

impl Place {
    /// Writable memory about which nothing else is known.
    pub fn behind(base: Value, element: Type, len: u64) -> Place {
        Place { base, element, len, is_writable: true, object: None, is_doubtful: false }
    }

    fn bytes(self) -> u64 {
        self.len * self.element.size()
    }
}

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
    let keys: Vec<u64> = body.scope.iter().map(|&(key, _)| key).collect();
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
    let last = body.any_element(place);
    let value = body.load(last, element, None);
    body.consume(value);
    if let Some(end) = end {
        body.emit(end);
        body.scope.retain(|(key, item)| matches!(item, Item::Value(_)) || keys.contains(key));
    }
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

/// A volatile or atomic access.
pub fn ordered(body: &mut Body, _: Arms) {
    let array = body.global(WORDS);
    let (address, value) = (body.any_element(array).base, body.sure_or_constant(Type::I32));
    let plain = Access::aligned(Align::new(4));
    let atomic = Access { ordering: Ordering::SeqCst, ..plain.clone() };
    let (access, flags) =
        body.dice.pick(&[(&plain, Flags::VOLATILE), (&plain, Flags::VOLATILE), (&atomic, Flags::empty())]);
    let accessing = |data: InstData| data.with_detail(Detail::Access(access.clone())).with_flags(flags);
    let data = match body.dice.below(6) {
        0 | 1 => accessing(InstData::new(Opcode::Store, Type::Void, &[address, value])),
        2 => {
            let op = body.dice.pick(&[AtomicOp::Add, AtomicOp::Xchg, AtomicOp::Or, AtomicOp::UMax]);
            InstData::new(Opcode::AtomicRmw, Type::I32, &[address, value]).with_detail(Detail::Rmw(atomic, op))
        }
        _ => accessing(InstData::new(Opcode::Load, Type::I32, &[address])),
    };
    for _ in 0..1 + body.dice.below(2) {
        let result = body.emit(data.clone());
        if data.ty != Type::Void && !body.dice.one_in(3) {
            body.consume(result);
        }
    }
}

impl Body<'_> {
    pub fn global(&mut self, global: Global) -> Place {
        let symbol = self.world.global(global);
        let base = self.func.constant(Constant::Address(symbol, 0));
        Place {
            is_writable: global.is_writable,
            object: Some((base, 0)),
            ..Place::behind(base, global.element, global.len)
        }
    }

    pub fn new_slot(&mut self, element: Type, len: u64) -> Place {
        let base = self.func.add_slot(SlotData { size: element.size() * len, align: element.align() });
        Place { object: Some((base, 0)), ..Place::behind(base, element, len) }
    }

    /// A place that `accept` takes, which must take some global.
    pub fn place(&mut self, accept: impl Fn(Place) -> bool) -> Place {
        let found =
            self.find(|_, item| if let Item::Place(place) = item { accept(place).then_some(place) } else { None });
        found.filter(|_| !self.dice.one_in(4)).unwrap_or_else(|| {
            let is_allowed = |global: &&Global| global.element.is_int() || self.has(Features::FLOATS);
            let fits = |global: &&Global| {
                accept(Place {
                    is_writable: global.is_writable,
                    ..Place::behind(Value::OUTCOME, global.element, global.len)
                })
            };
            let globals: Vec<Global> = GLOBALS.iter().filter(is_allowed).filter(fits).copied().collect();
            let global = self.dice.pick(&globals);
            let place = self.global(global);
            self.offer_item(Item::Place(place));
            place
        })
    }

    /// The same place by way of an offset that is zero, though few analyses would see it.
    fn disguise(&mut self, place: Place) -> Place {
        let any = self.sure(Type::I32);
        let next = self.op_int(Opcode::Add, any, 1);
        let even = self.op(Opcode::Mul, &[any, next]);
        let zero = self.op_int(Opcode::And, even, 1);
        Place { len: place.len, ..self.element(place, zero) }
    }

    /// What is left of `place` after `count` elements.
    pub fn advance(&mut self, place: Place, count: u64) -> Place {
        let bytes = count * place.element.size();
        let base = self.at().offset_by(place.base, bytes as i64);
        Place { base, len: place.len - count, object: place.object.map(|(object, at)| (object, at + bytes)), ..place }
    }

    /// The element at `index`, which is not negative and in bounds wherever the element is accessed.
    pub fn element(&mut self, place: Place, index: Value) -> Place {
        let index = self.convert(index, Type::I64);
        let flags =
            self.dice.pick(&[Flags::empty(), Flags::INBOUNDS | Flags::NSW, Flags::INBOUNDS | Flags::NSW | Flags::NUW]);
        let base = self.at().offset(place.base, index, place.element.size(), flags);
        Place { base, len: 1, object: None, ..place }
    }

    pub fn any_element(&mut self, place: Place) -> Place {
        let is_slot = self.func.as_slot(place.base).is_some();
        if place.len == 1 || !self.dice.one_in(if is_slot { 6 } else { 2 }) {
            let index = self.dice.below(place.len.min(4) as usize);
            return self.advance(place, index as u64);
        }
        let skipped = self.dice.pick(&[0, 0, 1]);
        let index = self.small(Type::I32, place.len - 1 - skipped);
        let index = if skipped > 0 { self.op_int(Opcode::Add, index, 1) } else { index };
        self.element(place, index)
    }

    /// Somewhere in `array` and a type to access there: mostly an element, else a part of one or several together.
    fn cell(&mut self, array: Place) -> (Place, Type) {
        let mut place = self.any_element(array);
        if array.len > 1 && self.dice.one_in(2) {
            self.offer_item(Item::Place(Place { len: 1, ..place }));
        }
        let vector = if self.has(Features::VECTORS) { Type::vector(Type::I32, 4) } else { Type::I64 };
        let other = self.dice.pick(&[Type::I8, Type::I8, Type::I16, Type::I32, Type::I64, vector]);
        if !self.dice.one_in(4) || place.element.is_float() || other.size() > place.bytes() {
            return (place, place.element);
        }
        let skipped = self.dice.below((place.element.size() / other.size()).max(1) as usize) as u64 * other.size();
        place.base = self.at().offset_by(place.base, skipped as i64);
        (place, other)
    }

    fn access(&mut self, place: Place, ty: Type, scopes: Option<Arc<Scopes>>) -> Detail {
        let record = self.world.module.lookup(RECORD.name).map(|symbol| Constant::Address(symbol, 0));
        let in_record =
            place.object.filter(|&(object, _)| record.is_some() && self.func.as_constant(object) == record.as_ref());
        let tag = match self.dice.below(4) {
            0 => None,
            _ if ty != place.element => Some(tbaa(Type::I8, None)),
            1 => Some(tbaa(ty, None)),
            _ => Some(tbaa(ty, in_record.map(|(_, at)| at))),
        };
        Detail::Access(Access { tbaa: tag, scopes, ..Access::aligned(ty.align().min(place.element.align())) })
    }

    pub fn load(&mut self, place: Place, ty: Type, scopes: Option<Arc<Scopes>>) -> Value {
        let access = self.access(place, ty, scopes);
        let flags = self.dice.pick(&[Flags::empty(), Flags::empty(), Flags::INVARIANT | Flags::NOUNDEF]);
        let flags = if place.is_writable { Flags::empty() } else { flags };
        let value = self.emit(InstData::new(Opcode::Load, ty, &[place.base]).with_detail(access).with_flags(flags));
        self.doubt_if(place.is_doubtful, value)
    }

    pub fn store(&mut self, place: Place, value: Value, scopes: Option<Arc<Scopes>>) {
        let access = self.access(place, self.func.ty(value), scopes);
        self.emit(InstData::new(Opcode::Store, Type::Void, &[place.base, value]).with_detail(access));
    }

    /// Gives every element of a small array a value.
    pub fn initialize(&mut self, place: Place) {
        let size = self.int(Type::I64, place.bytes().into());
        match self.dice.below(if place.len > 4 { 2 } else { 5 }) {
            0 => self.fill(place, size),
            1 => {
                let global = self.dice.pick(&[TABLE, WORDS]);
                let from = self.global(global);
                self.copy(place, from, size);
            }
            _ => (0..place.len).for_each(|index| {
                let (element, value) = (self.advance(place, index), self.sure_or_constant(place.element));
                self.store(element, value, None);
            }),
        }
    }

    fn fill(&mut self, to: Place, size: Value) {
        let byte = if self.dice.one_in(2) { self.int(Type::I8, 0) } else { self.sure_or_constant(Type::I8) };
        let access = Detail::Access(Access::aligned(to.element.align()));
        self.emit(InstData::new(Opcode::MemSet, Type::Void, &[to.base, byte, size]).with_detail(access));
    }

    fn copy(&mut self, to: Place, from: Place, size: Value) {
        let are_apart = to.object.zip(from.object).is_some_and(|((first, _), (second, _))| first != second);
        let opcode = if are_apart && !self.dice.one_in(6) { Opcode::MemCopy } else { Opcode::MemMove };
        let transfer = Detail::Transfer(Access::aligned(to.element.align()), from.element.align());
        self.emit(InstData::new(opcode, Type::Void, &[to.base, from.base, size]).with_detail(transfer));
    }
}
