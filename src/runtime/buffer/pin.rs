//! Holds a view's contents in place between choosing their block and queuing a command on it.

use super::allocation::{Allocation, Need};
use super::view::{VIEWS, ViewId, allocation_of, unknown};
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
    pub fn address(&self) -> Address {
        self.block.address.offset(self.offset)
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

/// Gives nothing if [`settle`] has to come first.
#[inline(always)]
pub fn try_pin(id: ViewId, queue: &Queue, need: Need, access: Access) -> Result<Option<Pin>> {
    let pin = VIEWS.with(id, |view| {
        let (block, era) = view.allocation.pin(queue, need, access)?;
        let allocation = view.allocation.clone();
        Some(Pin { allocation, block, offset: view.offset, access, is_stale: era != view.era })
    });
    let pin = pin.ok_or_else(|| unknown(id))?;
    if let Some(Pin { block, .. }) = pin.as_ref().filter(|pin| pin.allocation.is_exposed()) {
        block.device.pool.catch_up(block, Some(queue.stream_on(&block.device)))?;
    }
    Ok(pin)
}

/// For a caller that holds no pin.
pub fn settle(id: ViewId, queue: &Queue, need: Need, access: Access) -> Result {
    allocation_of(id)?.settle(queue, need, access)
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
    scheduler.wait_for(&block.uses, Access::Write)
}
