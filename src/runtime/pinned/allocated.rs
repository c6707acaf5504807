//! Pinned host memory that the driver has allocated and the application uses.
//!
//! Intel's driver maps such memory as shared, so a forked child would write its parent's pixels.
//! Each fork therefore takes a copy of it, which the child maps in its place.

use super::known::make_known;
use crate::error::Result;
use crate::fork::{Handlers, Snapshot};
use crate::host_memory::HostMemory;
use crate::runtime::device::{OwnedBlock, Queue};
use crate::runtime::memory::{Lifespan, Shape};
use crate::runtime::state;
use crate::{lock, os};
use std::cell::Cell;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard};

/// Halide's vector loads may read a little past the end of a host allocation.
const PADDING: u64 = 128;

/// Whole pages inside a block, which may itself share its first and last page with other memory.
#[derive(Clone)]
struct WholePages {
    block: Arc<OwnedBlock>,
    addresses: Range<usize>,
}

impl WholePages {
    fn memory(&self) -> HostMemory<'_> {
        self.block.host().expect("it is pinned").within(self.addresses.clone())
    }
}

/// The live allocations, by their first address.
type Live = BTreeMap<usize, WholePages>;

static LIVE: Mutex<Live> = Mutex::new(BTreeMap::new());
/// What [`lend`] has handed out, by the host pointer of its buffer.
static LENT: Mutex<BTreeMap<usize, Allocated>> = Mutex::new(BTreeMap::new());

pub struct Allocated(WholePages);

impl Allocated {
    pub fn new(queue: &Queue, size: u64) -> Result<Allocated> {
        FORK_HANDLERS.install();
        let page = os::page_size();
        let size = size.saturating_add(PADDING).div_ceil(page as u64).saturating_mul(page as u64);
        let shape = Shape::Pinned(size.saturating_add(page as u64));
        let block = make_known(queue.device.allocate(shape, Lifespan::Call, queue.stream)?);
        let start = block.address.value().next_multiple_of(page);
        let pages = WholePages { block, addresses: start..start + size as usize };
        lock(&LIVE).insert(start, pages.clone());
        Ok(Allocated(pages))
    }

    pub fn address(&self) -> usize {
        self.0.addresses.start
    }

    pub fn block(&self) -> &Arc<OwnedBlock> {
        &self.0.block
    }
}

impl Drop for Allocated {
    fn drop(&mut self) {
        lock(&LIVE).remove(&self.address());
    }
}

/// Allocates `size` bytes, and returns the address that lies `origin` bytes into them.
pub fn lend(queue: &Queue, size: u64, origin: u64) -> Result<usize> {
    let memory = Allocated::new(queue, size)?;
    let host = memory.address() + origin as usize;
    lock(&LENT).insert(host, memory);
    Ok(host)
}

pub fn lent(host: usize) -> Option<Arc<OwnedBlock>> {
    lock(&LENT).get(&host).map(|memory| memory.block().clone())
}

pub fn any_lent(matches: impl Fn(&OwnedBlock) -> bool) -> bool {
    lock(&LENT).values().any(|memory| matches(memory.block()))
}

/// Frees `host` if it came from [`lend`], and returns whether it did.
pub fn take_back(host: usize) -> bool {
    let memory = lock(&LENT).remove(&host);
    memory.is_some()
}

struct Fork {
    snapshots: Vec<Snapshot>,
    /// No memory may be freed, and its addresses reused, before the child has its copy.
    _live: MutexGuard<'static, Live>,
}

thread_local! {
    static FORK: Cell<Option<Fork>> = const { Cell::new(None) };
}

static FORK_HANDLERS: Handlers = Handlers::new(take_snapshots, drop_snapshots, use_snapshots);

extern "C" fn take_snapshots() {
    let take = || {
        let live = lock(&LIVE);
        let snapshots = live.values().map(|pages| Snapshot::take(pages.memory())).collect();
        Fork { snapshots, _live: live }
    };
    // In a child the memory is private already.
    if state::check_running().is_ok() {
        let _ = FORK.try_with(|fork| fork.set(Some(fork.take().unwrap_or_else(take))));
    }
}

extern "C" fn drop_snapshots() {
    let _ = FORK.try_with(Cell::take);
}

extern "C" fn use_snapshots() {
    if let Ok(Some(fork)) = FORK.try_with(Cell::take) {
        fork.snapshots.into_iter().for_each(Snapshot::replace_original);
    }
}
