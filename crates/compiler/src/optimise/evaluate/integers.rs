//! Arithmetic on linear forms.

use super::emitter::Origin;
use super::samples::Samples;
use super::{Evaluator, Symbol};
use crate::interval::Interval;
use crate::ir::Binary;
use crate::optimise::linear::{Linear, gcd};
use crate::types::Scalar;
use std::rc::Rc;

/// A product is multiplied out only over a constant this small, so that its parts cannot overflow.
const MOST_DISTRIBUTED: i64 = 64;

impl Evaluator<'_> {
    pub(super) fn integer(&mut self, op: Binary, a: &Linear, b: &Linear) -> Linear {
        let is_right_if_it_wraps =
            matches!(op, Binary::Add | Binary::Sub | Binary::Mul | Binary::Shl);
        let [a, b] =
            [a, b].map(|each| if is_right_if_it_wraps { each.clone() } else { self.wrapped(each) });
        let understood = self.understood(op, &a, &b).filter(Linear::is_modest);
        understood.unwrap_or_else(|| self.opaque(op, &a, &b))
    }

    /// Halide says that an `int` must not overflow, but hashes do, and a device wraps them. So a form that
    /// could overflow is computed as it stands if it depends on data, comes near overflowing in the sample,
    /// or multiplies by more than a stride would. Any other is taken for an index.
    pub(super) fn wrapped(&mut self, linear: &Linear) -> Linear {
        let is_large = |samples: Samples| samples.into_iter().any(|each| each.abs() > 1 << 29);
        let is_no_index = linear
            .terms
            .iter()
            .any(|term| self.out.facts(term.0).is_data || term.1.abs() > 1 << 18)
            || self.samples(linear).is_some_and(is_large);
        if !is_no_index || self.out.range(linear).is_within(Interval::INT) {
            return linear.clone();
        }
        let value = self.out.compute(linear);
        self.out.atom(value, Interval::INT, Origin::Unknown)
    }

    fn understood(&mut self, op: Binary, a: &Linear, b: &Linear) -> Option<Linear> {
        if a.terms.is_empty() && b.terms.is_empty() {
            let lanes = 0..a.constants.len().max(b.constants.len());
            let fold = |lane| op.fold(Scalar::Int, a.constant_in(lane), b.constant_in(lane));
            return Some(Linear::new(Vec::new(), lanes.map(fold).collect::<Option<_>>()?));
        }
        let commutes = op.is_logical() || op == Binary::Mul;
        let (a, b) = if commutes && a.as_constant().is_some() { (b, a) } else { (a, b) };
        match (op, b.as_constant()) {
            (Binary::Add, _) => Some(self.sum(a, b)),
            (Binary::Sub, _) => Some(self.sum(a, &b.times(-1))),
            (Binary::Min | Binary::Max, _) => Some(self.extreme(op, a, b)),
            (Binary::Mul, Some(factor)) => Some(a.times(factor)),
            (Binary::Mul, None) => self.product(a, b),
            (Binary::Shl, Some(by @ 0..31)) => Some(a.times(1 << by)),
            (Binary::Shr, Some(31)) => {
                Some(Linear::constant(-i64::from(self.decide(&a.offset(1))?)))
            }
            (Binary::Shr, Some(by @ 0..31)) => Some(self.floor_quotient(a, 1 << by)),
            (Binary::Div, Some(by @ 1..)) if self.out.range(a).low >= 0 => {
                Some(self.floor_quotient(a, by))
            }
            (Binary::Rem, Some(by @ 1..)) if self.out.range(a).low >= 0 => self.remainder(a, by),
            (Binary::And, Some(-1)) | (Binary::Or | Binary::Xor, Some(0)) => Some(a.clone()),
            (Binary::And, Some(mask @ 0..)) if mask & (mask + 1) == 0 => {
                self.remainder(a, mask + 1)
            }
            (Binary::Xor, Some(-1)) => Some(a.times(-1).offset(-1)),
            _ => None,
        }
    }

    /// Computes the operation as it stands, and makes an atom of the result.
    pub(super) fn opaque(&mut self, op: Binary, a: &Linear, b: &Linear) -> Linear {
        let [of_a, of_b] = [a, b].map(|each| {
            Some(self.out.range(each))
                .filter(|range| range.is_within(Interval::INT))
                .unwrap_or(Interval::INT)
        });
        let rises = matches!(op, Binary::Min | Binary::Max)
            || matches!(
                (op, b.as_constant()),
                (Binary::Div, Some(1..)) | (Binary::Shr, Some(0..32))
            );
        let end = |a, b| op.fold(Scalar::Int, a, b).unwrap_or_default();
        let range = match op {
            _ if rises => Interval::new(end(of_a.low, of_b.low), end(of_a.high, of_b.high)),
            Binary::Add => of_a + of_b,
            Binary::Mul => of_a * of_b,
            Binary::And if of_b.low >= 0 => Interval::new(0, of_b.high),
            Binary::Rem if of_a.low >= 0 && of_b.low > 0 => Interval::new(0, of_b.high - 1),
            _ => Interval::INT,
        };
        let [left, mut right] = self.values([&Symbol::Int(a.clone()), &Symbol::Int(b.clone())]);
        let mut range = range;
        if matches!(op, Binary::Div | Binary::Rem) && of_b.low <= 0 {
            (right, range) = (self.safe_divisor(right), Interval::INT);
        }
        let origin = if rises {
            Origin::Rising(op, Rc::new([a.clone(), b.clone()]))
        } else {
            Origin::Unknown
        };
        let value = self.out.binary(op, left, right);
        self.out.atom(value, range, origin)
    }

    /// Pixels are added up in the source's order, since a sum of many would keep all of them in registers.
    fn sum(&mut self, a: &Linear, b: &Linear) -> Linear {
        let [(data_a, rest_a), (data_b, rest_b)] =
            [a, b].map(|each| each.partition(|atom, _| self.out.facts(atom).is_data));
        let whole = a.plus(b);
        if whole.terms.iter().filter(|term| self.out.facts(term.0).is_data).count() < 2
            || !data_b.is_modest()
        {
            return whole;
        }
        self.opaque(Binary::Add, &data_a, &data_b).plus(&rest_a).plus(&rest_b)
    }

    /// `(y + 1) * stride` becomes `y * stride + stride`, so that neighbouring rows share the product.
    fn product(&mut self, a: &Linear, b: &Linear) -> Option<Linear> {
        let nearness = |linear: &Linear| {
            let facts = linear.terms.iter().map(|term| self.out.facts(term.0));
            (self.out.varies(linear), facts.map(|facts| (facts.is_data, facts.depth)).max())
        };
        let (row, stride) = if nearness(a) < nearness(b) { (b, a) } else { (a, b) };
        let offset = row.constants[0];
        if self.out.varies(stride) || offset.abs() > MOST_DISTRIBUTED {
            return None;
        }
        Some(self.opaque(Binary::Mul, &row.offset(-offset), stride).plus_times(offset, stride))
    }

    fn extreme(&mut self, op: Binary, a: &Linear, b: &Linear) -> Linear {
        let (lesser, greater) = if op == Binary::Min { (a, b) } else { (b, a) };
        let difference = a.minus(b);
        // On a CPU a clamp of scalars costs next to nothing, and the rows that it is for stay in the interior.
        let plan = &self.tuning.plan;
        let is_cheap = plan.is_for_a_cpu()
            && plan.lanes > 1
            && plan.together == [1; 3]
            && !self.out.varies(&difference);
        let assumptions = self.assumptions.take_if(|_| is_cheap);
        let order = self.decide_order(&difference);
        self.assumptions = self.assumptions.take().or(assumptions);
        if let Some(a_is_less) = order {
            return if a_is_less { lesser.clone() } else { greater.clone() };
        }
        if difference.terms.is_empty() {
            return b.plus(
                &difference.map_constants(|each| {
                    if op == Binary::Min { each.min(0) } else { each.max(0) }
                }),
            );
        }
        // What both are multiples of stays visible, as it decides how the lanes fall into pairs.
        let apart = difference.constants.iter().fold(0, |divisor, &each| gcd(divisor, each));
        let step = gcd(gcd(a.common_factor(), b.common_factor()), apart);
        if step < 2 || self.out.varies(a) || self.out.varies(b) {
            return self.opaque(op, a, b);
        }
        self.opaque(op, &a.divided(step), &b.divided(step))
            .times(step)
            .offset(a.constants[0].rem_euclid(step))
    }

    /// Rounds down. Unless the divisor is a power of two, `a` must not be negative.
    pub(super) fn floor_quotient(&mut self, a: &Linear, divisor: i64) -> Linear {
        let (multiples, rest) = a.partition(|_, factor| factor % divisor == 0);
        let whole = multiples.divided(divisor);
        let range = self.out.range(&rest);
        if rest.terms.is_empty() {
            return whole.plus(&rest.divided(divisor));
        }
        if let Some(quotient) = range.map(|end| end.div_euclid(divisor)).single() {
            return whole.offset(quotient);
        }
        let is_shift = divisor.count_ones() == 1;
        let divide = |this: &mut Self, dividend: &Linear| match is_shift {
            true => this.opaque(Binary::Shr, dividend, &Linear::constant(divisor.ilog2().into())),
            false => this.opaque(Binary::Div, dividend, &Linear::constant(divisor)),
        };
        if !range.is_within(Interval::INT) || !is_shift && range.low < 0 {
            return divide(self, a);
        }
        let common = gcd(divisor, rest.common_factor());
        if common > 1 {
            return whole.plus(&self.floor_quotient(&rest.divided(common), divisor / common));
        }
        let symbolic = rest.without_constants();
        if is_shift && let Some(remainder) = self.assume_remainder(&symbolic, divisor) {
            let constants = rest.minus(&symbolic).offset(remainder).divided(divisor);
            return whole.plus(&divide(self, &symbolic)).plus(&constants);
        }
        // Neighbours that lie whole steps apart share one division.
        let has_room =
            |steps: &i64| self.out.range(&rest.offset(-steps * divisor)).is_within(Interval::INT);
        let steps =
            is_shift.then(|| rest.constants[0].div_euclid(divisor)).filter(has_room).unwrap_or(0);
        whole.offset(steps).plus(&divide(self, &rest.offset(-steps * divisor)))
    }

    /// Under the same conditions. It gives nothing where that would be no simpler than the operation.
    fn remainder(&mut self, a: &Linear, divisor: i64) -> Option<Linear> {
        let (_, rest) = a.partition(|_, factor| factor % divisor == 0);
        let symbolic = rest.without_constants();
        let known =
            if rest.terms.is_empty() { Some(0) } else { self.assume_remainder(&symbolic, divisor) };
        if let Some(remainder) = known {
            return Some(
                rest.minus(&symbolic).map_constants(|each| (each + remainder).rem_euclid(divisor)),
            );
        }
        let quotient = self.out.range(&rest).map(|end| end.div_euclid(divisor)).single()?;
        Some(rest.offset(-quotient * divisor))
    }
}
