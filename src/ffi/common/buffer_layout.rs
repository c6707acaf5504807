//! A buffer's shape and host memory, checked.

use crate::abi::Buffer;
use crate::error::{Result, fail};
use crate::host_memory::HostMemory;
use crate::plan::copy::layout::{Layout, checked_span};
use std::ops::Range;

fn element_bytes(buf: Buffer) -> u64 {
    buf.element_type().bits.div_ceil(8).into()
}

fn dimensions(buf: Buffer) -> Result<impl ExactSizeIterator<Item = [i32; 3]> + Clone> {
    let Some(dimensions) = buf.dimensions() else {
        fail!(BadDimensions => "the buffer has {} dimensions, at {:?}", buf.rank(), buf.dim());
    };
    Ok(dimensions.map(|it| [it.min, it.extent, it.stride]))
}

pub fn layout(buf: Buffer) -> Result<Layout> {
    Layout::new(element_bytes(buf), dimensions(buf)?)
}

/// The bytes that the buffer spans, counted from its minimum element. It makes the same checks as
/// [`layout`], and is much quicker.
#[inline(always)]
pub fn span(buf: Buffer) -> Result<Range<i64>> {
    checked_span(element_bytes(buf), dimensions(buf)?)
}

/// The layout of a buffer that has no device memory yet.
pub fn vacant_layout(buf: Buffer) -> Result<Layout> {
    if buf.device() != 0 {
        fail!("the buffer has device memory already");
    }
    layout(buf)
}

/// The host memory that the buffer spans, with its layout.
pub fn host_memory(buf: &Buffer) -> Result<(HostMemory<'_>, Layout)> {
    let layout = layout(*buf)?;
    if buf.host() == 0 && !layout.is_empty() {
        fail!(HostIsNull => "the buffer has no host memory");
    }
    let start = buf.host().wrapping_add_signed(layout.span().start as isize);
    // SAFETY: the application vouches for the elements that its buffer describes.
    Ok((unsafe { HostMemory::new(start, layout.size()) }, layout))
}

/// The addresses that the buffer spans on the host: none if it has no memory there, or a bad shape.
pub fn host_addresses(buf: Buffer) -> Range<usize> {
    let Some(span) = span(buf).ok().filter(|_| buf.host() != 0) else { return 0..0 };
    let address = |offset: i64| buf.host().wrapping_add_signed(offset as isize);
    address(span.start)..address(span.end)
}
