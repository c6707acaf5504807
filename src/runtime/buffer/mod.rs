//! What a `halide_buffer_t`'s `device` field names.
//!
//! A buffer's handle is a [`view`]: an offset into an [`allocation`], which its crops share. The
//! allocation's contents are in a block on one device, or in one on each device that reads them.

mod allocation;
pub mod audit;
mod contents;
mod copy;
pub mod host_allocator;
mod native;
mod pin;
mod view;
mod withdraw;

pub(super) use allocation::{Allocation, Need, Visibility};
pub use copy::{Coverage, Place, copy_elements, copy_planned, read_after_exit};
pub use native::{detach, native, wrap_native};
pub use pin::sync;
pub(super) use pin::{Pin, pin, refresh, settle, try_pin};
pub use view::{
    MEMOIZED_STAGE, Parent, ViewId, allocate, allocate_image, check_holds, check_span, crop,
    crop_offset, free, is_blank, is_image,
};
pub(super) use view::{allocation_of, open_checked};
pub(super) use withdraw::wait_or_withdraw;

use std::sync::Arc;

/// Every allocation that the application can still reach, some of them more than once.
pub(super) fn all_allocations() -> Vec<Arc<Allocation>> {
    view::allocations().chain(native::detached()).collect()
}
