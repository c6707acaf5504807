//! `HL_ZE_CHECK=1`: warns of mistakes with the dirty flags, which otherwise give silent garbage.

use super::allocation::Agreement;
use super::view::{Parent, Role, ViewId, allocation_of, view};
use crate::host_memory::{self, HostMemory};
use crate::lock;
use crate::plan::copy::Plan;
use crate::plan::copy::layout::Layout;
use std::hash::{DefaultHasher, Hasher};
use std::sync::atomic::Ordering::Relaxed;

/// `host` spans the layout.
fn hash(host: HostMemory, layout: &Layout) -> u64 {
    let mut hasher = DefaultHasher::new();
    let pieces = Plan::between(layout, layout)
        .map(|plan| plan.shifted(-layout.span().start, 0).pieces(Plan::bytes, 1 << 16));
    for piece in pieces.unwrap_or_default() {
        let mut bytes = vec![0; piece.bytes() as usize];
        let (pack, _) = piece.through_dense();
        host_memory::copy(&pack, host, HostMemory::of(&mut bytes));
        hasher.write(&bytes);
    }
    hasher.finish()
}

/// Notes that host and device now agree on these elements or, without any, that they may not.
pub fn record(id: ViewId, elements: Option<(HostMemory, &Layout)>) {
    if let Ok(allocation) = allocation_of(id) {
        let agreement = elements.map(|(host, layout)| Agreement {
            address: host.address(),
            layout: layout.clone(),
            hash: hash(host, layout),
        });
        *lock(&allocation.extras().agreement) = agreement;
    }
}

/// For a buffer that `reader` is about to read, and that has host memory and no dirty flag.
pub fn before_read(id: ViewId, host: HostMemory, layout: &Layout, reader: std::fmt::Arguments) {
    let Ok(allocation) = allocation_of(id) else { return };
    let has_changed = |then: Agreement| {
        then.address == host.address() && then.layout == *layout && then.hash != hash(host, layout)
    };
    let agreement = lock(&allocation.extras().agreement).clone();
    let mistake = if allocation.is_blank() {
        "was never uploaded"
    } else if agreement.is_some_and(has_changed) {
        "has changed on the host since its last copy"
    } else {
        return;
    };
    if !allocation.extras().has_been_warned_of.swap(true, Relaxed) {
        log::warn!("{reader} {mistake}; call set_host_dirty() after writing its host memory");
    }
}

/// For a crop that is released while device-dirty.
pub fn dirty_crop_dropped(id: ViewId) {
    if view(id).is_ok_and(|view| view.role == Role::Crop(Parent::Clean)) {
        log::warn!(
            "a device-dirty crop is dropped unread, and its parent does not know; call copy_to_host() \
             on the crop, or set_device_dirty() on the parent"
        );
    }
}
