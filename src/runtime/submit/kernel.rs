//! A kernel as commands name it, and the values that a launch gives it.

use super::address::{Address, Serial};
use super::uses::Access;
use crate::ze;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

/// How many work-groups a launch has, and how many items each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Hash)]
pub struct Grid {
    pub groups: [u32; 3],
    pub group: [u32; 3],
    pub local_bytes: u32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum ArgumentKind {
    // The kinds of memory come first, which `Argument::is_memory` relies on.
    Buffer,
    ImageToRead,
    ImageToWrite,
    Scalar,
    /// Eight bytes of a scalar that goes on in the next argument.
    ScalarPart,
    /// The grid's local memory.
    Local,
}

impl ArgumentKind {
    const ALL: [ArgumentKind; 6] = {
        use ArgumentKind::*;
        [Buffer, ImageToRead, ImageToWrite, Scalar, ScalarPart, Local]
    };

    pub fn image(access: Access) -> ArgumentKind {
        match access {
            Access::Read => ArgumentKind::ImageToRead,
            Access::Write => ArgumentKind::ImageToWrite,
        }
    }
}

/// A launch as its pipeline requested it. Equal origins with equal arguments lead to the same
/// kernel and grid, so a replay can be recognised without choosing those again.
#[derive(Clone, PartialEq)]
pub struct LaunchOrigin {
    pub program: usize,
    /// Among the program's kernels.
    pub index: usize,
    pub grid: Grid,
    pub is_tuned: bool,
    /// If present, it limits how often the launch may be replayed that way.
    pub allowance: Option<Arc<RepeatAllowance>>,
}

/// How many more launches may take the replay's fast path. After that, one takes the full path,
/// where the tuner sees it.
#[derive(Default)]
pub struct RepeatAllowance(AtomicI64);

impl RepeatAllowance {
    #[inline]
    pub fn take_one(&self) -> bool {
        self.0.fetch_sub(1, Relaxed) > 0
    }

    /// Replaces what is left.
    pub fn grant(&self, launches: u32) {
        self.0.store(launches.into(), Relaxed);
    }

    pub fn revoke(&self) {
        self.grant(0);
    }
}

/// Allowances are compared by identity, so that a launch with a newer one replaces the recorded
/// launch.
impl PartialEq for RepeatAllowance {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

/// A value for a kernel. Every launch builds and compares a dozen, so it is two plain numbers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Argument {
    /// An address, an image's handle or a scalar's bytes.
    pub(super) bits: u64,
    /// The kind in the low byte, and above it the serial of the memory or the size of the scalar.
    meaning: u64,
}

impl Argument {
    pub const LOCAL: Argument = Argument::new(ArgumentKind::Local, 0, 0);

    const fn new(kind: ArgumentKind, bits: u64, detail: u64) -> Argument {
        Argument { bits, meaning: detail << 8 | kind as u64 }
    }

    fn memory(kind: ArgumentKind, address: Address) -> Argument {
        Argument::new(kind, address.value as u64, address.allocation.map_or(0, Serial::number))
    }

    pub fn buffer(address: Address) -> Argument {
        Argument::memory(ArgumentKind::Buffer, address)
    }

    pub fn image(image: Address, access: Access) -> Argument {
        Argument::memory(ArgumentKind::image(access), image)
    }

    pub fn word(value: u32) -> Argument {
        Argument::new(ArgumentKind::Scalar, value.into(), 4)
    }

    /// A scalar takes one argument for each eight bytes.
    pub fn scalar(value: &[u8]) -> impl Iterator<Item = Argument> {
        let parts = value.chunks(8);
        let count = parts.len();
        parts.enumerate().map(move |(index, part)| {
            let mut bytes = [0; 8];
            bytes[..part.len()].copy_from_slice(part);
            let is_last = index + 1 == count;
            let kind = if is_last { ArgumentKind::Scalar } else { ArgumentKind::ScalarPart };
            Argument::new(kind, u64::from_le_bytes(bytes), part.len() as u64)
        })
    }

    pub fn as_word(self) -> Option<u32> {
        (self.meaning == Argument::word(0).meaning).then_some(self.bits as u32)
    }

    /// Whether it is the buffer or the image at `offset` bytes from `start`.
    pub fn is_at(self, start: Address, offset: i64) -> bool {
        self.bits == (start.value as u64).wrapping_add_signed(offset)
            && start.allocation.is_some_and(|it| self.names(it))
    }

    pub(super) fn kind(self) -> ArgumentKind {
        ArgumentKind::ALL[usize::from(self.meaning as u8)]
    }

    /// The size of a scalar, in bytes.
    pub(super) fn size(self) -> usize {
        (self.meaning >> 8) as usize
    }

    pub(super) fn names(self, allocation: Serial) -> bool {
        self.meaning >> 8 == allocation.number() && self.is_memory()
    }

    pub fn is_memory(self) -> bool {
        (self.meaning as u8) < ArgumentKind::Scalar as u8
    }
}

/// A driver's kernel with the grid and the arguments that were last set on it, so that a launch
/// sets only what has changed. The grid is `None` at first, and after a failure to set one of them.
pub(super) struct BoundKernel {
    pub native: ze::Kernel,
    pub grid: Option<Grid>,
    /// These are valid only while `grid` is set.
    pub arguments: Vec<Argument>,
}

/// A kernel that commands can share. Each holds it until it has completed, so the owner of the
/// module may drop that at any time.
pub struct Kernel {
    pub(super) bound: Mutex<BoundKernel>,
}

impl Kernel {
    pub fn new(native: ze::Kernel) -> Kernel {
        let bound = BoundKernel { native, grid: None, arguments: Vec::new() };
        Kernel { bound: Mutex::new(bound) }
    }
}
