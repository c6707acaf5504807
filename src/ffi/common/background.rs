//! Transfers that may still be running, so that a call on the same memory waits and does not race.

use crate::error::Result;
use crate::lock;
use crate::plan::copy::route::Direction;
use crate::runtime::buffer::ViewId;
use crate::runtime::state;
use crate::runtime::transfer::Pending;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::*};
use std::sync::{Arc, Mutex};

pub struct Transfer {
    pub direction: Direction,
    pub view: ViewId,
    /// The addresses of the buffer's host memory.
    pub host: Range<usize>,
    pub pending: Pending,
}

static RUNNING: Mutex<Vec<Arc<Transfer>>> = Mutex::new(Vec::new());
/// Whether `RUNNING` holds any. Most programs start none, and never take its lock.
static ANY: AtomicBool = AtomicBool::new(false);

impl Transfer {
    /// It takes the place of an earlier transfer of the same bytes, which it follows on the device.
    pub fn register(self) -> Arc<Transfer> {
        let transfer = Arc::new(self);
        let repeats = |old: &mut Arc<Transfer>| {
            old.view == transfer.view
                && old.direction == transfer.direction
                && old.host == transfer.host
        };
        let mut running = lock(&RUNNING);
        let replaced: Vec<_> = running.extract_if(.., repeats).collect();
        running.push(transfer.clone());
        ANY.store(true, Release);
        // The last reference to a device may wait when it goes.
        drop(running);
        drop(replaced);
        transfer
    }

    pub fn wait(self: &Arc<Transfer>) -> Result {
        let outcome = self.pending.wait();
        if state::is_running() {
            let mut running = lock(&RUNNING);
            running.retain(|other| !Arc::ptr_eq(other, self));
            ANY.store(!running.is_empty(), Release);
        }
        outcome
    }

    pub fn touches(&self, host: &Range<usize>) -> bool {
        self.host.start < host.end && host.start < self.host.end
    }

    pub fn writes(&self, host: &Range<usize>) -> bool {
        self.direction == Direction::Download && self.touches(host)
    }
}

/// Exit has waited for all of them, and a forked child has none.
pub fn any() -> bool {
    ANY.load(Acquire) && state::is_running()
}

/// Waits for each transfer that `is_in_the_way`, and returns the first failure.
pub fn wait_for(is_in_the_way: impl Fn(&Transfer) -> bool) -> Result {
    if !any() {
        return Ok(());
    }
    let found: Vec<_> = lock(&RUNNING).iter().filter(|it| is_in_the_way(it)).cloned().collect();
    let mut outcome = Ok(());
    for transfer in found {
        outcome = outcome.and(transfer.wait());
    }
    outcome
}
