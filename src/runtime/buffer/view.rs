//! Views: the handles of buffers and their crops.

use super::allocation::{Allocation, Era, Visibility};
use super::contents;
use super::registration::Registration;
use crate::abi::{TYPE_FLOAT, TYPE_INT, TYPE_UINT};
use crate::error::{Cause, Error, Result, fail, failure};
use crate::plan::copy::layout::Layout;
use crate::runtime::device::Queue;
use crate::runtime::handles::{Handle, Table};
use crate::runtime::memory::{Lifespan, Shape};
use crate::settings::SETTINGS;
use crate::ze::ImageShape;
use std::ops::Range;
use std::sync::{Arc, Weak};
use ze_sys::{ZE_IMAGE_FORMAT_TYPE_FLOAT, ZE_IMAGE_FORMAT_TYPE_SINT, ZE_IMAGE_FORMAT_TYPE_UINT};

/// Whether the buffer that a crop was taken from was device-dirty then.
#[derive(Clone, Copy, PartialEq)]
pub enum Parent {
    Clean,
    DirtyOrUnknown,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    /// It was allocated, so detaching it leaves the memory to the holder of its native handle.
    Owner,
    Wrapper,
    Crop(Parent),
}

#[derive(Clone)]
pub(super) struct View {
    pub allocation: Arc<Allocation>,
    /// Of the minimum element, from the start of the block.
    pub offset: i64,
    /// The allocation's era in which this view's elements were last known to be there.
    pub era: Era,
    pub role: Role,
    /// See [`HostSide::may_write`](super::host_side::HostSide::may_write).
    pub may_write_in_place: bool,
    /// How many commands have been meant to write through this view.
    pub writes: u64,
    /// The last view of a registered buffer ends its registration.
    pub registration: Option<Arc<Registration>>,
}

const TAG: u16 = 0x5a42;
pub type ViewId = Handle<TAG>;
pub(super) static VIEWS: Table<View, TAG> = Table::new();

/// The one way in which Halide's own code uses a handle that it has freed.
pub const MEMOIZED_STAGE: &str = "If the pipeline calls memoize() on a GPU stage, remove that: \
    Halide frees the stage's device memory while its cache still holds it";

#[cold]
pub(super) fn unknown(id: ViewId) -> Error {
    match id.has_tag() {
        true => failure!("the device handle {id} has been freed. {MEMOIZED_STAGE}"),
        false => failure!("the device handle {id} is not one of this runtime's"),
    }
}

pub(super) fn view(id: ViewId) -> Result<View> {
    VIEWS.get(id).ok_or_else(|| unknown(id))
}

pub fn allocation_of(id: ViewId) -> Result<Arc<Allocation>> {
    view(id).map(|view| view.allocation)
}

pub fn share_an_allocation(one: ViewId, other: ViewId) -> bool {
    matches!((allocation_of(one), allocation_of(other)), (Ok(one), Ok(other)) if Arc::ptr_eq(&one, &other))
}

/// Records that all of the view's elements have just been copied from the host or to it.
pub fn note_whole_transfer(id: ViewId) {
    VIEWS.with(id, |view| {
        if view.role == Role::Owner {
            view.allocation.note_that_it_matches_host();
        }
    });
}

pub(super) fn allocations() -> impl Iterator<Item = Arc<Allocation>> {
    VIEWS.values().into_iter().map(|view| view.allocation)
}

impl View {
    pub fn new(allocation: Arc<Allocation>, offset: i64, role: Role) -> View {
        View { era: allocation.era(), ..View::fresh(allocation, offset, role) }
    }

    #[inline(always)]
    fn fresh(allocation: Arc<Allocation>, offset: i64, role: Role) -> View {
        View {
            allocation,
            offset,
            era: 0,
            role,
            may_write_in_place: true,
            writes: 0,
            registration: None,
        }
    }

    /// Checks that the view holds `layout`, and takes that as its shape.
    pub fn with_layout(self, layout: &Layout) -> Result<View> {
        check_fits(self.allocation.shape, self.offset, layout)?;
        let host = self.allocation.host_side_in_use();
        let may_write_in_place = host.is_none_or(|host| host.may_write(self.offset, layout));
        Ok(View { may_write_in_place, ..self })
    }
}

fn check_within(size: u64, offset: i64, span: Range<i64>) -> Result {
    let start = offset + span.start;
    let end = offset + span.end;
    if !span.is_empty() && (start < 0 || end as u64 > size) {
        fail!("the buffer spans bytes {start} to {end}, outside its device allocation of {size}");
    }
    Ok(())
}

fn check_fits(shape: Shape, offset: i64, layout: &Layout) -> Result {
    let span = layout.span();
    if span.is_empty() {
        return Ok(());
    }
    let Shape::Image(image) = shape else { return check_within(shape.bytes(), offset, span) };
    let extents = layout.axes().iter().map(|axis| axis.extent as u32);
    let expected = &image.extent[..image.rank.into()];
    if !extents.eq(expected.iter().copied()) || layout.element != u64::from(image.pixel_bytes) {
        fail!("the buffer's shape is not that of its texture, {expected:?}");
    }
    Ok(())
}

/// A view of memory that is not the view's own, which must hold `layout` at `offset`.
pub fn open_checked(allocation: Arc<Allocation>, offset: i64, layout: &Layout) -> Result<ViewId> {
    VIEWS.insert(View::new(allocation, offset, Role::Wrapper).with_layout(layout)?)
}

pub(super) fn attach(id: ViewId, registration: Arc<Registration>) {
    VIEWS.with(id, |view| view.registration = Some(registration));
}

#[inline(always)]
fn allocate_shape(queue: &Queue, shape: Shape, origin: i64, lifespan: Lifespan) -> Result<ViewId> {
    let block = queue.device.allocate(shape, lifespan, queue.stream)?;
    if SETTINGS.check {
        contents::fill_with_pattern(queue, &block, shape)?;
    }
    let allocation = Allocation::new(shape, origin, Arc::new(block), Visibility::Private);
    VIEWS.insert(View::fresh(allocation, origin, Role::Owner))
}

/// Memory for the bytes in `span`, which counts from the minimum element.
pub fn allocate(queue: &Queue, span: Range<i64>, lifespan: Lifespan) -> Result<ViewId> {
    allocate_shape(queue, Shape::Device(span.end.abs_diff(span.start)), -span.start, lifespan)
}

/// An image for the elements of `layout`, whose `halide_type_code_t` is `code`.
pub fn allocate_image(
    queue: &Queue,
    layout: &Layout,
    code: u8,
    lifespan: Lifespan,
) -> Result<ViewId> {
    let format = match (code, layout.element) {
        (TYPE_INT, 1 | 2 | 4 | 8) => ZE_IMAGE_FORMAT_TYPE_SINT,
        (TYPE_UINT, 1 | 2 | 4 | 8) => ZE_IMAGE_FORMAT_TYPE_UINT,
        (TYPE_FLOAT, 2 | 4 | 8) => ZE_IMAGE_FORMAT_TYPE_FLOAT,
        (_, bytes) => fail!(
            "a texture holds integers of 8 to 64 bits or floats of 16 to 64, not type code {code} of {} bits",
            bytes * 8
        ),
    };
    let rank = layout.axes().len();
    if !(1..=3).contains(&rank) {
        fail!("a texture has 1 to 3 dimensions, not {rank}");
    }
    let mut extent = [1; 3];
    for (size, axis) in extent.iter_mut().zip(layout.axes()) {
        *size = axis.extent.max(1) as u32;
    }
    let shape = ImageShape { rank: rank as u8, extent, format, pixel_bytes: layout.element as u8 };
    allocate_shape(queue, Shape::Image(shape), 0, lifespan)
}

pub fn check_holds(id: ViewId, layout: &Layout) -> Result {
    let place = VIEWS.with(id, |view| (view.allocation.shape, view.offset));
    let (shape, offset) = place.ok_or_else(|| unknown(id))?;
    check_fits(shape, offset, layout)
}

/// Like [`check_holds`] for a plain buffer, of which only the span matters. Gives false for a
/// texture, and checks nothing then.
pub fn check_span(id: ViewId, span: Range<i64>) -> Result<bool> {
    let room = VIEWS.with(id, |view| match view.allocation.shape {
        Shape::Device(size) | Shape::Pinned(size) => Some((view.offset, size)),
        Shape::Image(_) => None,
    });
    let Some((offset, size)) = room.ok_or_else(|| unknown(id))? else { return Ok(false) };
    check_within(size, offset, span).map(|()| true)
}

/// Fails if the view's elements were lost, and have not been written since.
pub fn check_contents(id: ViewId) -> Result {
    let view = view(id)?;
    if view.era == view.allocation.era() { Ok(()) } else { Err(Cause::ContentsLost.into()) }
}

pub fn is_image(id: ViewId) -> Result<bool> {
    Ok(matches!(view(id)?.allocation.shape, Shape::Image(_)))
}

/// Whether nothing has been written to the allocation yet.
pub fn is_blank(id: ViewId) -> bool {
    VIEWS.with(id, |view| view.allocation.is_blank()).unwrap_or(false)
}

/// A new view `distance` bytes on, which must hold `layout` if there is one.
pub fn crop(of: ViewId, distance: i64, layout: Option<&Layout>, parent: Parent) -> Result<ViewId> {
    let whole = view(of)?;
    let crop = View { offset: whole.offset + distance, role: Role::Crop(parent), ..whole };
    VIEWS.insert(match layout {
        Some(layout) => crop.with_layout(layout)?,
        None => crop,
    })
}

#[inline(always)]
pub(super) fn remove(id: ViewId) -> Result<View> {
    VIEWS.remove(id).ok_or_else(|| unknown(id))
}

/// What a view shows at one moment, to be compared with a later one.
#[derive(Clone)]
pub struct Version {
    allocation: Weak<Allocation>,
    /// Of the view's minimum element in the allocation.
    pub offset: i64,
    allocation_writes: u64,
    pub view_writes: u64,
}

impl Version {
    pub fn of(id: ViewId) -> Option<Version> {
        VIEWS.with(id, |view| Version {
            allocation: Arc::downgrade(&view.allocation),
            offset: view.offset,
            allocation_writes: view.allocation.writes(),
            view_writes: view.writes,
        })
    }

    /// Whether both are of one allocation, with no write to it between them.
    pub fn has_same_contents(&self, other: &Version) -> bool {
        self.allocation.ptr_eq(&other.allocation)
            && self.allocation_writes == other.allocation_writes
    }
}

pub fn crop_offset(id: ViewId) -> Result<i64> {
    view(id).map(|view| view.offset - view.allocation.origin)
}
