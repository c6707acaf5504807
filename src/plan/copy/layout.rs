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
    pub fn new(
        element: u64,
        dims: impl ExactSizeIterator<Item = [i32; 3]> + Clone,
    ) -> Result<Layout> {
        checked_span(element, dims.clone())?;
        let mut layout = Layout { element, rank: dims.len(), axes: Default::default() };
        for (axis, dim) in layout.axes.iter_mut().zip(dims) {
            let [min, extent, stride] = dim.map(i64::from);
            *axis = Axis { min, extent, stride: stride * element as i64 };
        }
        Ok(layout)
    }

    /// Makes a layout of bytes from axes whose span is already known to be within bounds.
    pub(super) fn of_bytes(axes: &[Axis]) -> Option<Layout> {
        let mut layout = Layout { element: 1, rank: axes.len(), axes: Default::default() };
        layout.axes.get_mut(..axes.len())?.copy_from_slice(axes);
        Some(layout)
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

/// The [`Layout::span`] of a shape, with all of [`Layout::new`]'s checks, at a fraction of its cost.
#[inline(always)]
pub fn checked_span(
    element: u64,
    dims: impl ExactSizeIterator<Item = [i32; 3]>,
) -> Result<Range<i64>> {
    let rank = dims.len();
    if rank > MAX_DIMENSIONS {
        fail!(BadDimensions => "the buffer has {rank} dimensions; the limit is {MAX_DIMENSIONS}");
    }
    if element == 0 {
        fail!(BadType => "the buffer's element type has 0 bits");
    }
    // These three count elements.
    let mut before_minimum = 0u64;
    let mut spanned = 1u64;
    let mut held = 1u64;
    for (at, [_, extent, stride]) in dims.enumerate() {
        if extent < 0 {
            fail!(BufferExtentsNegative => "dimension {at} has the negative extent {extent}");
        }
        let reach = u64::from(stride.unsigned_abs()) * (extent as u64).saturating_sub(1);
        spanned = spanned.saturating_add(reach);
        held = held.saturating_mul(extent as u64);
        if stride < 0 {
            before_minimum = before_minimum.saturating_add(reach);
        }
    }
    if spanned.max(held).saturating_mul(element) > MAX_BYTES {
        fail!(BufferAllocationTooLarge => "the buffer's size overflows the limit of {MAX_BYTES} bytes");
    }
    let start = -((before_minimum * element) as i64);
    Ok(if held == 0 { 0..0 } else { start..start + (spanned * element) as i64 })
}

/// The bytes that runs of `run` bytes cover when repeated by each `(extent, stride)`.
pub fn span(run: u64, dims: impl Iterator<Item = (u64, i64)>) -> Range<i64> {
    dims.fold(0..run as i64, |span, (extent, stride)| {
        let reach = (extent as i64 - 1) * stride;
        span.start + reach.min(0)..span.end + reach.max(0)
    })
}
