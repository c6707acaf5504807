//! Decides comparisons: by ranges where they suffice, and in a version for the interior by assumption.
//!
//! An assumption is about values that are known before that version starts, so that one test chooses
//! between the versions. It is made only if it holds at every sampled place of the sample launch. The
//! samples choose what is fast; the test alone makes it right.

use super::Evaluator;
use super::assumptions::Assumptions;
use super::emitter::Origin;
use super::samples::{SAMPLES, Samples, Spread};
use crate::interval::Interval;
use crate::ir::{Binary, Comparison, Value};
use crate::optimise::linear::Linear;

/// How many definitions deep an atom is bounded.
const BOUND_DEPTH: usize = 6;
/// A remainder by more than this is seldom the same throughout an image.
const LARGEST_ASSUMED_DIVISOR: i64 = 32;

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

impl Evaluator<'_> {
    /// The samples of something that counts from 0 to below `counts`. Some take the first values and the
    /// last. Each seed gives another order, so that two such counters do not rise together.
    pub(super) fn spread(&self, spread: Spread, counts: Samples, seed: usize) -> Samples {
        std::array::from_fn(|at| {
            let count = counts[at].max(1);
            // Of a few steps, such as the channels, all count as the interior.
            let margin = match spread {
                Spread::Interior(axis)
                    if count > if axis == self.tuning.plan.lane_axis { 4 } else { 12 } =>
                {
                    count / 5
                }
                _ => 0,
            };
            let (first, last) = (margin, count - 1 - margin);
            match (at + seed * 5) % SAMPLES {
                0 => first,
                1 => last,
                2 => last.min(first + 1),
                _ => fastrand::Rng::with_seed((at * 64 + seed) as u64).i64(first..=last),
            }
        })
    }

    pub(super) fn samples(&self, linear: &Linear) -> Option<Samples> {
        let mut sums = [linear.constants[0]; SAMPLES];
        for &(atom, factor) in &linear.terms {
            for (sum, sample) in sums.iter_mut().zip(**self.out.facts(atom).samples.as_ref()?) {
                *sum = sum.saturating_add(sample.saturating_mul(factor));
            }
        }
        Some(sums)
    }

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
