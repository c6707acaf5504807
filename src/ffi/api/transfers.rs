//! Transfers in the background.

use super::entry::enter_on;
use super::out::out;
use crate::abi::{Buffer, Code, Side, User, halide_buffer_t};
use crate::error::{Result, failure};
use crate::ffi::common::background::Transfer;
use crate::ffi::common::buffer_layout::host_addresses;
use crate::ffi::common::interface::{OwnInterface, is_foreign};
use crate::ffi::common::view::{self, view_of};
use crate::ffi::common::{copy, guard, sharing};
use crate::plan::copy::route::Direction;
use crate::runtime::handles::{Handle, Table};
use crate::runtime::state;
use crate::runtime::transfer::Pace;
use std::ffi::{c_int, c_void};
use std::sync::Arc;

/// An upload or a download in the background. 0 is no transfer.
pub type halide_ze_transfer_t = u64;

/// None for a buffer that had nothing to transfer.
static TRANSFERS: Table<Option<Arc<Transfer>>, 0x5a54> = Table::new();

fn start(user: User, buf: Buffer, direction: Direction) -> Result<Option<Arc<Transfer>>> {
    let source = match direction {
        Direction::Upload => Side::Host,
        Direction::Download => Side::Device,
    };
    let is_needed = buf.is_dirty(source);
    if is_foreign(buf.interface()) && !is_needed {
        return Ok(None);
    }
    view::check_is_ours(buf)?;
    if direction == Direction::Upload {
        let own = OwnInterface::of(buf.interface()).map_or_else(sharing::interface, Ok)?;
        view::allocate(user, buf, own).map_err(|error| error.coded(Code::DeviceMallocFailed))?;
    }
    if !is_needed {
        return Ok(None);
    }
    let pending = copy::between_sides(user, buf, direction, Pace::Background)?;
    buf.mark_clean(source);
    let transfer = Transfer { direction, view: view_of(buf), host: host_addresses(buf), pending };
    Ok(state::is_running().then(|| transfer.register()))
}

fn finish(transfer: Option<Arc<Transfer>>) -> Result {
    transfer.map_or(Ok(()), |transfer| transfer.wait())
}

/// # Safety
/// Both pointers are null or valid.
unsafe fn start_with_handle(
    user: User,
    buf: *mut halide_buffer_t,
    direction: Direction,
    handle: *mut halide_ze_transfer_t,
) -> c_int {
    let (name, code) = match direction {
        Direction::Upload => ("halide_ze_copy_to_device_async", Code::CopyToDeviceFailed),
        Direction::Download => ("halide_ze_copy_to_host_async", Code::CopyToHostFailed),
    };
    let call = |buf| {
        // SAFETY: the caller vouches for it.
        let handle = unsafe { out(handle) }?.write(0);
        let transfer = start(user, buf, direction)?;
        *handle =
            TRANSFERS.insert(transfer.clone()).or_else(|full| finish(transfer).and(Err(full)))?.0;
        Ok(())
    };
    // SAFETY: the caller vouches for it.
    unsafe { enter_on(user, name, code, buf, call) }
}

/// halide_copy_to_device beside the stream's kernels. Pipelines that use the buffer wait for it on
/// the device. Leave the host memory alone, and alive, until halide_ze_transfer_wait or
/// halide_device_free has returned.
#[unsafe(no_mangle)]
pub unsafe extern "C-unwind" fn halide_ze_copy_to_device_async(
    user_context: *mut c_void,
    buf: *mut halide_buffer_t,
    transfer: *mut halide_ze_transfer_t,
) -> c_int {
    // SAFETY: both are null or valid.
    unsafe { start_with_handle(user_context, buf, Direction::Upload, transfer) }
}

/// halide_copy_to_host beside the stream's kernels. The dirty flag is cleared at once, but the host
/// memory holds the result only after halide_ze_transfer_wait. Halide's functions that copy or free
/// that memory wait too, but Halide::Runtime::Buffer's copy_to_host and destructor do not: in C++, use
/// halide_ze.hpp. A layout that no region copy can express is downloaded before this returns.
#[unsafe(no_mangle)]
pub unsafe extern "C-unwind" fn halide_ze_copy_to_host_async(
    user_context: *mut c_void,
    buf: *mut halide_buffer_t,
    transfer: *mut halide_ze_transfer_t,
) -> c_int {
    // SAFETY: both are null or valid.
    unsafe { start_with_handle(user_context, buf, Direction::Download, transfer) }
}

/// Waits for a transfer and ends its handle. Call it once for each, from any thread.
#[unsafe(no_mangle)]
pub extern "C-unwind" fn halide_ze_transfer_wait(
    user_context: *mut c_void,
    transfer: halide_ze_transfer_t,
) -> c_int {
    guard::enter(user_context, "halide_ze_transfer_wait", Code::DeviceSyncFailed, || {
        if transfer == 0 {
            return Ok(());
        }
        state::check_not_forked()?;
        let unknown = || failure!("{transfer:#x} is no transfer, or has been waited for");
        finish(TRANSFERS.remove(Handle(transfer)).ok_or_else(unknown)?)
    })
}
