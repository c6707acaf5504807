//! Transfers that may still be running, so that a call on the same memory waits and does not race.

use super::buffer_layout::{host_addresses, layout};
use crate::abi::Buffer;
use crate::error::Result;
use crate::host_memory::overlap;
use crate::lock;
use crate::plan::copy::layout::Layout;
use crate::plan::copy::route::Direction;
use crate::runtime::buffer::{Version, ViewId};
use crate::runtime::handles::Handle;
use crate::runtime::state;
use crate::runtime::transfer::Pending;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::*};
use std::sync::{Arc, Mutex};

pub struct BackgroundTransfer {
    pub direction: Direction,
    pub view: ViewId,
    /// The addresses of the buffer's host memory.
    pub host: Range<usize>,
    pub pending: Pending,
    elements: VersionedElements,
}

/// A buffer's elements on both sides, at one moment.
struct VersionedElements {
    version: Version,
    /// The address of the minimum element on the host.
    host: usize,
    layout: Layout,
}

impl VersionedElements {
    fn of(buf: Buffer) -> Option<VersionedElements> {
        let version = Version::of(Handle(buf.device()))?;
        Some(VersionedElements { version, host: buf.host(), layout: layout(buf).ok()? })
    }

    /// Whether a download of these elements brings the current values of all of `part`.
    fn include(&self, part: &VersionedElements) -> bool {
        let strides =
            |layout: &Layout| layout.axes().iter().map(|axis| axis.stride).collect::<Vec<_>>();
        let distance = part.version.offset - self.version.offset;
        let corner = part.layout.axes().iter().map(|axis| axis.min);
        self.version.has_same_contents(&part.version)
            && self.layout.element == part.layout.element
            && strides(&self.layout) == strides(&part.layout)
            && self.layout.covers(&part.layout)
            && self.layout.offset_of(corner) == Some(distance)
            && self.host.wrapping_add_signed(distance as isize) == part.host
    }
}

static RUNNING: Mutex<Vec<Arc<BackgroundTransfer>>> = Mutex::new(Vec::new());
/// Whether `RUNNING` holds any. Most programs start none, and never take its lock.
static ANY: AtomicBool = AtomicBool::new(false);

impl BackgroundTransfer {
    /// Records a transfer that has just begun. It takes the place of an earlier transfer of the same
    /// bytes, which it follows on the device.
    pub fn register(
        buf: Buffer,
        direction: Direction,
        pending: Pending,
    ) -> Option<Arc<BackgroundTransfer>> {
        let view = Handle(buf.device());
        let elements = VersionedElements::of(buf)?;
        let transfer = Arc::new(BackgroundTransfer {
            direction,
            view,
            host: host_addresses(buf),
            pending,
            elements,
        });
        let repeats = |old: &mut Arc<BackgroundTransfer>| {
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
        Some(transfer)
    }

    /// Whether the view is still there, and nothing has been written through it since the start.
    pub fn is_current(&self) -> bool {
        Version::of(self.view)
            .is_some_and(|now| now.view_writes == self.elements.version.view_writes)
    }

    /// Whether the structure still describes the buffer that was transferred.
    pub fn is_of(&self, buf: Buffer) -> bool {
        buf.device() == self.view.0 && host_addresses(buf) == self.host
    }

    pub fn wait(self: &Arc<BackgroundTransfer>) -> Result {
        let outcome = self.pending.wait();
        if state::is_running() {
            let mut running = lock(&RUNNING);
            running.retain(|other| !Arc::ptr_eq(other, self));
            ANY.store(!running.is_empty(), Release);
        }
        outcome
    }

    pub fn touches(&self, host: &Range<usize>) -> bool {
        overlap(&self.host, host)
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
pub fn wait_for(is_in_the_way: impl Fn(&BackgroundTransfer) -> bool) -> Result {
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

/// Waits for a download that brings the buffer's current pixels, and says whether there was one.
pub fn finish_download_of(buf: Buffer) -> Result<bool> {
    let Some(wanted) = any().then(|| VersionedElements::of(buf)).flatten() else {
        return Ok(false);
    };
    let brings_them = |transfer: &&Arc<BackgroundTransfer>| {
        transfer.direction == Direction::Download && transfer.elements.include(&wanted)
    };
    let found = lock(&RUNNING).iter().find(brings_them).cloned();
    found.map_or(Ok(false), |transfer| transfer.wait().map(|()| true))
}
