//! Conditions, and the lanes that they leave at work.

use super::assumptions::reduced;
use super::emitter::Origin;
use super::lanes::{Active, Condition, LaneSet};
use super::{Evaluator, Symbol};
use crate::interval::Interval;
use crate::ir::{Binary, Comparison, Lane, Op, Value};
use crate::optimise::linear::Linear;
use crate::types::Scalar;

impl Evaluator<'_> {
    pub(super) fn condition_of(&self, value: Value) -> Condition {
        match self.out.kernel().constant(value) {
            Some(holds) => Condition::constant(holds != 0),
            None if self.out.ty(value).is_vector() => {
                Condition { varying: Some(value), ..Condition::constant(true) }
            }
            None => Condition { uniform: Some(value), ..Condition::constant(true) },
        }
    }

    /// Whether it holds in every lane that is at work, or in none.
    pub(super) fn outcome(&self, condition: &Condition) -> Option<bool> {
        match condition.lanes & self.active.known {
            0 => Some(false),
            lanes => (lanes == self.active.known && condition.is_known()).then_some(true),
        }
    }

    pub(super) fn is_uniform(&self, condition: &Condition) -> bool {
        condition.varying.is_none() && condition.lanes & self.active.known == self.active.known
    }

    pub(super) fn lane_mask(&mut self, lanes: LaneSet) -> Value {
        let truths =
            (0..self.lanes).map(|lane| self.out.constant(Scalar::Bool, (lanes >> lane & 1).into()));
        let truths = truths.map(|of| Lane { of, at: 0 }).collect();
        self.out.pack(truths)
    }

    pub(super) fn condition_value(&mut self, condition: &Condition) -> Value {
        if let Some(holds) = self.outcome(condition) {
            return self.out.constant(Scalar::Bool, holds.into());
        }
        let leaves_some_out = condition.lanes & self.active.known != self.active.known;
        let lanes = leaves_some_out.then(|| self.lane_mask(condition.lanes));
        let parts = [condition.uniform, lanes, condition.varying].into_iter().flatten();
        parts.reduce(|a, b| self.out.binary(Binary::And, a, b)).expect("it is not known")
    }

    pub(super) fn both(&mut self, a: &Condition, b: &Condition) -> Condition {
        let mut and = |a: Option<Value>, b: Option<Value>| match (a, b) {
            (Some(a), Some(b)) if a != b => Some(self.out.binary(Binary::And, a, b)),
            _ => a.or(b),
        };
        match a.lanes & b.lanes {
            0 => Condition::constant(false),
            lanes => Condition {
                lanes,
                uniform: and(a.uniform, b.uniform),
                varying: and(a.varying, b.varying),
            },
        }
    }

    pub(super) fn negation(&mut self, condition: &Condition) -> Condition {
        match self.outcome(condition) {
            Some(holds) => Condition::constant(!holds),
            None if condition.is_known() => Condition::in_lanes(!condition.lanes),
            None => {
                let value = self.condition_value(condition);
                let flipped = self.out.pure(self.out.ty(value), Op::Not(value));
                self.condition_of(flipped)
            }
        }
    }

    pub(super) fn logical(&mut self, op: Binary, a: &Condition, b: &Condition) -> Condition {
        if op == Binary::And {
            return self.both(a, b);
        }
        if a.is_known() && b.is_known() {
            return Condition::in_lanes(if op == Binary::Or {
                a.lanes | b.lanes
            } else {
                a.lanes ^ b.lanes
            });
        }
        match (self.outcome(a), self.outcome(b)) {
            (Some(false), _) => b.clone(),
            (_, Some(false)) => a.clone(),
            (Some(true), _) | (_, Some(true)) if op == Binary::Or => Condition::constant(true),
            _ => {
                let (a, b) = (self.condition_value(a), self.condition_value(b));
                let value = self.out.binary(op, a, b);
                self.condition_of(value)
            }
        }
    }

    pub(super) fn compare_integers(
        &mut self,
        comparison: Comparison,
        a: &Linear,
        b: &Linear,
    ) -> Condition {
        let (a, b) = (&self.wrapped(a), &self.wrapped(b));
        let difference = a.minus(b);
        if difference.terms.is_empty() {
            let holds = |lane: usize| {
                LaneSet::from(comparison.holds(difference.constant_in(lane), 0)) << lane
            };
            return Condition::in_lanes((0..LaneSet::BITS as usize).map(holds).sum());
        }
        let at_most_zero = match comparison {
            Comparison::Less => Some(difference.offset(1)),
            Comparison::LessOrEqual => Some(difference.clone()),
            Comparison::Equal | Comparison::NotEqual => None,
        };
        let outcome = match &at_most_zero {
            Some(linear) => self.decide(linear),
            None => self
                .are_unequal(&difference)
                .map(|are_unequal| are_unequal == (comparison == Comparison::NotEqual)),
        };
        if let Some(holds) = outcome {
            return Condition::constant(holds);
        }
        if let Some(both) = at_most_zero.as_ref().and_then(|linear| self.both_at_most_zero(linear))
        {
            return both;
        }
        // In its least terms, `2 * x + 1 < 18` is the same test as `2 * x < 18`.
        let least = at_most_zero.map(|linear| reduced(&linear)).filter(|least| {
            !self.out.varies(least)
                && least.is_modest()
                && self.out.range_of_terms(least).is_within(Interval::INT)
        });
        let value = match least {
            Some(least) => {
                let (sum, limit) = (
                    self.out.compute(&least.without_constants()),
                    self.out.int(-least.constants[0]),
                );
                self.out.compare(Comparison::LessOrEqual, sum, limit)
            }
            None => {
                let (a, b) = (self.out.compute(a), self.out.compute(b));
                self.out.compare(comparison, a, b)
            }
        };
        self.condition_of(value)
    }

    /// Halide joins `x < 9 && y < 9` into `max(x, y) < 9`. Apart, each may be known for every lane.
    fn both_at_most_zero(&mut self, linear: &Linear) -> Option<Condition> {
        let (factor, operands, rest) = linear.terms.iter().find_map(|&(atom, factor)| {
            let Origin::Rising(op, operands) = &self.out.facts(atom).origin else { return None };
            let is_the_worse = *op == if factor > 0 { Binary::Max } else { Binary::Min };
            let varies = operands.iter().any(|operand| self.out.varies(operand));
            let is_plain = operands
                .iter()
                .flat_map(|each| &each.terms)
                .all(|term| self.out.facts(term.0).samples.is_some());
            (is_the_worse && varies && is_plain)
                .then(|| (factor, operands.clone(), linear.partition(|each, _| each == atom).1))
        })?;
        let sides = [0, 1].map(|at| rest.plus_times(factor, &operands[at]));
        let is_safe =
            |side: &Linear| side.is_modest() && self.out.range(side).is_within(Interval::INT);
        if linear.terms.len() > 2 || !sides.iter().all(is_safe) {
            return None;
        }
        let [a, b] = sides.map(|side| {
            self.compare_integers(Comparison::LessOrEqual, &side, &Linear::constant(0))
        });
        Some(self.both(&a, &b))
    }

    fn are_unequal(&mut self, difference: &Linear) -> Option<bool> {
        match (self.decide(&difference.offset(1)), self.decide(difference)) {
            (Some(true), _) | (_, Some(false)) => Some(true),
            (Some(false), Some(true)) => Some(false),
            _ => None,
        }
    }

    pub(super) fn choose(
        &mut self,
        condition: &Condition,
        then: &Symbol,
        otherwise: &Symbol,
    ) -> Symbol {
        if let Some(holds) = self.outcome(condition).or((then == otherwise).then_some(true)) {
            return if holds { then.clone() } else { otherwise.clone() };
        }
        let holds_in = |lane: usize| condition.lanes >> lane & 1 == 1;
        if let (Symbol::Int(a), Symbol::Int(b)) = (then, otherwise)
            && condition.is_known()
            && a.terms == b.terms
        {
            let constants =
                (0..self.lanes).map(|lane| if holds_in(lane) { a } else { b }.constant_in(lane));
            return Symbol::Int(Linear::new(a.terms.clone(), constants.collect()));
        }
        let [a, b] = [then, otherwise].map(|side| self.value(side));
        let value = if condition.is_known() {
            let lanes =
                (0..self.lanes).map(|lane| self.out.lane(if holds_in(lane) { a } else { b }, lane));
            self.out.pack(lanes.collect())
        } else {
            let test = self.condition_value(condition);
            self.out.select(test, a, b)
        };
        match (then, otherwise) {
            (Symbol::Int(a), Symbol::Int(b)) => {
                let range = self.out.range(a).union(self.out.range(b));
                Symbol::Int(self.out.linear(value, range))
            }
            _ => self.symbol(value),
        }
    }

    /// A vector that holds in exactly the lanes that are at work, unless all are.
    pub(super) fn active_mask(&mut self) -> Option<Value> {
        let are_some_idle = self.active.known != Active::all(self.lanes).known;
        self.active.mask.or_else(|| are_some_idle.then(|| self.lane_mask(self.active.known)))
    }

    /// An idle lane holds anything, and must not make a division trap.
    pub(super) fn safe_divisor(&mut self, divisor: Value) -> Value {
        let is_harmless =
            !self.out.ty(divisor).is_vector() || self.out.kernel().constant(divisor) > Some(0);
        match self.active_mask().filter(|_| !is_harmless) {
            Some(mask) => {
                let one = self.out.constant(self.out.ty(divisor).scalar, 1);
                self.out.select(mask, divisor, one)
            }
            None => divisor,
        }
    }
}
