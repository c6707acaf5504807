//! The addresses that commands give to the device.
//!
//! An [`Address`] has no arithmetic. It is taken from an [`AddressRange`], which borrows the memory
//! that it describes and checks every offset.

use crate::host_memory::HostMemory;
use crate::ze::{Image, Memory};
use std::marker::PhantomData;
use std::num::NonZeroU64;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Tells a driver's allocation from every other, also from a freed one at the same address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Serial(NonZeroU64);

impl Serial {
    pub fn next() -> Serial {
        static ISSUED: AtomicU64 = AtomicU64::new(0);
        Serial(NonZeroU64::MIN.saturating_add(ISSUED.fetch_add(1, Relaxed)))
    }

    pub(super) fn number(self) -> u64 {
        self.0.get()
    }
}

/// The address of a byte, or the handle of an image.
#[derive(Clone, Copy, Debug, PartialEq, Hash)]
pub struct Address {
    pub(super) value: usize,
    /// Absent for ordinary host memory, which is known to be valid only for the one command.
    pub(super) allocation: Option<Serial>,
}

impl Address {
    pub fn of_image(image: &Image, serial: Serial) -> Address {
        Address { value: image.handle.0, allocation: Some(serial) }
    }

    pub fn value(self) -> usize {
        self.value
    }
}

/// Bytes that stay allocated for `'a`.
#[derive(Clone, Copy)]
pub struct AddressRange<'a> {
    start: Address,
    size: u64,
    owner: PhantomData<&'a [u8]>,
}

impl<'a> AddressRange<'a> {
    fn new(value: usize, size: u64, allocation: Option<Serial>) -> Self {
        AddressRange { start: Address { value, allocation }, size, owner: PhantomData }
    }

    pub fn of_memory(memory: &'a Memory, serial: Serial) -> Self {
        AddressRange::new(memory.address(), memory.size(), Some(serial))
    }

    pub fn of_host(memory: HostMemory<'a>) -> Self {
        AddressRange::new(memory.address(), memory.size(), None)
    }

    pub fn start(self) -> Address {
        self.start
    }

    pub fn size(self) -> u64 {
        self.size
    }

    /// Whether it is host memory that the driver has neither allocated nor imported.
    pub fn is_ordinary(self) -> bool {
        self.start.allocation.is_none()
    }

    /// The address at `offset`, unless that is before the start or past the end.
    pub fn at(self, offset: i64) -> Option<Address> {
        let offset = u64::try_from(offset).ok().filter(|&offset| offset <= self.size)?;
        Some(Address { value: self.start.value + offset as usize, ..self.start })
    }

    /// Panics unless the part lies within this range.
    pub fn part(self, offset: u64, size: u64) -> Self {
        let fits = offset.checked_add(size).is_some_and(|end| end <= self.size);
        assert!(fits, "{size} bytes at offset {offset} are outside memory of {} bytes", self.size);
        AddressRange::new(self.start.value + offset as usize, size, self.start.allocation)
    }

    /// Like [`Self::part`], for absolute addresses.
    pub fn within(self, addresses: Range<usize>) -> Self {
        self.part(addresses.start.wrapping_sub(self.start.value) as u64, addresses.len() as u64)
    }
}
