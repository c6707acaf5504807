//! Copies between whole buffers: host memory, device memory and textures.

use super::allocation::Need;
use super::block::{Block, Shape};
use super::buffer::{self, Pin};
use super::device_copy::Copier;
use super::registry::Queue;
use super::transfer::{self, Pace, Pending, Side};
use crate::error::{Cause, Result, fail};
use crate::host_memory::HostMemory;
use crate::plan::copy::Plan;
use crate::plan::layout::Layout;
use ze_sys::ze_image_region_t;

#[derive(Clone, Copy)]
pub enum Place<'a> {
    /// With the offset in it of the minimum element.
    Host(HostMemory<'a>, i64),
    Device(u64),
}

enum Held<'a> {
    Host(HostMemory<'a>, i64),
    Device(Pin),
}

impl Held<'_> {
    fn side(&self) -> (Side<'_>, i64) {
        match self {
            Held::Host(memory, origin) => (Side::Host(*memory), *origin),
            Held::Device(pin) => (Side::Device(&pin.block), pin.offset),
        }
    }

    fn image(&self) -> Option<&Block> {
        match self {
            Held::Device(pin) if matches!(pin.block.shape, Shape::Image(_)) => Some(&pin.block),
            _ => None,
        }
    }
}

/// Runs `copy` with both places pinned. With `replaces`, it writes all that the destination holds.
fn holding<T>(
    queue: &Queue,
    places: [Place; 2],
    replaces: bool,
    copy: impl FnOnce(&Held, &Held) -> Result<T>,
) -> Result<T> {
    let mut held = Vec::with_capacity(2);
    // The destination comes first, because a write may drop the copy that the source would choose.
    while let Some(&place) = places.iter().rev().nth(held.len()) {
        let writes = held.is_empty();
        match place {
            Place::Host(memory, origin) => held.push(Held::Host(memory, origin)),
            Place::Device(handle) => {
                match buffer::try_pin(handle, queue, Need::Anywhere, writes)? {
                    Some(pin) if pin.stale && !(writes && replaces) => {
                        return Err(Cause::ContentsLost.into());
                    }
                    Some(pin) => held.push(Held::Device(pin)),
                    None => {
                        held.clear();
                        buffer::settle(handle, queue, Need::Anywhere, writes)?;
                    }
                }
            }
        }
    }
    let outcome = copy(&held[1], &held[0])?;
    if let (Place::Device(handle), Held::Device(Pin { stale: true, .. })) = (places[1], &held[0]) {
        buffer::refresh(handle);
    }
    Ok(outcome)
}

/// Copies the elements that both layouts hold. A device's layout has been checked against its view.
pub fn buffers(
    queue: &Queue,
    src: (Place, &Layout),
    dst: (Place, &Layout),
    pace: Pace,
) -> Result<Pending> {
    let shared = src.1.overlap(dst.1);
    if shared.is_empty() {
        return Ok(Pending::default());
    }
    // A texture is read and written through dense memory on its device.
    let dense_for = |image: &Block| copier(queue, image).scratch(shared.size());
    holding(queue, [src.0, dst.0], src.1.covers(dst.1), |from, to| {
        let read = from.image().map(dense_for).transpose()?;
        let written = to.image().map(dense_for).transpose()?;
        if let Some((image, dense)) = from.image().zip(read.as_ref()) {
            copier(queue, image).image(image, &region(src.1, &shared), dense, false)?;
        }
        let ((from_side, from_origin), from_layout) =
            read.as_ref().map_or((from.side(), src.1), |dense| ((Side::Device(dense), 0), &shared));
        let ((to_side, to_origin), to_layout) = written
            .as_ref()
            .map_or((to.side(), dst.1), |dense| ((Side::Device(dense), 0), &shared));
        let Some(plan) = Plan::between(from_layout, to_layout) else {
            return Ok(Pending::default());
        };
        let pace = if written.is_some() { Pace::Blocking } else { pace };
        let pending =
            transfer::run(queue, from_side, to_side, plan.shifted(from_origin, to_origin), pace)?;
        if let Some((image, dense)) = to.image().zip(written.as_ref()) {
            copier(queue, image).image(image, &region(dst.1, &shared), dense, true)?;
            image.device.flush()?;
        }
        Ok(pending)
    })
}

/// Carries out a plan whose offsets count from each place's minimum element.
pub fn planned(queue: &Queue, src: Place, dst: Place, plan: Plan, replaces: bool) -> Result {
    holding(queue, [src, dst], replaces, |from, to| {
        if from.image().or(to.image()).is_some() {
            fail!("a texture cannot be copied as bytes");
        }
        let ((from, from_origin), (to, to_origin)) = (from.side(), to.side());
        transfer::run(queue, from, to, plan.shifted(from_origin, to_origin), Pace::Blocking)
            .map(drop)
    })
}

fn copier<'a>(queue: &Queue, block: &'a Block) -> Copier<'a> {
    Copier { device: &block.device, stream: queue.stream_on(&block.device), name: "texture copy" }
}

fn region(texture: &Layout, part: &Layout) -> ze_image_region_t {
    let (mut origin, mut extent) = ([0; 3], [1; 3]);
    for (at, (whole, part)) in texture.axes().iter().zip(part.axes()).enumerate() {
        (origin[at], extent[at]) = ((part.min - whole.min) as u32, part.extent as u32);
    }
    let ([x, y, z], [width, height, depth]) = (origin, extent);
    ze_image_region_t { originX: x, originY: y, originZ: z, width, height, depth }
}
