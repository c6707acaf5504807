//! Copies between whole buffers: host memory, device memory and textures.

use super::allocation::{Allocation, Need};
use super::pin::{self, Pin};
use super::view::{ViewId, view};
use super::withdraw::wait_or_withdraw;
use crate::error::{Cause, Result, fail};
use crate::host_memory::HostMemory;
use crate::plan::copy::Plan;
use crate::plan::copy::layout::Layout;
use crate::runtime::device::{OwnedBlock, Queue};
use crate::runtime::memory::Shape;
use crate::runtime::submit::{Access, ImageRegion};
use crate::runtime::transfer::{self, Copier, Endpoint, ImageDirection, Pace, Pending};
use std::sync::Arc;

/// One side of a buffer.
#[derive(Clone, Copy)]
pub enum Place<'a> {
    /// With the offset in it of the minimum element.
    Host(HostMemory<'a>, i64),
    Device(ViewId),
}

/// How much of its destination a copy writes.
#[derive(Clone, Copy, PartialEq)]
pub enum Coverage {
    Whole,
    Part,
}

/// A place whose memory stays where it is.
enum PinnedPlace<'a> {
    Host(HostMemory<'a>, i64),
    Device(ViewId, Pin),
}

/// An endpoint with the offset in it of the minimum element.
struct Located<'a> {
    endpoint: Endpoint<'a>,
    origin: i64,
}

impl<'a> PinnedPlace<'a> {
    /// Gives nothing if the place has to be settled first.
    fn try_new(
        queue: &Queue,
        place: Place<'a>,
        need: Need,
        access: Access,
    ) -> Result<Option<Self>> {
        Ok(match place {
            Place::Host(memory, origin) => Some(PinnedPlace::Host(memory, origin)),
            Place::Device(id) => {
                pin::try_pin(id, queue, need, access)?.map(|pin| PinnedPlace::Device(id, pin))
            }
        })
    }

    fn pin(&self) -> Option<&Pin> {
        match self {
            PinnedPlace::Host(..) => None,
            PinnedPlace::Device(_, pin) => Some(pin),
        }
    }

    fn is_stale(&self) -> bool {
        self.pin().is_some_and(|pin| pin.is_stale)
    }

    fn located(&self) -> Located<'_> {
        match self {
            PinnedPlace::Host(memory, origin) => {
                Located { endpoint: Endpoint::Host(*memory), origin: *origin }
            }
            PinnedPlace::Device(_, pin) => {
                Located { endpoint: Endpoint::Device(&pin.block), origin: pin.offset }
            }
        }
    }

    fn image(&self) -> Option<&OwnedBlock> {
        self.pin().map(|pin| &*pin.block).filter(|block| matches!(block.shape, Shape::Image(_)))
    }
}

fn settle(queue: &Queue, place: Place, need: Need, access: Access) -> Result {
    match place {
        Place::Host(..) => Ok(()),
        Place::Device(id) => pin::settle(id, queue, need, access),
    }
}

/// Prepares a transfer between the host and a view. Gives the view's allocation if the transfer is
/// between that one's own two sides, which may be the same bytes.
fn prepare_transfer(
    queue: &Queue,
    src: Place,
    dst: Place,
    plan: &Plan,
) -> Result<Option<(ViewId, Arc<Allocation>)>> {
    let ((Place::Host(memory, origin), Place::Device(id))
    | (Place::Device(id), Place::Host(memory, origin))) = (src, dst)
    else {
        return Ok(None);
    };
    let view = view(id)?;
    if let Some(registration) = view.registration.filter(|_| !view.allocation.is_in_place()) {
        registration.pin_for_transfers(queue);
    }
    let Some(host_side) = view.allocation.host_side() else { return Ok(None) };
    let on_host = memory.address().wrapping_add_signed(origin as isize);
    let in_view = host_side.footprint.span.start.wrapping_add_signed(view.offset as isize);
    let is_own = match src {
        Place::Host(..) => plan.is_identity(on_host, in_view),
        Place::Device(_) => plan.is_identity(in_view, on_host),
    };
    Ok(is_own.then_some((id, view.allocation)))
}

/// Runs `copy` with its source and its destination pinned. `plan` says which bytes it moves.
fn with_pinned<T>(
    queue: &Queue,
    (src, dst): (Place, Place),
    plan: Plan,
    coverage: Coverage,
    copy: impl FnOnce(&PinnedPlace, &PinnedPlace, Plan) -> Result<T>,
) -> Result<T> {
    let own_sides = prepare_transfer(queue, src, dst, &plan)?;
    let need = if own_sides.is_some() { Need::AsOnHost } else { Need::Anywhere };
    let (from, to) = loop {
        // The destination comes first, because a write may drop the copy that the source would choose.
        let Some(to) = PinnedPlace::try_new(queue, dst, need, Access::Write)? else {
            settle(queue, dst, need, Access::Write)?;
            continue;
        };
        match PinnedPlace::try_new(queue, src, need, Access::Read)? {
            Some(from) => break (from, to),
            None => drop(to),
        }
        settle(queue, src, need, Access::Read)?;
    };
    if from.is_stale() || (to.is_stale() && coverage == Coverage::Part) {
        return Err(Cause::ContentsLost.into());
    }
    let bytes = plan.bytes();
    let outcome = copy(&from, &to, plan);
    for pin in [&from, &to].into_iter().filter_map(PinnedPlace::pin) {
        if pin.allocation.is_host_memory() && own_sides.is_none() {
            let device = &pin.block.device;
            let stream = queue.stream_on(device);
            let mut last_uses = pin.block.uses.before(Access::Write).into_iter();
            let own = last_uses.find(|point| point.stream == stream);
            own.map_or(Ok(()), |point| wait_or_withdraw(device, point))?;
        }
    }
    if let (Ok(_), PinnedPlace::Device(id, Pin { is_stale: true, .. })) = (&outcome, &to) {
        pin::refresh(*id);
    }
    if let (Ok(_), Some((id, allocation))) = (&outcome, own_sides) {
        allocation.host_side().inspect(|host| host.note_transfer(id.0, bytes));
    }
    if let (Ok(_), Some(pin), None) = (&outcome, from.pin(), to.pin()) {
        pin.block.device.check_reports()?;
    }
    outcome
}

fn run(queue: &Queue, from: Located, to: Located, plan: Plan, pace: Pace) -> Result<Pending> {
    transfer::run(queue, from.endpoint, to.endpoint, plan.shifted(from.origin, to.origin), pace)
}

/// Copies the elements that both layouts hold. A device's layout has been checked against its view.
pub fn copy_elements(
    queue: &Queue,
    (src, src_layout): (Place, &Layout),
    (dst, dst_layout): (Place, &Layout),
    pace: Pace,
) -> Result<Pending> {
    let Some(plan) = Plan::between(src_layout, dst_layout) else { return Ok(Pending::default()) };
    let coverage = if src_layout.covers(dst_layout) { Coverage::Whole } else { Coverage::Part };
    with_pinned(queue, (src, dst), plan, coverage, |from, to, plan| {
        if from.image().or(to.image()).is_none() {
            return run(queue, from.located(), to.located(), plan, pace);
        }
        copy_with_textures(queue, (from, src_layout), (to, dst_layout), pace)
    })
}

/// A texture is read and written through dense memory on its device.
fn copy_with_textures(
    queue: &Queue,
    (from, from_layout): (&PinnedPlace, &Layout),
    (to, to_layout): (&PinnedPlace, &Layout),
    pace: Pace,
) -> Result<Pending> {
    let shared = from_layout.overlap(to_layout);
    let dense_for = |image: &OwnedBlock| Copier::for_texture(queue, image).scratch(shared.size());
    let read = from.image().map(dense_for).transpose()?;
    let written = to.image().map(dense_for).transpose()?;
    let mut src = (from.located(), from_layout);
    let mut dst = (to.located(), to_layout);
    if let Some((image, dense)) = from.image().zip(read.as_ref()) {
        let region = region(from_layout, &shared);
        Copier::for_texture(queue, image).image(image, region, dense, ImageDirection::FromImage)?;
        src = (Located { endpoint: Endpoint::Device(dense), origin: 0 }, &shared);
    }
    if let Some(dense) = &written {
        dst = (Located { endpoint: Endpoint::Device(dense), origin: 0 }, &shared);
    }
    let Some(plan) = Plan::between(src.1, dst.1) else { return Ok(Pending::default()) };
    let pace = if written.is_some() { Pace::Blocking } else { pace };
    let pending = run(queue, src.0, dst.0, plan, pace)?;
    if let Some((image, dense)) = to.image().zip(written.as_ref()) {
        let region = region(to_layout, &shared);
        Copier::for_texture(queue, image).image(image, region, dense, ImageDirection::ToImage)?;
        queue.flush_unless_in_call(&image.device)?;
    }
    Ok(pending)
}

fn region(texture: &Layout, part: &Layout) -> ImageRegion {
    let mut region = ImageRegion { origin: [0; 3], extent: [1; 3] };
    for (at, (whole, part)) in texture.axes().iter().zip(part.axes()).enumerate() {
        region.origin[at] = (part.min - whole.min) as u32;
        region.extent[at] = part.extent as u32;
    }
    region
}

/// Carries out a plan whose offsets count from each place's minimum element.
pub fn copy_planned(
    queue: &Queue,
    src: Place,
    dst: Place,
    plan: Plan,
    coverage: Coverage,
) -> Result {
    with_pinned(queue, (src, dst), plan, coverage, |from, to, plan| {
        if from.image().or(to.image()).is_some() {
            fail!("a texture cannot be copied as bytes");
        }
        run(queue, from.located(), to.located(), plan, Pace::Blocking).map(drop)
    })
}
