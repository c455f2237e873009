//! The part of arithmetic that depends on memory: bounds, and what pointers reveal about where objects lie.

use super::objects::{Kind, Object};
use super::{Choice, Datum, Machine, Pointer, Stop};
use crate::fold::{Op, each_lane};
use crate::{Detail, Flags, IntCond, Opcode, SymbolFlags, Type};

impl Machine<'_> {
    /// Applies a memory-free operation.
    #[inline]
    pub(super) fn compute(&mut self, op: &Op, args: &[Datum]) -> Result<Datum, Stop> {
        let result = op.apply(args, &mut self.choices)?;
        match op.opcode {
            Opcode::Offset if op.flags.contains(Flags::INBOUNDS) => each_lane(&[result, args[0].clone()], |lanes| {
                Ok(if self.stays_in_bounds(&lanes[1], &lanes[0]) { lanes[0].clone() } else { Datum::Poison })
            }),
            Opcode::ICmp | Opcode::PtrToInt if op.from.lane().is_ptr() => {
                let is_fixed = |(lane, a): (usize, &Datum)| match args.get(1) {
                    Some(b) => self.is_fixed_comparison(op.int_cond(), a, &b.members()[lane]),
                    None => a.origin() == 0,
                };
                if !args[0].members().iter().enumerate().all(is_fixed) {
                    self.choices.note(Choice::ADDRESS);
                }
                Ok(result)
            }
            _ => Ok(result),
        }
    }

    pub(super) fn binary(&mut self, opcode: Opcode, ty: Type, a: &Datum, b: &Datum) -> Result<Datum, Stop> {
        self.compute(&Op::plain(opcode, ty, ty), &[a.clone(), b.clone()])
    }

    pub(super) fn cast(&mut self, opcode: Opcode, value: &Datum, from: Type, to: Type) -> Result<Datum, Stop> {
        self.compute(&Op::plain(opcode, from, to), std::slice::from_ref(value))
    }

    pub(super) fn compare(&mut self, cond: IntCond, ty: Type, a: &Datum, b: &Datum) -> Result<Datum, Stop> {
        let op = Op { detail: &Detail::IntCond(cond), ..Op::plain(Opcode::ICmp, ty, Type::BOOL) };
        self.compute(&op, &[a.clone(), b.clone()])
    }

    pub(super) fn select(&mut self, ty: Type, condition: Datum, a: Datum, b: Datum) -> Result<Datum, Stop> {
        self.compute(&Op::plain(Opcode::Select, Type::BOOL, ty), &[condition, a, b])
    }

    /// Whether an `inbounds` offset from `base` to `result` keeps its promise. That of a freed object is not judged.
    #[inline]
    fn stays_in_bounds(&self, base: &Datum, result: &Datum) -> bool {
        let (Some(from), Some(to)) = (base.bits(), result.bits()) else { return true };
        match self.objects.get(Pointer { address: from, origin: base.origin() }) {
            _ if from == to => true,
            Some(Object { kind: Kind::Missing(_) | Kind::Code(_), .. }) => true,
            Some(object) => object.covers(from, 0) && object.covers(to, 0),
            None => from != 0,
        }
    }

    /// Whether comparing two pointers gives the same result wherever their objects lie.
    fn is_fixed_comparison(&self, cond: IntCond, a: &Datum, b: &Datum) -> bool {
        let (Ok(a), Ok(b)) = (Pointer::of(a), Pointer::of(b)) else { return true };
        let is_in_object = |at: Pointer| self.objects.get(at).is_some_and(|object| object.covers(at.address, 0));
        let is_null_test = a.is_null() && is_in_object(b) || b.is_null() && is_in_object(a);
        let cannot_meet = is_null_test || self.is_unshared(a) && self.is_unshared(b);
        a.origin == b.origin || matches!(cond, IntCond::Eq | IntCond::Ne) && cannot_meet
    }

    /// Whether `at` points into an object, and no other can have that address.
    fn is_unshared(&self, at: Pointer) -> bool {
        let may_merge = |symbol| self.module[symbol].flags.contains(SymbolFlags::UNNAMED_ADDR);
        self.objects.get(at).is_some_and(|object| match object.kind {
            _ if at.origin == 0 => false,
            Kind::Dormant => false,
            Kind::Code(symbol) | Kind::Constant(symbol) if may_merge(symbol) => false,
            Kind::Code(_) => at.address == object.base,
            _ => object.covers(at.address, 1),
        })
    }
}
