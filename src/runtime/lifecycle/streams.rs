//! Streams that the application creates, in our context or in its own.

use super::registry::{self, CreatedId, Departure};
use super::select;
use crate::error::{Result, fail};
use crate::runtime::buffer;
use crate::runtime::device::{OwnedBlock, Queue};
use crate::runtime::pinned;
use crate::runtime::submit::{SharedList, Streams};
use crate::ze::{Gpu, ListOrder, NOT_AN_IMMEDIATE_LIST, igc};
use ze_sys::{Handle, Status};

pub fn create(gpu: &'static Gpu) -> Result<CreatedId> {
    registry::create_stream(gpu, None).map(|(id, _)| id)
}

/// A stream in the application's context, on its list if there is one.
pub fn adopt(device: Handle, context: Handle, list: Option<SharedList>) -> Result<CreatedId> {
    let Some(gpu) = select::through_loader()?.iter().find(|gpu| gpu.handle == device) else {
        fail!("{:#x} is not a device that zeDeviceGet returns", device.0);
    };
    if context == Handle::NULL {
        fail!("the context is null");
    }
    igc::check_can_submit(gpu)?;
    let (id, Queue { device, stream, .. }) = registry::create_stream(gpu, Some(context))?;
    let Some(mut list) = list else { return Ok(id) };
    if !gpu.has_in_order_lists() {
        list.order = ListOrder::Unordered;
    }
    let attached = device.context().check_list(list.handle).and_then(|()| {
        // A driver that knows its own handles refuses the first command on one that is no list.
        device.scheduler.adopt(stream, list).map_err(|error| match error.status() {
            Some(Status::ERROR_INVALID_NULL_HANDLE) => error.during(NOT_AN_IMMEDIATE_LIST),
            _ => error,
        })
    });
    attached.map(|()| id).or_else(|error| destroy(id).and(Err(error)))
}

/// The queue's list, which becomes an immediate one if it was not.
pub fn share(queue: &Queue) -> Result<SharedList> {
    if !queue.device.gpu().driver.through_loader {
        fail!(
            "the OpenCL bridge was opened without the Level Zero loader, which would not know its \
             handles; name the bridge in ZE_ENABLE_ALT_DRIVERS"
        );
    }
    queue.device.scheduler.share(queue.stream)
}

pub fn sync(id: CreatedId) -> Result {
    registry::stream(id)?.sync()
}

/// After the last stream in the application's context, nothing of ours is left in that context.
/// If the wait fails, so does this; the stream is then destroyed only if its device is lost.
pub fn destroy(id: CreatedId) -> Result {
    let departure = Departure::begin(id)?;
    let queue = &departure.queue;
    let device = &queue.device;
    let outcome = match departure.closes_context {
        true => close_context(queue),
        false => device.scheduler.stop(queue.stream),
    };
    if outcome.is_ok() || device.is_lost() {
        if departure.closes_context {
            device.release(|_| true);
            device.context().lose();
        }
        departure.finish();
    }
    outcome
}

/// Moves every buffer out of the queue's context, and waits for all work there.
fn close_context(queue: &Queue) -> Result {
    let device = &queue.device;
    let all = buffer::all_allocations();
    let is_ours = |block: &OwnedBlock| block.is_on(device) && !block.is_borrowed();
    let is_stuck = |allocation: &std::sync::Arc<buffer::Allocation>| {
        allocation.is_exposed() && allocation.blocks().iter().any(|block| is_ours(block))
    };
    if all.iter().any(is_stuck) || pinned::any_lent(is_ours) {
        fail!(
            "a frame, an import or a buffer whose pointer was taken is still in the stream's context; free it first"
        );
    }
    buffer::end_imports(device)?;
    all.iter()
        .filter(|allocation| allocation.is_on(device) && !allocation.is_exposed())
        .try_for_each(|allocation| allocation.evacuate(queue))?;
    device.scheduler.finish(Streams::AllFrom(queue.stream))
}
