//! Host memory that a device knows, looked up by address: transfers from it need no staging.

use super::block::{Block, Lifespan, Shape};
use super::registry::Queue;
use crate::error::{Result, fail};
use crate::host_memory::HostMemory;
use crate::ze::Memory;
use crate::{lock, os};
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, Weak};

/// Halide's vector loads may read a little past the end of a host allocation.
const PADDING: u64 = 128;

struct Known {
    /// By first address, with the size.
    ranges: BTreeMap<usize, (u64, Weak<Block>)>,
    /// What [`allocate`] has handed out, by the host pointer of its buffer.
    lent: BTreeMap<usize, Arc<Block>>,
}

static KNOWN: Mutex<Known> = Mutex::new(Known { ranges: BTreeMap::new(), lent: BTreeMap::new() });

impl Known {
    /// The last block that shares addresses with the range.
    fn overlapping(&mut self, address: usize, size: u64) -> Option<Arc<Block>> {
        loop {
            let (&start, (length, block)) =
                self.ranges.range(..address + size as usize).next_back()?;
            if block.strong_count() > 0 {
                return if start + *length as usize > address { block.upgrade() } else { None };
            }
            self.ranges.remove(&start);
        }
    }

    fn add(&mut self, block: Block) -> Arc<Block> {
        let block = Arc::new(block);
        self.ranges.insert(block.address, (block.shape.bytes(), Arc::downgrade(&block)));
        block
    }
}

fn contains(block: &Block, address: usize, size: u64) -> bool {
    block.address <= address
        && address + size as usize <= block.address + block.shape.bytes() as usize
}

pub(super) fn holding(memory: HostMemory) -> Option<Arc<Block>> {
    let found = lock(&KNOWN).overlapping(memory.address, memory.size);
    found.filter(|block| contains(block, memory.address, memory.size))
}

/// Waits until the host may read, or write, memory that commands may be using.
pub(super) fn wait_for_host(memory: HostMemory, write: bool) -> Result {
    let busy = holding(memory).filter(|block| !block.device.context.is_lost());
    busy.map_or(Ok(()), |block| block.device.wait_for(&block, write))
}

/// Allocates `size` bytes, and returns the address that lies `origin` bytes into them.
pub fn allocate(queue: &Queue, size: u64, origin: u64) -> Result<usize> {
    let block =
        queue.device.allocate(Shape::Pinned(size + PADDING), Lifespan::Call, queue.stream)?;
    let mut known = lock(&KNOWN);
    let block = known.add(block);
    let host = block.address + origin as usize;
    known.lent.insert(host, block);
    Ok(host)
}

pub(super) fn lent(host: usize) -> Option<Arc<Block>> {
    lock(&KNOWN).lent.get(&host).cloned()
}

pub(super) fn any_lent(matching: impl Fn(&Block) -> bool) -> bool {
    lock(&KNOWN).lent.values().any(|block| matching(block))
}

/// Whether `host` came from [`allocate`], in which case it is now freed.
pub fn free(host: usize) -> bool {
    let block = {
        let mut known = lock(&KNOWN);
        known.lent.remove(&host).inspect(|block| drop(known.ranges.remove(&block.address)))
    };
    block.is_some()
}

/// The block that holds the application's memory, which is imported unless it is known already.
pub(super) fn import(queue: &Queue, memory: HostMemory) -> Result<Arc<Block>> {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _turn = lock(&ONE_AT_A_TIME);
    let (address, page) = (memory.address, os::page_size());
    let size = memory.size.next_multiple_of(page as u64);
    if let Some(block) = holding(memory).filter(|block| block.is_on(&queue.device)) {
        return Ok(block);
    }
    if address % page != 0 {
        fail!(
            "the memory starts at {address:#x}, which is not a multiple of the page size, {page}"
        );
    }
    let other = lock(&KNOWN).overlapping(address, size);
    if other.is_some() {
        fail!("the memory at {address:#x} shares pages with memory that is registered already");
    }
    let imported = Memory::import_host(&queue.device.context, address, size)?;
    Ok(lock(&KNOWN).add(Block::foreign(&queue.device, imported)))
}
