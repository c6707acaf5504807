//! Host memory that a device knows, looked up by address: transfers from it need no staging.

use super::device::{OwnedBlock, Queue};
use super::memory::{Lifespan, Shape};
use super::submit::Access;
use crate::error::{Result, fail};
use crate::host_memory::HostMemory;
use crate::ze::Memory;
use crate::{lock, os};
use std::collections::BTreeMap;
use std::ops::{Deref, Range};
use std::sync::{Arc, Mutex, Weak};

/// Halide's vector loads may read a little past the end of a host allocation.
const PADDING: u64 = 128;

struct Known {
    end: usize,
    block: Weak<OwnedBlock>,
}

/// By first address. An entry may outlive its block.
static KNOWN: Mutex<BTreeMap<usize, Known>> = Mutex::new(BTreeMap::new());
/// What [`lend`] has handed out, by the host pointer of its buffer.
static LENT: Mutex<BTreeMap<usize, Allocated>> = Mutex::new(BTreeMap::new());

fn addresses(block: &OwnedBlock) -> Range<usize> {
    let start = block.address.value();
    start..start + block.shape.bytes() as usize
}

/// The last block that shares addresses with the range.
fn overlapping(range: Range<usize>) -> Option<Arc<OwnedBlock>> {
    let mut known = lock(&KNOWN);
    loop {
        let (&start, entry) = known.range(..range.end).next_back()?;
        if entry.block.strong_count() > 0 {
            return if entry.end > range.start { entry.block.upgrade() } else { None };
        }
        known.remove(&start);
    }
}

/// From now on, transfers from the block's memory are ordered by its uses.
pub(super) fn make_known(block: OwnedBlock) -> Arc<OwnedBlock> {
    let Range { start, end } = addresses(&block);
    let block = Arc::new(block);
    lock(&KNOWN).insert(start, Known { end, block: Arc::downgrade(&block) });
    block
}

pub(super) fn holding(memory: HostMemory) -> Option<Arc<OwnedBlock>> {
    let wanted = memory.addresses();
    overlapping(wanted.clone()).filter(|block| {
        let held = addresses(block);
        held.start <= wanted.start && wanted.end <= held.end
    })
}

/// Waits until the host may make such an access to memory that commands may be using.
pub(super) fn wait_for_host(memory: HostMemory, access: Access) -> Result {
    match holding(memory) {
        Some(block) if !block.device.is_lost() => {
            block.device.scheduler.wait_for(&block.uses, access)
        }
        _ => Ok(()),
    }
}

/// Pinned memory of the pool's that the application holds. It is known until this is dropped.
pub(super) struct Allocated(Arc<OwnedBlock>);

impl Allocated {
    pub fn new(queue: &Queue, size: u64) -> Result<Allocated> {
        let shape = Shape::Pinned(size.saturating_add(PADDING));
        Ok(Allocated(make_known(queue.device.allocate(shape, Lifespan::Call, queue.stream)?)))
    }
}

impl Deref for Allocated {
    type Target = Arc<OwnedBlock>;

    fn deref(&self) -> &Arc<OwnedBlock> {
        &self.0
    }
}

impl Drop for Allocated {
    fn drop(&mut self) {
        lock(&KNOWN).remove(&self.0.address.value());
    }
}

/// Allocates `size` bytes, and returns the address that lies `origin` bytes into them.
pub fn lend(queue: &Queue, size: u64, origin: u64) -> Result<usize> {
    let memory = Allocated::new(queue, size)?;
    let host = memory.address.value() + origin as usize;
    lock(&LENT).insert(host, memory);
    Ok(host)
}

pub(super) fn lent(host: usize) -> Option<Arc<OwnedBlock>> {
    lock(&LENT).get(&host).map(|memory| Arc::clone(memory))
}

pub(super) fn any_lent(matches: impl Fn(&OwnedBlock) -> bool) -> bool {
    lock(&LENT).values().any(|memory| matches(memory))
}

/// Whether `host` came from [`lend`], in which case it is now freed.
pub fn take_back(host: usize) -> bool {
    let memory = lock(&LENT).remove(&host);
    memory.is_some()
}

/// The block that holds the application's memory, which is imported unless it is known already.
pub(super) fn import(queue: &Queue, memory: HostMemory) -> Result<Arc<OwnedBlock>> {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _turn = lock(&ONE_AT_A_TIME);
    if let Some(block) = holding(memory).filter(|block| block.is_on(&queue.device)) {
        return Ok(block);
    }
    let address = memory.address();
    let page = os::page_size();
    if !address.is_multiple_of(page) {
        fail!(
            "the memory starts at {address:#x}, which is not a multiple of the page size, {page}"
        );
    }
    let size = memory.size().next_multiple_of(page as u64);
    if overlapping(address..address + size as usize).is_some() {
        fail!("the memory at {address:#x} shares pages with memory that is registered already");
    }
    let imported = Memory::import_host(queue.device.context(), memory)?;
    Ok(make_known(queue.device.wrap(imported, queue.stream)))
}
