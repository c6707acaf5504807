//! Strided copies in any direction: the fewest dimensions, and pieces that a driver can take.

use super::layout::{Axis, Layout, span};
use std::ops::Range;

/// One loop of a copy, with strides in bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Dim {
    pub extent: u64,
    pub src: i64,
    pub dst: i64,
}

/// Moves `run` contiguous bytes from offset `src` to offset `dst` at every point of `dims`,
/// which go from the innermost to the outermost. It is never empty.
#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    pub run: u64,
    pub src: i64,
    pub dst: i64,
    pub dims: Vec<Dim>,
}

impl Plan {
    pub fn plain(src: i64, dst: i64, run: u64) -> Plan {
        Plan { run, src, dst, dims: Vec::new() }
    }

    /// Copies the coordinates that two layouts of one rank and element size share, if there are any.
    pub fn between(src: &Layout, dst: &Layout) -> Option<Plan> {
        let mut plan = Plan::plain(0, 0, src.element);
        for (from, to) in src.axes().iter().zip(dst.axes()) {
            let min = from.min.max(to.min);
            let extent = (from.min + from.extent).min(to.min + to.extent) - min;
            if extent <= 0 {
                return None;
            }
            plan.src += (min - from.min) * from.stride;
            plan.dst += (min - to.min) * to.stride;
            // Merging here means that a dense buffer, the usual kind, allocates no list of loops.
            if from.stride == plan.run as i64 && to.stride == plan.run as i64 {
                plan.run *= extent as u64;
            } else if extent > 1 {
                plan.dims.push(Dim { extent: extent as u64, src: from.stride, dst: to.stride });
            }
        }
        Some(plan.simplified())
    }

    /// The same result in the fewest dimensions, ordered by the destination's addresses.
    pub fn simplified(mut self) -> Plan {
        // In a loop whose destination stride is 0, only the last write counts.
        for dim in self.dims.iter_mut().filter(|dim| dim.dst == 0) {
            self.src += (dim.extent as i64 - 1) * dim.src;
            dim.extent = 1;
        }
        self.merged()
    }

    fn merged(mut self) -> Plan {
        if self.dims.is_empty() {
            return self;
        }
        self.dims.retain(|dim| dim.extent > 1);
        for dim in self.dims.iter_mut().filter(|dim| dim.dst < 0) {
            self.src += (dim.extent as i64 - 1) * dim.src;
            self.dst += (dim.extent as i64 - 1) * dim.dst;
            (dim.src, dim.dst) = (-dim.src, -dim.dst);
        }
        self.dims.sort_by_key(|dim| (dim.dst == 0, dim.dst));
        self.dims.dedup_by(|outer, inner| {
            let extent = inner.extent as i64;
            let continues = outer.src == inner.src * extent && outer.dst == inner.dst * extent;
            if continues {
                inner.extent *= outer.extent;
            }
            continues
        });
        let run = self.run as i64;
        if self.dims.first().is_some_and(|dim| dim.src == run && dim.dst == run) {
            self.run *= self.dims.remove(0).extent;
        }
        self
    }

    /// The same pairs of bytes, copied the other way.
    pub fn reversed(mut self) -> Plan {
        std::mem::swap(&mut self.src, &mut self.dst);
        self.dims.iter_mut().for_each(|dim| std::mem::swap(&mut dim.src, &mut dim.dst));
        self.merged()
    }

    pub fn shifted(self, src: i64, dst: i64) -> Plan {
        Plan { src: self.src + src, dst: self.dst + dst, ..self }
    }

    /// The bytes that it reads, as a buffer's shape, unless that would take too many dimensions.
    pub fn source_layout(&self) -> Option<Layout> {
        let axis = |extent: u64, stride| Axis { min: 0, extent: extent as i64, stride };
        let loops = self.dims.iter().map(|dim| axis(dim.extent, dim.src));
        Layout::of_bytes(&std::iter::once(axis(self.run, 1)).chain(loops).collect::<Vec<_>>())
    }

    pub fn bytes(&self) -> u64 {
        self.dims.iter().fold(self.run, |bytes, dim| bytes * dim.extent)
    }

    /// The source's range of offsets, and the destination's.
    pub fn spans(&self) -> [Range<i64>; 2] {
        let side = |start: i64, stride: fn(&Dim) -> i64| {
            let span = span(self.run, self.dims.iter().map(|dim| (dim.extent, stride(dim))));
            start + span.start..start + span.end
        };
        [side(self.src, |dim| dim.src), side(self.dst, |dim| dim.dst)]
    }

    /// The longer of [`Plan::spans`].
    pub fn reach(&self) -> u64 {
        let [src, dst] = self.spans();
        (src.end - src.start).max(dst.end - dst.start) as u64
    }

    pub fn fits(&self, src_size: u64, dst_size: u64) -> bool {
        let [src, dst] = self.spans();
        src.start >= 0 && dst.start >= 0 && src.end as u64 <= src_size && dst.end as u64 <= dst_size
    }

    /// Whether every byte would be copied onto itself, given where the two sides start.
    pub fn is_identity(&self, src_base: usize, dst_base: usize) -> bool {
        src_base.wrapping_add(self.src as usize) == dst_base.wrapping_add(self.dst as usize)
            && self.dims.iter().all(|dim| dim.src == dim.dst)
    }

    /// Whether the two spans share addresses, given where the two sides start.
    pub fn overlaps(&self, src_base: usize, dst_base: usize) -> bool {
        let [src, dst] = self.spans();
        let gap = dst_base as i128 - src_base as i128;
        i128::from(src.start - dst.end) < gap && gap < i128::from(src.end - dst.start)
    }

    /// The widest power of two, up to 16 bytes, to which every run is aligned on both sides.
    pub fn unit(&self, src_base: usize, dst_base: usize) -> u64 {
        let starts = self.run as i64 | self.src | self.dst | (src_base | dst_base) as i64 | 16;
        1 << self.dims.iter().fold(starts, |bits, dim| bits | dim.src | dim.dst).trailing_zeros()
    }

    /// Two copies with the same effect: into [`Plan::bytes`] of dense memory, and out of it.
    pub fn through_dense(&self) -> (Plan, Plan) {
        let mut pack = Plan { dst: 0, ..self.clone() };
        let mut unpack = Plan { src: 0, ..self.clone() };
        let mut stride = self.run as i64;
        for (packed, unpacked) in pack.dims.iter_mut().zip(&mut unpack.dims) {
            (packed.dst, unpacked.src) = (stride, stride);
            stride *= packed.extent as i64;
        }
        (pack.merged(), unpack.merged())
    }

    /// Splits the copy into few pieces, none of which exceeds `limit` by `measure`.
    pub fn pieces(&self, measure: fn(&Plan) -> u64, limit: u64) -> Vec<Plan> {
        let cost = measure(self);
        if cost <= limit {
            return vec![self.clone()];
        }
        let outer = self.dims.last().copied().unwrap_or(Dim { extent: self.run, src: 1, dst: 1 });
        let step = (u128::from(outer.extent) * u128::from(limit) / u128::from(cost)).max(1) as u64;
        let piece = |start: u64| {
            let mut piece =
                self.clone().shifted(start as i64 * outer.src, start as i64 * outer.dst);
            *piece.dims.last_mut().map_or(&mut piece.run, |dim| &mut dim.extent) =
                step.min(outer.extent - start);
            piece.merged().pieces(measure, limit)
        };
        (0..outer.extent).step_by(step as usize).flat_map(piece).collect()
    }
}

impl std::fmt::Display for Plan {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let bytes = self.bytes();
        write!(formatter, "{bytes} bytes")?;
        if !self.dims.is_empty() {
            write!(formatter, " in {} rows of {}", bytes / self.run, self.run)?;
        }
        Ok(())
    }
}
