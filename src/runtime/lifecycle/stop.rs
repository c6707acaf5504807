//! Stops the library during exit, where it cannot go on: the driver is about to end, or `exit` has
//! interrupted a call that may hold locks.
//!
//! The application's globals may still ask for their pixels, so what is newer on a device is saved to
//! host memory first. Later downloads read that, and all other work fails.

use super::registry;
use crate::runtime::buffer::{self, Allocation};
use crate::runtime::device::{ChosenBy, Device, OwnedBlock, Queue};
use crate::runtime::state;
use crate::runtime::submit::StreamId;
use crate::ze::{compiler, gate, log_cleanup_error};
use std::sync::Arc;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

/// How long exit waits for something that shows no progress, and may never end.
const PATIENCE: Duration = Duration::from_secs(10);
const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);
/// A buffer that the host has already may be downloaded again, since each copy of a `Buffer` object has
/// dirty flags of its own. So such buffers are saved too, up to this many bytes in all.
const UNCHANGED_BYTES_TO_SAVE: u64 = 32 << 20;

/// The work is done on a thread of its own, which can be left behind if it needs a lock that the
/// interrupted call holds. `report` runs once the application's work has ended.
pub fn run(report: fn()) {
    if !state::stop() {
        return;
    }
    gate::abandon_own_call();
    let (progress, reports) = channel();
    let work = move || wind_down(report, || _ = progress.send(()));
    match std::thread::Builder::new().spawn(work) {
        Ok(worker) => {
            let limit = if state::this_thread_is_in_library() { PATIENCE } else { Duration::MAX };
            let mut heard = std::iter::repeat_with(|| reports.recv_timeout(limit));
            if heard.find_map(Result::err) == Some(RecvTimeoutError::Disconnected) {
                let _ = worker.join();
            }
        }
        Err(_) if state::this_thread_is_in_library() => {}
        Err(_) => wind_down(report, || {}),
    }
    compiler::close();
    gate::close();
}

fn wind_down(report: fn(), on_progress: impl Fn()) {
    let devices = registry::let_go_of_all();
    let idle = drain(&devices, &on_progress);
    idle.iter().for_each(|device| release(device));
    report();
    for device in idle {
        save_buffers(device, &on_progress);
        release(device);
    }
    let is_idle = |device: &Arc<Device>| !device.is_adopted() && device.scheduler.is_idle();
    // Dropping a device waits for it.
    devices.into_iter().filter(|device| !is_idle(device)).for_each(std::mem::forget);
    gate::close();
    gate::wait_until_empty();
}

/// Waits for the work in the library's own contexts, and returns the devices whose work has ended.
/// The application's own contexts are left alone, since they may be gone already.
pub fn drain(devices: &[Arc<Device>], on_progress: impl Fn()) -> Vec<&Arc<Device>> {
    let ends = |device: &&Arc<Device>| {
        !device.is_adopted() && device.scheduler.drain(PROGRESS_INTERVAL, PATIENCE, &on_progress)
    };
    let (ended, others): (Vec<_>, Vec<_>) = devices.iter().partition(ends);
    ended.iter().for_each(|device| device.scheduler.retire_all());
    if others.iter().all(|device| device.scheduler.is_idle()) {
        state::note_drained();
    }
    ended
}

/// Another thread may be appending to a list that it shares with us, so such a list is left alone.
fn release(device: &Device) {
    device.release(|stream| !device.scheduler.is_shared(stream));
}

fn save_buffers(device: &Arc<Device>, on_progress: impl Fn()) {
    if device.is_lost() {
        return;
    }
    let stream = StreamId::of_this_thread();
    let queue = Queue { device: device.clone(), stream, chosen_by: ChosenBy::Application };
    // The host can read pinned memory as it is, and borrowed memory may have been freed.
    let is_out_of_reach = |block: &Arc<OwnedBlock>| {
        let is_pinned = block.memory().is_some_and(|memory| memory.host().is_some());
        block.is_on(device) && !is_pinned && !block.is_borrowed()
    };
    let must_leave = |allocation: &Arc<Allocation>| allocation.blocks().iter().any(is_out_of_reach);
    let mut allowance = UNCHANGED_BYTES_TO_SAVE;
    for allocation in buffer::all_allocations().into_iter().filter(must_leave) {
        if allocation.is_exposed() {
            // The application holds the address, so the memory stays.
            std::mem::forget(allocation.blocks());
        }
        log_cleanup_error(if allocation.is_newer_than_host() {
            allocation.evacuate(&queue)
        } else if let Some(left) = allowance.checked_sub(allocation.shape.bytes()) {
            allowance = left;
            allocation.evacuate(&queue)
        } else {
            allocation.discard_from(device)
        });
        on_progress();
    }
}
