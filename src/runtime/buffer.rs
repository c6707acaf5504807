//! What a `halide_buffer_t`'s `device` field names: a view, at some offset, of an allocation.

use super::allocation::{Allocation, Need};
pub use super::block::Lifespan;
use super::block::{Block, Shape};
use super::registry::Queue;
use super::table::Table;
use crate::abi::{TYPE_FLOAT, TYPE_INT, TYPE_UINT};
use crate::error::{Error, Result, fail, failure};
use crate::plan::layout::Layout;
use crate::ze::ImageShape;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use ze_sys::{ZE_IMAGE_FORMAT_TYPE_FLOAT, ZE_IMAGE_FORMAT_TYPE_SINT, ZE_IMAGE_FORMAT_TYPE_UINT};

#[derive(Clone)]
pub(super) struct View {
    pub allocation: Arc<Allocation>,
    /// Of the minimum element, from the start of the block.
    pub offset: i64,
    /// The allocation's era in which this view's elements were last known to be there.
    era: u32,
    /// It was allocated, so detaching it leaves the memory to the holder of its native handle.
    owner: bool,
    /// It is a crop of a buffer that was not device-dirty.
    pub of_clean_parent: bool,
}

/// A stand-in for a `cl_mem`. It keeps the allocation alive only between a detach and the next wrap.
#[derive(Clone)]
struct Native(Weak<Allocation>, Option<Arc<Allocation>>);

static VIEWS: Table<View, 0x5a42> = Table::new();
static NATIVES: Table<Native, 0x5a4e> = Table::new();

#[cold]
fn unknown(handle: u64) -> Error {
    match VIEWS.recognises(handle) {
        true => failure!("the device handle {handle:#x} has been freed"),
        false => failure!("the device handle {handle:#x} is not one of this runtime's"),
    }
}

pub(super) fn view(handle: u64) -> Result<View> {
    VIEWS.get(handle).ok_or_else(|| unknown(handle))
}

pub(super) fn all_allocations() -> Vec<Arc<Allocation>> {
    let detached = NATIVES.values().into_iter().filter_map(|native| native.1);
    VIEWS.values().into_iter().map(|view| view.allocation).chain(detached).collect()
}

pub(super) fn open(allocation: Arc<Allocation>, offset: i64, owner: bool) -> Result<u64> {
    VIEWS.insert(View { era: allocation.era(), allocation, offset, owner, of_clean_parent: false })
}

fn allocate_shape(queue: &Queue, shape: Shape, origin: i64, lifespan: Lifespan) -> Result<u64> {
    let block = Arc::new(queue.device.allocate(shape, lifespan, queue.stream)?);
    open(Allocation::new(shape, origin, block, false), origin, true)
}

/// `size` bytes, of which the minimum element is `origin` bytes in.
pub fn allocate(queue: &Queue, size: u64, origin: i64, lifespan: Lifespan) -> Result<u64> {
    allocate_shape(queue, Shape::Device(size), origin, lifespan)
}

/// An image for the elements of `layout`, whose `halide_type_code_t` is `code`.
pub fn allocate_image(queue: &Queue, layout: &Layout, code: u8, lifespan: Lifespan) -> Result<u64> {
    let format = match (code, layout.element) {
        (TYPE_INT, 1 | 2 | 4) => ZE_IMAGE_FORMAT_TYPE_SINT,
        (TYPE_UINT, 1 | 2 | 4) => ZE_IMAGE_FORMAT_TYPE_UINT,
        (TYPE_FLOAT, 2 | 4) => ZE_IMAGE_FORMAT_TYPE_FLOAT,
        (_, bytes) => fail!(
            "a texture holds integers of 8 to 32 bits or floats of 16 or 32, not type code {code} of {} bits",
            bytes * 8
        ),
    };
    let rank = layout.axes().len();
    let Some(&limit) = queue.device.gpu().max_image.get(rank.wrapping_sub(1)) else {
        fail!("a texture has 1 to 3 dimensions, not {rank}");
    };
    let mut extent = [1; 3];
    for (size, axis) in extent.iter_mut().zip(layout.axes()) {
        *size = axis.extent.max(1) as u32;
        if *size > limit {
            fail!(
                "a texture extent of {size} is over the device's limit of {limit} for {rank} dimensions"
            );
        }
    }
    let shape = ImageShape { rank: rank as u8, extent, format, pixel_bytes: layout.element as u8 };
    allocate_shape(queue, Shape::Image(shape), 0, lifespan)
}

impl View {
    pub(super) fn check_holds(&self, layout: &Layout) -> Result {
        let (span, size) = (layout.span(), self.allocation.shape.bytes());
        let (start, end) = (self.offset + span.start, self.offset + span.end);
        match self.allocation.shape {
            _ if layout.is_empty() => Ok(()),
            Shape::Image(image) => {
                let extents = layout.axes().iter().map(|axis| axis.extent as u32);
                let expected = &image.extent[..image.rank.into()];
                if !extents.eq(expected.iter().copied())
                    || layout.element != u64::from(image.pixel_bytes)
                {
                    fail!("the buffer's shape is not that of its texture, {expected:?}");
                }
                Ok(())
            }
            _ if start < 0 || end as u64 > size => {
                fail!(
                    "the buffer spans bytes {start} to {end}, outside its device allocation of {size}"
                )
            }
            _ => Ok(()),
        }
    }
}

pub fn check_holds(handle: u64, layout: &Layout) -> Result {
    view(handle)?.check_holds(layout)
}

pub fn is_image(handle: u64) -> Result<bool> {
    Ok(matches!(view(handle)?.allocation.shape, Shape::Image(_)))
}

/// Whether nothing has been written to the allocation yet.
pub fn is_blank(handle: u64) -> bool {
    VIEWS.with(handle, |view| !view.allocation.written.load(Relaxed)).unwrap_or(false)
}

/// A new view `distance` bytes on, which must hold `layout` if there is one.
pub fn crop(
    parent: u64,
    distance: i64,
    layout: Option<&Layout>,
    of_clean_parent: bool,
) -> Result<u64> {
    let parent = view(parent)?;
    let crop = View { offset: parent.offset + distance, owner: false, of_clean_parent, ..parent };
    layout.map_or(Ok(()), |layout| crop.check_holds(layout))?;
    VIEWS.insert(crop)
}

/// The memory goes when its last view does, in whatever order they are freed.
pub fn free(handle: u64) -> Result {
    VIEWS.remove(handle).map(drop).ok_or_else(|| unknown(handle))
}

pub fn crop_offset(handle: u64) -> Result<i64> {
    view(handle).map(|view| view.offset - view.allocation.origin)
}

pub fn native(handle: u64) -> Result<u64> {
    let allocation = view(handle)?.allocation;
    if allocation.native.load(Relaxed) == 0 {
        let fresh = NATIVES.insert(Native(Arc::downgrade(&allocation), None))?;
        if allocation.native.compare_exchange(0, fresh, Relaxed, Relaxed).is_err() {
            forget_native(fresh);
        }
    }
    Ok(allocation.native.load(Relaxed))
}

pub(super) fn forget_native(native: u64) {
    NATIVES.remove(native);
}

/// A view of what [`native`] stands for, unless `native` is no such handle.
pub fn wrap_native(native: u64, layout: &Layout) -> Result<Option<u64>> {
    let Some(allocation) = NATIVES.with(native, |entry| entry.0.upgrade()).flatten() else {
        if NATIVES.recognises(native) {
            fail!("the memory behind the handle {native:#x} has been freed");
        }
        return Ok(None);
    };
    let (era, offset) = (allocation.era(), allocation.origin);
    let mut view = View { allocation, offset, era, owner: false, of_clean_parent: false };
    view.check_holds(layout)?;
    view.owner = NATIVES.with(native, |entry| entry.1.take()).flatten().is_some();
    VIEWS.insert(view).map(Some)
}

pub fn detach(handle: u64) -> Result {
    let View { allocation, owner, .. } = VIEWS.remove(handle).ok_or_else(|| unknown(handle))?;
    if owner {
        NATIVES.with(allocation.native.load(Relaxed), |entry| entry.1 = Some(allocation.clone()));
    }
    Ok(())
}

/// A view's place, which stays put while this is held.
pub struct Pin {
    pub block: Arc<Block>,
    pub offset: i64,
    pub writes: bool,
    /// The view's elements were lost with a device, and have not been written since.
    pub stale: bool,
}

/// Gives nothing if [`settle`] has to come first.
#[inline(always)]
pub(super) fn try_pin(handle: u64, queue: &Queue, need: Need, writes: bool) -> Result<Option<Pin>> {
    let pin = VIEWS.with(handle, |view| {
        let (block, era) = view.allocation.ready(queue, need, writes)?;
        Some(Pin { block, offset: view.offset, writes, stale: era != view.era })
    });
    let pin = pin.ok_or_else(|| unknown(handle))?;
    if let Some(Pin { block, .. }) = pin.as_ref().filter(|pin| pin.block.shared_on().is_some()) {
        block.device.catch_up(block, queue.stream_on(&block.device))?;
    }
    Ok(pin)
}

pub(super) fn settle(handle: u64, queue: &Queue, need: Need, writes: bool) -> Result {
    view(handle)?.allocation.settle(queue, need, writes)
}

/// For a caller that holds no other pin.
pub(super) fn pin(handle: u64, queue: &Queue, need: Need, writes: bool) -> Result<Pin> {
    loop {
        match try_pin(handle, queue, need, writes)? {
            Some(pin) => return Ok(pin),
            None => settle(handle, queue, need, writes)?,
        }
    }
}

/// Declares that what the view holds is wanted as it is.
pub(super) fn refresh(handle: u64) {
    VIEWS.with(handle, |view| view.era = view.allocation.era());
}

/// Waits for the queue's own work and for all that uses the buffer. Other threads' work goes on.
pub fn sync(queue: &Queue, handle: u64) -> Result {
    let pin = pin(handle, queue, Need::Anywhere, false)?;
    let (device, uses) = (pin.block.device.clone(), pin.block.uses.before(true));
    drop(pin);
    device.finish(Some(queue.stream_on(&device)))?;
    uses.into_iter().try_for_each(|point| device.wait(point))
}
