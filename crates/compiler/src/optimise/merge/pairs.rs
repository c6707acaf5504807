//! Interpolation gathers two neighbours in each lane. Loaded as one wider integer a lane, and parted by two
//! shuffles, they take half the instructions of two gathers.

use super::Merger;
use crate::ir::{Block, Lane, Op, Statement, Value};
use crate::types::Scalar;
use rustc_hash::FxHashMap;

impl Merger {
    pub(super) fn gather_pairs(&mut self, block: Block) -> Block {
        let mut joined: FxHashMap<Vec<Value>, Value> = FxHashMap::default();
        self.builder.open();
        for statement in block {
            if let Statement::Let(value) = statement
                && let Some(lanes) = self.halves_of_pairs(value)
            {
                let mut picked = Vec::new();
                // A CPU's shuffles are quickest within 16 bytes, so each vector takes the pairs that will stay there.
                for lane in 0..lanes.len() {
                    let (block, within) = (lane / 8 * 8, lane % 8);
                    let order = if within % 4 < 2 { [0, 1, 4, 5] } else { [2, 3, 6, 7] };
                    let pairs = Vec::from(order.map(|at| lanes[block + at].of));
                    let of =
                        *joined.entry(pairs).or_insert_with_key(|pairs| self.side_by_side(pairs));
                    picked.push(Lane { of, at: within / 4 * 4 + within % 2 * 2 + lanes[lane].at });
                }
                self.builder.kernel[value].op = Op::Lanes(picked);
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

    fn side_by_side(&mut self, pairs: &[Value]) -> Value {
        let pair = self.builder.ty(pairs[0]);
        let whole =
            [Scalar::UShort, Scalar::UInt, Scalar::ULong][pair.scalar.size().ilog2() as usize];
        let wholes = pairs.iter().map(|&each| Lane {
            of: self.builder.emit(whole.into(), Op::Reinterpret(each)),
            at: 0,
        });
        let wholes = wholes.collect();
        let vector = self.builder.pack(wholes);
        self.builder.emit(pair.scalar.times(2 * pairs.len()), Op::Reinterpret(vector))
    }
}
