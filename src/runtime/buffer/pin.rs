//! Holds a view's contents in place between choosing their block and queuing a command on it.

use super::allocation::{Allocation, Need};
use super::host_side::HostSide;
use super::registration;
use super::view::{VIEWS, View, ViewId, unknown, view};
use crate::error::Result;
use crate::runtime::device::{OwnedBlock, Queue};
use crate::runtime::submit::{Access, Address, Streams, Touch};
use std::sync::Arc;

pub struct Pin {
    pub allocation: Arc<Allocation>,
    pub block: Arc<OwnedBlock>,
    /// Of the view's minimum element, from the start of the block.
    pub offset: i64,
    pub access: Access,
    /// The view's elements were lost with a device, and have not been written since.
    pub is_stale: bool,
}

impl Pin {
    /// An empty crop may lie outside its block. It then gets the block's own address, as an image does.
    pub fn address(&self) -> Address {
        let inside = self.block.memory().and_then(|_| self.block.range().at(self.offset));
        inside.unwrap_or(self.block.address)
    }

    pub fn touch(&self) -> Touch<'_> {
        self.block.touch(self.access)
    }
}

impl Drop for Pin {
    fn drop(&mut self) {
        self.allocation.unpin();
    }
}

/// Whether the access has to move the contents out of their host memory first.
#[inline(always)]
fn must_leave_host_side(view: &View, need: Need, access: Access) -> bool {
    let allocation = &view.allocation;
    !view.may_write_in_place
        && access == Access::Write
        && need != Need::AsOnHost
        && allocation.is_in_place()
        && !allocation.is_exposed()
}

/// Gives nothing if [`settle`] has to come first.
#[inline(always)]
pub fn try_pin(id: ViewId, queue: &Queue, need: Need, access: Access) -> Result<Option<Pin>> {
    let pin = VIEWS.with(id, |view| {
        if must_leave_host_side(view, need, access) {
            return None;
        }
        let (block, era) = view.allocation.pin(queue, need, access)?;
        view.writes += u64::from(access == Access::Write);
        let mut offset = view.offset;
        if let Some(host) = view.allocation.host_side_in_use() {
            offset += enter_host_side(host, &block, id, need, access);
        }
        let allocation = view.allocation.clone();
        Some(Pin { allocation, block, offset, access, is_stale: era != view.era })
    });
    let pin = pin.ok_or_else(|| unknown(id))?;
    if let Some(Pin { block, .. }) = pin.as_ref().filter(|pin| pin.allocation.is_exposed()) {
        block.device.pool.catch_up(block, Some(queue.stream_on(&block.device)))?;
    }
    Ok(pin)
}

/// Records a write to the host's bytes, and gives the offset of the allocation in its block.
#[inline(never)]
fn enter_host_side(
    host: &HostSide,
    block: &OwnedBlock,
    id: ViewId,
    need: Need,
    access: Access,
) -> i64 {
    if access == Access::Write && need != Need::AsOnHost {
        host.note_write(id.0);
    }
    (host.footprint.span.start - block.address.value()) as i64
}

/// For a caller that holds no pin.
pub fn settle(id: ViewId, queue: &Queue, need: Need, access: Access) -> Result {
    let view = view(id)?;
    if must_leave_host_side(&view, need, access) {
        view.allocation.leave_host_side(queue)
    } else if view.allocation.is_unbound() {
        registration::bind(queue, view.registration.as_deref(), &view.allocation)
    } else {
        view.allocation.settle(queue, need, access)
    }
}

/// For a caller that holds no other pin.
pub fn pin(id: ViewId, queue: &Queue, need: Need, access: Access) -> Result<Pin> {
    loop {
        match try_pin(id, queue, need, access)? {
            Some(pin) => return Ok(pin),
            None => settle(id, queue, need, access)?,
        }
    }
}

/// Declares that what the view holds is wanted as it is.
pub fn refresh(id: ViewId) {
    VIEWS.with(id, |view| view.era = view.allocation.era());
}

/// Waits for the queue's own work and for all that uses the buffer. Other threads' work goes on.
pub fn sync(queue: &Queue, id: ViewId) -> Result {
    let block = pin(id, queue, Need::Anywhere, Access::Read)?.block.clone();
    let scheduler = &block.device.scheduler;
    scheduler.finish(Streams::Only(queue.stream_on(&block.device)))?;
    scheduler.wait_for(&block.uses, Access::Write)?;
    block.device.check_reports()
}
