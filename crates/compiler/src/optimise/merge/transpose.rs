//! A vector of every fourth or eighth element takes a shuffle for each vector that it draws on. Taking the
//! even or the odd lanes of two vectors at a time, its neighbours can share most of those.

use super::Merger;
use crate::ir::{Block, Lane, Op, Statement, Value};
use rustc_hash::FxHashMap;

/// The even (0) or odd (1) lanes of two vectors.
type Halves = FxHashMap<([Value; 2], usize), Value>;

impl Merger {
    pub(super) fn transpose_in_stages(&mut self, block: Block) -> Block {
        let mut halves = Halves::default();
        self.builder.open();
        for statement in block {
            while let Statement::Let(value) = statement
                && let Some(lanes) = self.one_stage(value, &mut halves)
            {
                self.builder.kernel[value].op = Op::Lanes(lanes);
            }
            self.builder.push(statement);
        }
        self.builder.close()
    }

    /// The same lanes from half as many vectors, if they are a few of each of four or more.
    fn one_stage(&mut self, value: Value, halves: &mut Halves) -> Option<Vec<Lane>> {
        let Op::Lanes(lanes) = self.builder.kernel[value].op.clone() else { return None };
        let runs: Vec<&[Lane]> = lanes.chunk_by(|a, b| a.of == b.of).collect();
        let (ty, parity) = (self.builder.ty(lanes[0].of), lanes[0].at % 2);
        let suits = |lane: &Lane| self.builder.ty(lane.of) == ty && lane.at % 2 == parity;
        if runs.len() < 4 || runs.len() % 2 == 1 || ty.lanes < 4 || !lanes.iter().all(suits) {
            return None;
        }
        let mut staged = Vec::new();
        for pair in runs.chunks(2) {
            let sources = [pair[0][0].of, pair[1][0].of];
            let of = *halves.entry((sources, parity)).or_insert_with(|| {
                let half = |of| (parity..ty.lanes).step_by(2).map(move |at| Lane { of, at });
                self.builder.emit(ty, Op::Lanes(sources.into_iter().flat_map(half).collect()))
            });
            for (run, first) in pair.iter().zip([0, ty.lanes / 2]) {
                staged.extend(run.iter().map(|lane| Lane { of, at: first + lane.at / 2 }));
            }
        }
        Some(staged)
    }
}
