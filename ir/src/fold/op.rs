//! Applying a memory-free opcode to run-time values: lane by lane, with poison and `undef` carried through.

use num_bigint::BigInt;

use super::datum::has_members;
use super::int::{self, Exact};
use super::{Byte, Choice, Choices, Datum, WideBits, bytes, float, undef};
use crate::{Detail, Flags, InstData, IntCond, Opcode, Shape, Type};

/// Why an operation has undefined behaviour.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Undefined(pub &'static str);

impl Undefined {
    pub(super) const DIVISION_BY_ZERO: Undefined = Undefined("the divisor is zero, undef or poison");
    pub(super) const DIVISION_OVERFLOW: Undefined = Undefined("the signed division overflows");
}

/// An operation, apart from its operands.
#[derive(Clone, Copy)]
pub(crate) struct Op<'a> {
    pub opcode: Opcode,
    pub flags: Flags,
    pub detail: &'a Detail,
    /// The type of the first operand.
    pub from: Type,
    /// The type of the result.
    pub to: Type,
}

impl<'a> Op<'a> {
    pub fn of(inst: &'a InstData, from: Type) -> Op<'a> {
        Op { opcode: inst.opcode, flags: inst.flags, detail: &inst.detail, from, to: inst.ty }
    }

    pub fn plain(opcode: Opcode, from: Type, to: Type) -> Op<'a> {
        Op { opcode, flags: Flags::empty(), detail: &Detail::None, from, to }
    }

    /// Whether `opcode` is one that [`apply`](Self::apply) takes.
    pub fn is_arithmetic(opcode: Opcode) -> bool {
        use Opcode::*;
        !matches!(opcode.shape(), Shape::Special | Shape::Terminator)
            || matches!(opcode, ICmp | FCmp | Offset)
            || Op::only_moves(opcode)
    }

    /// Whether `opcode` passes on parts of its operands without looking into them.
    pub(super) fn only_moves(opcode: Opcode) -> bool {
        use Opcode::*;
        matches!(opcode, Select | Freeze | ExtractLane | InsertLane | Shuffle | Extract | Insert)
    }

    pub fn int_cond(&self) -> IntCond {
        let Detail::IntCond(cond) = *self.detail else { unreachable!("an icmp has a condition") };
        cond
    }

    /// The result for these operands.
    #[inline]
    pub fn apply(&self, args: &[Datum], choices: &mut Choices) -> Result<Datum, Undefined> {
        match self.opcode {
            opcode if Op::only_moves(opcode) => Ok(self.rearrange(args, choices)),
            Opcode::Bitcast => Ok(self.bitcast(&args[0])),
            _ if !has_members(self.from) && !has_members(self.to) => self.scalar(args, choices),
            opcode if opcode.shape() == Shape::Reduce => self.reduce(args[0].members(), choices),
            opcode => match int::checked_as(opcode) {
                Some((plain, _)) => {
                    let value = Op::plain(plain, self.from, self.from).lanewise(args, choices)?;
                    let overflowed = Op::plain(opcode, self.from, Type::BOOL).lanewise(args, choices)?;
                    Ok([value, overflowed].into_iter().collect())
                }
                None => self.lanewise(args, choices),
            },
        }
    }

    fn lanewise(&self, args: &[Datum], choices: &mut Choices) -> Result<Datum, Undefined> {
        let op = Op { from: self.from.lane(), to: self.to.lane(), ..*self };
        each_lane(args, |lanes| op.scalar(lanes, choices))
    }

    #[inline]
    fn scalar(&self, args: &[Datum], choices: &mut Choices) -> Result<Datum, Undefined> {
        let mut words = [0; 3];
        for (word, arg) in words.iter_mut().zip(args) {
            let Some(bits) = arg.bits() else { return self.any_scalar(args, choices) };
            *word = i128::from(bits);
        }
        if self.to.bits() > 64 {
            return self.any_scalar(args, choices);
        }
        let origin = if matches!(self.opcode, Opcode::Offset | Opcode::SpaceCast) { args[0].origin() } else { 0 };
        Ok(self.defined(words, choices)?.map_or(Datum::Poison, |bits| Datum::Word {
            bits: bits as u64,
            undef: 0,
            origin,
        }))
    }

    #[inline]
    fn defined<N: Exact>(&self, args: [N; 3], choices: &mut Choices) -> Result<Option<N>, Undefined> {
        if self.from.is_float() || self.to.is_float() {
            Ok(float::apply(self, args, choices))
        } else {
            int::apply(self, args)
        }
    }

    /// The slow path, for operands that are wide, poison or partly `undef`.
    fn any_scalar(&self, args: &[Datum], choices: &mut Choices) -> Result<Datum, Undefined> {
        let mut operands: [WideBits; 3] = Default::default();
        for (operand, arg) in operands.iter_mut().zip(args) {
            let Some(wide) = arg.to_wide() else { return self.on_poison(args) };
            *operand = wide;
        }
        Ok(if args.iter().all(Datum::is_well_defined) {
            let result = self.defined(operands.map(|operand| operand.bits), choices)?;
            result.map_or(Datum::Poison, |bits| Datum::number(self.to, bits))
        } else {
            undef::apply(self, operands, choices)?.map_or(Datum::Poison, |wide| wide.into_datum(self.to))
        })
    }

    /// Poison spreads, except that a division must be defined whatever stands in for it.
    fn on_poison(&self, args: &[Datum]) -> Result<Datum, Undefined> {
        if self.opcode.is_division() {
            let anything = WideBits { bits: BigInt::ZERO, undef: BigInt::mask(self.from.bits() as u32) };
            let [a, b] = [0, 1].map(|index| args[index].to_wide().unwrap_or_else(|| anything.clone()));
            undef::apply(self, [a, b, WideBits::default()], &mut Choices::new(0))?;
        }
        Ok(Datum::Poison)
    }

    fn reduce(&self, lanes: &[Datum], choices: &mut Choices) -> Result<Datum, Undefined> {
        let step = match self.opcode {
            Opcode::ReduceAdd => Opcode::Add,
            Opcode::ReduceMul => Opcode::Mul,
            Opcode::ReduceAnd => Opcode::And,
            Opcode::ReduceOr => Opcode::Or,
            Opcode::ReduceXor => Opcode::Xor,
            Opcode::ReduceUMin => Opcode::UMin,
            Opcode::ReduceUMax => Opcode::UMax,
            Opcode::ReduceSMin => Opcode::SMin,
            _ => Opcode::SMax,
        };
        Op::plain(step, self.to, self.to).chain(lanes[0].clone(), &lanes[1..], choices)
    }

    /// Combines `first` with each of `rest` in turn.
    pub fn chain(&self, first: Datum, rest: &[Datum], choices: &mut Choices) -> Result<Datum, Undefined> {
        rest.iter().try_fold(first, |total, next| self.scalar(&[total, next.clone()], choices))
    }

    fn bitcast(&self, value: &Datum) -> Datum {
        if !has_members(self.from) && !has_members(self.to) {
            return value.clone();
        }
        let mut image = vec![Byte::UNDEF; self.from.store_size() as usize];
        bytes::encode(value, self.from, &mut image);
        bytes::decode(&image, self.to)
    }

    fn rearrange(&self, args: &[Datum], choices: &mut Choices) -> Datum {
        let members = args[0].members();
        let replaced = |index: usize| {
            let mut members = members.to_vec();
            members[index] = args[1].clone();
            Datum::Members(members.into())
        };
        match (self.opcode, self.detail) {
            (Opcode::Select, _) if self.from.lanes().is_none() => self.select(args, self.to, choices),
            (Opcode::Select, _) => {
                let Ok(lanes) = each_lane::<std::convert::Infallible>(args, |lanes| {
                    Ok(self.select(lanes, self.to.lane(), choices))
                });
                lanes
            }
            (Opcode::Freeze, _) => args[0].map_scalars(self.to, &mut |scalar, ty| freeze(scalar, ty, choices)),
            (Opcode::ExtractLane, _) => {
                lane_index(&args[1], members.len(), choices).map_or(Datum::Poison, |index| members[index].clone())
            }
            (Opcode::InsertLane, _) => {
                lane_index(&args[2], members.len(), choices).map_or_else(|| Datum::poison(self.to), replaced)
            }
            (Opcode::Shuffle, Detail::Mask(mask)) => {
                let lane = |index: usize| members.get(index).or_else(|| args[1].members().get(index - members.len()));
                mask.iter()
                    .map(|index| index.and_then(|index| lane(index as usize)).cloned().unwrap_or(Datum::Poison))
                    .collect()
            }
            (Opcode::Extract, &Detail::Member(index)) => members[index as usize].clone(),
            (Opcode::Insert, &Detail::Member(index)) => replaced(index as usize),
            _ => unreachable!("the opcode has its detail"),
        }
    }

    fn select(&self, args: &[Datum], ty: Type, choices: &mut Choices) -> Datum {
        let condition = match args[0].bits() {
            Some(bit) => bit,
            None if args[0] == Datum::Poison => return Datum::poison(ty),
            None if args[1] == args[2] => 1,
            None => choices.pick(Choice::UNDEF) & 1,
        };
        let chosen = &args[2 - condition as usize];
        if !self.flags.intersects(Flags::FAST_MATH) {
            return chosen.clone();
        }
        chosen.map_scalars(ty, &mut |scalar, ty| {
            let is_allowed = scalar.wide_bits().is_none_or(|bits| float::keeps_promises(self.flags, ty, bits, choices));
            if is_allowed { scalar.clone() } else { Datum::Poison }
        })
    }
}

/// Applies `scalar` to the corresponding lanes of `args`, or to `args` themselves if the first is no vector.
///
/// A scalar among vectors stands for itself in every lane.
pub(crate) fn each_lane<E>(args: &[Datum], mut scalar: impl FnMut(&[Datum]) -> Result<Datum, E>) -> Result<Datum, E> {
    let Datum::Members(first) = &args[0] else { return scalar(args) };
    let lanes_at = |index| args.iter().map(|arg| arg.members().get(index).unwrap_or(arg).clone()).collect();
    (0..first.len()).map(lanes_at).map(|lanes: smallvec::SmallVec<[Datum; 3]>| scalar(&lanes)).collect()
}

/// The lane that `index` names, unless it could be out of range.
fn lane_index(index: &Datum, lanes: usize, choices: &mut Choices) -> Option<usize> {
    let index = index.to_wide().filter(|index| index.most() < lanes.into())?;
    if !index.undef.is_zero() {
        choices.note(Choice::UNDEF);
    }
    Some(index.bits.low() as usize)
}

fn freeze(scalar: &Datum, ty: Type, choices: &mut Choices) -> Datum {
    if scalar.is_well_defined() {
        return scalar.clone();
    }
    let picked = BigInt::from(choices.pick(Choice::FREEZE) as i64).wrap(ty.bits() as u32);
    Datum::number(ty, scalar.to_wide().map_or_else(|| picked.clone(), |wide| wide.bits | wide.undef & &picked))
}
