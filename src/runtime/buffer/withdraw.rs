//! Hands host memory back to the application, also when the commands on it cannot be submitted.

use super::allocation::Allocation;
use super::{native, view};
use crate::error::Result;
use crate::runtime::device::Device;
use crate::runtime::submit::Point;
use std::sync::Arc;

/// Waits for commands that use host memory in place. If there is no memory to submit them with,
/// they are withdrawn, and only the buffers that they were to write lose their contents. Either way
/// none of them runs after this has returned.
pub fn wait_or_withdraw(device: &Device, last: Point) -> Result {
    device.scheduler.wait(last).or_else(|_| withdraw(device, last))
}

#[cold]
fn withdraw(device: &Device, last: Point) -> Result {
    let scheduler = &device.scheduler;
    device.pool.empty();
    let Err(error) = scheduler.wait(last) else { return Ok(()) };
    if !error.is_out_of_memory() {
        return scheduler.wait_or_lose(last);
    }
    let allocations: Vec<_> = view::allocations().chain(native::detached()).collect();
    let blocks_of = |allocation: &Arc<Allocation>| {
        allocation.blocks().into_iter().filter(|block| block.is_on(device))
    };
    let in_place = allocations.iter().flat_map(blocks_of).filter(|block| block.is_host_memory());
    let memory: Vec<_> = in_place.map(|block| block.serial).collect();
    let withdrawal = scheduler.withdraw(last.stream, &memory);
    for allocation in &allocations {
        if blocks_of(allocation).any(|block| withdrawal.spoils(block.serial, &block.uses)) {
            allocation.lose_contents();
        }
    }
    scheduler.wait_or_lose(withdrawal.submitted)?;
    if withdrawal.is_empty() { Ok(()) } else { Err(error.during("the work has been withdrawn")) }
}
