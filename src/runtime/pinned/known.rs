//! Finds the block, or the import, that holds a host address.

use crate::error::{Result, fail};
use crate::host_memory::{HostMemory, Pages, contains};
use crate::lock;
use crate::runtime::device::{Device, OwnedBlock, Queue};
use crate::runtime::memory::Slab;
use crate::runtime::submit::Access;
use crate::ze::Memory;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, Weak};

/// A map from address ranges to values. The ranges of live values never overlap.
struct ByAddress<T>(Mutex<BTreeMap<usize, KnownRange<T>>>);

/// An entry stays after its value has been dropped, until a search comes across it.
struct KnownRange<T> {
    end: usize,
    value: Weak<T>,
}

impl<T> ByAddress<T> {
    fn insert(&self, addresses: Range<usize>, value: &Arc<T>) {
        // This clears out the dead entries there.
        drop(self.overlapping(addresses.clone()));
        let entry = KnownRange { end: addresses.end, value: Arc::downgrade(value) };
        lock(&self.0).insert(addresses.start, entry);
    }

    /// The live values whose ranges overlap `addresses`, from the highest address down.
    fn overlapping(&self, addresses: Range<usize>) -> Vec<Arc<T>> {
        let mut entries = lock(&self.0);
        let mut found = Vec::new();
        let mut before = addresses.end;
        while let Some((&start, entry)) = entries.range(..before).next_back() {
            if entry.value.strong_count() == 0 {
                entries.remove(&start);
            } else if entry.end > addresses.start {
                found.extend(entry.value.upgrade());
            } else {
                break;
            }
            before = start;
        }
        found
    }
}

static BLOCKS: ByAddress<OwnedBlock> = ByAddress(Mutex::new(BTreeMap::new()));
/// The application's pages that have been imported. Only the parts of them that are buffers are
/// also in `BLOCKS`.
static IMPORTS: ByAddress<Slab> = ByAddress(Mutex::new(BTreeMap::new()));
/// Intel's driver does not notice a second import of the same page.
static ONE_IMPORT_AT_A_TIME: Mutex<()> = Mutex::new(());

/// Registers a block of host memory, so that transfers to and from its addresses are ordered with
/// its other uses.
pub fn make_known(block: OwnedBlock) -> Arc<OwnedBlock> {
    let block = Arc::new(block);
    BLOCKS.insert(block.addresses(), &block);
    block
}

pub fn holding(memory: HostMemory) -> Option<Arc<OwnedBlock>> {
    let wanted = memory.addresses();
    BLOCKS.overlapping(wanted.clone()).pop().filter(|block| contains(&block.addresses(), &wanted))
}

pub fn imports_in(addresses: Range<usize>) -> Vec<Arc<Slab>> {
    IMPORTS.overlapping(addresses)
}

/// Whether a driver knows any of the addresses.
pub fn is_near(addresses: Range<usize>) -> bool {
    !BLOCKS.overlapping(addresses.clone()).is_empty() || !imports_in(addresses).is_empty()
}

/// Waits until no queued command conflicts with the host's `access` to `memory`.
pub fn wait_for_host(memory: HostMemory, access: Access) -> Result {
    let blocks = BLOCKS.overlapping(memory.addresses());
    let mut in_use = blocks.iter().filter(|block| !block.device.is_lost());
    in_use.try_for_each(|block| block.device.scheduler.wait_for(&block.uses, access))
}

fn check_vacant(pages: Range<usize>) -> Result {
    if is_near(pages.clone()) {
        fail!("the memory at {:#x} shares pages with memory that is in use already", pages.start);
    }
    Ok(())
}

pub fn import_own_pages(queue: &Queue, pages: &Arc<Pages>) -> Result<Arc<OwnedBlock>> {
    let _turn = lock(&ONE_IMPORT_AT_A_TIME);
    check_vacant(pages.memory().addresses())?;
    let memory = Memory::import_pages(queue.device.context(), pages)?;
    Ok(make_known(queue.device.wrap(memory, queue.stream)))
}

/// The pages must stay mapped for as long as the result lives.
pub fn import_application_pages(device: &Device, pages: HostMemory) -> Result<Arc<Slab>> {
    let _turn = lock(&ONE_IMPORT_AT_A_TIME);
    check_vacant(pages.addresses())?;
    let memory = Memory::import_host(device.context(), pages)?;
    let slab = Slab::imported(memory, &device.scheduler);
    IMPORTS.insert(pages.addresses(), &slab);
    Ok(slab)
}
