//! What a `halide_buffer_t`'s `device` field names.
//!
//! A buffer's handle is a [`view`]: an offset into an [`allocation`], which its crops share. The
//! allocation's contents are in a block on one device, or in one on each device that reads them.
//!
//! On an integrated GPU that block may be the buffer's own host memory: its [`host_side`], from the
//! [`host_allocator`] or by [`registration`]. [`neighbours`] keeps the answers of separate memories.

pub mod after_exit;
mod allocation;
pub mod audit;
mod contents;
mod copy;
pub mod host_allocator;
mod host_side;
mod imports;
mod in_place;
mod native;
mod neighbours;
mod pin;
mod registration;
mod view;
mod withdraw;

pub(super) use allocation::{Allocation, Need, Visibility};
pub use copy::{Coverage, Place, copy_elements, copy_planned};
pub(super) use imports::leave as end_imports;
pub use in_place::{Placement, before_host_access, device_side, free, placement, register};
pub use native::{detach, native, wrap_native};
pub use pin::sync;
pub(super) use pin::{Pin, pin, refresh, settle, try_pin};
pub use registration::Registration;
pub(super) use view::open_checked;
pub use view::{
    MEMOIZED_STAGE, Parent, Version, ViewId, allocate, allocate_image, check_contents, check_holds,
    check_span, crop, crop_offset, is_blank, is_image, note_whole_transfer, share_an_allocation,
};
pub(super) use withdraw::wait_or_withdraw;

use std::sync::Arc;

/// Every allocation that the application can still reach, some of them more than once.
pub(super) fn all_allocations() -> Vec<Arc<Allocation>> {
    view::allocations().chain(native::detached()).collect()
}
