//! The inequalities that a version for the interior has assumed, and that its test must check.

use crate::ir::Value;
use crate::optimise::linear::Linear;
use std::collections::BTreeMap;

pub(super) struct Assumptions {
    /// Of the block that makes the test.
    pub depth: usize,
    /// Whether it takes more than the one that says that all of a block's roles exist.
    pub is_open: bool,
    /// For sums of terms, the most that each may be.
    pub limits: BTreeMap<Vec<(Value, i64)>, i64>,
}

impl Assumptions {
    pub fn at(depth: usize, is_open: bool) -> Assumptions {
        Assumptions { depth, is_open, limits: BTreeMap::new() }
    }

    /// Assumes that a form with one constant is at most 0.
    pub fn add(&mut self, linear: &Linear) {
        let reduced = reduced(linear);
        let limit = self.limits.entry(reduced.terms).or_insert(i64::MAX);
        *limit = (*limit).min(-reduced.constants[0]);
    }
}

/// The form with the least factors that is at most 0 exactly when this one is.
pub(super) fn reduced(linear: &Linear) -> Linear {
    let divisor = linear.common_factor().max(1);
    linear.offset(divisor - 1).divided(divisor)
}
