//! The kernels that a call must wait for before it returns, because they use host memory in place.
//!
//! The launching thread need not be the pipeline's caller, because Halide's thread pool lets a
//! waiting caller run the tasks of other calls. So all threads share one list, and a call waits for
//! every entry that may be its own.

use crate::error::Result;
use crate::runtime::buffer::wait_or_withdraw;
use crate::runtime::device::Device;
use crate::runtime::submit::Point;
use crate::{lock, os};
use std::sync::atomic::{AtomicBool, Ordering::*};
use std::sync::{Arc, Mutex};
use std::time::Duration;

/// Everything that Halide provides to tell the launches of one call from those of another.
#[derive(Clone, Copy, PartialEq)]
pub struct Caller {
    pub pipeline: u64,
    pub user_context: usize,
}

/// The last such kernel that a thread has queued on a stream for a caller.
#[derive(Clone)]
struct UnfinishedKernel {
    caller: Caller,
    thread: usize,
    device: Arc<Device>,
    point: Point,
}

/// An entry leaves only when its kernel has ended or has been withdrawn.
static UNFINISHED: Mutex<Vec<UnfinishedKernel>> = Mutex::new(Vec::new());
/// Whether `UNFINISHED` holds any. Most programs never take its lock.
static ANY: AtomicBool = AtomicBool::new(false);

impl UnfinishedKernel {
    fn has_same_source(&self, other: &UnfinishedKernel) -> bool {
        self.caller == other.caller
            && self.thread == other.thread
            && self.point.stream == other.point.stream
            && Arc::ptr_eq(&self.device, &other.device)
    }

    fn is(&self, other: &UnfinishedKernel) -> bool {
        self.has_same_source(other) && self.point == other.point
    }

    fn wait(&self) -> Result {
        let outcome = if self.thread == os::thread_id() {
            wait_or_withdraw(&self.device, self.point)
        } else {
            self.wait_for_other_thread()
        };
        let mut all = lock(&UNFINISHED);
        all.retain(|entry| !entry.is(self));
        ANY.store(!all.is_empty(), Release);
        outcome
    }

    /// Only the launching thread may withdraw its commands, which it does at the end of its call.
    /// So if the wait runs out of memory, this retries until it succeeds or that thread has removed
    /// the entry.
    fn wait_for_other_thread(&self) -> Result {
        let scheduler = &self.device.scheduler;
        while let Err(error) = scheduler.wait(self.point) {
            if !error.is_out_of_memory() {
                return scheduler.wait_or_lose(self.point);
            }
            if !lock(&UNFINISHED).iter().any(|entry| entry.has_same_source(self)) {
                break;
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        Ok(())
    }
}

/// Records a kernel that this thread has queued inside a call.
pub(super) fn record(caller: Caller, device: &Arc<Device>, point: Point) {
    let latest =
        UnfinishedKernel { caller, thread: os::thread_id(), device: device.clone(), point };
    let mut all = lock(&UNFINISHED);
    match all.iter_mut().find(|earlier| earlier.has_same_source(&latest)) {
        Some(earlier) => earlier.point = point,
        None => all.push(latest),
    }
    ANY.store(true, Release);
}

/// Waits for the kernels that may be the caller's, and for all that this thread has queued.
pub(super) fn wait(caller: Caller) -> Result {
    if !ANY.load(Acquire) {
        return Ok(());
    }
    let thread = os::thread_id();
    let concerns = |entry: &&UnfinishedKernel| entry.caller == caller || entry.thread == thread;
    let mut found: Vec<_> = lock(&UNFINISHED).iter().filter(concerns).cloned().collect();
    // Handle this thread's entries first, since another thread may be waiting for their withdrawal.
    found.sort_by_key(|entry| entry.thread != thread);
    found.iter().map(UnfinishedKernel::wait).fold(Ok(()), Result::and)
}
