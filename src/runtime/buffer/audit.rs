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

fn agreement_on((host, layout): OwnElements) -> Option<Agreement> {
    let plan = Plan::between(layout, layout)?.shifted(-layout.span().start, 0);
    let digest = digest::of(&plan, host);
    Some(Agreement { elements: plan.shifted(host.address() as i64, 0), digest })
}

fn keep(id: ViewId, agreement: Option<Agreement>) {
    if let Ok(allocation) = allocation_of(id) {
        *lock(&allocation.extras().agreement) = agreement;
    }
}

/// Notes that host and device now agree on these elements or, without any, that they may not.
pub fn record(id: ViewId, elements: Option<OwnElements>) {
    keep(id, elements.and_then(agreement_on));
}

/// The same for a front that sees no buffers, after a copy. The plan's source is the host's side, by its
/// addresses.
pub fn record_copy(id: ViewId, elements: Plan) {
    keep(id, digest::of_mapped_memory(&elements).map(|digest| Agreement { elements, digest }));
}

/// For a buffer that `reader` is about to read, and that has no dirty flag. Without its `own` elements,
/// it is taken to have those of its last copy.
pub fn before_read(id: ViewId, own: Option<OwnElements>, reader: std::fmt::Arguments) {
    let Ok(allocation) = allocation_of(id) else { return };
    let extras = allocation.extras();
    let has_changed = |then: Agreement| {
        let now = match own {
            Some(own) => {
                agreement_on(own).filter(|now| now.elements == then.elements).map(|it| it.digest)
            }
            None => digest::of_mapped_memory(&then.elements),
        };
        // Memory that has gone may be mapped again, for something else.
        if now.is_none() && own.is_none() {
            keep(id, None);
        }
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
