//! Moves all that a block holds to or from host memory.

use super::host_side::HostSide;
use crate::error::Result;
use crate::host_memory::{HostMemory, try_vec};
use crate::plan::copy::Plan;
use crate::runtime::device::{OwnedBlock, Queue};
use crate::runtime::memory::Shape;
use crate::runtime::submit::{Access, ImageRegion};
use crate::runtime::transfer::{self, Copier, Endpoint, ImageDirection, Pace};

/// What `HL_ZE_CHECK` fills new memory with. Any number that it forms is large or negative.
const PATTERN: u8 = 0xcd;
const PATTERN_PIECE: u64 = 16 << 20;

fn copy(queue: &Queue, src: Endpoint, dst: Endpoint, plan: Plan) -> Result {
    if plan.run == 0 {
        return Ok(());
    }
    transfer::run(queue, src, dst, plan, Pace::Blocking).map(drop)
}

/// The first `shape.bytes()` of a block, or an image's pixels, densely.
pub fn read(queue: &Queue, block: &OwnedBlock, shape: Shape) -> Result<Vec<u8>> {
    let mut bytes = try_vec(shape.bytes())?;
    let host = Endpoint::Host(HostMemory::of(&mut bytes));
    let all = Plan::plain(0, 0, shape.bytes());
    if let Shape::Image(image) = shape {
        let copier = Copier::for_texture(queue, block);
        let dense = copier.scratch(shape.bytes())?;
        let region = ImageRegion { origin: [0; 3], extent: image.extent };
        copier.image(block, region, &dense, ImageDirection::FromImage)?;
        copy(queue, Endpoint::Device(&dense), host, all)?;
    } else {
        copy(queue, Endpoint::Device(block), host, all)?;
    }
    Ok(bytes)
}

/// Puts back what [`read`] has returned.
pub fn write(queue: &Queue, block: &OwnedBlock, bytes: &mut [u8]) -> Result {
    let all = Plan::plain(0, 0, bytes.len() as u64);
    let host = Endpoint::Host(HostMemory::of(bytes));
    let Shape::Image(image) = block.shape else {
        return copy(queue, host, Endpoint::Device(block), all);
    };
    let copier = Copier::for_texture(queue, block);
    let dense = copier.scratch(all.run)?;
    copy(queue, host, Endpoint::Device(&dense), all)?;
    let region = ImageRegion { origin: [0; 3], extent: image.extent };
    copier.image(block, region, &dense, ImageDirection::ToImage)?;
    queue.flush_unless_in_call(&block.device)
}

/// Copies the elements of a host side, after all work on the block that has held them in place.
pub fn upload_host_side(
    queue: &Queue,
    host: &HostSide,
    in_place: Option<&OwnedBlock>,
    to: &OwnedBlock,
) -> Result {
    if let Some(block) = in_place {
        block.device.scheduler.wait_for(&block.uses, Access::Write)?;
    }
    let footprint = &host.footprint;
    let memory = host.memory(in_place).expect("the allocator's memory is never unbound");
    let plan = Plan::between(&footprint.layout, &footprint.layout).expect("it is not empty");
    let plan = plan.shifted(footprint.origin(), footprint.origin());
    copy(queue, Endpoint::Host(memory), Endpoint::Device(to), plan)
}

/// Overwrites what an earlier buffer has left, which could hide a read of unwritten memory.
#[cold]
pub fn fill_with_pattern(queue: &Queue, block: &OwnedBlock, shape: Shape) -> Result {
    let size = shape.bytes();
    let is_image = matches!(shape, Shape::Image(_));
    let mut pattern = try_vec(if is_image { size } else { size.min(PATTERN_PIECE) })?;
    pattern.fill(PATTERN);
    if is_image {
        return write(queue, block, &mut pattern);
    }
    let host = HostMemory::of(&mut pattern);
    for start in (0..size).step_by(host.size().max(1) as usize) {
        let part = Plan::plain(0, start as i64, host.size().min(size - start));
        copy(queue, Endpoint::Host(host), Endpoint::Device(block), part)?;
    }
    Ok(())
}
