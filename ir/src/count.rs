//! Execution counts and how far they can be trusted.

use std::ops::{Add, Mul};

/// Where a count came from, from least to most trustworthy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Quality {
    /// Estimated from the shape of the code.
    #[default]
    Guessed,
    /// Inferred from samples.
    Sampled,
    /// Derived from measured counts by a transform.
    Adjusted,
    /// Counted while the program ran.
    Measured,
}

/// How often something ran. Zero means "not seen yet", never "cannot run".
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Count {
    /// The number of executions.
    pub value: f64,
    /// Where the number came from.
    pub quality: Quality,
}

impl Count {
    /// An estimated count.
    pub const fn guessed(value: f64) -> Count {
        Count { value, quality: Quality::Guessed }
    }

    /// An observed count.
    pub const fn measured(value: f64) -> Count {
        Count { value, quality: Quality::Measured }
    }

    /// A count of `value` derived from this one.
    pub fn adjusted(self, value: f64) -> Count {
        let is_same = (value - self.value).abs() <= self.value * 1e-9;
        Count { value, quality: if is_same { self.quality } else { self.quality.min(Quality::Adjusted) } }
    }
}

impl Add for Count {
    type Output = Count;

    fn add(self, other: Count) -> Count {
        Count { value: self.value + other.value, quality: self.quality.min(other.quality) }
    }
}

impl Mul<f64> for Count {
    type Output = Count;

    fn mul(self, factor: f64) -> Count {
        self.adjusted(self.value * factor)
    }
}
