//! Memory that the application has registered, for as long as it vouches for it.

use super::allocation::Allocation;
use super::host_allocator;
use super::host_side::{Footprint, HostOrigin, HostSide};
use super::imports::{self, EntryId, Subject};
use super::neighbours::Neighbours;
use crate::error::{Result, fail};
use crate::host_memory::HostMemory;
use crate::runtime::device::{OwnedBlock, Queue};
use crate::runtime::pinned;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// The registered buffers that have been used, and could be in place.
static BUFFERS: Neighbours = Neighbours::new();
/// Most programs register nothing, and never look at `BUFFERS`.
static IS_IN_USE: AtomicBool = AtomicBool::new(false);

/// Dropping it waits for the work on the memory.
pub struct Registration {
    id: EntryId,
    memory: HostMemory<'static>,
}

impl Registration {
    /// Keeps the memory imported while buffers in it come and go.
    pub fn of_memory(memory: HostMemory<'static>) -> Registration {
        Registration { id: imports::add(memory, Subject::Memory), memory }
    }

    /// For a buffer whose device side is memory of its own.
    pub(super) fn for_transfers(memory: HostMemory<'static>) -> Registration {
        Registration { id: imports::add(memory, Subject::Buffer(None)), memory }
    }

    pub(super) fn in_place(
        memory: HostMemory<'static>,
        footprint: Footprint,
    ) -> (Registration, Arc<Allocation>) {
        let allocation =
            Allocation::in_place(HostSide::new(footprint, HostOrigin::Registered(memory)), None);
        let id = imports::add(memory, Subject::Buffer(Some(allocation.clone())));
        (Registration { id, memory }, allocation)
    }

    /// Makes the memory known to the queue's device, if that can be done, before a transfer.
    pub(super) fn pin_for_transfers(&self, queue: &Queue) {
        if pinned::holding(self.memory).is_none() {
            imports::with_block(queue, self.id, drop);
        }
    }

    pub(super) fn current_block(&self) -> Option<Arc<OwnedBlock>> {
        imports::current_block(self.id)
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        imports::remove(self.id);
    }
}

/// Gives an unbound allocation its host memory as its block, or else memory of its own.
pub(super) fn bind(
    queue: &Queue,
    registration: Option<&Registration>,
    allocation: &Arc<Allocation>,
) -> Result {
    let (Some(registration), Some(host)) = (registration, allocation.host_side()) else {
        fail!("the buffer's memory is no longer imported; register it again");
    };
    IS_IN_USE.store(true, Relaxed);
    let area = host_allocator::area_holding(registration.memory);
    // An area that was allocated before there was a device imports itself.
    let is_area_usable = area.as_ref().is_none_or(|area| area.block(queue).is_some());
    let neighbours = area.as_ref().map_or(&BUFFERS, |area| &area.buffers);
    let is_alone = neighbours.join(queue, allocation, &host.footprint)?;
    let bind_to = |block: Option<_>| block.map(|block| allocation.bind(block)).is_some();
    let may_bind = is_alone && is_area_usable && queue.device.gpu().integrated;
    if may_bind && imports::with_block(queue, registration.id, bind_to) {
        return Ok(());
    }
    allocation.leave_host_side(queue)
}

pub(super) fn buffers() -> Option<&'static Neighbours> {
    IS_IN_USE.load(Relaxed).then_some(&BUFFERS)
}
