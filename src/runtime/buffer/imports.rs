//! Imports the application's own memory, in the whole pages that a driver demands.
//!
//! A kernel's buffer must lie in one import, and no page may be in two. So registrations that share
//! a page, as the planes of a frame do, share an import. It is made at the first use of any of them,
//! and made anew when it no longer fits them. Each buffer has a block of its own in it, so that work
//! on one frame of a ring does not wait for the others.

use super::allocation::Allocation;
use crate::error::{Result, fail};
use crate::host_memory::{HostMemory, contains, overlap, pages_of};
use crate::lock;
use crate::runtime::device::{Device, OwnedBlock, Queue};
use crate::runtime::memory::Slab;
use crate::runtime::pinned;
use crate::ze::log_cleanup_error;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

/// What has been registered.
pub enum Subject {
    /// Memory in which buffers come and go. Its import stays meanwhile.
    Memory,
    /// A buffer's host memory, with the allocation that uses it in place if there is one.
    Buffer(Option<Arc<Allocation>>),
}

struct RegisteredRange {
    memory: HostMemory<'static>,
    subject: Subject,
    import: Option<Arc<Slab>>,
    block: Option<Arc<OwnedBlock>>,
    /// Its import has failed, and is not tried again.
    is_refused: bool,
}

impl RegisteredRange {
    fn pages(&self) -> Range<usize> {
        pages_of(self.memory.addresses())
    }

    /// The application's own commands may use an address that it knows, and a wait for commands
    /// that are held by an event of the application's could last for ever.
    fn must_keep_its_block(&self) -> bool {
        self.block.as_ref().is_some_and(|block| {
            let scheduler = &block.device.scheduler;
            let is_idle = block.uses.all(|point| scheduler.has_completed(point));
            block.shared_on().is_some() || (!is_idle && scheduler.is_gated())
        })
    }

    fn take_block(&mut self) -> Option<Arc<OwnedBlock>> {
        if let Subject::Buffer(Some(allocation)) = &self.subject {
            allocation.unbind();
        }
        self.block.take()
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct EntryId(u64);

struct Entries(BTreeMap<EntryId, RegisteredRange>);

static ENTRIES: Mutex<Entries> = Mutex::new(Entries(BTreeMap::new()));

/// `seed` with every range that overlaps it, directly or through others.
fn connected(seed: Range<usize>, ranges: impl Iterator<Item = Range<usize>>) -> Range<usize> {
    let mut ranges: Vec<_> = ranges.chain([seed.clone()]).collect();
    ranges.sort_by_key(|range| range.start);
    ranges.dedup_by(|next, joined| {
        let overlaps = next.start < joined.end;
        if overlaps {
            joined.end = joined.end.max(next.end);
        }
        overlaps
    });
    ranges.into_iter().find(|range| contains(range, &seed)).unwrap_or(seed)
}

/// Drops each value on this thread, once the threads that are queuing commands on it have let go.
fn drop_here<T>(mut values: Vec<Arc<T>>) {
    values.sort_by_key(Arc::as_ptr);
    values.dedup_by(|one, other| Arc::ptr_eq(one, other));
    for mut value in values {
        while let Err(shared) = Arc::try_unwrap(value) {
            value = shared;
            std::thread::sleep(Duration::from_micros(50));
        }
    }
}

impl Entries {
    /// Ends the blocks of the entries that are `chosen`, and waits for the work on them.
    fn end_blocks(&mut self, chosen: impl Fn(&RegisteredRange) -> bool) -> Result {
        if self.0.values().any(|entry| chosen(entry) && entry.must_keep_its_block()) {
            fail!(
                "it shares pages with a buffer that the application's own commands or events hold"
            );
        }
        let entries = self.0.values_mut().filter(|entry| chosen(entry));
        drop_here(entries.filter_map(RegisteredRange::take_block).collect());
        Ok(())
    }

    fn end_imports(&mut self, chosen: impl Fn(&Slab) -> bool) -> Result {
        let has_chosen = |entry: &RegisteredRange| entry.import.as_deref().is_some_and(&chosen);
        self.end_blocks(has_chosen)?;
        self.0.values_mut().filter(|entry| has_chosen(entry)).for_each(|entry| entry.import = None);
        Ok(())
    }

    /// The import on `device` that holds `bytes`.
    fn import(&mut self, device: &Device, bytes: Range<usize>) -> Result<Arc<Slab>> {
        let fits = |import: &Arc<Slab>| {
            import.is_for(&device.scheduler) && contains(&import.addresses(), &bytes)
        };
        if let Some(import) = pinned::imports_in(bytes.clone()).into_iter().find(fits) {
            return Ok(import);
        }
        let pages = connected(pages_of(bytes), self.0.values().map(RegisteredRange::pages));
        let is_in_the_way = |block: &Arc<OwnedBlock>| {
            !block.is_on(device)
                && !block.device.is_lost()
                && overlap(&pages_of(block.addresses()), &pages)
        };
        if self.0.values().filter_map(|entry| entry.block.as_ref()).any(is_in_the_way) {
            fail!("it shares pages with a buffer that another device uses");
        }
        self.end_imports(|import| overlap(&import.addresses(), &pages))?;
        let pages = HostMemory::whole_pages(pages, self.0.values().map(|entry| entry.memory));
        pinned::import_application_pages(device, pages.expect("the pages are registered"))
    }

    /// Buffers whose spans overlap share a block, which orders the work on them.
    fn new_block(&mut self, queue: &Queue, bytes: Range<usize>) -> Result<Arc<OwnedBlock>> {
        let buffers = self.0.values().filter(|entry| matches!(entry.subject, Subject::Buffer(_)));
        let bytes = connected(bytes, buffers.map(|entry| entry.memory.addresses()));
        let import = self.import(&queue.device, bytes.clone())?;
        let pages = import.addresses();
        for entry in self.0.values_mut().filter(|entry| contains(&pages, &entry.pages())) {
            entry.import = Some(import.clone());
        }
        self.end_blocks(|entry| {
            entry.block.as_ref().is_some_and(|old| overlap(&old.addresses(), &bytes))
        })?;
        let offsets = (bytes.start - pages.start) as u64..(bytes.end - pages.start) as u64;
        Ok(pinned::make_known(queue.device.part(&import, offsets, queue.stream)))
    }

    fn block(&mut self, queue: &Queue, id: EntryId) -> Option<Arc<OwnedBlock>> {
        let &RegisteredRange { memory, is_refused, .. } = self.0.get(&id)?;
        let block = match pinned::holding(memory).filter(|block| block.is_on(&queue.device)) {
            // That is a frame's or the allocator's, and needs no entry to keep it.
            Some(block) if block.slab().is_none() => return Some(block),
            Some(block) => Some(block),
            None if is_refused || !queue.device.gpu().imports_application_memory() => return None,
            None => {
                let made = self.new_block(queue, memory.addresses());
                made.inspect_err(|error| {
                    log::info!("a registered buffer is copied as usual: {error}")
                })
                .ok()
            }
        };
        let entry = self.0.get_mut(&id)?;
        entry.is_refused = block.is_none();
        if let Some(block) = &block {
            entry.import = block.slab().cloned();
            entry.block = Some(block.clone());
        }
        block
    }

    /// Whether each of the pages holds memory that is registered.
    fn cover(&self, pages: Range<usize>) -> bool {
        // One byte more joins the ranges that only touch.
        let touching =
            self.0.values().map(RegisteredRange::pages).map(|range| range.start..range.end + 1);
        connected(pages.start..pages.start + 1, touching).end > pages.end
    }
}

/// The memory must stay valid until [`remove`].
pub fn add(memory: HostMemory<'static>, subject: Subject) -> EntryId {
    static ISSUED: AtomicU64 = AtomicU64::new(0);
    let id = EntryId(ISSUED.fetch_add(1, Relaxed));
    let entry = RegisteredRange { memory, subject, import: None, block: None, is_refused: false };
    lock(&ENTRIES).0.insert(id, entry);
    id
}

/// Lets `use_it` have the block over a buffer's memory, if the queue's device can have one. The block
/// is not ended meanwhile.
pub fn with_block<T>(
    queue: &Queue,
    id: EntryId,
    use_it: impl FnOnce(Option<Arc<OwnedBlock>>) -> T,
) -> T {
    let mut entries = lock(&ENTRIES);
    use_it(entries.block(queue, id))
}

pub fn current_block(id: EntryId) -> Option<Arc<OwnedBlock>> {
    lock(&ENTRIES).0.get(&id)?.block.clone()
}

/// Afterwards no import holds a page that only this entry had, since the application may unmap it.
pub fn remove(id: EntryId) {
    let mut entries = lock(&ENTRIES);
    let Some(mut entry) = entries.0.remove(&id) else { return };
    let block = entry.take_block();
    let is_shared = |block: &Arc<OwnedBlock>| {
        let mut others = entries.0.values().filter_map(|other| other.block.as_ref());
        block.shared_on().is_some() || others.any(|other| Arc::ptr_eq(other, block))
    };
    drop_here(block.into_iter().filter(|block| !is_shared(block)).collect());
    for import in pinned::imports_in(entry.pages()) {
        if !entries.cover(import.addresses()) {
            log_cleanup_error(entries.end_imports(|other| std::ptr::eq(other, &*import)));
        }
    }
    // The last reference to an import goes under the lock, before the next import can be made.
    drop(entry);
}

/// Ends the imports in a context that is about to go. Their buffers are imported again when next used.
pub fn leave(device: &Device) -> Result {
    lock(&ENTRIES).end_imports(|import| import.is_for(&device.scheduler))
}
