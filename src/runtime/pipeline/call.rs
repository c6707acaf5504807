//! A call whose start and end the front can see. Its commands are submitted together, at the end.

use super::launch::{Arguments, Request, launch};
use crate::error::Result;
use crate::runtime::device::{self, Device, Queue};
use crate::runtime::kernel::Program;
use crate::runtime::submit::Point;
use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// The last kernel so far that uses a buffer's host memory in place. The caller may touch that memory
/// as soon as the call returns.
struct Owed {
    device: Arc<Device>,
    point: Point,
}

impl Owed {
    fn wait(self) -> Result {
        self.device.scheduler.wait_or_lose(self.point)
    }
}

thread_local! {
    static OWED: Cell<Option<Owed>> = const { Cell::new(None) };
}

/// Some pipeline launches from Halide's thread pool. A thread may then run part of another's call
/// while it is inside its own, so its own call's end does not vouch for all that it launches.
static LAUNCHES_FROM_POOL: AtomicBool = AtomicBool::new(false);

pub fn begin_call(
    queue: &Queue,
    program: &Arc<Program>,
    options: impl FnOnce() -> String,
) -> Result {
    queue.device.modules.prepare(program, options)?;
    device::enter_call();
    Ok(())
}

pub fn launch_in_call(queue: &Queue, request: &Request<impl Arguments>) -> Result {
    let Some(queued) = launch(queue, request)? else { return Ok(()) };
    if !device::is_inside_call() {
        LAUNCHES_FROM_POOL.store(true, Relaxed);
        queue.device.scheduler.flush(queue.stream)?;
    }
    if queued.uses_host_memory {
        owe(Owed { device: queue.device.clone(), point: queued.point })?;
    }
    Ok(())
}

fn owe(next: Owed) -> Result {
    let Some(earlier) = OWED.try_with(Cell::take).ok() else { return next.wait() };
    let comes_before_next = |earlier: &Owed| {
        Arc::ptr_eq(&earlier.device, &next.device) && earlier.point.stream == next.point.stream
    };
    let others = earlier.filter(|earlier| !comes_before_next(earlier)).map_or(Ok(()), Owed::wait);
    if LAUNCHES_FROM_POOL.load(Relaxed) {
        return next.wait().and(others);
    }
    OWED.set(Some(next));
    others
}

/// `queues` are those on which the call may have run.
pub fn end_call(queues: impl IntoIterator<Item = Queue>) -> Result {
    device::leave_call();
    let mut outcome = Ok(());
    for Queue { device, stream, .. } in queues {
        outcome = outcome.and(device.scheduler.flush(stream));
        device.pool.tend();
    }
    let owed = OWED.try_with(Cell::take).ok().flatten();
    owed.map_or(Ok(()), Owed::wait).and(outcome)
}
