//! Rebuilds a strided copy from its contiguous runs, which Halide's own runtime sends one by one.

use super::layout::MAX_DIMENSIONS;
use super::plan::{Dim, Plan};

/// Equal shapes, repeated at a constant distance.
struct Series {
    first: Plan,
    repeat: Dim,
}

impl Series {
    #[inline]
    fn extend(&mut self, next: &Plan) -> bool {
        if next.run != self.first.run || next.dims != self.first.dims {
            return false;
        }
        let (src, dst) = (next.src - self.first.src, next.dst - self.first.dst);
        let count = self.repeat.extent as i64;
        if count == 1 {
            (self.repeat.src, self.repeat.dst) = (src, dst);
        } else if src != self.repeat.src * count || dst != self.repeat.dst * count {
            return false;
        }
        self.repeat.extent += 1;
        true
    }

    fn close(mut self) -> Plan {
        if self.repeat.extent > 1 {
            self.first.dims.push(self.repeat);
        }
        self.first
    }
}

/// Level `n` collects the series that level `n - 1` has finished, so higher levels hold older runs.
#[derive(Default)]
pub struct Joiner {
    levels: [Option<Series>; MAX_DIMENSIONS],
    closed: Vec<Plan>,
}

impl Joiner {
    #[inline]
    pub fn push(&mut self, src: i64, dst: i64, run: u64) {
        self.add(0, Plan::plain(src, dst, run));
    }

    #[inline]
    fn add(&mut self, from_level: usize, mut shape: Plan) {
        for level in &mut self.levels[from_level..] {
            if level.as_mut().is_some_and(|series| series.extend(&shape)) {
                return;
            }
            let fresh = Series { first: shape, repeat: Dim { extent: 1, src: 0, dst: 0 } };
            let Some(ended) = level.replace(fresh) else { return };
            shape = ended.close();
        }
        self.closed.push(shape);
    }

    /// The copies, in the order in which their runs came.
    pub fn finish(mut self) -> impl Iterator<Item = Plan> {
        for level in 0..MAX_DIMENSIONS {
            if let Some(series) = self.levels[level].take() {
                self.add(level + 1, series.close());
            }
        }
        self.closed.into_iter().map(Plan::simplified)
    }
}
