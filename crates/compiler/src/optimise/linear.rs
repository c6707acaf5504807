//! Integers as sums of multiples.

use crate::ir::Value;

/// `constants[lane] + factor * atom + ...`, where an *atom* is an `int` that is not understood further.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Linear {
    /// Sorted, and with no factor of 0.
    pub terms: Vec<(Value, i64)>,
    /// One for each lane, or one for all if they are equal.
    pub constants: Vec<i64>,
}

pub fn gcd(a: i64, b: i64) -> i64 {
    if b == 0 { a.abs() } else { gcd(b, a % b) }
}

impl Linear {
    pub fn new(terms: Vec<(Value, i64)>, mut constants: Vec<i64>) -> Linear {
        if constants.iter().all(|&each| each == constants[0]) {
            constants.truncate(1);
        }
        Linear { terms, constants }
    }

    pub fn constant(number: i64) -> Linear {
        Linear { terms: Vec::new(), constants: vec![number] }
    }

    pub fn atom(value: Value) -> Linear {
        Linear { terms: vec![(value, 1)], constants: vec![0] }
    }

    /// Each lane's own number.
    pub fn lane_numbers(lanes: usize) -> Linear {
        Linear::new(Vec::new(), (0..lanes as i64).collect())
    }

    pub fn as_constant(&self) -> Option<i64> {
        (self.terms.is_empty() && self.constants.len() == 1).then(|| self.constants[0])
    }

    pub fn constant_in(&self, lane: usize) -> i64 {
        self.constants[lane % self.constants.len()]
    }

    /// `self + factor * other`
    pub fn plus_times(&self, factor: i64, other: &Linear) -> Linear {
        let mut terms = self.terms.clone();
        for &(atom, own) in &other.terms {
            let at = terms.binary_search_by_key(&atom, |term| term.0).unwrap_or_else(|at| {
                terms.insert(at, (atom, 0));
                at
            });
            terms[at].1 = terms[at].1.saturating_add(own.saturating_mul(factor));
        }
        terms.retain(|term| term.1 != 0);
        let lanes = self.constants.len().max(other.constants.len());
        let sum = |lane| {
            self.constant_in(lane).saturating_add(other.constant_in(lane).saturating_mul(factor))
        };
        Linear::new(terms, (0..lanes).map(sum).collect())
    }

    pub fn plus(&self, other: &Linear) -> Linear {
        self.plus_times(1, other)
    }

    pub fn minus(&self, other: &Linear) -> Linear {
        self.plus_times(-1, other)
    }

    pub fn offset(&self, number: i64) -> Linear {
        self.map_constants(|constant| constant.saturating_add(number))
    }

    pub fn times(&self, factor: i64) -> Linear {
        Linear::constant(0).plus_times(factor, self)
    }

    pub fn map_constants(&self, change: impl Fn(i64) -> i64) -> Linear {
        Linear::new(self.terms.clone(), self.constants.iter().map(|&each| change(each)).collect())
    }

    /// The chosen terms alone, and all the rest.
    pub fn partition(&self, is_chosen: impl Fn(Value, i64) -> bool) -> (Linear, Linear) {
        let (chosen, others) =
            self.terms.iter().partition(|&&(atom, factor)| is_chosen(atom, factor));
        (Linear::new(chosen, vec![0]), Linear::new(others, self.constants.clone()))
    }

    pub fn without_constants(&self) -> Linear {
        Linear::new(self.terms.clone(), vec![0])
    }

    /// The greatest divisor of all factors, or 0 if there are none.
    pub fn common_factor(&self) -> i64 {
        self.terms.iter().fold(0, |divisor, term| gcd(divisor, term.1))
    }

    /// The quotient, rounded down, by a divisor of every factor.
    pub fn divided(&self, divisor: i64) -> Linear {
        let terms = self.terms.iter().map(|&(atom, factor)| (atom, factor / divisor)).collect();
        Linear::new(terms, self.constants.iter().map(|each| each.div_euclid(divisor)).collect())
    }

    /// Whether it is small enough to write with `int`s, and to go on working with.
    pub fn is_modest(&self) -> bool {
        let mut numbers = self.terms.iter().map(|term| &term.1).chain(&self.constants);
        self.terms.len() <= 24 && numbers.all(|&number| i32::try_from(number).is_ok())
    }
}
