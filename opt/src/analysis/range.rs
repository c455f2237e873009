//! Ranges of integers and addresses of up to 64 bits. A range may wrap, so it serves signed and unsigned alike.

use samovar_ir::{Constant, Flags, Function, InstData, IntCond, Opcode, Shape, Type, Value};

use super::Patterns;

/// The least and the greatest of some numbers.
pub type Bounds = (i128, i128);

/// The values from `start` to `start + span`, modulo 2 to the `width`. It is never empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    width: u32,
    start: u64,
    span: u64,
}

/// The width of `ty`, if its values have ranges and known bits.
pub fn tracked_width(ty: Type) -> Option<u32> {
    match ty {
        Type::Int(width @ ..=64) => Some(width),
        Type::Ptr(0) => Some(64),
        _ => None,
    }
}

/// The low `width` bits.
pub fn low_mask(width: u32) -> u64 {
    u64::MAX.unbounded_shr(64 - width)
}

/// The least and greatest number of `width` bits.
pub fn limits(width: u32, is_signed: bool) -> Bounds {
    if is_signed { (-1 << (width - 1), (1 << (width - 1)) - 1) } else { (0, low_mask(width).into()) }
}

impl Range {
    /// Every value.
    pub fn full(width: u32) -> Range {
        Range { width, start: 0, span: low_mask(width) }
    }

    /// One value.
    pub fn single(width: u32, value: i128) -> Range {
        Range::between(width, (value, value))
    }

    /// Every value but zero.
    pub fn nonzero(width: u32) -> Range {
        Range::between(width, (1, low_mask(width).into()))
    }

    /// The numbers within bounds that are in order, wrapped to `width` bits.
    pub fn between(width: u32, (low, high): Bounds) -> Range {
        match u64::try_from(high.saturating_sub(low)) {
            Ok(span) if span < low_mask(width) => Range { width, start: low as u64 & low_mask(width), span },
            _ => Range::full(width),
        }
    }

    /// The one value of a constant number.
    pub fn of_constant(constant: &Constant) -> Option<Range> {
        let &Constant::Bits(ty, bits) = constant else { return None };
        Some(Range::single(tracked_width(ty)?, bits as i128))
    }

    /// The number of bits.
    pub fn width(self) -> u32 {
        self.width
    }

    /// The first value, and how many follow it.
    pub fn start_and_span(self) -> (u64, u64) {
        (self.start, self.span)
    }

    /// Whether nothing is known.
    pub fn is_full(self) -> bool {
        self.span == low_mask(self.width)
    }

    /// The value, if there is only one.
    pub fn as_single(self) -> Option<u64> {
        (self.span == 0).then_some(self.start)
    }

    /// Whether `value` is among the values.
    pub fn contains(self, value: u64) -> bool {
        value.wrapping_sub(self.start) & low_mask(self.width) <= self.span
    }

    /// Bounds on the values, read as signed or as unsigned.
    pub fn bounds(self, is_signed: bool) -> Bounds {
        let (least, greatest) = limits(self.width, is_signed);
        let start = i128::from(self.start);
        let low = if start > greatest { start - (1 << self.width) } else { start };
        let high = low + i128::from(self.span);
        if high > greatest { (least, greatest) } else { (low, high) }
    }

    /// Whether no value has its sign bit set.
    pub fn is_non_negative(self) -> bool {
        self.bounds(true).0 >= 0
    }

    /// The values, each with `amount` added.
    pub fn shifted(self, amount: i128) -> Range {
        let start = i128::from(self.start) + amount;
        Range::between(self.width, (start, start + i128::from(self.span)))
    }

    /// The other values, if there are any.
    pub fn complement(self) -> Option<Range> {
        let start = i128::from(self.start);
        let bounds = (start + i128::from(self.span) + 1, start + i128::from(low_mask(self.width)));
        (!self.is_full()).then(|| Range::between(self.width, bounds))
    }

    /// Exactly the values in both ranges, which can lie in two pieces.
    pub fn overlaps(self, other: Range) -> [Option<Range>; 2] {
        if self.is_full() || other.is_full() {
            return [Some(if self.is_full() { other } else { self }), None];
        }
        let low = i128::from(other.start.wrapping_sub(self.start) & low_mask(self.width));
        [low, low - (1 << self.width)].map(|low| {
            let (low, high) = (low.max(0), (low + i128::from(other.span)).min(self.span.into()));
            (low <= high).then(|| Range::between(self.width, (low, high)).shifted(self.start.into()))
        })
    }

    /// A range that holds the values in both, unless there are none.
    pub fn intersection(self, other: Range) -> Option<Range> {
        match self.overlaps(other) {
            [Some(_), Some(_)] => Some(if self.span <= other.span { self } else { other }),
            [first, second] => first.or(second),
        }
    }

    /// The smallest range that holds the values of either.
    pub fn union(self, other: Range) -> Range {
        let gaps = self.complement().zip(other.complement()).map(|(first, second)| first.overlaps(second));
        let widest = gaps.into_iter().flatten().flatten().max_by_key(|gap| gap.span);
        widest.and_then(Range::complement).unwrap_or(Range::full(self.width))
    }

    /// The values `x` for which `x cond y` holds with some `y` in `right`, if there are any.
    pub fn satisfying(cond: IntCond, right: Range) -> Option<Range> {
        use IntCond::*;
        let ((least, greatest), (low, high)) = (limits(right.width, cond.is_signed()), right.bounds(cond.is_signed()));
        let bounds = match cond {
            Eq => return Some(right),
            Ne if right.span == 0 => return right.complement(),
            Ne => (least, greatest),
            Ult | Slt => (least, high - 1),
            Ule | Sle => (least, high),
            Ugt | Sgt => (low + 1, greatest),
            Uge | Sge => (low, greatest),
        };
        (bounds.0 <= bounds.1).then(|| Range::between(right.width, bounds))
    }

    /// Whether `x cond y` holds for every `x` in this range and `y` in `right`, or for none.
    pub fn decides(self, cond: IntCond, right: Range) -> Option<bool> {
        let may_hold = |cond| Range::satisfying(cond, right).and_then(|range| range.intersection(self)).is_some();
        if may_hold(cond) { (!may_hold(cond.inverse())).then_some(true) } else { Some(false) }
    }

    /// Bounds on the sum, difference, product or left shift before it wraps, with operands read as signed or not.
    pub fn unwrapped(self, opcode: Opcode, right: Range, is_signed: bool) -> Bounds {
        let ((a, b), (mut c, mut d)) = (self.bounds(is_signed), right.bounds(is_signed));
        match opcode {
            Opcode::Add => return (a + c, b + d),
            Opcode::Sub => return (a - d, b - c),
            Opcode::Shl => (c, d) = right.shift_amounts(|amount| 1 << amount),
            _ => {}
        }
        let corners = [(a, c), (a, d), (b, c), (b, d)].map(|(x, y)| x.saturating_mul(y));
        corners.into_iter().fold((i128::MAX, i128::MIN), |(low, high), corner| (low.min(corner), high.max(corner)))
    }

    /// Whether a sum, difference, product or left shift is sure not to wrap.
    pub fn never_wraps(self, opcode: Opcode, right: Range, is_signed: bool) -> bool {
        let ((low, high), (least, greatest)) =
            (self.unwrapped(opcode, right, is_signed), limits(self.width, is_signed));
        least <= low && high <= greatest
    }

    /// Maps the least and the greatest shift amount that gives no poison.
    fn shift_amounts(self, map: impl Fn(i128) -> i128) -> Bounds {
        let ((low, high), most) = (self.bounds(false), i128::from(self.width) - 1);
        (map(low.min(most)), map(high.min(most)))
    }

    /// The range of the result of `data`, unless that is poison. `operand` is asked only about tracked types.
    pub fn of_result(func: &Function, data: &InstData, width: u32, operand: impl Fn(Value) -> Range) -> Range {
        use Opcode::*;
        let is_tracked = |value| tracked_width(func.ty(value)).is_some();
        let range = match (data.opcode, &data.args[..]) {
            (Load, _) => match data.access().and_then(|access| access.range) {
                Some(range) => Range::half_open(width, *range),
                None => data.flags.contains(Flags::NONZERO).then(|| Range::nonzero(width)),
            },
            (Select, &[condition, yes, no]) => Some(match operand(condition).as_single() {
                Some(truth) => operand(if truth == 1 { yes } else { no }),
                None => operand(yes).union(operand(no)),
            }),
            (Offset, &[base, _]) if data.flags.intersects(Flags::INBOUNDS | Flags::NUW) => {
                (!operand(base).contains(0)).then(|| Range::nonzero(width))
            }
            (ZExt | SExt, &[value]) => {
                let (low, high) = operand(value).bounds(data.opcode == SExt || data.flags.contains(Flags::NNEG));
                let low = if data.opcode == ZExt { low.max(0) } else { low };
                (low <= high).then(|| Range::between(width, (low, high)))
            }
            (Trunc | PtrToInt | IntToPtr, &[value]) if is_tracked(value) => {
                let Range { width: from, start, span } = operand(value);
                (from >= width).then(|| Range::between(width, (start.into(), i128::from(start) + i128::from(span))))
            }
            (Ctpop | Ctlz | Cttz, _) => {
                Some(Range::between(width, (0, (width - u32::from(data.flags.contains(Flags::NONZERO))).into())))
            }
            (Abs, &[value]) => {
                let (low, high) = operand(value).bounds(true);
                let most = limits(width, data.flags.contains(Flags::NSW)).1;
                Some(Range::between(width, (0, high.max(-low).min(most))))
            }
            (Xor, &[left, right]) if func.signed(right) == Some(-1) => {
                Some(Range::single(width, -1).wrapping(Sub, operand(left), Flags::empty()))
            }
            (opcode, &[left, right]) if opcode.shape() == Shape::IntBinary => {
                operand(left).binary(opcode, operand(right), data.flags)
            }
            _ => None,
        };
        range.unwrap_or(Range::full(width))
    }

    fn half_open(width: u32, (start, end): (u64, u64)) -> Option<Range> {
        let span = end.wrapping_sub(start).wrapping_sub(1) & low_mask(width);
        Some(Range::between(width, (0, span.into())).shifted(start.into()))
    }

    fn wrapping(self, opcode: Opcode, right: Range, flags: Flags) -> Range {
        let mut range = match opcode {
            Opcode::Add if right.span == 0 => self.shifted(right.start.into()),
            _ => Range::full(self.width),
        };
        for (promise, is_signed) in [(Flags::NUW, false), (Flags::NSW, true)] {
            let ((mut low, mut high), limits) =
                (self.unwrapped(opcode, right, is_signed), limits(self.width, is_signed));
            if flags.contains(promise) {
                (low, high) = (low.max(limits.0), high.min(limits.1));
            }
            // A saturated bound says nothing about where the wrapped values lie.
            if low <= high && high < i128::MAX {
                range = Range::between(self.width, (low, high)).intersection(range).unwrap_or(range);
            }
        }
        range
    }

    fn binary(self, opcode: Opcode, right: Range, flags: Flags) -> Option<Range> {
        use Opcode::*;
        if matches!(opcode, Add | Sub | Mul | Shl) {
            return Some(self.wrapping(opcode, right, flags));
        }
        let is_signed = matches!(opcode, SDiv | SRem | AShr | SMin | SMax);
        let ((a, b), (c, d)) = (self.bounds(is_signed), right.bounds(is_signed));
        let filled = || i128::from(u64::MAX.unbounded_shr((b.max(d) as u64).leading_zeros()));
        let bounds = match opcode {
            And if a == b && c == d => (a & c, a & c),
            Or if a == b && c == d => (a | c, a | c),
            Xor if a == b && c == d => (a ^ c, a ^ c),
            And => (0, b.min(d)),
            Or => (a.max(c), filled()),
            Xor => (0, filled()),
            _ if would_lose_trap(opcode, (a, b), (c, d)) => return None,
            UDiv => (a / d.max(1), b / c.max(1)),
            URem => (0, b.min((d - 1).max(0))),
            SDiv if c > 0 => ((a / c).min(a / d), (b / c).max(b / d)),
            SRem => {
                let most = (d.max(-c) - 1).max(0);
                (a.clamp(-most, 0), b.clamp(0, most))
            }
            LShr | AShr => {
                let (least, most) = right.shift_amounts(|amount| amount);
                ((a >> least).min(a >> most), (b >> least).max(b >> most))
            }
            UMin | SMin => (a.min(c), b.min(d)),
            UMax | SMax => (a.max(c), b.max(d)),
            USubSat => ((a - d).max(0), (b - c).max(0)),
            _ => return None,
        };
        Some(Range::between(self.width, bounds))
    }
}

/// Whether this is a division that may be by zero, and has an operand that is zero and so would decide its result.
///
/// No analysis may know that result: the division would then die, and not trap as it does natively.
pub(super) fn would_lose_trap(opcode: Opcode, dividend: Bounds, divisor: Bounds) -> bool {
    opcode.is_division() && divisor.0 <= 0 && [dividend, divisor].contains(&(0, 0))
}

#[cfg(test)]
mod tests {
    use samovar_ir::{Detail, fold};

    use super::*;

    const WIDTH: u32 = 3;

    fn every_range() -> impl Iterator<Item = Range> + Clone {
        (0..8).flat_map(|start| (0..8).map(move |span| Range::between(WIDTH, (start, start + span))))
    }

    fn members(range: Range) -> impl Iterator<Item = u64> + Clone {
        (0..8).filter(move |&value| range.contains(value))
    }

    fn every_pair() -> impl Iterator<Item = (Range, Range)> {
        every_range().flat_map(|left| every_range().map(move |right| (left, right)))
    }

    /// Every result that is not poison.
    fn results(data: &InstData, left: Range, right: Range) -> Vec<u64> {
        let pairs = members(left).flat_map(|x| members(right).map(move |y| [x, y]));
        let operands = pairs.map(|pair| pair.map(|value| Constant::int(Type::Int(WIDTH), value.into())));
        operands.filter_map(|operands| Some(fold::evaluate(data, &operands)?.unsigned()? as u64)).collect()
    }

    #[test]
    fn set_operations_agree_with_sets() {
        for (left, right) in every_pair() {
            for value in 0..8 {
                let (in_left, in_right) = (left.contains(value), right.contains(value));
                let has = |range: Option<Range>| range.is_some_and(|range| range.contains(value));
                assert_eq!(left.overlaps(right).into_iter().any(has), in_left && in_right);
                assert_eq!(has(left.complement()), !in_left);
                assert!(has(left.intersection(right)) || !(in_left && in_right));
                assert!(left.union(right).contains(value) || !(in_left || in_right));
            }
        }
    }

    #[test]
    fn a_decided_comparison_has_no_exception() {
        for cond in IntCond::ALL {
            let data = InstData::new(Opcode::ICmp, Type::BOOL, &[]).with_detail(Detail::IntCond(cond));
            for (left, right) in every_pair() {
                let results = results(&data, left, right);
                let is_constant = results.iter().all(|&result| result == results[0]);
                assert_eq!(left.decides(cond, right), is_constant.then_some(results[0] == 1), "{left:?} {right:?}");
            }
        }
    }

    #[test]
    fn an_operation_stays_within_its_range() {
        for &opcode in Opcode::ALL.iter().filter(|opcode| opcode.shape() == Shape::IntBinary) {
            let can_wrap = matches!(opcode, Opcode::Add | Opcode::Sub | Opcode::Mul | Opcode::Shl);
            for &flags in &[Flags::empty(), Flags::NUW, Flags::NSW][..if can_wrap { 3 } else { 1 }] {
                let data = InstData::new(opcode, Type::Int(WIDTH), &[]).with_flags(flags);
                for (left, right) in every_pair() {
                    let Some(range) = left.binary(opcode, right, flags) else { continue };
                    let holds = results(&data, left, right).into_iter().all(|result| range.contains(result));
                    assert!(holds, "{opcode:?} {flags:?} {left:?} {right:?}");
                }
            }
        }
    }
}
