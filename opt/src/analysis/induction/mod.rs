//! Induction variables: the values of a loop that grow by a constant in each iteration, and the exits that they decide.
//!
//! A value is described by a 64-bit [`Recurrence`] whose low bits are the value's, unless that is poison. An extension
//! is looked through only where the flags below it promise that nothing wraps, or where the caller will check so.

mod exits;
mod linear;
mod shape;
mod span;

use std::ops::RangeInclusive;

use rustc_hash::FxHashMap;
use samovar_ir::{Constant, Def, Detail, Flags, Function, InstData, Opcode, Type, Value};

use super::limits;
pub use exits::CountedExit;
pub use linear::{Atom, Linear, Terms};
pub use shape::LoopShape;
pub use span::Span;

/// How many instructions deep a value is followed.
const DEPTH: usize = 32;
/// How many atoms a sum may have.
const TERMS: usize = 6;

/// `start + step * n` in the iteration that `n` others came before.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Recurrence {
    /// The value in the first iteration.
    pub start: Linear,
    /// What each iteration adds.
    pub step: i64,
}

impl Recurrence {
    /// The value in the iteration that `earlier` others came before.
    pub fn at(&self, earlier: &Linear) -> Linear {
        self.start.plus_times(earlier, self.step)
    }

    fn as_constant(&self) -> Option<i64> {
        self.start.as_constant().filter(|_| self.step == 0)
    }

    fn plus_times(&self, other: &Recurrence, factor: i64) -> Recurrence {
        let step = self.step.wrapping_add(other.step.wrapping_mul(factor));
        Recurrence { start: self.start.plus_times(&other.start, factor), step }
    }

    fn times(&self, factor: i64) -> Recurrence {
        Recurrence::default().plus_times(self, factor)
    }
}

impl From<Linear> for Recurrence {
    fn from(start: Linear) -> Recurrence {
        Recurrence { start, step: 0 }
    }
}

/// How the upper bits of a recurrence relate to a narrower value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum View {
    /// They mean nothing.
    Wrapped,
    /// They are copies of its sign.
    Signed,
    /// They are zero.
    Unsigned,
}

impl View {
    /// The view in which values compare as they do when read with a sign, or without.
    pub fn exact(is_signed: bool) -> View {
        if is_signed { View::Signed } else { View::Unsigned }
    }

    /// The promise under which arithmetic gives the same before and after the extension.
    pub fn promise(self) -> Flags {
        match self {
            View::Wrapped => Flags::empty(),
            View::Signed => Flags::NSW,
            View::Unsigned => Flags::NUW,
        }
    }

    /// The numbers that an integer of up to 64 `bits` can stand for.
    pub fn range(self, bits: u64) -> RangeInclusive<i128> {
        let (least, greatest) = limits(bits as u32, self != View::Unsigned);
        least..=greatest
    }

    /// The number in [`range`](Self::range) that has the low `bits` of `value`.
    pub fn wrap(self, value: i128, bits: u64) -> i128 {
        let least = *self.range(bits).start();
        (value - least).rem_euclid(1 << bits) + least
    }
}

/// A constant distance, and the ways in which covering it is promised not to wrap.
#[derive(Clone, Copy, Debug)]
struct Advance {
    distance: i64,
    promises: Flags,
}

/// The induction variables of one loop.
pub struct Induction<'a> {
    shape: &'a LoopShape,
    /// The header's parameters that advance by a constant.
    counters: FxHashMap<Value, Advance>,
    known: FxHashMap<(Value, View), Option<Recurrence>>,
    assumptions: Option<Vec<(Recurrence, View)>>,
}

impl<'a> Induction<'a> {
    /// Finds the counters of a loop.
    pub fn new(func: &Function, shape: &'a LoopShape) -> Induction<'a> {
        let counter = |(index, &param): (usize, &Value)| {
            let mut advances = shape.back_edges.iter().map(|&edge| {
                let (origin, advance) = follow_increments(func, shape, func.edge_args(edge)[index]);
                (origin == param).then_some(advance)
            });
            let first = advances.next()??;
            let advance = advances.try_fold(first, |all, other| {
                let other = other.filter(|other| other.distance == all.distance)?;
                Some(Advance { promises: all.promises & other.promises, ..all })
            });
            Some((param, advance?))
        };
        let counters = func.params(shape.header).iter().enumerate().filter_map(counter).collect();
        Induction { shape, counters, known: FxHashMap::default(), assumptions: None }
    }

    /// As [`new`](Self::new), but 32-bit arithmetic with no promises is [assumed](Self::assumptions) not to wrap.
    pub fn assuming(func: &Function, shape: &'a LoopShape) -> Induction<'a> {
        Induction { assumptions: Some(Vec::new()), ..Induction::new(func, shape) }
    }

    /// The answers so far hold while each of these stays in the 32-bit range of its view.
    pub fn assumptions(&self) -> &[(Recurrence, View)] {
        self.assumptions.as_deref().unwrap_or_default()
    }

    /// How `value`, an integer of up to 64 bits or a pointer, changes from one iteration to the next.
    pub fn recurrence(&mut self, func: &Function, value: Value) -> Option<Recurrence> {
        self.viewed(func, value, View::Wrapped)
    }

    /// The recurrence of `value` once it is widened to 64 bits.
    pub fn viewed(&mut self, func: &Function, value: Value, view: View) -> Option<Recurrence> {
        self.describe(func, value, view, DEPTH)
    }

    fn describe(&mut self, func: &Function, value: Value, view: View, depth: usize) -> Option<Recurrence> {
        let ty = func.ty(value);
        if !matches!(ty, Type::Int(..=64) | Type::PTR) {
            return None;
        }
        let view = if ty.bits() == 64 { View::Wrapped } else { view };
        if let Some(known) = self.known.get(&(value, view)) {
            return known.clone();
        }
        let derived = depth.checked_sub(1).and_then(|depth| {
            let derived = self.derive(func, value, view, depth).filter(|derived| derived.start.terms.len() <= TERMS);
            derived.or_else(|| self.assume(func, value, view, depth))
        });
        let atom = if view == View::Unsigned { Atom::Unsigned(value) } else { Atom::Signed(value) };
        let described = derived.or_else(|| self.shape.is_invariant(func, value).then(|| Linear::from(atom).into()));
        self.known.insert((value, view), described.clone());
        described
    }

    fn derive(&mut self, func: &Function, value: Value, view: View, depth: usize) -> Option<Recurrence> {
        match func.def(value) {
            Def::Constant(&Constant::Address(symbol, offset)) => {
                Some(Linear::from(Atom::Symbol(symbol)).plus(offset).into())
            }
            Def::Constant(constant) => {
                Some(Linear::from(view.wrap(constant.signed()?, constant.ty().bits()) as i64).into())
            }
            Def::Param(_, index) => {
                let advance = *self.counters.get(&value).filter(|advance| advance.promises.contains(view.promise()))?;
                let first = self.describe(func, func.edge_args(self.shape.entry)[index], view, depth)?;
                Some(Recurrence { step: advance.distance, ..first })
            }
            Def::Inst(inst) => self.derive_result(func, &func[inst], view, depth),
            Def::Slot(_) | Def::Outcome => None,
        }
    }

    fn derive_result(&mut self, func: &Function, data: &InstData, view: View, depth: usize) -> Option<Recurrence> {
        let mut operand = |index: usize, view| self.describe(func, data.args[index], view, depth);
        match (data.opcode, &data.detail) {
            (Opcode::SExt, _) if view != View::Unsigned => operand(0, View::Signed),
            (Opcode::ZExt, _) if data.flags.contains(Flags::NNEG) => {
                operand(0, View::Signed).or_else(|| operand(0, View::Unsigned))
            }
            (Opcode::ZExt, _) => operand(0, View::Unsigned),
            (Opcode::Or, _) if data.flags.contains(Flags::DISJOINT) => {
                Some(operand(0, view)?.plus_times(&operand(1, view)?, 1))
            }
            _ if !data.flags.contains(view.promise()) => None,
            (Opcode::Trunc, _) => operand(0, view),
            (Opcode::Add, _) => Some(operand(0, view)?.plus_times(&operand(1, view)?, 1)),
            (Opcode::Sub, _) => Some(operand(0, view)?.plus_times(&operand(1, view)?, -1)),
            (Opcode::Xor, _) if operand(1, view)?.as_constant() == Some(-1) => {
                Some(operand(1, view)?.plus_times(&operand(0, view)?, -1))
            }
            (Opcode::Mul, _) => {
                let (left, right) = (operand(0, view)?, operand(1, view)?);
                right.as_constant().map(|factor| left.times(factor)).or_else(|| Some(right.times(left.as_constant()?)))
            }
            (Opcode::Shl, _) => {
                let amount = func.as_constant(data.args[1])?.unsigned().filter(|&by| by < data.ty.bits().into())?;
                Some(operand(0, view)?.times(1 << amount))
            }
            (_, &Detail::Scale(scale)) => Some(operand(0, view)?.plus_times(&operand(1, view)?, scale as i64)),
            _ => None,
        }
    }

    /// Takes the wrapped recurrence for the exact one, if that is allowed and tells more than an atom would.
    fn assume(&mut self, func: &Function, value: Value, view: View, depth: usize) -> Option<Recurrence> {
        if self.assumptions.is_none() || view == View::Wrapped || func.ty(value) != Type::I32 {
            return None;
        }
        let wrapped = self.describe(func, value, View::Wrapped, depth)?;
        let narrow = |number: i64| i64::from(number as i32);
        let in_view = |atom| match atom {
            Atom::Signed(value) if view == View::Unsigned && func.ty(value) == Type::I32 => Atom::Unsigned(value),
            _ => atom,
        };
        let start =
            wrapped.start.terms.iter().fold(Linear::from(narrow(wrapped.start.constant)), |sum, &(atom, by)| {
                sum.plus_times(&in_view(atom).into(), narrow(by))
            });
        let assumed = Recurrence { start, step: narrow(wrapped.step) };
        if assumed.step == 0 && assumed.start.constant == 0 {
            return None;
        }
        self.assumptions.as_mut()?.push((assumed.clone(), view));
        Some(assumed)
    }

    /// Whether `value` follows a counter and is promised never to wrap when read in `view`.
    fn never_wraps(&self, func: &Function, value: Value, view: View) -> bool {
        let (origin, advance) = follow_increments(func, self.shape, value);
        self.counters.get(&origin).is_some_and(|counter| (counter.promises & advance.promises).contains(view.promise()))
    }
}

/// The value from which `value` comes by adding constants in the loop, and their sum.
fn follow_increments(func: &Function, shape: &LoopShape, mut value: Value) -> (Value, Advance) {
    let mut total = Advance { distance: 0, promises: Flags::NSW | Flags::NUW };
    for _ in 0..DEPTH {
        let Some(inst) = func.as_inst(value).filter(|_| !shape.is_invariant(func, value)) else { break };
        let Some(Advance { distance, promises }) = as_increment(func, &func[inst]) else { break };
        total = Advance { distance: total.distance.wrapping_add(distance), promises: total.promises & promises };
        value = func[inst].args[0];
    }
    (value, total)
}

fn as_increment(func: &Function, data: &InstData) -> Option<Advance> {
    let amount = i64::try_from(func.as_constant(*data.args.get(1)?)?.signed()?).ok()?;
    // Without a sign, a negative amount is a large step in the other direction.
    let promises = if amount < 0 { data.flags - Flags::NUW } else { data.flags };
    match (data.opcode, &data.detail) {
        (Opcode::Add, _) => Some(Advance { distance: amount, promises }),
        (Opcode::Sub, _) => Some(Advance { distance: amount.checked_neg()?, promises }),
        (_, &Detail::Scale(scale)) => {
            let promises = if data.flags.contains(Flags::INBOUNDS) { Flags::NUW } else { Flags::empty() };
            Some(Advance { distance: amount.checked_mul(scale.try_into().ok()?)?, promises })
        }
        _ => None,
    }
}
