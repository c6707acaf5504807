//! Interpolation gathers two neighbours in each lane. Loaded as one wider integer a lane, and then parted,
//! they take half the instructions of two gathers.

use super::Merger;
use crate::ir::{Binary, Block, Lane, Op, Statement, Value};
use crate::types::Scalar;
use rustc_hash::FxHashMap;

/// For some loaded pairs, the vector that has each as one integer.
type Joined = FxHashMap<Vec<Value>, Value>;

impl Merger {
    pub(super) fn gather_pairs(&mut self, block: Block) -> Block {
        let mut joined = Joined::default();
        self.builder.open();
        for statement in block {
            if let Statement::Let(value) = statement
                && let Some(halves) = self.halves_of_pairs(value)
            {
                let scalar = self.builder.ty(value).scalar;
                let is_one_side = halves.iter().all(|half| half.at == halves[0].at);
                let lanes = match scalar.is_integer() && scalar.size() <= 2 && is_one_side {
                    true => self.part_by_shifting(&halves, &mut joined),
                    false => self.part_by_shuffling(&halves, &mut joined),
                };
                self.builder.kernel[value].op = Op::Lanes(lanes);
            }
            self.builder.push(statement);
        }
        self.builder.close()
    }

    /// The lanes of a vector of 8 or 16, if each is half of a pair that has been loaded.
    fn halves_of_pairs(&self, value: Value) -> Option<Vec<Lane>> {
        let kernel = &self.builder.kernel;
        let Op::Lanes(lanes) = &kernel[value].op else { return None };
        let lanes: Vec<Lane> = lanes.iter().map(|lane| self.lane(lane.of, lane.at)).collect();
        let is_a_pair = |lane: &Lane| {
            kernel[lane.of].ty.lanes == 2
                && kernel[lane.of].ty.size() <= 8
                && kernel[lane.of].op.memory().is_some()
        };
        (lanes.len() >= 8 && lanes[0].of != lanes[1].of && lanes.iter().all(is_a_pair))
            .then_some(lanes)
    }

    /// Narrow integers are usually widened next, and then a mask or a shift is all that this takes.
    fn part_by_shifting(&mut self, halves: &[Lane], joined: &mut Joined) -> Vec<Lane> {
        let scalar = self.builder.ty(halves[0].of).scalar;
        let wholes = self.join(halves.iter().map(|half| half.of).collect(), joined);
        let shift = scalar.bits() * halves[0].at as u32;
        let shifted = self.builder.by_constant(Binary::Shr, wholes, shift);
        let side = self.builder.convert(shifted, scalar);
        self.builder.lanes_of(side)
    }

    /// A CPU's shuffles are quickest within 16 bytes, so each vector takes the pairs that will stay there.
    fn part_by_shuffling(&mut self, halves: &[Lane], joined: &mut Joined) -> Vec<Lane> {
        let scalar = self.builder.ty(halves[0].of).scalar;
        let mut picked = Vec::new();
        for block in halves.chunks(8) {
            let vectors = [[0, 1, 4, 5], [2, 3, 6, 7]].map(|order| {
                let wholes = self.join(order.map(|at| block[at].of).into(), joined);
                self.builder.emit(scalar.times(8), Op::Reinterpret(wholes))
            });
            picked.extend(block.iter().enumerate().map(|(lane, half)| Lane {
                of: vectors[lane % 4 / 2],
                at: lane / 4 * 4 + lane % 2 * 2 + half.at,
            }));
        }
        picked
    }

    fn join(&mut self, pairs: Vec<Value>, joined: &mut Joined) -> Value {
        *joined.entry(pairs).or_insert_with_key(|pairs| {
            let half = self.builder.ty(pairs[0]).scalar;
            let whole = [Scalar::UShort, Scalar::UInt, Scalar::ULong][half.size().ilog2() as usize];
            let wholes = pairs.iter().map(|&each| Lane {
                of: self.builder.emit(whole.into(), Op::Reinterpret(each)),
                at: 0,
            });
            let wholes = wholes.collect();
            self.builder.pack(wholes)
        })
    }
}
