//! Places in memory, and accesses to them.
//!
//! Every object is an array of one type, so the type-based tag of an access follows from its place.

use std::sync::Arc;

use super::body::{Body, Item};
use super::world::{GLOBALS, Global, RECORD, TABLE, WORDS, tbaa};
use crate::testing::Features;
use crate::{Access, Constant, Detail, Flags, InstData, Opcode, Scopes, SlotData, Type, Value};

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

    pub fn bytes(self) -> u64 {
        self.len * self.element.size()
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

    /// The same place by way of a [hidden zero](Self::hidden_zero).
    pub fn disguise(&mut self, place: Place) -> Place {
        let zero = self.hidden_zero();
        Place { len: place.len, ..self.element(place, zero) }
    }

    /// An `i32` that is always zero, though few analyses would see it.
    pub fn hidden_zero(&mut self) -> Value {
        let any = self.sure(Type::I32);
        let next = self.op_int(Opcode::Add, any, 1);
        let even = self.op(Opcode::Mul, &[any, next]);
        self.op_int(Opcode::And, even, 1)
    }

    pub fn keys(&self) -> Vec<u64> {
        self.scope.iter().map(|&(key, _)| key).collect()
    }

    /// Takes out of scope the places that may lie in an object whose life has ended.
    pub fn forget_places_but(&mut self, older: &[u64]) {
        self.scope.retain(|(key, item)| matches!(item, Item::Value(_)) || older.contains(key));
    }

    /// Makes the program depend on some element of `place`.
    pub fn show_element(&mut self, place: Place) {
        let element = self.any_element(place);
        let value = self.load(element, place.element, None);
        self.consume(value);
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
    pub fn cell(&mut self, array: Place) -> (Place, Type) {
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

    pub fn fill(&mut self, to: Place, size: Value) {
        let byte = if self.dice.one_in(2) { self.int(Type::I8, 0) } else { self.sure_or_constant(Type::I8) };
        let access = Detail::Access(Access::aligned(to.element.align()));
        self.emit(InstData::new(Opcode::MemSet, Type::Void, &[to.base, byte, size]).with_detail(access));
    }

    pub fn copy(&mut self, to: Place, from: Place, size: Value) {
        let are_apart = to.object.zip(from.object).is_some_and(|((first, _), (second, _))| first != second);
        let opcode = if are_apart && !self.dice.one_in(6) { Opcode::MemCopy } else { Opcode::MemMove };
        let transfer = Detail::Transfer(Access::aligned(to.element.align()), from.element.align());
        self.emit(InstData::new(opcode, Type::Void, &[to.base, from.base, size]).with_detail(transfer));
    }
}
