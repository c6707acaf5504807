//! A buffer's shape and host memory, checked.

use crate::abi::Buffer;
use crate::error::{Result, fail};
use crate::host_memory::HostMemory;
use crate::plan::layout::Layout;
use std::ops::Range;

pub fn layout(buf: Buffer) -> Result<Layout> {
    let Some(dimensions) = buf.dimensions() else {
        fail!(BadDimensions => "the buffer has {} dimensions, at {:?}", buf.rank(), buf.dim());
    };
    let element = buf.element_type().bits.div_ceil(8).into();
    Layout::new(element, dimensions.map(|it| [it.min, it.extent, it.stride]))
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
    let Some(layout) = layout(buf).ok().filter(|_| buf.host() != 0) else { return 0..0 };
    let address = |offset: i64| buf.host().wrapping_add_signed(offset as isize);
    address(layout.span().start)..address(layout.span().end)
}
