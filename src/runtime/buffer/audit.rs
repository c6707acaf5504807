//! `HL_ZE_CHECK=1`: warns of mistakes with the dirty flags, which otherwise give silent garbage.

use super::allocation::Agreement;
use super::view::{Parent, Role, ViewId, allocation_of, view};
use crate::host_memory::HostMemory;
use crate::plan::copy::Plan;
use crate::plan::copy::layout::Layout;
use crate::{digest, lock};
use std::sync::atomic::Ordering::Relaxed;

/// A buffer's own host memory, which spans its layout.
pub type OwnElements<'a> = (HostMemory<'a>, &'a Layout);

/// Of the bytes whose addresses are the plan's source, unless some of them lie outside `host`.
fn digest_within(host: HostMemory, elements: &Plan) -> Option<u64> {
    let ([span, _], own) = (elements.spans(), host.addresses());
    let is_within = own.start as i64 <= span.start && span.end <= own.end as i64;
    is_within.then(|| digest::of_mapped_memory(elements))?
}

fn agreement_on(host: HostMemory, elements: Plan) -> Option<Agreement> {
    digest_within(host, &elements).map(|digest| Agreement { elements, digest })
}

fn keep(id: ViewId, agreement: Option<Agreement>) {
    if let Ok(allocation) = allocation_of(id) {
        *lock(&allocation.extras().agreement) = agreement;
    }
}

/// Notes that host and device now agree on these elements or, without any, that they may not.
pub fn record(id: ViewId, elements: Option<OwnElements>) {
    let agreement = |(host, layout): OwnElements| {
        let start = host.address() as i64 - layout.span().start;
        agreement_on(host, Plan::between(layout, layout)?.shifted(start, 0))
    };
    keep(id, elements.and_then(agreement));
}

/// The same for a front that sees no buffers, after a copy. The plan's source is in `host`, by its
/// addresses.
pub fn record_copy(id: ViewId, host: HostMemory, elements: Plan) {
    keep(id, agreement_on(host, elements));
}

/// For a buffer that `reader` is about to read, and that has no dirty flag. The memory of its last copy
/// may have been freed since, so it is read only if it lies in `host`, which is the buffer's own.
pub fn before_read(id: ViewId, host: Option<HostMemory>, reader: std::fmt::Arguments) {
    let Ok(allocation) = allocation_of(id) else { return };
    let extras = allocation.extras();
    let has_changed = |then: Agreement| {
        let now = host.and_then(|host| digest_within(host, &then.elements));
        now.is_some_and(|now| now != then.digest)
    };
    let agreement = lock(&extras.agreement).clone();
    let mistake = if allocation.is_blank() {
        "was never uploaded"
    } else if agreement.is_some_and(has_changed) {
        "has changed on the host since its last copy"
    } else {
        return;
    };
    if !extras.has_been_warned_of.swap(true, Relaxed) {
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
