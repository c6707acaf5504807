//! Fills the dispatch tables that the loader asks a driver for.

use ze_sys::{Api, SLOTS, Status};

/// Puts the functions of `api` in the table that the function named `getter` is asked for.
///
/// # Safety
/// `table` is null or has room for every slot that `version` gives that table.
pub unsafe fn fill(api: &Api, getter: &str, version: u32, table: *mut usize) -> Status {
    if table.is_null() {
        return Status::ERROR_INVALID_NULL_POINTER;
    }
    if version >> 16 != 1 {
        return Status::ERROR_UNSUPPORTED_VERSION;
    }
    for (slot, address) in SLOTS.iter().zip(api.addresses()) {
        if slot.getter() == getter && slot.since <= version {
            // SAFETY: the slot exists in this version of the table.
            unsafe { table.add(slot.index).write(address) };
        }
    }
    Status::SUCCESS
}
