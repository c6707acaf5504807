//! The shape of a buffer, checked so that no later arithmetic on it can overflow.

use crate::error::{Result, fail};
use std::ops::Range;

pub const MAX_DIMENSIONS: usize = 16;
/// The most bytes that a buffer may span or hold.
pub const MAX_BYTES: u64 = 1 << 47;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Axis {
    pub min: i64,
    pub extent: i64,
    /// In bytes.
    pub stride: i64,
}

/// Offsets are in bytes from the element at the minimum coordinates.
#[derive(Clone, Debug, PartialEq)]
pub struct Layout {
    pub element: u64,
    rank: usize,
    axes: [Axis; MAX_DIMENSIONS],
}

impl Layout {
    /// Takes each dimension as `[min, extent, stride]`, with the stride in elements.
    pub fn new(element: u64, dims: impl ExactSizeIterator<Item = [i32; 3]>) -> Result<Layout> {
        let rank = dims.len();
        if rank > MAX_DIMENSIONS {
            fail!(BadDimensions => "the buffer has {rank} dimensions; the limit is {MAX_DIMENSIONS}");
        }
        if element == 0 {
            fail!(BadType => "the buffer's element type has 0 bits");
        }
        let mut axes = [Axis::default(); MAX_DIMENSIONS];
        let (mut span, mut bytes) = (element, element);
        for (at, dim) in dims.enumerate() {
            let [min, extent, stride] = dim.map(i64::from);
            if extent < 0 {
                fail!(BufferExtentsNegative => "dimension {at} has the negative extent {extent}");
            }
            axes[at] = Axis { min, extent, stride: stride * element as i64 };
            let reach = axes[at].stride.unsigned_abs().saturating_mul(extent.max(1) as u64 - 1);
            span = span.saturating_add(reach);
            bytes = bytes.saturating_mul(extent as u64);
        }
        if span.max(bytes) > MAX_BYTES {
            fail!(BufferAllocationTooLarge => "the buffer's size overflows the limit of {MAX_BYTES} bytes");
        }
        Ok(Layout { element, rank, axes })
    }

    pub fn axes(&self) -> &[Axis] {
        &self.axes[..self.rank]
    }

    pub fn is_empty(&self) -> bool {
        self.axes().iter().any(|axis| axis.extent == 0)
    }

    /// From the lowest byte to one past the highest.
    pub fn span(&self) -> Range<i64> {
        if self.is_empty() {
            return 0..0;
        }
        span(self.element, self.axes().iter().map(|axis| (axis.extent as u64, axis.stride)))
    }

    /// The bytes in [`Layout::span`].
    pub fn size(&self) -> u64 {
        let span = self.span();
        (span.end - span.start) as u64
    }

    /// The coordinates that both layouts hold, densely packed. They have the same rank.
    pub fn overlap(&self, other: &Layout) -> Layout {
        let mut dense = self.clone();
        let mut stride = self.element as i64;
        for (axis, other) in dense.axes.iter_mut().zip(other.axes()) {
            let min = axis.min.max(other.min);
            let end = (axis.min + axis.extent).min(other.min + other.extent);
            *axis = Axis { min, extent: (end - min).max(0), stride };
            stride = stride.saturating_mul(axis.extent);
        }
        dense
    }

    /// Whether every coordinate of `other`, which has the same rank, is one of ours.
    pub fn covers(&self, other: &Layout) -> bool {
        let within = |(own, other): (&Axis, &Axis)| {
            own.min <= other.min && other.min + other.extent <= own.min + own.extent
        };
        other.is_empty() || self.axes().iter().zip(other.axes()).all(within)
    }

    /// The offset of an element, if the buffer's arithmetic can express it.
    pub fn offset_of(&self, coordinates: impl Iterator<Item = i64>) -> Option<i64> {
        let term = |(axis, at): (&Axis, i64)| i128::from(at - axis.min) * i128::from(axis.stride);
        let offset: i128 = self.axes().iter().zip(coordinates).map(term).sum();
        (offset.unsigned_abs() <= MAX_BYTES.into()).then_some(offset as i64)
    }
}

/// The bytes that runs of `run` bytes cover when repeated by each `(extent, stride)`.
pub fn span(run: u64, dims: impl Iterator<Item = (u64, i64)>) -> Range<i64> {
    dims.fold(0..run as i64, |span, (extent, stride)| {
        let reach = (extent as i64 - 1) * stride;
        span.start + reach.min(0)..span.end + reach.max(0)
    })
}
