//! A kernel as commands name it, and the values that a launch gives it.

use super::ids::{Address, Serial};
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

#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(u8)]
pub(super) enum ArgumentKind {
    Buffer,
    ImageToRead,
    ImageToWrite,
    Scalar,
    /// Eight bytes of a scalar that goes on in the next argument.
    ScalarPart,
    /// The grid's local memory.
    Local,
}

/// A value for a kernel. Every launch builds and compares a dozen, so it is plain numbers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Argument {
    /// An address, an image's handle or a scalar's bytes.
    pub(super) bits: u64,
    /// The serial of the memory, or the size of the scalar.
    pub(super) detail: u64,
    pub(super) kind: ArgumentKind,
}

impl Argument {
    pub const LOCAL: Argument = Argument { bits: 0, detail: 0, kind: ArgumentKind::Local };

    pub fn buffer(address: Address) -> Argument {
        let detail = address.allocation.map_or(0, Serial::number);
        Argument { bits: address.value as u64, detail, kind: ArgumentKind::Buffer }
    }

    pub fn image(image: Address, access: Access) -> Argument {
        Argument { kind: ArgumentKind::image(access), ..Argument::buffer(image) }
    }

    pub fn word(value: u32) -> Argument {
        Argument { bits: value.into(), detail: 4, kind: ArgumentKind::Scalar }
    }

    /// A scalar takes one argument for each eight bytes.
    pub fn scalar(value: &[u8]) -> impl Iterator<Item = Argument> {
        let parts = value.chunks(8);
        let count = parts.len();
        parts.enumerate().map(move |(index, part)| {
            let mut bytes = [0; 8];
            bytes[..part.len()].copy_from_slice(part);
            let is_last = index + 1 == count;
            Argument {
                bits: u64::from_le_bytes(bytes),
                detail: part.len() as u64,
                kind: if is_last { ArgumentKind::Scalar } else { ArgumentKind::ScalarPart },
            }
        })
    }

    pub(super) fn names(&self, allocation: Serial) -> bool {
        use ArgumentKind::*;
        matches!(self.kind, Buffer | ImageToRead | ImageToWrite)
            && self.detail == allocation.number()
    }
}

impl ArgumentKind {
    pub fn image(access: Access) -> ArgumentKind {
        match access {
            Access::Read => ArgumentKind::ImageToRead,
            Access::Write => ArgumentKind::ImageToWrite,
        }
    }
}

/// A driver's kernel with the values that the driver holds for it, so that a launch sets only what
/// has changed. Nothing is known of them at first, or after a failure to set one.
pub(super) struct BoundKernel {
    pub native: ze::Kernel,
    pub grid: Option<Grid>,
    /// They count only while there is a grid.
    pub arguments: Vec<Argument>,
}

/// Commands hold their kernel until they have ended, so its module may be let go at any time.
pub struct Kernel {
    pub(super) bound: Mutex<BoundKernel>,
}

impl Kernel {
    pub fn new(native: ze::Kernel) -> Kernel {
        let bound = BoundKernel { native, grid: None, arguments: Vec::new() };
        Kernel { bound: Mutex::new(bound) }
    }
}
