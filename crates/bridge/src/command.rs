//! Commands, as a list holds them.

use crate::kernel::{Arguments, Kernel};
use crate::memory::Address;
use std::sync::Arc;
use ze_sys::Handle;

/// One side of a region copy: its first byte, and the bytes between rows and between slices.
#[derive(Clone, Copy)]
pub struct Pitched {
    pub address: Address,
    pub row: usize,
    pub slice: usize,
}

impl Pitched {
    /// The bytes from the first of the region to its last.
    pub fn span(&self, [width, height, depth]: [usize; 3]) -> usize {
        width + (height - 1) * self.row + (depth - 1) * self.slice
    }
}

pub enum Work {
    Barrier,
    /// Nothing but the waits.
    Wait,
    Copy {
        dst: Address,
        src: Address,
        size: usize,
    },
    Region {
        dst: Pitched,
        src: Pitched,
        extent: [usize; 3],
    },
    Image {
        image: Handle,
        memory: Address,
        origin: [usize; 3],
        extent: [usize; 3],
        to_image: bool,
    },
    Launch {
        handle: Handle,
        kernel: Arc<Kernel>,
        arguments: Arc<Arguments>,
        groups: [u32; 3],
    },
}

pub struct Command {
    pub work: Work,
    pub signal: Handle,
    pub waits: Vec<Handle>,
}
