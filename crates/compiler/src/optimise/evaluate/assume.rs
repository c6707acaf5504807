//! Decides comparisons: by ranges where they suffice, and in a version for the interior by assumption.
//!
//! An assumption is about values that are known before that version starts, so that one test chooses
//! between the versions. It is made only if it holds at every sampled place of the sample launch. The
//! samples choose what is fast; the test alone makes it right.

use super::Evaluator;
use super::emitter::Origin;
use crate::interval::Interval;
use crate::ir::{Binary, Comparison, Value};
use crate::optimise::linear::Linear;
use std::collections::BTreeMap;

/// How many definitions deep an atom is bounded.
const BOUND_DEPTH: usize = 6;
/// A remainder by more than this is seldom the same throughout an image.
const LARGEST_ASSUMED_DIVISOR: i64 = 32;

pub(super) struct Assumptions {
    /// Of the block that makes the test.
    depth: usize,
    /// Whether it takes more than the one that says that all of a block's roles exist.
    is_open: bool,
    /// For sums of terms, the most that each may be.
    limits: BTreeMap<Vec<(Value, i64)>, i64>,
}

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Lower,
    Upper,
}

impl Side {
    fn of(self, range: Interval) -> i64 {
        if self == Side::Lower { range.low } else { range.high }
    }

    /// The side of an atom that gives this side of its multiple.
    fn through(self, factor: i64) -> Side {
        if (factor < 0) == (self == Side::Lower) { Side::Upper } else { Side::Lower }
    }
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

impl Evaluator<'_> {
    /// Over the lanes that are at work.
    pub(super) fn active_range(&self, linear: &Linear) -> Interval {
        self.out.range_of_terms(linear) + self.active_constants(linear)
    }

    fn active_constants(&self, linear: &Linear) -> Interval {
        Interval::around(self.active.lanes().map(|lane| linear.constant_in(lane)))
            .unwrap_or(Interval::ALL)
    }

    /// Whether `linear` is at most 0 in every lane, or in none.
    pub(super) fn decide(&mut self, linear: &Linear) -> Option<bool> {
        self.decide_between(linear, &linear.times(-1).offset(1))
    }

    /// Whether `difference` is at most 0 in every lane, or else at least 0.
    pub(super) fn decide_order(&mut self, difference: &Linear) -> Option<bool> {
        self.decide_between(difference, &difference.times(-1))
    }

    /// Whether it is `first` that is at most 0, or `second`.
    fn decide_between(&mut self, first: &Linear, second: &Linear) -> Option<bool> {
        let options = [(first, true), (second, false)];
        let proven = options.into_iter().find(|(linear, _)| self.active_range(linear).high <= 0);
        proven
            .or_else(|| options.into_iter().find(|(linear, _)| self.assume(linear)))
            .map(|option| option.1)
    }

    fn assume(&mut self, linear: &Linear) -> bool {
        if !self.assumptions.as_ref().is_some_and(|all| all.is_open) || linear.terms.is_empty() {
            return false;
        }
        let highest = linear.without_constants().offset(self.active_constants(linear).high);
        let Some(bound) = self.bound(&highest, Side::Upper, BOUND_DEPTH) else { return false };
        let holds = self.can_test(&bound)
            && self.samples(&bound).is_some_and(|all| all.iter().all(|&each| each <= 0));
        if let Some(assumptions) =
            self.assumptions.as_mut().filter(|_| holds && !bound.terms.is_empty())
        {
            assumptions.add(&bound);
        }
        holds
    }

    /// The remainder of a sum of terms by a power of two, if it can be assumed to be always the same.
    pub(super) fn assume_remainder(&mut self, terms: &Linear, divisor: i64) -> Option<i64> {
        self.assumptions.as_ref().filter(|all| all.is_open)?;
        if divisor > LARGEST_ASSUMED_DIVISOR || divisor.count_ones() != 1 || !self.can_test(terms) {
            return None;
        }
        let remainders = self.samples(terms)?.map(|each| each.rem_euclid(divisor));
        let remainder = Interval::around(remainders)?.single()?;
        let whole = self.out.compute(terms);
        let actual = self.out.by_constant(Binary::And, whole, divisor - 1);
        let actual = self
            .out
            .atom(actual, Interval::new(0, divisor - 1), Origin::Unknown)
            .offset(-remainder);
        for side in [actual.times(-1), actual] {
            if self.out.range(&side).high > 0 {
                self.assumptions.as_mut()?.add(&side);
            }
        }
        Some(remainder)
    }

    fn is_known_at_the_test(&self, atom: Value) -> bool {
        let facts = self.out.facts(atom);
        facts.samples.is_some()
            && self.assumptions.as_ref().is_some_and(|all| facts.depth <= all.depth)
    }

    fn can_test(&self, linear: &Linear) -> bool {
        linear.is_modest()
            && linear.terms.iter().all(|term| self.is_known_at_the_test(term.0))
            && self.out.range_of_terms(linear).is_within(Interval::INT)
    }

    /// A bound on all lanes and all rounds of the loops inside, from what is known at the test.
    fn bound(&mut self, linear: &Linear, side: Side, depth: usize) -> Option<Linear> {
        let (known, rest) = linear.partition(|atom, _| self.is_known_at_the_test(atom));
        let mut bound = known.offset(side.of(Interval::around(linear.constants.iter().copied())?));
        for (atom, factor) in rest.terms {
            let side = side.through(factor);
            let constant = self.out.facts(atom).range.map(|range| side.of(range));
            let constant = constant.filter(|end| end.abs() < 1 << 30).map(Linear::constant);
            let symbolic =
                depth.checked_sub(1).and_then(|depth| self.bound_by_origin(atom, side, depth));
            bound = bound.plus_times(factor, &symbolic.or(constant)?);
        }
        Some(bound)
    }

    fn bound_by_origin(&mut self, atom: Value, side: Side, depth: usize) -> Option<Linear> {
        match self.out.facts(atom).origin.clone() {
            Origin::Below(end) if side == Side::Upper => self.bound(&end.offset(-1), side, depth),
            Origin::Rising(op, operands) => {
                let [a, b] = [0, 1].map(|at| {
                    self.bound(&operands[at], side, depth).filter(|bound| self.can_test(bound))
                });
                let either_will_do =
                    matches!((op, side), (Binary::Min, Side::Upper) | (Binary::Max, Side::Lower));
                let (Some(a), Some(b)) = (&a, &b) else {
                    return a.or(b).filter(|_| either_will_do);
                };
                if !self.out.range(a).is_within(Interval::INT)
                    || !self.out.range(b).is_within(Interval::INT)
                {
                    return None;
                }
                // The bound must hold whether or not the assumptions do.
                let assumptions = self.assumptions.take();
                let bound = self.integer(op, a, b);
                self.assumptions = assumptions;
                Some(bound)
            }
            _ => None,
        }
    }

    /// Whether the assumptions hold. With none, there is nothing to test.
    pub(super) fn test(&mut self, assumptions: Assumptions) -> Option<Value> {
        let mut all = None;
        for (terms, limit) in assumptions.limits {
            // A bound from below compares the same sum as the one from above.
            let sign = terms.first().map_or(1, |term| term.1.signum());
            let sum = self.out.compute(&Linear::new(terms, vec![0]).times(sign));
            let limit = self.out.int((limit * sign).clamp(Interval::INT.low, Interval::INT.high));
            let (lesser, greater) = if sign > 0 { (sum, limit) } else { (limit, sum) };
            let holds = self.out.compare(Comparison::LessOrEqual, lesser, greater);
            all = Some(all.map_or(holds, |all| self.out.binary(Binary::And, all, holds)));
        }
        all
    }
}
