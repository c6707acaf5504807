//! A call whose start and end the front can see. Its commands are submitted together, at the end.

use super::in_place::{self, Caller};
use super::launch::{Arguments, Request, launch};
use crate::error::Result;
use crate::runtime::buffer::wait_or_withdraw;
use crate::runtime::device::{self, Queue};
use crate::runtime::kernel::Program;
use std::sync::Arc;

pub fn begin_call(
    queue: &Queue,
    program: &Arc<Program>,
    options: impl FnOnce() -> String,
) -> Result {
    queue.device.modules.prepare(program, options)?;
    device::enter_call();
    Ok(())
}

pub fn launch_in_call(queue: &Queue, caller: Caller, request: &Request<impl Arguments>) -> Result {
    let Some(queued) = launch(queue, request)? else { return Ok(()) };
    // A worker of Halide's thread pool is not inside a call, so no end of a call would submit its
    // launch.
    match (device::is_inside_call(), queued.uses_host_memory) {
        (true, true) => in_place::record(caller, &queue.device, queued.point),
        (true, false) => {}
        (false, true) => wait_or_withdraw(&queue.device, queued.point)?,
        (false, false) => queue.device.scheduler.flush(queue.stream)?,
    }
    Ok(())
}

/// Submits the call's commands on `queues`, and waits for those that use host memory in place. If
/// this fails, the call's work will not be done.
pub fn end_call(caller: Caller, queues: impl IntoIterator<Item = Queue>) -> Result {
    device::leave_call();
    for Queue { device, stream, .. } in queues {
        // The commands stay pending. The next wait submits them again, and can return the error.
        if let Err(error) = device.scheduler.flush(stream) {
            log::warn!("at the end of a call, {error}");
        }
        device.pool.end_call(stream);
    }
    in_place::wait(caller)
}
