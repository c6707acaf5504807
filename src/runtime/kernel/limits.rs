//! Refuses a launch that the device cannot hold, with the figure and the limit.

use crate::error::{KernelFault, Result};
use crate::runtime::submit::Grid;
use crate::ze::Gpu;

pub fn check(gpu: &Gpu, grid: &Grid) -> Result {
    let [x, y, z] = grid.group;
    let items = u128::from(x) * u128::from(y) * u128::from(z);
    if items > gpu.max_group.into() {
        return Err(KernelFault::GroupTooLarge.error(format!(
            "a work-group of {x}x{y}x{z} = {items} items is over the device's limit of {}",
            gpu.max_group
        )));
    }
    if (0..3).any(|axis| grid.group[axis] > gpu.max_group_size[axis]) {
        return Err(KernelFault::GroupSideTooLong.error(format!(
            "a work-group of {x}x{y}x{z} is over the device's limit of {:?}",
            gpu.max_group_size
        )));
    }
    if grid.local_bytes > gpu.local_memory {
        return Err(KernelFault::LocalMemory.error(format!(
            "{} bytes of local memory are over the device's limit of {}",
            grid.local_bytes, gpu.local_memory
        )));
    }
    if (0..3).any(|axis| grid.groups[axis] > gpu.max_group_count[axis]) {
        return Err(KernelFault::TooManyGroups.error(format!(
            "{:?} work-groups are over the device's limit of {:?}",
            grid.groups, gpu.max_group_count
        )));
    }
    Ok(())
}
