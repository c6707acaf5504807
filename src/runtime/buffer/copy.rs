//! Copies between whole buffers: host memory, device memory and textures.

use super::allocation::Need;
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
    fn try_new(queue: &Queue, place: Place<'a>, access: Access) -> Result<Option<Self>> {
        Ok(match place {
            Place::Host(memory, origin) => Some(PinnedPlace::Host(memory, origin)),
            Place::Device(id) => pin::try_pin(id, queue, Need::Anywhere, access)?
                .map(|pin| PinnedPlace::Device(id, pin)),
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

fn settle(queue: &Queue, place: Place, access: Access) -> Result {
    match place {
        Place::Host(..) => Ok(()),
        Place::Device(id) => pin::settle(id, queue, Need::Anywhere, access),
    }
}

/// Runs `copy` with its source and its destination pinned.
fn with_pinned<T>(
    queue: &Queue,
    src: Place,
    dst: Place,
    coverage: Coverage,
    copy: impl FnOnce(&PinnedPlace, &PinnedPlace) -> Result<T>,
) -> Result<T> {
    let (from, to) = loop {
        // The destination comes first, because a write may drop the copy that the source would choose.
        let Some(to) = PinnedPlace::try_new(queue, dst, Access::Write)? else {
            settle(queue, dst, Access::Write)?;
            continue;
        };
        match PinnedPlace::try_new(queue, src, Access::Read)? {
            Some(from) => break (from, to),
            None => drop(to),
        }
        settle(queue, src, Access::Read)?;
    };
    if from.is_stale() || (to.is_stale() && coverage == Coverage::Part) {
        return Err(Cause::ContentsLost.into());
    }
    let outcome = copy(&from, &to);
    for pin in [&from, &to].into_iter().filter_map(PinnedPlace::pin) {
        if pin.allocation.is_host_memory() {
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
    with_pinned(queue, src, dst, coverage, |from, to| {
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
    with_pinned(queue, src, dst, coverage, |from, to| {
        if from.image().or(to.image()).is_some() {
            fail!("a texture cannot be copied as bytes");
        }
        run(queue, from.located(), to.located(), plan, Pace::Blocking).map(drop)
    })
}

/// A download once exit has begun, from the contents that were saved then. The plan's offsets count
/// from each place's minimum element, and a texture's pixels lie densely. Any other copy is refused.
pub fn read_after_exit(src: Place, dst: Place, plan: Plan) -> Result {
    let (Place::Device(id), Place::Host(host, origin)) = (src, dst) else {
        return Err(Cause::Exiting.into());
    };
    let view = view(id)?;
    if view.era != view.allocation.era() {
        return Err(Cause::ContentsLost.into());
    }
    let plan = plan.shifted(view.offset, origin);
    view.allocation.read_on_host(|saved| {
        if !plan.fits(saved.size(), host.size()) {
            fail!("the copy runs outside its memory");
        }
        transfer::on_host(saved, host, &plan)
    })
}
