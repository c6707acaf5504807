//! Ranges of integers, with arithmetic that never overflows.

use crate::types::Scalar;
use std::ops::{Add, Mul};

/// From `low` to `high`, both included. The ends of `i64` stand for no bound.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Interval {
    pub low: i64,
    pub high: i64,
}

impl Interval {
    pub const ALL: Interval = Interval::new(i64::MIN, i64::MAX);
    pub const INT: Interval = Interval::new(i32::MIN as i64, i32::MAX as i64);

    pub const fn new(low: i64, high: i64) -> Interval {
        Interval { low, high }
    }

    pub const fn point(value: i64) -> Interval {
        Interval::new(value, value)
    }

    /// The range of an integer type, or of a condition.
    pub fn of(ty: Scalar) -> Interval {
        match ty {
            Scalar::Bool => Interval::new(0, 1),
            _ if ty.is_float() || ty.size() == 8 => Interval::ALL,
            _ if ty.is_unsigned() => Interval::new(0, (1 << ty.bits()) - 1),
            _ => Interval::new(-1 << (ty.bits() - 1), (1 << (ty.bits() - 1)) - 1),
        }
    }

    /// The smallest interval that contains all of `values`.
    pub fn around(values: impl IntoIterator<Item = i64>) -> Option<Interval> {
        values.into_iter().map(Interval::point).reduce(Interval::union)
    }

    pub fn single(self) -> Option<i64> {
        (self.low == self.high).then_some(self.low)
    }

    pub fn contains(self, value: i64) -> bool {
        self.low <= value && value <= self.high
    }

    pub fn is_within(self, outer: Interval) -> bool {
        outer.low <= self.low && self.high <= outer.high
    }

    pub fn overlaps(self, other: Interval) -> bool {
        self.low <= other.high && other.low <= self.high
    }

    pub fn union(self, other: Interval) -> Interval {
        Interval::new(self.low.min(other.low), self.high.max(other.high))
    }

    /// The intersection with `limits`, or the nearer limit if that is empty.
    pub fn clamped(self, limits: Interval) -> Interval {
        self.map(|end| end.clamp(limits.low, limits.high))
    }

    /// The image of the interval under a non-decreasing function.
    pub fn map(self, rising: impl Fn(i64) -> i64) -> Interval {
        Interval::new(rising(self.low), rising(self.high))
    }
}

impl Add for Interval {
    type Output = Interval;

    fn add(self, other: Interval) -> Interval {
        let end = |a: i64, b: i64, unbounded| {
            if a == unbounded || b == unbounded { unbounded } else { a.saturating_add(b) }
        };
        Interval::new(end(self.low, other.low, i64::MIN), end(self.high, other.high, i64::MAX))
    }
}

impl Mul for Interval {
    type Output = Interval;

    fn mul(self, other: Interval) -> Interval {
        let with = |a: i64| {
            let [b, c] = [other.low, other.high].map(|end| a.saturating_mul(end));
            Interval::new(b.min(c), b.max(c))
        };
        with(self.low).union(with(self.high))
    }
}
