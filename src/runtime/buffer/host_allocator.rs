//! `halide_ze_host_malloc`: host memory that a device can use in place.
//!
//! On an integrated GPU, a buffer in such memory gets the same bytes as its device side. Elsewhere its
//! transfers are pinned ones.

use super::allocation::{Allocation, Visibility};
use super::view::{ViewId, open_checked};
use crate::error::Result;
use crate::host_memory::{HostMemory, Pages};
use crate::lock;
use crate::plan::copy::layout::Layout;
use crate::plan::sharing;
use crate::runtime::device::{OwnedBlock, Queue};
use crate::runtime::memory::Shape;
use crate::runtime::pinned::{self, Allocated};
use crate::runtime::state;
use crate::settings::SETTINGS;
use crate::ze::Memory;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock, Weak};

/// Below this, a copy costs less than a driver's pages and a wait at the end of the call.
const MIN_BYTES: usize = 16 << 10;
/// The most buffers over one allocation, crops of them aside, that use it in place at one time.
const MAX_TENANTS: usize = 256;

/// A buffer whose device side is part of the memory.
struct Tenant {
    allocation: Weak<Allocation>,
    offset: i64,
    layout: Layout,
}

enum Source {
    Driver(Allocated),
    /// Allocated before there was a device. It is imported at its first use, if the driver can.
    Early {
        imported: OnceLock<Option<Arc<OwnedBlock>>>,
        pages: Arc<Pages>,
    },
}

struct Area {
    size: usize,
    source: Source,
    tenants: Mutex<Vec<Tenant>>,
}

/// By first address.
static AREAS: Mutex<BTreeMap<usize, Arc<Area>>> = Mutex::new(BTreeMap::new());

/// Gives nothing where `malloc` serves as well. `queue` is the default one, if it has been chosen.
pub fn allocate(size: usize, queue: impl FnOnce() -> Option<Queue>) -> Option<usize> {
    if size < MIN_BYTES || !state::is_running() {
        return None;
    }
    let (address, source) = match queue().filter(|_| !SETTINGS.safe) {
        Some(queue) => {
            let memory = Allocated::new(&queue, size as u64).ok()?;
            (memory.address.value(), Source::Driver(memory))
        }
        None => {
            let pages = Arc::new(Pages::allocate(size)?);
            (pages.memory().address(), Source::Early { imported: OnceLock::new(), pages })
        }
    };
    lock(&AREAS).insert(address, Arc::new(Area { size, source, tenants: Mutex::default() }));
    Some(address)
}

/// Whether `address` was dealt with here, and so is not for `free`. Buffers that use the memory in
/// place keep it until their device sides are freed.
pub fn free(address: usize) -> bool {
    if !state::is_running() {
        // Nothing may be given to the driver now, and the lock's holder may be gone.
        return AREAS.try_lock().ok().is_none_or(|areas| areas.contains_key(&address));
    }
    let area = lock(&AREAS).remove(&address);
    area.is_some()
}

impl Area {
    fn block(&self, queue: &Queue) -> Option<Arc<OwnedBlock>> {
        let device = &queue.device;
        let import = |pages: &Arc<Pages>| {
            let memory = Memory::import_pages(device.context(), pages)
                .inspect_err(|error| log::info!("a buffer is copied as usual: {error}"));
            Some(pinned::make_known(device.wrap(memory.ok()?, queue.stream)))
        };
        match &self.source {
            Source::Driver(memory) => Some(Arc::clone(memory)),
            // An import would tie the memory to a context that the application may destroy.
            Source::Early { .. } if device.is_adopted() || !device.gpu().imports_host_memory => {
                None
            }
            Source::Early { imported, pages } => imported.get_or_init(|| import(pages)).clone(),
        }
    }
}

/// A view of the buffer's own host memory, which spans `layout`, if the device can use that in place
/// and give the answers of separate memories.
pub fn view_in_place(queue: &Queue, host: HostMemory, layout: &Layout) -> Result<Option<ViewId>> {
    let wanted = host.addresses();
    let area = {
        let areas = lock(&AREAS);
        let before = areas.range(..=wanted.start).next_back();
        before
            .filter(|(start, area)| wanted.end <= *start + area.size)
            .map(|(_, area)| area.clone())
    };
    let Some(area) = area.filter(|_| !layout.is_empty() && !SETTINGS.safe) else { return Ok(None) };
    let usable =
        |block: &Arc<OwnedBlock>| block.is_on(&queue.device) && queue.device.gpu().integrated;
    let Some(block) = area.block(queue).filter(usable) else { return Ok(None) };

    let offset = (wanted.start - block.address.value()) as i64 - layout.span().start;
    let mut tenants = lock(&area.tenants);
    tenants.retain(|tenant| tenant.allocation.strong_count() > 0);
    // A kernel that writes one of two such buffers must not change what the device reads of the other.
    let conflicts =
        |tenant: &Tenant| sharing::may_share_bytes(&tenant.layout, layout, offset - tenant.offset);
    if tenants.len() == MAX_TENANTS || tenants.iter().any(conflicts) {
        return Ok(None);
    }
    let shape = Shape::Device(area.size as u64);
    let allocation = Allocation::new(shape, offset, block, Visibility::HostMemory);
    let unowned = Arc::downgrade(&allocation);
    tenants.push(Tenant { allocation: unowned, offset, layout: layout.clone() });
    open_checked(allocation, offset, layout).map(Some)
}
