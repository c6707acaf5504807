//! `halide_ze_host_malloc`: host memory that a device can use in place.
//!
//! On an integrated GPU, a buffer in such memory gets the same bytes as its device side. Elsewhere its
//! transfers are pinned ones.

use super::neighbours::Neighbours;
use crate::fork::Handlers;
use crate::host_memory::{HostMemory, Pages, contains};
use crate::lock;
use crate::runtime::device::{OwnedBlock, Queue};
use crate::runtime::pinned::{self, Allocated};
use crate::runtime::state;
use crate::settings::SETTINGS;
use std::cell::Cell;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

/// Below this, a copy costs less than a driver's pages and a wait at the end of the call.
const MIN_BYTES: usize = 16 << 10;

enum HostBacking {
    Driver(Allocated),
    /// Allocated before there was a device. It is imported at its first use, if the driver can.
    Early {
        imported: OnceLock<Option<Arc<OwnedBlock>>>,
        pages: Arc<Pages>,
    },
}

/// What one call has allocated.
pub(super) struct Area {
    pub addresses: Range<usize>,
    storage: HostBacking,
    pub buffers: Neighbours,
}

/// By first address.
type Areas = BTreeMap<usize, Arc<Area>>;

static AREAS: Mutex<Areas> = Mutex::new(BTreeMap::new());
/// Most programs never use the allocator, and never take its lock.
static IS_IN_USE: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// The child of a fork goes on allocating, so no other thread may hold the lock at that moment.
    static HELD_FOR_FORK: Cell<Option<MutexGuard<'static, Areas>>> = const { Cell::new(None) };
}

static FORK_HANDLERS: Handlers = Handlers::new(hold_for_fork, let_go_after_fork, let_go_after_fork);

extern "C" fn hold_for_fork() {
    if state::check_running().is_ok() {
        let _ = HELD_FOR_FORK.try_with(|held| held.set(held.take().or_else(|| Some(lock(&AREAS)))));
    }
}

extern "C" fn let_go_after_fork() {
    let _ = HELD_FOR_FORK.try_with(Cell::take);
}

fn areas() -> MutexGuard<'static, Areas> {
    FORK_HANDLERS.install();
    lock(&AREAS)
}

/// Gives nothing where `malloc` serves as well. `queue` is the default one, if it has been chosen.
pub fn allocate(size: usize, queue: impl FnOnce() -> Option<Queue>) -> Option<usize> {
    if size < MIN_BYTES || !state::is_running() {
        return None;
    }
    let (address, storage) = match queue().filter(|_| !SETTINGS.safe) {
        Some(queue) => {
            let memory = Allocated::new(&queue, size as u64).ok()?;
            (memory.address(), HostBacking::Driver(memory))
        }
        None => {
            let pages = Arc::new(Pages::allocate(size)?);
            (pages.memory().address(), HostBacking::Early { imported: OnceLock::new(), pages })
        }
    };
    let area = Area { addresses: address..address + size, storage, buffers: Neighbours::new() };
    areas().insert(address, Arc::new(area));
    IS_IN_USE.store(true, Relaxed);
    Some(address)
}

/// Whether `address` was dealt with here, and so is not for `free`. Buffers that use the memory in
/// place keep it until their device sides are freed.
pub fn free(address: usize) -> bool {
    if !state::is_running() {
        // Nothing may be given to the driver now, and the lock's holder may be gone.
        return AREAS.try_lock().ok().is_none_or(|areas| areas.contains_key(&address));
    }
    let area = areas().remove(&address);
    area.is_some()
}

pub(super) fn area_holding(memory: HostMemory) -> Option<Arc<Area>> {
    if !IS_IN_USE.load(Relaxed) {
        return None;
    }
    let wanted = memory.addresses();
    let areas = areas();
    let (_, area) = areas.range(..=wanted.start).next_back()?;
    contains(&area.addresses, &wanted).then(|| area.clone())
}

impl Area {
    pub fn block(&self, queue: &Queue) -> Option<Arc<OwnedBlock>> {
        let device = &queue.device;
        let import = |pages| {
            let imported = pinned::import_own_pages(queue, pages);
            imported.inspect_err(|error| log::info!("a buffer is copied as usual: {error}")).ok()
        };
        match &self.storage {
            HostBacking::Driver(memory) => Some(memory.block().clone()),
            // An import would tie the memory to a context that the application may destroy.
            HostBacking::Early { .. }
                if device.is_adopted() || !device.gpu().imports_host_memory =>
            {
                None
            }
            HostBacking::Early { imported, pages } => {
                imported.get_or_init(|| import(pages)).clone()
            }
        }
    }
}
