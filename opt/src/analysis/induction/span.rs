//! The range that a recurrence covers in some iterations, and the run-time test that two ranges do not meet.

use samovar_ir::{Builder, IntCond, Type, Value};

use super::{Linear, Recurrence};

/// The numbers from `start` up to `end`.
#[derive(Clone, Debug)]
pub struct Span {
    /// The least.
    pub start: Linear,
    /// The bound above; for bytes, the first that is not covered.
    pub end: Linear,
}

impl Recurrence {
    /// The least and greatest that this plus anything from `low` to `high` is, up to the iteration `last`.
    pub fn span(&self, (low, high): (i64, i64), last: &Linear) -> Span {
        let (first, last) = (&self.start, &self.at(last));
        let (least, greatest) = if self.step < 0 { (last, first) } else { (first, last) };
        Span { start: least.plus(low), end: greatest.plus(high) }
    }
}

impl Span {
    /// Computes whether two spans of bytes, neither empty, have none in common.
    pub fn build_is_apart(&self, at: &mut Builder, other: &Span) -> Value {
        let reach = self.end.minus(&other.start).plus(-1).build(at, Type::I64);
        let lengths = self.end.minus(&self.start).plus_times(&other.end.minus(&other.start), 1);
        let limit = lengths.plus(-1).build(at, Type::I64);
        at.icmp(IntCond::Uge, reach, limit)
    }
}
