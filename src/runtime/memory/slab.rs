//! One allocation of the driver that is divided among several users.

use crate::runtime::diagnostics::stats::STATS;
use crate::runtime::submit::{Scheduler, Serial};
use crate::ze::Memory;
use std::ops::Range;
use std::sync::Arc;

/// Counts memory of the driver in the statistics for as long as it lives.
pub(super) struct Counted {
    bytes: u64,
    of_the_device: u64,
}

impl Counted {
    pub fn on_host(bytes: u64) -> Counted {
        STATS.driver_allocations.add(1);
        STATS.peak_allocated_bytes.raise_to(STATS.allocated_bytes.add(bytes));
        Counted { bytes, of_the_device: 0 }
    }

    pub fn on_device(bytes: u64) -> Counted {
        STATS.peak_device_bytes.raise_to(STATS.device_bytes.add(bytes));
        let mut counted = Counted::on_host(bytes);
        counted.of_the_device = bytes;
        counted
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        STATS.driver_frees.add(1);
        STATS.allocated_bytes.subtract(self.bytes);
        STATS.device_bytes.subtract(self.of_the_device);
    }
}

/// Each user must wait for its own commands before it drops its reference.
pub struct Slab {
    pub memory: Memory,
    pub(super) serial: Serial,
    scheduler: Arc<Scheduler>,
    _counted: Counted,
}

impl Slab {
    pub(super) fn allocated(memory: Memory, scheduler: &Arc<Scheduler>) -> Arc<Slab> {
        let counted = Counted::on_host(memory.size());
        Slab::new(memory, scheduler, counted)
    }

    /// The statistics count an import as an allocation of no bytes, since the memory is the
    /// application's.
    pub fn imported(memory: Memory, scheduler: &Arc<Scheduler>) -> Arc<Slab> {
        Slab::new(memory, scheduler, Counted::on_host(0))
    }

    fn new(memory: Memory, scheduler: &Arc<Scheduler>, _counted: Counted) -> Arc<Slab> {
        Arc::new(Slab { memory, serial: Serial::next(), scheduler: scheduler.clone(), _counted })
    }

    pub fn addresses(&self) -> Range<usize> {
        self.memory.address()..self.memory.address() + self.memory.size() as usize
    }

    pub fn is_for(&self, scheduler: &Arc<Scheduler>) -> bool {
        Arc::ptr_eq(&self.scheduler, scheduler)
    }
}

impl Drop for Slab {
    fn drop(&mut self) {
        self.scheduler.forget(self.serial);
    }
}
