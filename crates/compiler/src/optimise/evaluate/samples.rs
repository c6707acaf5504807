//! A few places in the sample launch, which together say what its interior is like.

use super::Evaluator;
use crate::optimise::linear::Linear;

pub const SAMPLES: usize = 16;

/// An integer's value at each of the places.
pub type Samples = [i64; SAMPLES];

/// Among which values of an id or a counter the places lie.
#[derive(Clone, Copy)]
pub enum Spread {
    Whole,
    /// Away from both ends of this axis of the launch.
    Interior(usize),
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
}
