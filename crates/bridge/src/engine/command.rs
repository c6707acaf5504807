//! Commands, as a list holds them.

use crate::objects::kernel::{Arguments, Kernel};
use std::sync::Arc;
use ze_sys::Handle;

/// One side of a region copy: its first byte, and the bytes between rows and between slices.
#[derive(Clone, Copy)]
pub struct Pitched {
    pub address: usize,
    pub row: usize,
    pub slice: usize,
}

pub enum Work {
    /// A barrier or a wait, for which OpenCL's in-order queue needs nothing but the events.
    Nothing,
    Copy {
        dst: usize,
        src: usize,
        size: usize,
    },
    Region {
        dst: Pitched,
        src: Pitched,
        extent: [usize; 3],
    },
    Image {
        image: Handle,
        memory: usize,
        origin: [usize; 3],
        extent: [usize; 3],
        to_image: bool,
    },
    Launch {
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
