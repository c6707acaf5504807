//! `HL_ZE_CHECK=1`: warns of mistakes with the dirty flags, which otherwise give silent garbage.

use super::buffer;
use crate::host_memory::{self, HostMemory};
use crate::lock;
use crate::plan::copy::Plan;
use crate::plan::layout::Layout;
use std::hash::{DefaultHasher, Hasher};
use std::sync::atomic::Ordering::Relaxed;

#[derive(Default)]
pub struct Audit {
    /// The host's elements when both sides last agreed: their address, their layout and their hash.
    agreed: Option<(usize, Layout, u64)>,
    warned: bool,
}

/// `host` spans the layout.
fn hash(host: HostMemory, layout: &Layout) -> u64 {
    let (mut hasher, start) = (DefaultHasher::new(), -layout.span().start);
    let pieces = Plan::between(layout, layout)
        .map(|plan| plan.shifted(start, 0).pieces(Plan::bytes, 1 << 16));
    for piece in pieces.unwrap_or_default() {
        let mut bytes = vec![0; piece.bytes() as usize];
        host_memory::copy(&piece.through_dense().0, host, HostMemory::of(&mut bytes));
        hasher.write(&bytes);
    }
    hasher.finish()
}

/// Notes that host and device now agree on these elements or, without any, that they may not.
pub fn record(handle: u64, elements: Option<(HostMemory, &Layout)>) {
    if let Ok(view) = buffer::view(handle) {
        let agreed =
            elements.map(|(host, layout)| (host.address, layout.clone(), hash(host, layout)));
        lock(&view.allocation.audit).agreed = agreed;
    }
}

/// For a buffer that `reader` is about to read, and that has host memory and no dirty flag.
pub fn before_read(handle: u64, host: HostMemory, layout: &Layout, reader: std::fmt::Arguments) {
    let Ok(view) = buffer::view(handle) else { return };
    let agreed = lock(&view.allocation.audit).agreed.clone();
    let mistake = match agreed {
        _ if !view.allocation.written.load(Relaxed) => "was never uploaded",
        Some((address, then, hashed))
            if address == host.address && then == *layout && hashed != hash(host, layout) =>
        {
            "has changed on the host since its last copy"
        }
        _ => return,
    };
    if !std::mem::replace(&mut lock(&view.allocation.audit).warned, true) {
        log::warn!("{reader} {mistake}; call set_host_dirty() after writing its host memory");
    }
}

/// For a crop that is released while device-dirty.
pub fn dirty_crop_dropped(handle: u64) {
    if buffer::view(handle).is_ok_and(|view| view.of_clean_parent) {
        log::warn!(
            "a device-dirty crop is dropped unread, and its parent does not know; call copy_to_host() \
             on the crop, or set_device_dirty() on the parent"
        );
    }
}
