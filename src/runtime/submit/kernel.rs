//! A kernel as commands name it, and the values that a launch gives it.

use super::ids::Address;
use super::uses::Access;
use crate::ze;
use std::sync::Mutex;

/// How many work-groups a launch has, and how many items each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Hash)]
pub struct Grid {
    pub groups: [u32; 3],
    pub group: [u32; 3],
    pub local_bytes: u32,
}

#[derive(Clone, Debug, PartialEq, Hash)]
pub enum Argument {
    Buffer(Address),
    Image(Address, Access),
    /// The first `size` bytes count.
    Scalar {
        bytes: [u8; 8],
        size: u8,
    },
    /// A scalar of more than 8 bytes.
    Wide(Box<[u8]>),
    /// The grid's local memory.
    Local,
}

impl Argument {
    pub fn scalar(value: &[u8]) -> Argument {
        let size = value.len();
        let mut bytes = [0; 8];
        // Nearly all of Halide's scalars have 32 bits, and a copy of known length is one move.
        match size {
            4 => bytes[..4].copy_from_slice(value),
            ..=8 => bytes[..size].copy_from_slice(value),
            _ => return Argument::Wide(value.into()),
        }
        Argument::Scalar { bytes, size: size as u8 }
    }
}

/// A driver's kernel with the values that the driver holds for it, so that a launch sets only what
/// has changed. A value is absent until it is set, and after a failure to set it.
pub(super) struct BoundKernel {
    pub native: ze::Kernel,
    pub group: Option<[u32; 3]>,
    pub local_bytes: Option<u32>,
    pub arguments: Vec<Option<Argument>>,
}

/// Commands hold their kernel until they have ended, so its module may be let go at any time.
pub struct Kernel {
    pub(super) bound: Mutex<BoundKernel>,
}

impl Kernel {
    pub fn new(native: ze::Kernel) -> Kernel {
        let bound = BoundKernel { native, group: None, local_bytes: None, arguments: Vec::new() };
        Kernel { bound: Mutex::new(bound) }
    }
}
