//! Leaves the drivers at exit, before their statics are destroyed.
//!
//! The application's own globals are destroyed after that, and may still ask for their pixels. So
//! whatever a live buffer holds on a device is saved to host memory here.

use super::registry;
use crate::runtime::buffer;
use crate::runtime::device::{ChosenBy, Device, OwnedBlock, Queue};
use crate::runtime::diagnostics::{stats, trace};
use crate::runtime::state;
use crate::runtime::submit::{StreamId, Streams};
use crate::settings::SETTINGS;
use crate::ze::{gate, unless_gone};
use std::sync::Arc;
use std::sync::mpsc::{Sender, channel};
use std::time::{Duration, Instant};

/// Exit goes on without us once nothing has advanced for this long.
const PATIENCE: Duration = Duration::from_secs(10);
/// Queued work may wait for an event that nobody will signal now.
const PATIENCE_WITH_WORK: Duration = Duration::from_secs(9);

/// The work is done on a thread of its own. If `exit` comes from a signal handler, the thread that
/// calls it may hold one of our locks, or the driver's, and will never let go.
pub extern "C" fn leave() {
    if !state::begin_exit() {
        return;
    }
    gate::abandon_own_call();
    let (progress, reports) = channel();
    let worker = std::thread::Builder::new().spawn(move || wind_down(&progress));
    if let Ok(worker) = worker {
        let ending =
            std::iter::repeat_with(|| reports.recv_timeout(PATIENCE)).find_map(Result::err);
        if ending == Some(std::sync::mpsc::RecvTimeoutError::Disconnected) {
            let _ = worker.join();
        }
    } else {
        let _ = std::panic::catch_unwind(|| wind_down(&channel().0));
    }
    gate::close();
}

fn wind_down(progress: &Sender<()>) {
    let start = Instant::now();
    let mut idle = Vec::new();
    for device in registry::let_go_of_all() {
        let time_left = PATIENCE_WITH_WORK.saturating_sub(start.elapsed());
        // The application's own context may be gone already.
        if !device.is_adopted() && device.scheduler.finishes_within(Streams::All, time_left) {
            release(&device);
            idle.push(device);
        } else {
            std::mem::forget(device);
        }
    }
    trace::close();
    if SETTINGS.stats {
        stats::print();
    }
    for device in idle {
        save_buffers(&device, progress);
        release(&device);
    }
    gate::close();
    let closed = Instant::now();
    // Other threads may be inside the driver still.
    while !gate::is_empty() && closed.elapsed() < PATIENCE {
        std::thread::sleep(Duration::from_micros(200));
    }
}

/// Another thread may be appending to a list that it shares with us, so such a list is left alone.
fn release(device: &Device) {
    device.release(|stream| !device.scheduler.is_shared(stream));
}

fn save_buffers(device: &Arc<Device>, progress: &Sender<()>) {
    let stream = StreamId::of_this_thread();
    if device.is_lost() {
        return;
    }
    let queue = Queue { device: device.clone(), stream, chosen_by: ChosenBy::Application };
    // The host can read pinned memory as it is, and borrowed memory may have been freed.
    let needs_saving = |block: &Arc<OwnedBlock>| {
        let is_pinned = block.memory().is_some_and(|memory| memory.host().is_some());
        block.is_on(device) && !is_pinned && !block.is_borrowed()
    };
    for allocation in buffer::all_allocations() {
        if allocation.blocks().iter().any(needs_saving) {
            if allocation.is_exposed() {
                // The application holds the address, so the memory stays.
                std::mem::forget(allocation.blocks());
            }
            unless_gone(allocation.evacuate(&queue));
            let _ = progress.send(());
        }
    }
}
