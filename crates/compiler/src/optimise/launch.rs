//! What the optimiser is told of a launch and of the device.

use serde::{Deserialize, Serialize};

/// A launch as Halide asks for it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Launch {
    pub groups: [u32; 3],
    pub group: [u32; 3],
    pub local_bytes: u32,
    /// The values of the kernel's `int` parameters, in order.
    pub ints: Vec<i32>,
}

impl Launch {
    /// How many items there are along an axis, in all groups.
    pub(super) fn extent(&self, axis: usize) -> u64 {
        u64::from(self.groups[axis]) * u64::from(self.group[axis])
    }
}

/// A launch as the device runs it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct DeviceGrid {
    pub groups: [u32; 3],
    pub group: [u32; 3],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Processor {
    /// It runs one item at a time on each core, so a form has to make the vectors.
    Cpu { vector_bytes: u32 },
    /// Its compiler makes vectors of the items itself.
    Gpu { largest_group: u32 },
}
