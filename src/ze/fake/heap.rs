//! The fake's memory. A freed region is kept, so that a late command harms nothing, and is the first
//! to be given out again, so that addresses recur as they do with a real driver.

use std::collections::BTreeMap;
use ze_sys::Handle;

#[derive(Clone, Copy, PartialEq)]
pub enum Location {
    Device,
    Host,
}

struct Region {
    bytes: Vec<u8>,
    location: Location,
    /// The latest allocation here, which may have been freed.
    allocation: Handle,
    is_freed: bool,
}

/// By first address.
#[derive(Default)]
pub struct Heap(BTreeMap<usize, Region>);

impl Heap {
    pub fn allocate(&mut self, allocation: Handle, size: usize, location: Location) -> usize {
        let freed = self.0.values_mut().find(|old| old.is_freed && old.bytes.len() == size);
        let mut bytes = freed.map_or_else(|| vec![0; size], |old| std::mem::take(&mut old.bytes));
        let address = bytes.as_mut_ptr() as usize;
        self.0.insert(address, Region { bytes, location, allocation, is_freed: false });
        address
    }

    pub fn free(&mut self, address: usize) {
        self.0.entry(address).and_modify(|region| region.is_freed = true);
    }

    /// The allocation, live or not, that holds the bytes.
    pub fn holding(&self, address: usize, size: usize) -> Option<Handle> {
        let (start, region) = self.0.range(..=address).next_back()?;
        (address + size <= start + region.bytes.len()).then_some(region.allocation)
    }

    pub fn bytes_at(&mut self, address: usize, size: usize) -> &mut [u8] {
        let (start, region) = self.0.range_mut(..=address).next_back().expect("it is the fake's");
        &mut region.bytes[address - start..][..size]
    }

    pub fn device_bytes(&self) -> u64 {
        let counts = |region: &&Region| !region.is_freed && region.location == Location::Device;
        self.0.values().filter(counts).map(|region| region.bytes.len() as u64).sum()
    }
}
