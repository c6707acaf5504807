//! Submits the launches of a call together, for a front that cannot see where the call ends.
//!
//! A launch is held back while more of its call is expected. A wrong guess costs only time, since
//! every wait submits what it waits for.

use super::call_end::{CallEndPredictor, Observed, Pass};
use super::launch::{Arguments, Request, launch};
use crate::error::Result;
use crate::runtime::buffer::wait_or_withdraw;
use crate::runtime::device::{self, Device, Queue};
use crate::runtime::state;
use crate::runtime::submit::StreamId;
use crate::ze::log_cleanup_error;
use rustc_hash::FxHasher;
use std::cell::RefCell;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, Weak};

/// The program that a thread has launched last, and where.
struct Current {
    predictor: Arc<CallEndPredictor>,
    device: Weak<Device>,
    stream: StreamId,
    pass: Option<Pass>,
}

thread_local! {
    static CURRENT: RefCell<Option<Current>> = const { RefCell::new(None) };
}

impl Current {
    fn is(&self, predictor: &Arc<CallEndPredictor>, queue: &Queue) -> bool {
        Arc::ptr_eq(&self.predictor, predictor)
            && self.device.as_ptr() == Arc::as_ptr(&queue.device)
            && self.stream == queue.stream
    }
}

/// The call is over when its thread moves on to another program, or ends.
impl Drop for Current {
    fn drop(&mut self) {
        let Some(pass) = self.pass.as_ref().filter(|_| state::is_running()) else { return };
        self.predictor.end(pass);
        if let Some(device) = self.device.upgrade().filter(|_| pass.expects_more()) {
            log_cleanup_error(device.scheduler.flush(self.stream));
        }
    }
}

fn observe(request: &Request<impl Arguments>) -> Observed {
    let mut hasher = FxHasher::default();
    request.grid.groups.hash(&mut hasher);
    let mut sum = 0;
    for at in 0..request.arguments.count() {
        // A loop's variable has 32 bits. Wider scalars could only help to tell calls apart, so they
        // are skipped.
        if let Ok(bytes) = request.arguments.scalar(at).try_into() {
            let value = i32::from_le_bytes(bytes);
            hasher.write_i32(value);
            sum += i64::from(value);
        }
    }
    Observed { kernel: request.index, fingerprint: hasher.finish(), sum }
}

pub fn launch_in_unseen_call(
    queue: &Queue,
    predictor: &Arc<CallEndPredictor>,
    request: &Request<impl Arguments>,
) -> Result {
    let in_pass = |current: &RefCell<Option<Current>>| {
        let mut current = current.borrow_mut();
        drop(current.take_if(|current| !current.is(predictor, queue)));
        let current = current.get_or_insert_with(|| Current {
            predictor: predictor.clone(),
            device: Arc::downgrade(&queue.device),
            stream: queue.stream,
            pass: None,
        });
        let next = predictor.observe(current.pass.take(), observe(request));
        let pass = current.pass.insert(next);
        launch_and_wait_if_in_place(queue, request)?;
        if !pass.expects_more() {
            queue.device.scheduler.flush(queue.stream)?;
        }
        if pass.ends_its_call() {
            queue.device.pool.end_call(queue.stream);
        }
        pass.start_clock();
        Ok(())
    };
    // In the destructors of a thread or of the process, nothing is held back.
    CURRENT.try_with(in_pass).unwrap_or_else(|_| {
        launch_and_wait_if_in_place(queue, request)?;
        queue.device.scheduler.flush(queue.stream)?;
        queue.device.pool.end_call(queue.stream);
        Ok(())
    })
}

/// Launches, and waits if the kernel uses host memory in place. Any launch may be the last of its
/// call, after which the application may touch that memory.
fn launch_and_wait_if_in_place(queue: &Queue, request: &Request<impl Arguments>) -> Result {
    match launch(queue, request)? {
        Some(queued) if queued.uses_host_memory => wait_or_withdraw(&queue.device, queued.point),
        _ => Ok(()),
    }
}

/// Records that the thread is about to wait for the device, in a sync or a download.
pub fn note_wait() {
    let _ = CURRENT.try_with(|current| {
        if let Some(Current { pass: Some(pass), .. }) = &mut *current.borrow_mut() {
            pass.note_wait();
        }
    });
}

/// Runs a copy without submitting it, so that it shares a batch with the launch that is likely to
/// follow.
pub fn before_launch<T>(copy: impl FnOnce() -> T) -> T {
    device::enter_call();
    let outcome = copy();
    device::leave_call();
    outcome
}
